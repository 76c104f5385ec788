//! Counting the pairs of heavy atoms that a conformation brings too close. The twin of `clashes.cuh`.
//!
//! All near pairs are counted with no thought of bonds, and then the few bonded ones are taken off.

use std::collections::HashMap;

use nalgebra::{Point3, Vector3};

use super::backbone::Backbone;
use super::chain::{Chain, Hinges, Load, Number, Turn};
use crate::protein::Protein;

/// Atoms that this many bonds join, or fewer, do not clash.
const BONDED: usize = 3;
/// The grid's longest edge, in cells.
const MAX_CELLS: f64 = 64.0;

/// The atoms that can clash. Positions are relative to the chain's origin.
#[derive(Clone, Debug)]
pub(super) struct Obstacles {
    moving: Load<f64>,
    fixed: Vec<Point3<f64>>,
    /// Bonded pairs of a moving atom and an earlier one, or a fixed one. Fixed atoms are numbered
    /// after the moving ones.
    bonded: Vec<[u32; 2]>,
    /// No moving atom of any conformation is further than this from the first hinge.
    reach: f64,
}

impl Obstacles {
    pub fn new(protein: &Protein, backbone: &Backbone, hinges: &Hinges) -> Self {
        let positions = protein.positions();
        let (mut moving, fixed): (Vec<_>, Vec<_>) = solid_atoms(protein, backbone.anchor[0])
            .into_iter()
            .partition(|atom| backbone.carried.contains_key(atom));
        moving.sort_by_key(|atom| backbone.carried[atom]);
        let ranks: HashMap<usize, u32> = moving.iter().copied().zip(0..).collect();
        let mut bonded = Vec::new();
        for (rank, &atom) in (0..).zip(&moving) {
            for other in
                protein.graph().within(atom as u32, BONDED).into_iter().map(|it| it as usize)
            {
                let earlier = ranks.get(&other).copied().filter(|&other| other < rank);
                let still = fixed.binary_search(&other).ok().map(|at| (moving.len() + at) as u32);
                bonded.extend(earlier.or(still).map(|other| [rank, other]));
            }
        }
        let moving: Vec<_> =
            moving.iter().map(|atom| (backbone.carried[atom], positions[*atom])).collect();
        let moving = hinges.load(&moving);

        let pivot = |hinge: usize| Point3::from(positions[backbone.torsions[hinge].atoms[2]]);
        let spine: f64 = (1..moving.ends.len()).map(|k| (pivot(k) - pivot(k - 1)).norm()).sum();
        let reach = spine + moving.points.iter().map(|it| it.coords.norm()).fold(0.0, f64::max);
        let fixed = fixed.iter().map(|&atom| Point3::from(positions[atom]) - hinges.origin);
        Self { moving, fixed: fixed.collect(), bonded, reach }
    }

    /// Sorts the fixed atoms that the loop can come within `distance` of into a grid.
    pub fn counter<T: Number>(&self, chain: &Chain<f64>, distance: f64) -> ClashCounter<T> {
        let base = Point3::from(chain.links[0].translation.vector);
        let near = || self.fixed.iter().filter(|&it| (it - base).norm() <= self.reach + distance);
        // A little wider than `distance`, lest rounding put a point in a cell that lacks its partner.
        let margin = Vector3::repeat(distance + 0.01);
        let low = near().fold(base, |low, point| low.inf(point)) - margin;
        let extent = near().fold(base, |high, point| high.sup(point)) + margin - low;
        let edge = margin.x.max(extent.max() / MAX_CELLS);
        let cell_of = |point: Point3<f64>| ((point - low) / edge).map(|along| along as u32);
        let shape = cell_of(low + extent).add_scalar(2);

        let mut entries = Vec::new();
        for point in near() {
            let (first, last) = (cell_of(point - margin), cell_of(point + margin));
            for z in first.z..=last.z {
                for y in first.y..=last.y {
                    let row = (z * shape.y + y) * shape.x;
                    entries.extend((first.x..=last.x).map(|x| (row + x, point)));
                }
            }
        }
        entries.sort_by_key(|entry| entry.0);
        let start = |cell| entries.partition_point(|entry| entry.0 < cell) as u32;
        let rounded = |point: &Point3<f64>| -> [T; 3] { point.map(T::of).into() };

        let count = self.moving.points.len() as u32;
        let (mut partners, mut bonded) = (Vec::new(), self.bonded.clone());
        for [_, other] in bonded.iter_mut().filter(|pair| pair[1] >= count) {
            partners.push(rounded(&self.fixed[(*other - count) as usize]));
            *other = count + partners.len() as u32 - 1;
        }
        ClashCounter {
            moving: self.moving.rounded(),
            low: rounded(&low),
            cells_per_length: T::of(edge.recip()),
            shape: shape.into(),
            starts: (0..=shape.product()).map(start).collect(),
            candidates: entries.iter().map(|entry| rounded(entry.1)).collect(),
            bonded,
            partners,
            limit: T::of(distance * distance),
        }
    }
}

/// The heavy atoms of the model that holds `inside`, but for waters and further altlocs.
fn solid_atoms(protein: &Protein, inside: usize) -> Vec<usize> {
    let structure = protein.structure();
    let mut solid = Vec::new();
    for chain in &structure.chains()[structure.models()[structure.model_of(inside)].chains()] {
        let sites = structure.residues()[chain.residues()].chunk_by(|one, other| {
            (one.number, one.insertion_code) == (other.number, other.insertion_code)
        });
        for site in sites {
            let atoms = || site.iter().filter(|run| !run.is_water()).flat_map(|run| run.atoms());
            let first = atoms().find_map(|atom| structure.atoms()[atom].altloc);
            solid.extend(atoms().filter(|&atom| {
                let atom = &structure.atoms()[atom];
                !atom.element.is_hydrogen() && (atom.altloc.is_none() || atom.altloc == first)
            }));
        }
    }
    solid
}

/// [`Obstacles`] for one distance and precision.
pub(super) struct ClashCounter<T: Number> {
    pub moving: Load<T>,
    /// The grid's lowest corner.
    pub low: [T; 3],
    pub cells_per_length: T,
    pub shape: [u32; 3],
    /// Where each cell's candidates start, and their total last.
    pub starts: Vec<u32>,
    /// For each cell, every fixed atom that a point in it can clash with.
    pub candidates: Vec<[T; 3]>,
    /// As in [`Obstacles`], but with the fixed atoms in `partners`.
    pub bonded: Vec<[u32; 2]>,
    pub partners: Vec<[T; 3]>,
    /// The square of the distance.
    pub limit: T,
}

impl<T: Number> ClashCounter<T> {
    /// Room for one conformation's positions, axis by axis so that the pair loop vectorises.
    pub fn scratch(&self) -> [Vec<T>; 3] {
        let moving = self.moving.points.iter().map(|_| T::zero());
        [0, 1, 2]
            .map(|axis| moving.clone().chain(self.partners.iter().map(|it| it[axis])).collect())
    }

    pub fn count(&self, chain: &Chain<T>, turns: &[Turn<T>], scratch: &mut [Vec<T>; 3]) -> u32 {
        let [xs, ys, zs] = scratch;
        let mut near = 0;
        chain.carry(&self.moving, turns.iter().copied(), |rank, point| {
            let point: [T; 3] = point.into();
            [xs[rank], ys[rank], zs[rank]] = point;
            let earlier = xs[..rank].iter().zip(&ys[..rank]).zip(&zs[..rank]);
            near += earlier.map(|((&x, &y), &z)| self.touch(point, [x, y, z])).sum::<u32>();
            near += self.around(point).iter().map(|&it| self.touch(point, it)).sum::<u32>();
        });
        let at = |rank: u32| [&*xs, &*ys, &*zs].map(|axis| axis[rank as usize]);
        near - self.bonded.iter().map(|&[one, other]| self.touch(at(one), at(other))).sum::<u32>()
    }

    #[inline(always)]
    fn touch(&self, one: [T; 3], other: [T; 3]) -> u32 {
        let (x, y, z) = (one[0] - other[0], one[1] - other[1], one[2] - other[2]);
        u32::from(x * x + y * y + z * z < self.limit)
    }

    fn around(&self, point: [T; 3]) -> &[[T; 3]] {
        let mut cell = 0;
        for axis in (0..3).rev() {
            let along = ((point[axis] - self.low[axis]) * self.cells_per_length).widened();
            if !(0.0..f64::from(self.shape[axis])).contains(&along) {
                return &[];
            }
            cell = cell * self.shape[axis] as usize + along as usize;
        }
        &self.candidates[self.starts[cell] as usize..self.starts[cell + 1] as usize]
    }
}
