//! Pairing the atoms of ligands by their bonds.
//!
//! Two files seldom give a small molecule's atoms the same names. An SDF file gives none, and the
//! numbers that stand in for them depend on the program that wrote it.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::protein::Protein;
use crate::structure::{Model, Name};

/// The most tries at matching two ligands. Only contrived graphs need more than a few for each atom.
const MOST_TRIES: usize = 100_000;

/// A ligand's heavy atoms, at their first altlocs, and the bonds among them.
struct Ligand {
    residue: usize,
    atoms: Vec<usize>,
    /// Indices into `atoms`.
    neighbours: Vec<Vec<usize>>,
    /// A hash of each atom's surroundings, and one of the whole ligand.
    colours: Vec<u64>,
    formula: u64,
}

impl Ligand {
    fn all(protein: &Protein, model: &Model) -> Vec<Self> {
        let is_ligand = |&run: &usize| {
            let (own, first) = (
                &protein.structure().residues()[run],
                protein.structure().residues()[run].atoms().start,
            );
            !own.is_water() && !protein.is_in_polymer(first) && protein.residue_of(first) == run
        };
        let ligands = model.residues().filter(is_ligand).map(|residue| Self::new(protein, residue));
        // An ion is no more like one of its kind than like another.
        ligands.filter(|ligand| ligand.atoms.len() > 1).collect()
    }

    fn new(protein: &Protein, residue: usize) -> Self {
        let (all, hasher) = (protein.structure().atoms(), FixedState::default());
        let mut atoms =
            Vec::from_iter(protein.atoms_at(residue).filter(|&it| !all[it].element.is_hydrogen()));
        let first = atoms.iter().find_map(|&atom| all[atom].altloc);
        atoms.retain(|&atom| all[atom].altloc.is_none() || all[atom].altloc == first);
        atoms.sort_unstable();
        let within = |&atom: &usize| {
            let others = protein.graph().neighbours(atom as u32);
            Vec::from_iter(others.filter_map(|it| atoms.binary_search(&(it as usize)).ok()))
        };
        let neighbours = Vec::from_iter(atoms.iter().map(within));
        let mut colours =
            Vec::from_iter(atoms.iter().map(|&atom| hasher.hash_one(all[atom].element)));
        for _ in 0..atoms.len().min(32) {
            let around =
                |own: &Vec<usize>| own.iter().map(|&it| colours[it]).fold(0, u64::wrapping_add);
            colours = colours
                .iter()
                .zip(&neighbours)
                .map(|(own, it)| hasher.hash_one((own, around(it))))
                .collect();
        }
        let formula = colours.iter().copied().fold(0, u64::wrapping_add);
        Self { residue, atoms, neighbours, colours, formula }
    }

    /// Whether its atoms' names are only their numbers in a list, as those from SDF or RDKit are.
    fn is_unnamed(&self, protein: &Protein) -> bool {
        protein.structure().residues()[self.residue].name == "UNL"
    }

    /// Whether `images`, which has an atom of `other` for some of these, keeps this atom's bonds.
    fn keeps_bonds(
        &self,
        other: &Self,
        images: &[Option<usize>],
        atom: usize,
        image: usize,
    ) -> bool {
        let mut known = self.neighbours[atom].iter().filter_map(|&it| images[it]);
        self.colours[atom] == other.colours[image]
            && known.all(|it| other.neighbours[image].contains(&it))
    }

    /// Whether `images` gives each atom one of its own in `other`, with the same bonds.
    fn keeps_all(&self, other: &Self, images: &[Option<usize>]) -> bool {
        let mut taken = vec![false; other.atoms.len()];
        images.iter().enumerate().all(|(atom, image)| {
            image.is_some_and(|it| {
                !std::mem::replace(&mut taken[it], true)
                    && self.keeps_bonds(other, images, atom, it)
            })
        })
    }

    /// Each atom's image in `other`, if the two have the same bonds.
    fn images_in(&self, other: &Self) -> Option<Vec<Option<usize>>> {
        // Each atom follows one that it is bonded to, so that a wrong choice shows soon.
        let (mut order, mut seen) = (Vec::new(), vec![false; self.atoms.len()]);
        for start in 0..self.atoms.len() {
            let mut pending = vec![start];
            while let Some(atom) = pending.pop() {
                if !std::mem::replace(&mut seen[atom], true) {
                    order.push(atom);
                    pending.extend(self.neighbours[atom].iter().rev());
                }
            }
        }
        let (mut images, mut taken) = (vec![None; order.len()], vec![false; other.atoms.len()]);
        let mut depth = 0;
        for _ in 0..MOST_TRIES {
            let Some(&atom) = order.get(depth) else { return Some(images) };
            let tried = images[atom].take().inspect(|&image| taken[image] = false);
            let mut choices = tried.map_or(0, |image| image + 1)..other.atoms.len();
            images[atom] =
                choices.find(|&it| !taken[it] && self.keeps_bonds(other, &images, atom, it));
            match images[atom] {
                Some(image) => (taken[image], depth) = (true, depth + 1),
                None => depth = depth.checked_sub(1)?,
            }
        }
        None
    }
}

/// Mends `partners`, which has each atom's partner by name, for the ligands of two models.
///
/// Two ligands with the same bonds pair by those bonds if their names pair them otherwise, or if neither
/// has a partner and each is the only such one in its chain, or else in its model. It returns the
/// residues of those that are left with no partner, though the goal has ligands to spare.
pub(super) fn pair_by_bonds(
    proteins: [&Protein; 2],
    models: &[Model; 2],
    partners: &mut [Option<usize>],
) -> Vec<usize> {
    let own = Ligand::all(proteins[0], &models[0]);
    if own.is_empty() {
        return Vec::new();
    }
    let others = Ligand::all(proteins[1], &models[1]);
    let places: HashMap<usize, usize> = others.iter().map(|it| it.residue).zip(0..).collect();
    let named = |ligand: &Ligand| {
        let partner = ligand.atoms.iter().find_map(|&atom| partners[atom])?;
        places.get(&proteins[1].residue_of(partner)).copied()
    };
    let mut matches: Vec<Option<usize>> = own.iter().map(named).collect();
    for (ligand, found) in own.iter().zip(&mut matches) {
        let other = found.map(|it| &others[it]);
        if ligand.is_unnamed(proteins[0]) || other.is_some_and(|it| it.is_unnamed(proteins[1])) {
            // Such names say nothing of a hydrogen, nor of any atom of another molecule.
            *found = found.filter(|&it| others[it].formula == ligand.formula);
            let atoms = proteins[0].structure().atoms();
            let is_void = |&atom: &usize| found.is_none() || atoms[atom].element.is_hydrogen();
            proteins[0].atoms_at(ligand.residue).filter(is_void).for_each(|it| partners[it] = None);
        }
    }
    let chain = |side: usize, atom: usize| {
        let structure = proteins[side].structure();
        structure.chains()[structure.chain_of(atom)].id
    };
    let polymer = models[0].atoms().filter(|&atom| proteins[0].is_in_polymer(atom));
    let chains: HashMap<Name, Name> =
        polymer.filter_map(|atom| Some((chain(0, atom), chain(1, partners[atom]?)))).collect();
    let mut is_taken = vec![false; others.len()];
    matches.iter().flatten().for_each(|&other| is_taken[other] = true);
    for by_chain in [true, false] {
        let mut spare = HashMap::<(u64, Option<Name>), [Vec<usize>; 2]>::default();
        for (index, ligand) in own.iter().enumerate().filter(|it| matches[it.0].is_none()) {
            let goal = chains.get(&chain(0, ligand.atoms[0])).copied().filter(|_| by_chain);
            spare.entry((ligand.formula, goal)).or_default()[0].push(index);
        }
        for (index, ligand) in others.iter().enumerate().filter(|it| !is_taken[it.0]) {
            let goal = by_chain.then(|| chain(1, ligand.atoms[0]));
            spare.entry((ligand.formula, goal)).or_default()[1].push(index);
        }
        for [ones, others] in spare.values() {
            if let ([one], [other]) = (&ones[..], &others[..]) {
                (matches[*one], is_taken[*other]) = (Some(*other), true);
            }
        }
    }
    for (ligand, other) in
        own.iter().zip(&matches).filter_map(|(own, &it)| Some((own, &others[it?])))
    {
        let paired = Vec::from_iter(
            ligand.atoms.iter().map(|&it| other.atoms.binary_search(&partners[it]?).ok()),
        );
        if ligand.formula != other.formula || ligand.keeps_all(other, &paired) {
            continue;
        }
        // Names that keep the bonds also settle which of some symmetric atoms is which.
        let name = |side: usize, atom: usize| proteins[side].structure().atoms()[atom].name;
        let named: HashMap<_, _> = other.atoms.iter().map(|&it| name(1, it)).zip(0..).collect();
        let by_name =
            Vec::from_iter(ligand.atoms.iter().map(|&it| named.get(&name(0, it)).copied()));
        let by_name = Some(by_name).filter(|images| ligand.keeps_all(other, images));
        let Some(images) = by_name.or_else(|| ligand.images_in(other)) else { continue };
        proteins[0].atoms_at(ligand.residue).for_each(|atom| partners[atom] = None);
        for (&atom, image) in ligand.atoms.iter().zip(images) {
            partners[atom] = image.map(|image| other.atoms[image]);
        }
    }
    let is_left = |ligand: &&Ligand| ligand.atoms.iter().all(|&atom| partners[atom].is_none());
    let has_spares = is_taken.contains(&false);
    own.iter().filter(is_left).filter(|_| has_spares).map(|ligand| ligand.residue).collect()
}
