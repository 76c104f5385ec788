//! Springs that stand in for the bonds that the tree leaves out.

use glam::DVec3;

use crate::protein::{ClosureKind, Protein};

/// How far from its usual length, in ångströms, a bond can be and still count as whole. A file can
/// declare a disulfide of 3 Å.
const WHOLE: f64 = 1.0;
/// A goal's bond may be this much further from the usual length than the protein's own, and still lead.
const LEEWAY: f64 = 0.1;
/// The virtual bond of a chain that has only its CA atoms.
const ALPHA_TO_ALPHA: f64 = 3.8;

/// Holds two atoms at a distance.
#[derive(Clone, Copy)]
pub(in crate::solve) struct Restraint {
    pub atoms: [usize; 2],
    pub length: f64,
    /// Whether it spans a closure bond, and not an angle at one's end.
    pub is_bond: bool,
}

impl Restraint {
    /// One for each closure bond and each angle at its ends. The distances are those in `goal` if
    /// the bond is whole there, or else the protein's own. A bond that is whole in neither is drawn
    /// to its usual length. A metal's bonds are held only if `holds_metals`, and if they are whole.
    pub fn all(
        protein: &Protein,
        holds_metals: bool,
        goal: impl Fn(usize) -> Option<DVec3>,
    ) -> Vec<Self> {
        let atoms = protein.structure().atoms();
        let own = |[one, other]: [usize; 2]| protein.length([one, other]);
        let wanted = |[one, other]: [usize; 2]| Some(goal(one)?.distance(goal(other)?));
        let mut restraints = Vec::new();
        let mut metals = if holds_metals { protein.tethers() } else { Vec::new() };
        metals.retain(|tether| tether.kind == ClosureKind::Metal);
        for closure in protein.closures().iter().chain(&metals) {
            let bond @ [first, second] = closure.atoms;
            let usual = if bond.iter().all(|&end| atoms[end].name == "CA") {
                ALPHA_TO_ALPHA
            } else {
                bond.iter().map(|&end| atoms[end].element.covalent_radius()).sum()
            };
            let is_whole = |length: f64| (length - usual).abs() <= WHOLE;
            let in_own = is_whole(own(bond));
            if closure.kind == ClosureKind::Metal && !in_own {
                continue;
            }
            let as_good =
                |length: f64| (length - usual).abs() <= (own(bond) - usual).abs() + LEEWAY;
            let unchanged = |length: f64| (length - own(bond)).abs() <= LEEWAY;
            let in_goal =
                wanted(bond).is_some_and(|it| unchanged(it) || is_whole(it) && as_good(it));
            // The angles' distances go with one length of the bond, and would pull against another.
            let own_fits = in_own && (!in_goal || wanted(bond).is_some_and(unchanged));
            let length = |pair| wanted(pair).filter(|_| in_goal).or(own_fits.then(|| own(pair)));
            restraints.push(Self {
                atoms: bond,
                length: length(bond).unwrap_or(usual),
                is_bond: true,
            });
            for [end, corner] in [[first, second], [second, first]] {
                let beyond = protein.graph().neighbours(corner as u32).map(|other| other as usize);
                for other in beyond.filter(|&it| it != end && atoms[it].coexists_with(&atoms[end]))
                {
                    let atoms = [end, other];
                    restraints.extend(length(atoms).map(|length| Self {
                        atoms,
                        length,
                        is_bond: false,
                    }));
                }
            }
        }
        restraints
    }

    /// How much too long it is, and the gradient of that at its first atom.
    pub fn stretch(&self, positions: &[[f64; 3]]) -> (f64, DVec3) {
        let [first, second] = self.atoms.map(|atom| DVec3::from(positions[atom]));
        let length = first.distance(second);
        (length - self.length, if length > 0.0 { (first - second) / length } else { DVec3::X })
    }
}
