//! Periodic boxes, and making whole the molecules that a simulation has split across their faces.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use glam::{DMat3, DVec3};

use crate::protein::geometry::Space;
use crate::protein::topology::Topology;
use crate::protein::topology::tree::NONE;
use crate::structure::{Cell, Structure};
use crate::trajectory;

/// A periodic box.
#[derive(Clone, Copy, Debug)]
pub(in crate::protein) struct Lattice {
    edges: DMat3,
    inverse: DMat3,
    /// Half the least distance between opposite faces. A shorter vector is its own nearest image.
    reach: f64,
}

impl Lattice {
    /// The cell as a box, unless its symmetry shows that it is a crystal's, or it is too narrow.
    pub fn new(cell: &Cell) -> Option<Self> {
        let vectors = cell.periodic_box()?;
        let inverse = trajectory::inverse(&vectors)?;
        let width = (0..3).map(|axis| inverse.row(axis).length().recip()).fold(f64::MAX, f64::min);
        Some(Self { edges: DMat3::from_cols_array_2d(&vectors), inverse, reach: width / 2.0 })
    }

    /// Whether two atoms this far apart may be nearer across a face.
    pub fn may_split(&self, distance_squared: f64) -> bool {
        distance_squared > self.reach * self.reach
    }

    /// The whole number of each of the box's edges in a vector.
    pub fn steps(&self, vector: DVec3) -> DVec3 {
        (self.inverse * vector).round()
    }

    /// The vector of so many edges.
    pub fn translation(&self, steps: DVec3) -> DVec3 {
        self.edges * steps
    }

    /// The image of a point that is in the box.
    #[inline]
    pub fn in_box(&self, point: DVec3) -> DVec3 {
        // The bias makes truncation a floor without calling one.
        const BIAS: f64 = (1 << 30) as f64;
        point - self.edges * ((self.inverse * point + BIAS).as_ivec3().as_dvec3() - BIAS)
    }

    /// The images of a point that are in the box, or within `margin` of it.
    pub fn images_near_box(&self, point: DVec3, margin: f64) -> impl Iterator<Item = DVec3> {
        let own = self.in_box(point);
        let fractions = self.inverse * own;
        let beyond = DVec3::from_array([0, 1, 2].map(|axis| {
            let margin = margin * self.inverse.row(axis).length();
            f64::from(fractions[axis] < margin) - f64::from(fractions[axis] > 1.0 - margin)
        }));
        (0..8).filter_map(move |corner: u32| {
            let chosen = DVec3::from_array([0, 1, 2].map(|axis| f64::from(corner >> axis & 1)));
            (chosen * beyond.abs() == chosen).then(|| own + self.edges * (chosen * beyond))
        })
    }
}

/// Each model's box. It is empty if no model has one.
#[derive(Clone, Debug)]
pub(in crate::protein) struct Boxes(Arc<[Option<Lattice>]>);

impl Boxes {
    pub fn new(structure: &Structure) -> Self {
        let cells = (0..structure.models().len()).map(|model| structure.model_cell(model));
        let lattices: Vec<_> = cells.map(|cell| Lattice::new(cell?)).collect();
        Self(if lattices.iter().any(Option::is_some) { lattices.into() } else { Arc::default() })
    }

    pub fn of_model(&self, model: usize) -> Option<&Lattice> {
        self.0.get(model)?.as_ref()
    }

    /// `positions` in the box of the model that has `atom`.
    #[inline]
    pub fn space<'a>(
        &'a self,
        structure: &Structure,
        positions: &'a [[f64; 3]],
        atom: u32,
    ) -> Space<'a> {
        let model = if self.0.len() > 1 { structure.model_of(atom as usize) } else { 0 };
        Space { positions, lattice: self.of_model(model) }
    }
}

/// The structure's positions with every molecule in one piece about its first root, unless they
/// are so already.
pub(in crate::protein) fn whole(
    structure: &Structure,
    topology: &Topology,
) -> Option<Vec<[f64; 3]>> {
    let (boxes, tree) = (&topology.boxes, &topology.usual_tree);
    if boxes.0.is_empty() {
        return None;
    }
    let space = |atom: u32| boxes.space(structure, structure.positions(), atom);
    let is_split = |[first, second]: [u32; 2]| space(first).is_across_box(first, second);
    let jumps = (0..).zip(&tree.parents).filter(|&(atom, _)| tree.jumps[atom as usize]);
    let edges = topology
        .graph
        .edges()
        .map(|edge| edge.0)
        .chain(jumps.map(|(atom, &parent)| [parent, atom]));
    let split: Vec<[u32; 2]> = edges.filter(|&edge| is_split(edge)).collect();
    if split.is_empty() {
        return None;
    }
    let wrapped: HashSet<usize> =
        split.iter().map(|edge| structure.model_of(edge[0] as usize)).collect();
    let steps = |from: u32, to: u32| {
        let space = space(from);
        space.lattice.map_or(DVec3::ZERO, |lattice| lattice.steps(space.at(to) - space.at(from)))
    };
    // How many edges of the box each atom is listed away from its place in the whole molecule. A gap
    // can be any width, so only in a model that is known to be wrapped is it taken to be the shortest.
    let mut images = tree.inherit(|atom, above: Option<DVec3>| {
        let parent = tree.parents[atom as usize];
        let crosses = parent != NONE
            && (is_split([parent, atom])
                || (tree.jumps[atom as usize]
                    && wrapped.contains(&structure.model_of(atom as usize))));
        above.unwrap_or_default() + if crosses { steps(parent, atom) } else { DVec3::ZERO }
    });

    // Trees that closure bonds join, such as an antibody's chains, come together too.
    let roots = tree.pieces();
    let bridges =
        topology.graph.edges().flat_map(|([first, second], _)| [[first, second], [second, first]]);
    let mut bridges: Vec<_> =
        bridges.filter(|ends| roots[ends[0] as usize] != roots[ends[1] as usize]).collect();
    bridges.sort_unstable_by_key(|&ends| (roots[ends[0] as usize], ends));
    let mut moves = HashMap::<u32, DVec3>::default();
    for start in bridges.iter().map(|ends| roots[ends[0] as usize]) {
        let mut pending = Vec::from_iter((!moves.contains_key(&start)).then_some(start));
        moves.entry(start).or_default();
        while let Some(root) = pending.pop() {
            let own = &bridges[bridges.partition_point(|ends| roots[ends[0] as usize] < root)..];
            for &[near, far] in own.iter().take_while(|ends| roots[ends[0] as usize] == root) {
                let step = if is_split([near, far]) { steps(near, far) } else { DVec3::ZERO };
                let wanted = moves[&root] + images[near as usize] + step - images[far as usize];
                moves.entry(roots[far as usize]).or_insert_with_key(|&other| {
                    pending.push(other);
                    wanted
                });
            }
        }
    }
    images
        .iter_mut()
        .zip(&roots)
        .for_each(|(image, root)| *image += moves.get(root).unwrap_or(&DVec3::ZERO));

    let placed = (0..).zip(images).map(|(atom, image)| {
        let space = space(atom);
        (space.at(atom) - space.lattice.map_or(DVec3::ZERO, |it| it.translation(image))).into()
    });
    Some(placed.collect())
}
