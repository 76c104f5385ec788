//! What a batch of residues holds, and how its arrays are laid out.

use crate::cuda::Input;

/// The torsions of a residue: three of the backbone, and then the chi angles.
pub(super) const TORSIONS: usize = 7;
pub(super) const CHI1: usize = 3;

/// The residues of a batch, and the layout of their torsions and atoms.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Residues<'a> {
    /// Each residue's place in `ARNDCQEGHILKMFPSTWYV`. Any other number stands for an unknown amino
    /// acid, which has N, CA, C, O and CB.
    pub kinds: Input<'a, i64>,
    /// Where chains start and end.
    pub chains: Chains<'a>,
    /// How many places a residue's row of atoms has.
    pub width: Width,
    /// What a residue's seven torsions are.
    pub convention: Convention,
    /// How each torsion is written.
    pub angles: Angles,
}

impl<'a> Residues<'a> {
    /// One chain in atom14, with IUPAC's torsions in radians.
    pub fn new(kinds: impl Into<Input<'a, i64>>) -> Self {
        let kinds = kinds.into();
        let (width, convention, angles) = Default::default();
        Self { kinds, chains: Chains::Padded(kinds.len()), width, convention, angles }
    }

    pub(super) fn count(&self) -> usize {
        self.kinds.len()
    }

    pub(super) fn chain_count(&self) -> usize {
        match self.chains {
            Chains::Padded(length) => self.count().checked_div(length).unwrap_or(0),
            Chains::Packed(offsets) => offsets.len().saturating_sub(1),
        }
    }
}

/// How a batch's residues are divided into chains.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Chains<'a> {
    /// Every chain has this many rows. A mask says which of them are padding.
    Padded(usize),
    /// Chain `c` is the residues `offsets[c]..offsets[c + 1]`, so the offsets never fall, and run from
    /// 0 to the number of residues.
    ///
    /// Offsets in a card's memory cannot be refused without waiting for it. If they are malformed,
    /// every result is NaN.
    Packed(Input<'a, i64>),
}

/// AlphaFold's layouts of a residue's atoms, each as x, y and z. Empty places hold zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Width {
    /// N, CA, C, O, and then the side chain.
    #[default]
    Atom14,
    /// One place for each atom name.
    Atom37,
}

impl Width {
    pub(super) fn places(self) -> usize {
        match self {
            Self::Atom14 => 14,
            Self::Atom37 => 37,
        }
    }
}

/// The order and meaning of a residue's backbone torsions. Chi1 to chi4 follow them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Convention {
    /// Phi, psi, and the omega of the peptide bond after the residue.
    #[default]
    Iupac,
    /// The omega of the peptide bond before the residue, phi, and psi. Psi is measured to O and turned
    /// by 180°, which in real structures differs from IUPAC's by up to about 10°.
    AlphaFold,
}

impl Convention {
    /// The columns of phi, psi and omega.
    pub(super) fn columns(self) -> [usize; 3] {
        match self {
            Self::Iupac => [0, 1, 2],
            Self::AlphaFold => [1, 2, 0],
        }
    }
}

/// How a torsion is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Angles {
    /// As one number.
    #[default]
    Radians,
    /// As its sine and then its cosine, or any positive multiple of them. Two zeros are the angle 0.
    Pairs,
}

impl Angles {
    pub(super) fn numbers(self) -> usize {
        match self {
            Self::Radians => 1,
            Self::Pairs => 2,
        }
    }
}
