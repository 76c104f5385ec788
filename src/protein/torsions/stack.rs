//! A protein's torsions as a list to measure in many frames.

use crate::Result;
use crate::protein::geometry::longest_bond;
use crate::protein::{BondKind, Protein, TorsionName};
use crate::trajectory::Dihedrals;

impl Protein {
    /// The atoms of a residue's torsion at its first altloc, if the bonds define it. Unlike
    /// [`torsions_of`](Self::torsions_of), it gives them even if the protein's own positions leave the
    /// torsion undefined, since another frame may not.
    ///
    /// # Panics
    /// If there is no such residue.
    pub fn torsion_atoms(&self, residue: usize, name: TorsionName) -> Option<[usize; 4]> {
        let conformers = self.conformers(residue, name).filter(|it| it.residue == residue);
        conformers.min_by_key(|it| self.impossible_bond_of(it).is_some()).map(|it| it.atoms)
    }

    /// The torsions over these atoms, to measure in stacks of frames. As in the protein's own
    /// positions, one is undefined in a frame that gives any of its bonds an impossible length.
    /// Atoms that are not bonded may be at any distance.
    ///
    /// ```
    /// use kinscan::protein::{Protein, TorsionName};
    ///
    /// let protein = Protein::read("data/1ubq.pdb.gz")?;
    /// let psis = protein.monomers().map(|residue| protein.torsion_atoms(residue, TorsionName::Psi));
    /// let mut angles = [0.0; 2 * 76];
    /// protein.dihedrals(psis)?.measure(&protein.positions().repeat(2), &[], &mut angles)?;
    /// assert!((angles[76 + 29] - protein.torsion("A:30:psi".parse()?)?.value).abs() < 1e-12);
    /// assert!(angles[75].is_nan());
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such atom.
    pub fn dihedrals(
        &self,
        atoms: impl IntoIterator<Item = impl Into<Option<[usize; 4]>>>,
    ) -> Result<Dihedrals> {
        let all = self.structure.atoms();
        Dihedrals::with_limits(all.len(), atoms, |pair @ [first, second]| {
            match self.graph().partners(first).any(|it| it == (second, BondKind::Covalent)) {
                true => longest_bond(all, pair),
                false => f64::INFINITY,
            }
        })
    }
}
