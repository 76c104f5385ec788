//! Index maps to the padded layouts of AlphaFold and the models that follow it.

use crate::protein::Protein;
use crate::protein::chemistry::names::AMINO_ACIDS;
use crate::protein::chemistry::templates::{Family, Slot, amino};

/// The atoms of the atom37 layout, in its order.
pub(crate) const ATOM37: [&str; 37] = [
    "N", "CA", "C", "CB", "O", "CG", "CG1", "CG2", "OG", "OG1", "SG", "CD", "CD1", "CD2", "ND1",
    "ND2", "OD1", "OD2", "SD", "CE", "CE1", "CE2", "CE3", "NE", "NE1", "NE2", "OE1", "OE2", "CH2",
    "NH1", "NH2", "OH", "CZ", "CZ2", "CZ3", "NZ", "OXT",
];

/// One amino acid's row of a padded layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PaddedResidue<const WIDTH: usize> {
    /// An index into the structure's residues.
    pub residue: usize,
    /// Its place in `ARNDCQEGHILKMFPSTWYV`, or 20 for a modified residue, which has only N, CA, C, O
    /// and CB. Selenomethionine, force-field variants and D forms count as their standard residues.
    pub kind: u8,
    /// For each place, the index of its atom's first altloc, if the atom is there.
    pub atoms: [Option<usize>; WIDTH],
}

impl Protein {
    /// The amino acids of all models in the atom14 layout: N, CA, C, O, then the side chain.
    pub fn atom14(&self) -> Vec<PaddedResidue<14>> {
        // The templates list their atoms in this order.
        self.padded(|slot, name| (name != "OXT").then_some(usize::from(slot)))
    }

    /// The amino acids of all models in the atom37 layout, which has one place for each atom name.
    pub fn atom37(&self) -> Vec<PaddedResidue<37>> {
        self.padded(|_, name| ATOM37.iter().position(|&other| other == name))
    }

    fn padded<const WIDTH: usize>(
        &self,
        place: impl Fn(Slot, &str) -> Option<usize>,
    ) -> Vec<PaddedResidue<WIDTH>> {
        let row = |residue: usize| {
            let template = self.chemistry().roles[residue].template?;
            if template.family != Family::Amino {
                return None;
            }
            let unknown = self.structure.residues()[residue].name == "UNK";
            let kind =
                AMINO_ACIDS.iter().position(|(_, name, _)| template.name == *name && !unknown);
            let mut atoms = [None; WIDTH];
            for atom in self.chemistry().atoms_of(&self.structure, residue) {
                let slot = self.chemistry().slots[atom as usize];
                if let Some(entry) = template.atoms.get(usize::from(slot))
                    && (kind.is_some() || slot <= amino::CB)
                    && let Some(place) = place(slot, &entry.name)
                {
                    atoms[place].get_or_insert(atom as usize);
                }
            }
            Some(PaddedResidue { residue, kind: kind.unwrap_or(AMINO_ACIDS.len()) as u8, atoms })
        };
        self.monomers().filter_map(row).collect()
    }
}
