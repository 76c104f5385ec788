//! What modelling asks about one amino acid: its backbone, its neighbours, its hand and its class.

use glam::{DAffine3, DVec3};

use crate::protein::chemistry::priors::Class;
use crate::protein::chemistry::templates::{Family, Slot, Template, amino};
use crate::protein::{Protein, TorsionName};

/// An amino acid that has N, CA and C, at its first altloc. Atoms are indices into the structure's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Amino {
    pub residue: usize,
    pub template: &'static Template,
    /// N, CA and C.
    pub backbone: [usize; 3],
    pub oxygen: Option<usize>,
    pub beta: Option<usize>,
    /// The standard residue whose torsions it follows: its template's, or `PRO` for any with a ring
    /// through N. It is empty for other modified residues.
    pub kind: &'static str,
    /// 1 for an L-residue, and −1 for its mirror image.
    pub hand: f64,
}

/// The frame at `middle` whose x axis points at `after`, with `before` on the side of its y axis.
pub(crate) fn frame([before, middle, after]: [DVec3; 3]) -> DAffine3 {
    let x = (after - middle).normalize_or(DVec3::X);
    let z = x.cross(before - middle).try_normalize().unwrap_or_else(|| x.any_orthonormal_vector());
    DAffine3::from_cols(x, z.cross(x), z, middle)
}

impl Protein {
    /// The amino acid that `residue` is, if it has its backbone.
    pub(crate) fn amino(&self, residue: usize) -> Option<Amino> {
        let role = &self.chemistry().roles[residue];
        let template = role.template.filter(|it| it.family == Family::Amino)?;
        let [n, ca, c, oxygen] =
            [amino::N, amino::CA, amino::C, amino::O].map(|slot| self.atom_in_slot(residue, slot));
        let backbone = [n?, ca?, c?];
        let beta = self.atom_in_slot(residue, amino::CB).filter(|_| template.name != "GLY");
        let name = self.structure.residues()[residue].name;
        let is_ring = || self.is_ring_bond([backbone[0] as u32, backbone[1] as u32]);
        let is_proline = template.generic && (name == "HYP" || is_ring());
        let is_mirrored = match beta {
            Some(beta) => {
                let [n, ca, c] = backbone.map(|atom| self.at(atom));
                (n - ca).cross(c - ca).dot(self.at(beta) - ca) < 0.0
            }
            None => super::monomer::Monomer::named(name).is_some_and(|it| it.hand < 0.0),
        };
        Some(Amino {
            residue,
            template,
            backbone,
            oxygen,
            beta,
            kind: if is_proline { "PRO" } else { template.name.as_str() },
            hand: if is_mirrored { -1.0 } else { 1.0 },
        })
    }

    /// The first altloc of a residue's atom in one slot of its template.
    pub(crate) fn atom_in_slot(&self, residue: usize, slot: Slot) -> Option<usize> {
        self.chemistry().atoms_in_slot(&self.structure, residue, slot).next().map(|it| it as usize)
    }

    #[inline]
    pub(crate) fn at(&self, atom: usize) -> DVec3 {
        self.positions()[atom].into()
    }

    /// The amino acid whose C is bonded to this one's N.
    pub(crate) fn amino_before(&self, own: &Amino) -> Option<Amino> {
        self.amino_across(own.backbone[0], amino::C)
    }

    /// The amino acid whose N is bonded to this one's C.
    pub(crate) fn amino_after(&self, own: &Amino) -> Option<Amino> {
        self.amino_across(own.backbone[2], amino::N)
    }

    fn amino_across(&self, end: usize, slot: Slot) -> Option<Amino> {
        let mut partners = self.graph().neighbours(end as u32);
        let partner =
            partners.find(|&atom| self.chemistry().has_slot(atom, Family::Amino, slot))?;
        self.amino(self.residue_of(partner as usize))
    }

    /// A residue's torsion at its first altloc, in radians.
    pub(crate) fn torsion_value(&self, residue: usize, name: TorsionName) -> Option<f64> {
        self.torsion_altlocs(residue, name).next().map(|torsion| torsion.value)
    }

    /// Phi and psi, if it has both.
    pub(crate) fn phi_psi(&self, residue: usize) -> Option<[f64; 2]> {
        let [phi, psi] = [TorsionName::Phi, TorsionName::Psi];
        Some([self.torsion_value(residue, phi)?, self.torsion_value(residue, psi)?])
    }

    /// The Ramachandran class of an amino acid as it stands.
    pub(crate) fn class_of(&self, own: &Amino) -> Class {
        self.class_if(own, own.kind == "PRO" && self.follows_cis(own))
    }

    /// Whether the peptide before an amino acid is cis.
    pub(crate) fn follows_cis(&self, own: &Amino) -> bool {
        (self.amino_before(own))
            .and_then(|before| self.torsion_value(before.residue, TorsionName::Omega))
            .is_some_and(|omega| omega.cos() > 0.0)
    }

    /// Whether these values of phi and psi lie outside an amino acid's allowed region.
    pub(crate) fn is_outlier(&self, own: &Amino, phi_psi: [f64; 2]) -> bool {
        let grid = self.class_of(own).grid();
        grid.at(phi_psi.map(|angle| own.hand * angle)) > grid.allowed()
    }

    /// The class that it would have if the peptide before it were cis, or were not.
    pub(crate) fn class_if(&self, own: &Amino, is_cis: bool) -> Class {
        Class::of(own.kind, is_cis, self.amino_after(own).is_some_and(|next| next.kind == "PRO"))
    }
}

impl Protein {
    /// The atoms that ride on an amino acid's N, on its CA and on its C, those three included. Further
    /// altlocs of CA ride on the first.
    pub(crate) fn parts_of(&self, own: &Amino) -> [Vec<usize>; 3] {
        let neighbours = |atom: usize| self.graph().neighbours(atom as u32).map(|it| it as usize);
        let [nitrogen, alpha, carbon] = own.backbone;
        let mut left: Vec<usize> = self.atoms_at(own.residue).collect();
        left.retain(|atom| !own.backbone.contains(atom));
        let mut parts = own.backbone.map(|atom| vec![atom]);
        // A further altloc of N or C goes with the first, and so does not lead CA's part astray.
        for (part, slot) in [(0, amino::N), (2, amino::C)] {
            let is_twin = |atom: &mut usize| self.chemistry().slot(*atom as u32) == slot;
            parts[part].extend(left.extract_if(.., is_twin));
        }
        let alphas = neighbours(nitrogen).filter(|&atom| neighbours(atom).any(|it| it == carbon));
        let starts = [
            (1, Vec::from_iter(neighbours(alpha).chain(alphas))),
            (0, parts[0].iter().flat_map(|&atom| neighbours(atom)).collect()),
            (2, parts[2].iter().flat_map(|&atom| neighbours(atom)).collect()),
        ];
        for (part, mut pending) in starts {
            while let Some(atom) = pending.pop() {
                if let Some(place) = left.iter().position(|&other| other == atom) {
                    parts[part].push(left.swap_remove(place));
                    pending.extend(neighbours(atom));
                }
            }
        }
        parts[1].extend(left);
        parts.iter_mut().for_each(|part| part.sort_unstable());
        parts
    }
}
