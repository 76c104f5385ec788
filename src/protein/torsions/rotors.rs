//! The bonds that can turn and have no IUPAC name: those of ligands and glycans, and of hydrogens' groups.

use foldhash::HashSet;

use crate::protein::topology::rings::Rings;
use crate::protein::{BondKind, Freedom, Protein, Torsion, TorsionName};
use crate::structure::{BondOrder, Element};

/// How much shorter than its atoms' covalent radii a bond of unknown order must be, in ångströms, to
/// pass for a double bond. Between carbons that is 1.395 Å, halfway to a conjugated single bond.
const DOUBLE: f64 = 0.125;
/// The same from carbon to nitrogen, where it is 1.32 Å, since an amide's bond is only just longer.
const DOUBLE_TO_NITROGEN: f64 = 0.15;
/// How much longer a bond may be and still pass, where its surroundings leave room for a double bond.
const LEEWAY: f64 = 0.01;
/// The least that the bonds of an aromatic ring are short by.
const AROMATIC: f64 = 0.1;
/// The most that a double bond is twisted, in radians: 30°.
const TWIST: f64 = 0.524;
/// An angle wider than this, in radians, is at a triple bond: 155°.
const STRAIGHT: f64 = 2.705;

impl Protein {
    /// A torsion for each rotatable bond of the ligands, glycans and modified residues of every model,
    /// at its first altloc. It is named by its atoms, which are heavy.
    ///
    /// A rotatable bond is single and in no ring, and has a further heavy atom at each end. It is not
    /// next to a triple bond, is not an amide's, and is not the bond of a chain's named torsion. Where
    /// the file gives no orders, lengths, angles and flatness tell double and triple bonds.
    ///
    /// ```
    /// let protease = kinscan::protein::Protein::read("data/1hsg.pdb.gz")?;
    /// let first = protease.rotatable_torsions().next().unwrap();
    /// assert_eq!(protease.torsion_id(&first).to_string(), "B:902:C1-N1-C31-C32");
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    pub fn rotatable_torsions(&self) -> impl Iterator<Item = Torsion> {
        let mut seen = HashSet::default();
        let residues = Vec::from_iter(0..self.structure.residues().len());
        self.rotors(&residues, &[Freedom::Rotatable]).into_iter().filter(move |torsion| {
            let [one, other] = [1, 2].map(|at| &self.structure.atoms()[torsion.atoms[at]]);
            let bond = (torsion.residue, one.name, other.name, self.residue_of(torsion.atoms[2]));
            self.impossible_bond_of(torsion).is_none()
                && (one.altloc.or(other.altloc).is_none() || seen.insert(bond))
        })
    }

    /// The torsions of these `kinds` in some residues, in every altloc. A bond between two residues is
    /// the later one's in a chain, as phi is, and otherwise that of the one which hangs from the other.
    pub(crate) fn rotors(&self, residues: &[usize], kinds: &[Freedom]) -> Vec<Torsion> {
        let chemistry = self.chemistry();
        let is_plain = |atom: u32| {
            chemistry.role_of(atom).polymer && chemistry.standard_template(atom).is_some()
        };
        let mut candidates = Vec::new();
        for &residue in residues.iter().filter(|&&run| chemistry.is_first_run(&self.structure, run))
        {
            for second in chemistry
                .atoms_of(&self.structure, residue)
                .filter(|&it| !chemistry.is_hydrogen(it))
            {
                for third in
                    self.heavy_neighbours(second).filter(|&third| self.leads(second, third))
                {
                    let is_special = |end: u32| {
                        !is_plain(end) || self.heavy_neighbours(end).any(|it| !is_plain(it))
                    };
                    let is_special = is_special(second) || is_special(third);
                    let Some((kind, atoms)) = (is_special || kinds.contains(&Freedom::Hydrogens))
                        .then(|| self.rotor([second, third]))
                        .flatten()
                    else {
                        continue;
                    };
                    if kinds.contains(&kind)
                        && (is_special || kind == Freedom::Hydrogens)
                        && !self.has_iupac_name(atoms)
                    {
                        candidates.push(atoms);
                    }
                }
            }
        }
        let mut owners = Vec::from_iter(candidates.iter().map(|atoms| chemistry.residue(atoms[1])));
        owners.dedup();
        let rings = Rings::new(self, owners);
        let open = candidates.into_iter().filter(|atoms| !rings.has([atoms[1], atoms[2]]));
        open.map(|atoms| self.named_by_atoms(atoms)).collect()
    }

    /// Whether a bond is named from `second`, of its two ends.
    fn leads(&self, second: u32, third: u32) -> bool {
        match self.topology.usual_tree.child_of_bond(second, third) {
            Some(child) if self.residue_of(second as usize) != self.residue_of(third as usize) => {
                child == second
            }
            _ => second < third,
        }
    }

    fn has_iupac_name(&self, [_, second, third, _]: [u32; 4]) -> bool {
        let middle = [second, third].map(|atom| atom as usize);
        let residues = middle.map(|atom| self.residue_of(atom));
        let in_chain =
            residues.into_iter().filter(|&residue| self.chemistry().roles[residue].polymer);
        let mut named = in_chain.flat_map(|own| {
            TorsionName::ALL.iter().flat_map(move |&it| self.conformers_of_type(own, it))
        });
        named.any(|torsion| middle.iter().all(|atom| torsion.atoms[1..3].contains(atom)))
    }

    fn heavy_neighbours(&self, atom: u32) -> impl Iterator<Item = u32> + Clone {
        let covalent =
            self.graph().partners(atom).filter(|partner| partner.1 == BondKind::Covalent);
        covalent.map(|partner| partner.0).filter(|&it| !self.chemistry().is_hydrogen(it))
    }

    /// What kind of rotor a bond is, rings aside, and the atoms that it is measured over.
    fn rotor(&self, bond @ [second, third]: [u32; 2]) -> Option<(Freedom, [u32; 4])> {
        let (chemistry, atom) =
            (self.chemistry(), |index: u32| &self.structure.atoms()[index as usize]);
        // A heavy atom comes before a hydrogen, and one of the same residue before another's.
        let outer = |end: u32, across: u32, far: u32| {
            let others = self.graph().neighbours(end).filter(|&it| {
                it != across
                    && it != far
                    && [across, far].iter().all(|&other| atom(it).coexists_with(atom(other)))
            });
            others.min_by_key(|&it| {
                (chemistry.is_hydrogen(it), chemistry.residue(it) != chemistry.residue(end))
            })
        };
        let first = outer(second, third, third)?;
        let last = outer(third, second, first)?;
        let is_amide = self.is_amide(bond) || self.is_amide([third, second]);
        // An amide's bond may be as short as a double bond.
        let is_single = self.order(bond).map_or_else(
            || is_amide || !self.is_double([first, second, third, last]),
            |own| own == BondOrder::Single,
        );
        if !is_single
            || self.is_straight([first, second, third])
            || self.is_straight([last, third, second])
        {
            return None;
        }
        let kind = match (chemistry.is_hydrogen(first), chemistry.is_hydrogen(last)) {
            (false, false) if is_amide => Freedom::Amides,
            (false, false) => Freedom::Rotatable,
            _ if is_amide => return None,
            // Where the tree starts at such a group, its bond would turn the rest of the molecule.
            (at_second, at_third) => match self.tree().child_of_bond(second, third)? {
                child if (child == second && at_second) || (child == third && at_third) => {
                    Freedom::Hydrogens
                }
                _ => return None,
            },
        };
        Some((kind, [first, second, third, last]))
    }

    fn element(&self, atom: u32) -> Element {
        self.structure.atoms()[atom as usize].element
    }

    fn order(&self, bond: [u32; 2]) -> Option<BondOrder> {
        self.topology.order(&self.structure, bond)
    }

    /// Whether the middle bond of a torsion looks double: it is short and flat, and neither end has its double
    /// bond elsewhere. Those of sulfur and phosphorus are short even when they are single.
    fn is_double(&self, atoms @ [_, second, third, _]: [u32; 4]) -> bool {
        let bond = [second, third];
        bond.iter().all(|&end| matches!(self.element(end), Element::C | Element::N))
            && self.looks_double(bond, LEEWAY)
            && self.space(second).dihedral(atoms).sin().abs() < TWIST.sin()
            && !self.is_taken(second, third)
            && !self.is_taken(third, second)
    }

    /// Whether an atom is the carbon of a carbonyl, or of an aromatic ring that `across` is not in.
    fn is_taken(&self, end: u32, across: u32) -> bool {
        let others = || self.heavy_neighbours(end).filter(move |&it| it != across);
        let is_oxo =
            |other: u32| self.element(other) == Element::O && self.looks_double([end, other], 0.0);
        let is_aromatic = |&other: &u32| {
            self.shortfall([end, other]) > AROMATIC && self.is_ring_bond([end, other])
        };
        self.element(end) == Element::C
            && (others().any(is_oxo) || others().filter(is_aromatic).count() > 1)
    }

    fn shortfall(&self, bond: [u32; 2]) -> f64 {
        -self.space(bond[0]).excess(self.structure.atoms(), bond)
    }

    fn looks_double(&self, bond: [u32; 2], leeway: f64) -> bool {
        let elements = bond.map(|end| self.element(end));
        let is_imine = elements.contains(&Element::C) && elements.contains(&Element::N);
        let has_room = |&end: &u32| {
            let most = if matches!(self.element(end), Element::C | Element::N) { 3 } else { 1 };
            let neighbours =
                self.graph().neighbours(end).map(|it| self.structure.atoms()[it as usize].altloc);
            let conformer = neighbours.clone().flatten().next();
            neighbours.filter(|&altloc| altloc.is_none() || altloc == conformer).count() <= most
        };
        self.shortfall(bond) + leeway > if is_imine { DOUBLE_TO_NITROGEN } else { DOUBLE }
            && bond.iter().all(has_room)
    }

    /// Whether the middle atom is one of a triple bond, so that no torsion is defined over the three.
    fn is_straight(&self, atoms @ [outer, end, _]: [u32; 3]) -> bool {
        match self.order([outer, end]) {
            Some(order) => order == BondOrder::Triple,
            None => self.element(end) == Element::C && self.space(end).angle(atoms) > STRAIGHT,
        }
    }

    /// Whether a bond leads to nitrogen from a carbon with a double bond to oxygen, sulfur or nitrogen,
    /// the last outside a ring as in an amidine. Such a group is flat.
    fn is_amide(&self, [carbon, nitrogen]: [u32; 2]) -> bool {
        let is_acyl = |other: u32| {
            let is_double = self.order([carbon, other]).map_or_else(
                || self.looks_double([carbon, other], 0.0),
                |own| own == BondOrder::Double,
            );
            let is_open = || !self.is_ring_bond([carbon, other]);
            is_double
                && (matches!(self.element(other), Element::O | Element::S)
                    || (self.element(other) == Element::N && is_open()))
        };
        (self.element(carbon), self.element(nitrogen)) == (Element::C, Element::N)
            && self.heavy_neighbours(carbon).filter(|&other| other != nitrogen).any(is_acyl)
    }
}
