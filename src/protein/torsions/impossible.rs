//! Bonds that no molecule could have, over which a torsion means nothing.

use crate::protein::chemistry::templates::LOOSE;
use crate::protein::{BondKind, Protein, Torsion};
use crate::trajectory::SHORTEST_BOND;

/// A bond longer than this is not merely stretched: a periodic box is at least so wide.
const WRAPPED: f64 = 9.0;

impl Protein {
    /// A warning, if the positions give some amino acids or nucleotides impossible bonds, so that the
    /// torsions over those are undefined. It names the likely cause.
    pub fn warning(&self) -> Option<String> {
        let chemistry = self.chemistry();
        let is_measured = |bond: [u32; 2]| {
            // A disulfide or cross-link that an edit has torn has been warned of, and spoils no torsion.
            let is_inside = chemistry.residue(bond[0]) == chemistry.residue(bond[1]);
            let is_named = |&atom: &u32| chemistry.slot(atom) < LOOSE;
            match is_inside {
                true => {
                    bond.iter().any(is_named) && !bond.iter().any(|&it| chemistry.is_hydrogen(it))
                }
                false => bond.iter().any(|&atom| chemistry.is_backbone_end(atom)),
            }
        };
        let covalent = self.graph().edges().filter(|edge| edge.1 == BondKind::Covalent);
        let bonds: Vec<_> = covalent
            .map(|it| it.0)
            .filter(|&it| self.is_impossible(it) && is_measured(it))
            .collect();
        let first = |chosen: &dyn Fn([u32; 2]) -> bool| {
            bonds.iter().copied().filter(|&it| chosen(it)).min()
        };
        let length = |bond: [u32; 2]| self.length(bond.map(|atom| atom as usize));
        let is_torn = |bond: [u32; 2]| self.tree().child_of_bond(bond[0], bond[1]).is_none();
        if bonds.is_empty() {
            let gap = self.wrapped_gap()?;
            let (cause, example) = (self.why_wrapped(gap[0]), self.describe_impossible(gap));
            return Some(format!(
                "{cause}: the torsions where its chains jump are undefined; {example}"
            ));
        }
        let (bond, cause) =
            if let Some(bond) = first(&|it| it.iter().any(|&atom| self.is_at_origin(atom))) {
                (bond, "some atoms are placeholders at the origin")
            } else if let Some(bond) = first(&|it| it.iter().any(|&atom| self.is_parked(atom))) {
                (bond, "some atoms are placeholders with no real position")
            } else if let Some(bond) = first(&|it| length(it) > WRAPPED && !is_torn(it)) {
                (bond, self.why_wrapped(bond[0]))
            } else {
                (first(&|_| true)?, "some atoms are out of place")
            };
        let count = match bonds.len() {
            1 => "1 bond has an impossible length, and torsions over it".into(),
            count => format!("{count} bonds have impossible lengths, and torsions over them"),
        };
        Some(format!("{cause}: {count} are undefined; {}", self.describe_impossible(bond)))
    }

    /// Why the molecule that has `atom` was not made whole.
    fn why_wrapped(&self, atom: u32) -> &'static str {
        let cell = self.structure.model_cell(self.structure.model_of(atom as usize));
        match (cell, self.space(atom).lattice) {
            (None, _) => "the frame seems wrapped into a periodic box that the file does not give",
            (_, None) => {
                "the frame seems wrapped, but the file's cell is not a P1 box 10 Å or more wide"
            }
            _ => "the frame seems wrapped into a periodic box that the file's cell does not fit",
        }
    }

    /// The ends of a backbone that is broken between consecutive numbers, if it was wrapped a residue at
    /// a time. It then leaves through a face and comes back, so that two breaks span opposite vectors.
    /// Chains that merely share their id and numbering do not.
    fn wrapped_gap(&self) -> Option<[u32; 2]> {
        /// Each of two vectors is an edge of the box but for a bond's length.
        const TWO_BONDS: f64 = 3.4;
        let (roles, residues) = (&self.chemistry().roles, self.structure.residues());
        let breaks = roles.iter().zip(residues).filter_map(|(role, residue)| {
            let before = roles.get(role.before as usize).filter(|it| it.chain == role.chain)?;
            let vector = self.space(role.head).vector(before.tail, role.head);
            let follows =
                residues[role.before as usize].number.checked_add(1) == Some(residue.number);
            (follows && vector.length() > 2.0 * WRAPPED)
                .then_some(([before.tail, role.head], vector))
        });
        let breaks: Vec<_> = breaks.collect();
        let returns = breaks.windows(2).find(|pair| (pair[0].1 + pair[1].1).length() < TWO_BONDS);
        returns.map(|pair| pair[0].0)
    }

    #[inline]
    pub(in crate::protein) fn impossible_bond_of(&self, torsion: &Torsion) -> Option<[u32; 2]> {
        let mut bonds = torsion.atoms.windows(2).map(|pair| [pair[0] as u32, pair[1] as u32]);
        bonds.find(|&bond| self.is_impossible(bond))
    }

    pub(super) fn describe_impossible(&self, bond: [u32; 2]) -> String {
        let bond = bond.map(|atom| atom as usize);
        let [first, second] = bond.map(|atom| self.structure.describe_atom(atom));
        format!("{first} is {:.2} Å from {second}", self.length(bond))
    }

    #[inline]
    fn is_impossible(&self, bond @ [first, second]: [u32; 2]) -> bool {
        let space = self.space(first);
        space.is_too_long(self.structure.atoms(), bond)
            || space.distance_squared(first, second) < SHORTEST_BOND * SHORTEST_BOND
            || bond.into_iter().any(|atom| self.is_placeholder(atom))
    }

    fn is_at_origin(&self, atom: u32) -> bool {
        self.structure.positions()[atom as usize] == [0.0; 3]
    }

    /// Whether an atom has one number, such as 9999.999, for all its coordinates, or shares its place
    /// with a neighbour.
    fn is_parked(&self, atom: u32) -> bool {
        let positions = self.structure.positions();
        let own = positions[atom as usize];
        own == [own[0]; 3] || self.graph().neighbours(atom).any(|it| positions[it as usize] == own)
    }

    /// A molecule may lie near the origin, so that a placeholder's bond has a likely length by chance.
    /// But a real atom there has an occupancy, and no neighbour in the same place.
    fn is_placeholder(&self, atom: u32) -> bool {
        // Some tools give every atom the occupancy 0.
        let is_absent = |atom: u32| self.structure.atoms()[atom as usize].occupancy == 0.0;
        let shows_it = |other| self.is_at_origin(other) || (is_absent(atom) && !is_absent(other));
        self.is_at_origin(atom) && self.graph().neighbours(atom).any(shows_it)
    }
}
