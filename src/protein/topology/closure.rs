//! The bonds that a tree cannot hold.

/// A real bond that is not an edge of the tree, so that moving torsions can stretch it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Closure {
    /// Indices into the structure's atoms, the lower first.
    pub atoms: [usize; 2],
    /// Why the tree leaves it out.
    pub kind: ClosureKind,
}

/// Why a [`Closure`] is not an edge of the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ClosureKind {
    /// It closes a ring within a residue.
    Ring,
    /// It joins an alternate conformer back to the atoms that all conformers share.
    Altloc,
    /// It is a disulfide.
    Disulfide,
    /// It is any other bond between residues that are already placed: head to tail, or a cross-link.
    Link,
    /// It is a backbone bond that a [`FoldTree`](crate::protein::FoldTree) cuts.
    Cut,
    /// It is a metal's coordination. Only a [`Strain`](crate::protein::Strain) has this kind.
    Metal,
    /// It is a link that the file declares and that is no bond, such as a base pair's hydrogen bond.
    /// Only a `Strain` has this kind.
    Contact,
}

impl Closure {
    pub(in crate::protein) fn new([first, second]: [u32; 2], kind: ClosureKind) -> Self {
        Self { atoms: [first.min(second) as usize, first.max(second) as usize], kind }
    }

    pub(in crate::protein) fn ends(&self) -> [u32; 2] {
        self.atoms.map(|atom| atom as u32)
    }
}

impl std::fmt::Display for ClosureKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Ring => "ring bond",
            Self::Altloc => "altloc bond",
            Self::Disulfide => "disulfide",
            Self::Link => "link",
            Self::Cut => "cut bond",
            Self::Metal => "metal bond",
            Self::Contact => "declared contact",
        })
    }
}
