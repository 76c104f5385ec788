//! The bonds from each residue to the next, and the jumps across gaps.

use std::collections::HashMap;

use super::residue::Members;
use super::{Evidence, Search};
use crate::protein::chemistry::templates::{Family, MAX_SLOTS, Slot, Template};
use crate::protein::topology::tree::NONE;
use crate::structure::{Name, Residue};

/// The longest backbone bond, in ångströms, between residues whose numbers leave room for a gap.
const BONDED: f64 = 2.0;
/// The longest between consecutive numbers. Predictors strain bonds far past `BONDED`, but where a
/// renumbered chain lacks one residue of a helix the ends are still 3 Å apart.
const STRAINED: f64 = 2.8;
/// The longest virtual bond between CAs, which are 3.8 Å apart across a trans peptide.
const VIRTUAL: f64 = 4.3;
/// The most residue types at one position.
const MAX_TYPES: usize = 26;

/// An amino acid or nucleotide, with any further residue types at its position.
#[derive(Clone, Copy)]
pub(super) struct Unit {
    run: usize,
    family: Family,
    /// The backbone atoms nearest to each end.
    head: u32,
    tail: u32,
    /// Whether it is bonded to the unit before.
    linked: bool,
}

fn consecutive(earlier: &Residue, later: &Residue) -> bool {
    let step = i64::from(later.number) - i64::from(earlier.number);
    step == 1 || (step == 0 && earlier.insertion_code != later.insertion_code)
}

impl Search<'_> {
    /// Bonds a residue to the one before it.
    pub(super) fn add_unit(&mut self, run: usize, template: &Template, members: &Members) {
        let family = template.family;
        let Some(head) = (0..MAX_SLOTS as Slot).find_map(|slot| members.first_in_slot(slot)) else {
            return;
        };
        let backbone = |slot: &Slot| template.atoms[usize::from(*slot)].parent;
        let tail = std::iter::successors(Some(family.exit()), backbone)
            .find_map(|slot| members.first_in_slot(slot))
            .unwrap_or(head);
        let alternate = self.atom(head).altloc.is_some()
            && self.units.last().is_some_and(|unit| {
                self.ordinals[unit.run] == self.ordinals[run]
                    && self.chain_of[unit.run] == self.chain_of[run]
                    && self.atom(unit.head).altloc != self.atom(head).altloc
                    && run - unit.run < MAX_TYPES
                    && self.chemistry.with_alternates(unit.run).last() == Some(run - 1)
            });
        let before = self.units.iter().rev().nth(usize::from(alternate)).copied();
        let linked = before
            .filter(|unit| unit.family == family && self.same_chain(unit.run, run))
            .is_some_and(|unit| self.link(unit, run, head, members));
        if let Some(unit) = self.units.last_mut().filter(|_| alternate) {
            self.chemistry.roles[run].alternate = true;
            unit.linked |= linked;
            let first_type = unit.head;
            self.propose_jump([first_type, head], Evidence::Gap);
        } else {
            self.units.push(Unit { run, family, head, tail, linked });
        }
    }

    /// Hangs each altloc of the residue's first atom from the matching last atom of `before`.
    fn link(&mut self, before: Unit, run: usize, head: u32, members: &Members) -> bool {
        let residues = self.structure.residues();
        let slot_of = |atom: u32| self.chemistry.slots[atom as usize];
        let centre = before.family.centre();
        let ends = [slot_of(before.tail), slot_of(head)];
        let limit = if before.family == Family::Amino && ends == [centre; 2] {
            VIRTUAL
        } else if ends != [before.family.exit(), Family::ENTRY] {
            return false;
        } else if self.chain_of[before.run] == self.chain_of[run]
            && consecutive(&residues[before.run], &residues[run])
        {
            STRAINED
        } else {
            BONDED
        };
        let mut exits = std::mem::take(&mut self.exits);
        exits.clear();
        if self.atom(before.tail).altloc.is_none() {
            exits.push(before.tail);
        } else {
            for residue in self.chemistry.with_alternates(before.run) {
                exits.extend(self.chemistry.atoms_in_slot(self.structure, residue, ends[0]));
            }
        }
        let mut linked = false;
        for entry in members.in_slot(ends[1]) {
            for &exit in &exits {
                if self.coexist(exit, entry)
                    && self.space.distance_squared(exit, entry) <= limit * limit
                {
                    self.attach(entry, exit);
                    linked = true;
                }
            }
        }
        self.exits = exits;
        linked
    }

    /// Tells chains from ligands, and lets each stretch of a chain jump from the one before it.
    pub(super) fn add_gaps(&mut self) {
        let units = std::mem::take(&mut self.units);
        self.mark_polymers(&units);
        let mut chain_ends = HashMap::<(Name, Name), Unit>::new();
        for stretch in units.chunk_by(|_, later| later.linked) {
            let (first, last) = (stretch[0], stretch[stretch.len() - 1]);
            if !self.chemistry.roles[first.run].polymer {
                continue;
            }
            for (atom, slot) in [(first.head, Family::ENTRY), (last.tail, last.family.exit())] {
                if self.chemistry.slots[atom as usize] == slot {
                    self.reactive.push(atom);
                }
            }
            let chain = &self.structure.chains()[self.chain_of[first.run] as usize];
            if let Some(before) = chain_ends.insert((chain.id, chain.segment_id), last)
                && self.continues(before, stretch)
            {
                debug_assert_eq!(self.tree.parents[first.head as usize], NONE);
                self.propose_jump([before.tail, first.head], Evidence::Gap);
            }
        }
        self.units = units;
    }

    /// A unit is part of a chain if it is standard and no HETATM, or bonded to another, or listed
    /// between two such.
    fn mark_polymers(&mut self, units: &[Unit]) {
        let mut last_certain: Option<usize> = None;
        for (index, unit) in units.iter().enumerate() {
            let standard = self.chemistry.roles[unit.run].template.is_some_and(|own| !own.generic);
            if !(unit.linked
                || units.get(index + 1).is_some_and(|next| next.linked)
                || (standard && !self.atom(unit.head).hetero))
            {
                continue;
            }
            let start = last_certain
                .filter(|&last| self.chain_of[units[last].run] == self.chain_of[unit.run])
                .map_or(index, |last| last + 1);
            for unit in &units[start..=index] {
                for run in unit.run..unit.run + self.chemistry.with_alternates(unit.run).count() {
                    self.chemistry.roles[run].polymer = true;
                }
            }
            last_certain = Some(index);
        }
    }

    /// Each altloc of a residue's OXT.
    pub(super) fn terminal_oxygens(&self, run: usize) -> impl Iterator<Item = u32> {
        let template = self.chemistry.roles[run].template;
        let slot = template.and_then(|template| template.slot_named(Name::literal("OXT")));
        slot.into_iter().flat_map(move |it| self.chemistry.atoms_in_slot(self.structure, run, it))
    }

    /// Whether `stretch` is more of the molecule that `before` is in, and not another of the same id.
    fn continues(&self, before: Unit, stretch: &[Unit]) -> bool {
        let first = stretch[0];
        let residues = self.structure.residues();
        let rises = residues[first.run].number >= residues[before.run].number;
        let chain = &self.structure.chains()[self.chain_of[first.run] as usize];
        let named = !(chain.id.is_empty() && chain.segment_id.is_empty());
        let capped = self.terminal_oxygens(before.run).next().is_some();
        if first.family != before.family {
            false
        } else if self.chain_of[before.run] == self.chain_of[first.run] && !capped {
            named || rises
        } else {
            // Some tools end each stretch with TER or OXT, and ligands follow a TER too.
            named && rises && stretch.len() > 1 && !self.atom(first.head).hetero
        }
    }
}
