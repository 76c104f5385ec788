//! Carrying the ligands, ions and waters that have no target along with the residues around them.
//!
//! Such a molecule is a *rider*. Its *host* is the tree that it is most in touch with, and it makes the
//! rigid motion that best matches that of the host's atoms nearby.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use glam::{DVec3, IVec3};
use nalgebra::{Isometry3, Point3, Translation3, Vector3};

use super::start::is_free;
use crate::Result;
use crate::kinematics::Dof;
use crate::protein::topology::tree::Sets;
use crate::protein::{BondKind, Protein};
use crate::structure::Superposition;

/// The atoms around a rider are sought within this many ångströms, and failing that within twice as many.
const REACH: f64 = 6.0;
/// Fewer atoms than this do not fix a rotation well.
const FEWEST: usize = 6;

/// Moves the riders in `positions`, which are the protein's after a fit. A molecule is no rider if the
/// fit has driven any of its atoms, or if its placement is not among the `free` indices.
pub(super) fn carry(
    protein: &Protein,
    free: &[usize],
    is_driven: impl Fn(usize) -> bool,
    positions: &mut [[f64; 3]],
) -> Result<()> {
    let (structure, forest) = (protein.structure(), protein.forest());
    let mut roots = vec![0; positions.len()];
    let mut rides = vec![true; positions.len()];
    for atom in forest.depth_first() {
        let root = forest.joint(atom).parent().map_or(atom, |parent| roots[parent]);
        let is_placed = atom != root || is_free(protein, free, atom, Dof::TranslationX);
        roots[atom] = root;
        rides[root] &= is_placed && !is_driven(atom) && !protein.is_in_polymer(atom);
    }
    // Riders that a metal joins, such as a nucleotide and its magnesium, move as one.
    let mut groups = Sets::new(&Vec::from_iter(roots.iter().map(|&root| root as u32)));
    for tether in
        protein.tethers().iter().filter(|it| it.atoms.iter().all(|&atom| rides[roots[atom]]))
    {
        let [kept, absorbed] = tether.atoms.map(|atom| groups.find(atom as u32));
        groups.merge(kept, absorbed);
    }
    for model in structure.models() {
        let mut riders = BTreeMap::<u32, Vec<usize>>::new();
        for atom in model.atoms().filter(|&atom| rides[roots[atom]]) {
            riders.entry(groups.find(atom as u32)).or_default().push(atom);
        }
        if riders.is_empty() {
            continue;
        }
        let hosts = Hosts::new(protein, model.atoms(), &roots, &rides);
        let everywhere = Vec::from_iter(hosts.cubes.values().flatten().map(|&atom| (atom, 1.0)));
        let overall = motion(protein, positions, everywhere)?;
        for atoms in riders.values() {
            let around = [1, 2]
                .into_iter()
                .map(|shells| hosts.around(atoms, shells))
                .find(|it| it.len() >= FEWEST);
            let own = around.map_or(Ok(overall), |around| motion(protein, positions, around))?;
            for (&atom, motion) in atoms.iter().zip(own.iter().cycle()) {
                positions[atom] = (motion * Point3::from(positions[atom])).into();
            }
        }
    }
    Ok(())
}

/// The heavy atoms of one model that riders can follow, in cubes of edge `REACH`.
struct Hosts<'a> {
    protein: &'a Protein,
    roots: &'a [usize],
    cubes: HashMap<IVec3, Vec<usize>>,
}

impl<'a> Hosts<'a> {
    fn new(protein: &'a Protein, atoms: Range<usize>, roots: &'a [usize], rides: &[bool]) -> Self {
        let (structure, mut hosts) =
            (protein.structure(), Self { protein, roots, cubes: HashMap::default() });
        for atom in atoms.filter(|&atom| !rides[roots[atom]]) {
            let is_water = structure.residues()[protein.residue_of(atom)].is_water();
            if !is_water && !structure.atoms()[atom].element.is_hydrogen() {
                hosts.cubes.entry(hosts.cube(atom)).or_default().push(atom);
            }
        }
        hosts
    }

    fn at(&self, atom: usize) -> DVec3 {
        self.protein.positions()[atom].into()
    }

    fn cube(&self, atom: usize) -> IVec3 {
        (self.at(atom) / REACH).floor().as_ivec3()
    }

    /// The host's atoms within `shells` times `REACH` of a rider's, each with a weight.
    fn around(&self, rider: &[usize], shells: i32) -> Vec<(usize, f64)> {
        let (mut weights, steps) = (BTreeMap::<usize, f64>::new(), -shells..=shells);
        for &atom in rider {
            let rows = steps.clone().flat_map(|x| steps.clone().map(move |y| (x, y)));
            let cubes = rows.flat_map(|(x, y)| steps.clone().map(move |z| IVec3::new(x, y, z)));
            for &other in
                cubes.filter_map(|step| self.cubes.get(&(self.cube(atom) + step))).flatten()
            {
                let distance = self.at(atom).distance(self.at(other));
                if distance <= REACH * f64::from(shells) {
                    let weight = weights.entry(other).or_default();
                    *weight = weight.max(distance.max(2.0).powi(-4));
                }
            }
        }
        // An atom that holds the rider's metal counts as much as all the others.
        let total: f64 = weights.values().sum();
        let partners = rider.iter().flat_map(|&atom| self.protein.graph().partners(atom as u32));
        for (partner, _) in partners.filter(|partner| partner.1 == BondKind::Metal) {
            weights.entry(partner as usize).and_modify(|weight| *weight = total);
        }
        let mut shares = BTreeMap::<usize, f64>::new();
        weights
            .iter()
            .for_each(|(&atom, weight)| *shares.entry(self.roots[atom]).or_default() += weight);
        let host = shares.into_iter().max_by(|one, other| one.1.total_cmp(&other.1)).map(|it| it.0);
        weights.into_iter().filter(|&(atom, _)| Some(self.roots[atom]) == host).collect()
    }
}

/// The rigid motion that best takes weighted atoms from the protein's positions to `moved`, unless they
/// have all stayed exactly where they were.
fn motion(
    protein: &Protein,
    moved: &[[f64; 3]],
    mut atoms: Vec<(usize, f64)>,
) -> Result<Option<Isometry3<f64>>> {
    if atoms.iter().all(|&(atom, _)| moved[atom] == protein.positions()[atom]) {
        return Ok(None);
    }
    // The sums must not depend on the order of a hash map.
    atoms.sort_unstable_by_key(|it| it.0);
    let total: f64 = atoms.iter().map(|it| it.1).sum();
    // Each atom and its mirror image through the centre, scaled by the root of its weight, make an
    // unweighted problem with the same best rotation.
    let [(from, mobile), (to, target)] = [protein.positions(), moved].map(|positions| {
        let at = |atom: usize| Vector3::from(positions[atom]);
        let centre =
            atoms.iter().map(|&(atom, weight)| at(atom) * weight).sum::<Vector3<f64>>() / total;
        let arms = atoms.iter().map(|&(atom, weight)| (at(atom) - centre) * weight.sqrt());
        (centre, Vec::from_iter(arms.flat_map(|arm| [arm, -arm]).map(<[f64; 3]>::from)))
    });
    let rotation = Superposition::new(&mobile, &target)?.isometry().rotation;
    Ok(Some(Translation3::from(to) * rotation * Translation3::from(-from)))
}
