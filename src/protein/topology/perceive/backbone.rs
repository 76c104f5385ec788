//! The bond from each amino acid or nucleotide to the one that is listed before it.

use super::Search;
use super::shape::PLAIN;
use crate::protein::chemistry::Role;
use crate::protein::chemistry::members::Members;
use crate::protein::chemistry::templates::Family;
use crate::protein::topology::graph::BondKind;

/// The longest backbone bond, in ångströms, between residues whose numbers leave room for a gap.
const BONDED: f64 = 2.0;
/// The longest between consecutive numbers. Predictors strain bonds far past `BONDED`, but where a
/// renumbered chain lacks one residue of a helix the ends are still 3 Å apart.
const STRAINED: f64 = 2.8;
/// The longest virtual bond between CAs, which are 3.8 Å apart across a trans peptide.
const VIRTUAL: f64 = 4.3;

impl Search<'_> {
    /// Bonds each altloc of the residue's first atom to the matching last atom of the unit before.
    pub(super) fn join_unit_before(&mut self, run: usize, members: &Members) {
        let chemistry = self.chemistry;
        let role = &chemistry.roles[run];
        let Some(before) = chemistry.roles.get(role.before as usize) else { return };
        let families = [before, role].map(|own| own.template.map(|template| template.family));
        let Some(family) = families[0].filter(|_| families[0] == families[1]) else { return };
        let ends = [before.tail, role.head].map(|atom| chemistry.slot(atom));
        let is_trace = family == Family::Amino && ends == [family.centre(); 2];
        if !is_trace && ends != [family.exit(), Family::ENTRY] {
            return;
        }
        let join = |search: &mut Self, exit: u32| {
            for entry in members.in_slot(ends[1]) {
                if search.coexist(exit, entry)
                    && search.continues([before, role], [exit, entry], is_trace)
                {
                    let kind = if is_trace { BondKind::Virtual } else { BondKind::Covalent };
                    search.found.graph.add([exit, entry], kind, None);
                }
            }
        };
        if self.atom(before.tail).altloc.is_none() {
            return join(self, before.tail);
        }
        for residue in chemistry.with_alternates(role.before as usize) {
            chemistry
                .atoms_in_slot(self.structure, residue, ends[0])
                .for_each(|exit| join(self, exit));
        }
    }

    /// Whether the ends of two units are bonded. The less their labels agree, the more plainly the
    /// geometry must show it.
    #[inline]
    fn continues(&self, roles: [&Role; 2], ends @ [exit, entry]: [u32; 2], is_trace: bool) -> bool {
        let within = |limit: f64| self.space.distance_squared(exit, entry) <= limit * limit;
        let [one, other] = roles.map(|role| &self.structure.chains()[role.chain as usize]);
        let [earlier, later] =
            roles.map(|role| &self.structure.residues()[role.first_type as usize]);
        let step = i64::from(later.number) - i64::from(earlier.number);
        let consecutive =
            step == 1 || (step == 0 && earlier.insertion_code != later.insertion_code);
        if roles[0].chain == roles[1].chain {
            within(if is_trace {
                VIRTUAL
            } else if consecutive {
                STRAINED
            } else {
                BONDED
            })
        } else if (one.id, one.segment_id) == (other.id, other.segment_id) {
            within(if is_trace { VIRTUAL } else { BONDED })
        } else if is_trace {
            one.id == other.id && consecutive && within(VIRTUAL)
        } else {
            within(BONDED)
                && self.has_room(exit, entry, false)
                && (one.id == other.id || self.is_shaped_as_bond(ends, PLAIN))
        }
    }
}
