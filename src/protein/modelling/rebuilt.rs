//! What changing a protein's atoms gives: a new protein, and a map from old atoms to new.

use foldhash::HashMap;

use super::clashes::Clashes;
use super::contacts::{CLASH_DISTANCE, Cells};
use crate::protein::Protein;
use crate::protein::chemistry::names::standard_residue;
use crate::protein::chemistry::templates::Family;
use crate::structure::{ChainSequence, Name, Structure};

/// A protein whose atoms were changed, by [`Protein::mutate`] or [`fill`](crate::solve::fill).
///
/// The atoms that stay have not moved. The new ones are heavy atoms with an occupancy of 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rebuilt {
    /// The new protein, with the usual tree, in its best conformation.
    pub protein: Protein,
    /// For each atom of the old protein, its index in the new one, unless it was taken out.
    pub map: Vec<Option<usize>>,
    /// The atoms that were built, as rising indices into the new protein's.
    pub new_atoms: Vec<usize>,
    /// The positions of `new_atoms` in each conformation, one after another, the best first.
    pub positions: Vec<[f64; 3]>,
    /// For each conformation, the sum of its loops' scores. Lower is better.
    pub scores: Vec<f64>,
    /// For each conformation, the pairs of heavy atoms, over three bonds apart and one or both new, that are
    /// nearer than 2.5 Å. Waters and further altlocs do not count.
    pub clashes: Vec<u32>,
    /// What was left undone or taken out, and what clashes, in words for a user.
    pub warnings: Vec<String>,
}

/// The atoms of a structure of `count` that no old atom maps to.
pub(crate) fn new_atoms(map: &[Option<usize>], count: usize) -> Vec<usize> {
    let mut is_new = vec![true; count];
    map.iter().flatten().for_each(|&atom| is_new[atom] = false);
    (0..count).filter(|&atom| is_new[atom]).collect()
}

impl Rebuilt {
    /// `structure` is a splice of `old`, and `positions` are those of its new atoms for each of `scores`.
    pub(crate) fn new(
        old: &Protein,
        (mut structure, map): (Structure, Vec<Option<usize>>),
        sequences: Vec<ChainSequence>,
        (positions, scores): (Vec<[f64; 3]>, Vec<f64>),
        mut warnings: Vec<String>,
    ) -> Self {
        use rayon::prelude::*;

        let new_atoms = new_atoms(&map, structure.atoms().len());
        for (&atom, &position) in new_atoms.iter().zip(&positions) {
            structure.positions_mut()[atom] = position;
        }
        structure.inherit_records(old.structure(), &map, sequences);
        let protein = Protein::new(structure);
        let structure = protein.structure();
        let (mut clashes, mut first, mut waters) = (vec![0; scores.len()], 0, 0);
        for atoms in new_atoms.chunk_by(|&a, &b| structure.model_of(a) == structure.model_of(b)) {
            let counted = Clashes::new(&protein, atoms, &protein.solid_atoms(atoms[0]));
            let counter = counted.counter(CLASH_DISTANCE);
            let conformations = clashes.par_iter_mut().zip(positions.par_chunks(new_atoms.len()));
            conformations.for_each(|(count, own)| *count += counter.count(&own[first..]));
            first += atoms.len();

            let cells = Cells::new(CLASH_DISTANCE, atoms.iter().map(|&it| (protein.at(it), ())));
            let model = &structure.models()[structure.model_of(atoms[0])];
            for water in structure.residues()[model.residues()].iter().filter(|it| it.is_water()) {
                waters += usize::from(cells.has_near(protein.at(water.atoms().start)));
            }
        }
        match (clashes.iter().filter(|&&count| count > 0).count(), &clashes[..]) {
            (0, _) => {}
            (_, [1]) => warnings.push("the new atoms make 1 clash".into()),
            (_, [count]) => warnings.push(format!("the new atoms make {count} clashes")),
            (some, all) => warnings
                .push(format!("the new atoms clash in {some} of the {} conformations", all.len())),
        }
        if waters > 0 {
            warnings.push(format!("new atoms overlap {waters} of the waters, which were kept"));
        }
        Self { protein, map, new_atoms, positions, scores, clashes, warnings }
    }

    /// Every atom's position in one conformation.
    ///
    /// # Panics
    /// If there is no such conformation.
    pub fn conformation(&self, index: usize) -> Vec<[f64; 3]> {
        let (mut all, count) = (self.protein.positions().to_vec(), self.new_atoms.len());
        let own = &self.positions[index * count..][..count];
        self.new_atoms.iter().zip(own).for_each(|(&atom, &position)| all[atom] = position);
        all
    }
}

/// The name by which residues are compared with a sequence.
pub(super) fn parent_name(name: Name) -> Name {
    standard_residue(&name).filter(|_| name != "UNK").map_or(name, Name::literal)
}

impl Protein {
    /// The first model's amino acids that are in a chain, by the chain's id, in the file's order.
    pub(super) fn peptides(&self) -> Vec<(Name, Vec<usize>)> {
        let (mut peptides, mut places) = (Vec::<(Name, Vec<usize>)>::new(), HashMap::default());
        for residue in self.structure.models()[0].residues().filter(|&it| self.is_monomer(it)) {
            let role = &self.chemistry().roles[residue];
            if role.polymer && role.template.is_some_and(|it| it.family == Family::Amino) {
                let chain = &self.structure.chains()[role.chain as usize];
                // Segments tell chains apart where the ids are blank.
                let key = (chain.id, Some(chain.segment_id).filter(|_| chain.id.is_empty()));
                let place = *places.entry(key).or_insert(peptides.len());
                if place == peptides.len() {
                    peptides.push((chain.id, Vec::new()));
                }
                peptides[place].1.push(residue);
            }
        }
        peptides
    }

    /// Where each of a chain's `residues` lies in `sequence`, and how many have the name that it gives.
    pub(super) fn places_in(
        &self,
        residues: &[usize],
        sequence: &[Name],
    ) -> Option<(Vec<Option<usize>>, usize)> {
        let named = |&run: &usize| (run, parent_name(self.structure.residues()[run].name));
        let residues: Vec<_> = residues.iter().map(named).collect();
        let sequence: Vec<_> = sequence.iter().copied().map(parent_name).collect();
        let places = self.structure.places_in(&residues, &sequence)?;
        let agrees = |(place, own): &(&Option<usize>, &(usize, Name))| {
            place.is_some_and(|place| sequence[place] == own.1)
        };
        let agreeing = places.iter().zip(&residues).filter(agrees).count();
        Some((places, agreeing))
    }
}
