//! Drafting the atoms that a protein lacks.
//!
//! A drafted stretch has ideal geometry, but lies anywhere. The loop sampler then gives it its place.

use std::f64::consts::PI;

use glam::DVec3;

use super::build::place;
use super::missing::{Draft, Gap, Request};
use super::monomer::Monomer;
use super::residue::Amino;
use crate::protein::chemistry::templates::{LOOSE, amino};
use crate::protein::{Protein, ResidueId, ResidueRange, TorsionName};
use crate::structure::{Name, NewResidue};
use crate::{Error, Result};

/// The psi of a draft, which is a polyproline helix.
const DRAFT_PSI: f64 = 145.0 * PI / 180.0;
/// The most that one peptide can add to the distance between two CAs, in ångströms.
const PEPTIDE_SPAN: f64 = 3.8;

impl Protein {
    /// Drafts as much as is asked for of the tail `beyond` a chain's end, or else a terminus's OXT.
    pub(super) fn draft_end(
        &self,
        own: &Amino,
        is_last: bool,
        beyond: &[Name],
        request: &Request,
        draft: &mut Draft,
    ) -> Result<()> {
        let id = self.residue_id(own.residue);
        let mut ids = self.number_tail(id, is_last, beyond.len(), request);
        let named = ids.iter().rposition(|&id| request.names(id)).map(|last| last + 1);
        let is_whole = request.tails && ids.first().is_some_and(|&id| request.wants(id));
        let len = named.unwrap_or(if is_whole { beyond.len() } else { 0 });
        ids.truncate(len);
        let is_terminus = is_last && (len == beyond.len() || request.termini);
        if len > 0 && is_last {
            return self.draft_gap([Some(*own), None], &ids, &beyond[..len], is_terminus, draft);
        } else if len > 0 {
            ids.reverse();
            return self.draft_gap(
                [None, Some(*own)],
                &ids,
                &beyond[beyond.len() - len..],
                false,
                draft,
            );
        }
        let carbon = own.backbone[2];
        if is_terminus && request.wants(id) && self.end_oxygens(own).next().is_none() {
            let monomer = Monomer::named(Name::literal("GLY")).expect("glycine is standard");
            let known = [own.backbone[0], own.backbone[1], carbon].map(|atom| self.at(atom));
            let oxygen = own.oxygen.map_or_else(|| self.oxygen_of(own), |atom| self.at(atom));
            let positions =
                monomer.complete(&[known[0], known[1], known[2], oxygen].map(Some), None);
            let mut atom = monomer.atom(monomer.end_slot());
            let beside = self.structure.atoms()[carbon];
            (atom.hetero, atom.altloc) = (beside.hetero, beside.altloc);
            draft.splice.added.entry(own.residue).or_default().push((atom, positions[4].into()));
        }
        Ok(())
    }

    /// The altlocs of a residue's OXT.
    fn end_oxygens(&self, own: &Amino) -> impl Iterator<Item = usize> {
        let slot = (own.template.atoms.len() - 1) as u8;
        self.chemistry().atoms_in_slot(&self.structure, own.residue, slot).map(|it| it as usize)
    }

    /// Where a missing O belongs: opposite the next N or OXT, if there is one.
    fn oxygen_of(&self, own: &Amino) -> DVec3 {
        let [n, ca, c] = own.backbone;
        let end = self.end_oxygens(own).next().map(|atom| self.dihedral([n, ca, c, atom]));
        let psi = self.torsion_value(own.residue, TorsionName::Psi).or(end).unwrap_or(DRAFT_PSI);
        let oxygen = &own.template.atoms[usize::from(amino::O)];
        place(own.backbone.map(|atom| self.at(atom)), oxygen.length, oxygen.angle, psi + PI)
    }

    /// The last of these residues gets an OXT if it `is_terminus`.
    pub(super) fn draft_gap(
        &self,
        anchors: [Option<Amino>; 2],
        ids: &[ResidueId],
        names: &[Name],
        is_terminus: bool,
        draft: &mut Draft,
    ) -> Result<()> {
        let range = ResidueRange::new(ids[0], ids[ids.len() - 1])?;
        let refuse = |cause| Error::InvalidInput(format!("cannot fill {range}: {cause}"));
        let mut is_cramped = false;
        if let [Some(before), Some(after)] = anchors {
            let width = self.at(before.backbone[1]).distance(self.at(after.backbone[1]));
            let span = PEPTIDE_SPAN * (ids.len() + 1) as f64;
            is_cramped = ids.len() <= 3 && width < 0.85 * span;
            if width > span {
                return Err(refuse(format!(
                    "the gap is too wide: the CAs on either side are {width:.1} Å apart, and its residues span at most {span:.1} Å"
                )));
            }
        }
        let mut monomers = Vec::new();
        for (&name, id) in names.iter().zip(ids) {
            let cause = || {
                format!(
                    "{id} is {name}, which cannot be built: give a sequence with a standard residue there"
                )
            };
            monomers.push(Monomer::named(name).ok_or_else(|| refuse(cause()))?);
        }
        let [first, last] = anchors.map(|own| {
            let kind = own.map(|own| own.kind).filter(|kind| !kind.is_empty()).unwrap_or("ALA");
            Monomer::named(Name::literal(kind)).expect("a kind is a standard residue")
        });
        let (mut main_chain, mut residues) = (Vec::new(), Vec::new());
        let mut before = [DVec3::new(-2.0, 1.0, 0.0), DVec3::NEG_X, DVec3::ZERO];
        for (index, monomer) in [&[first], &monomers[..], &[last]].concat().iter().enumerate() {
            let backbone = monomer.backbone_after(before, DRAFT_PSI);
            if let Some(id) = ids.get(index.wrapping_sub(1)) {
                let positions = monomer.complete(&backbone.map(Some), Some(before[2]));
                let slots = monomer.end_slot() + usize::from(is_terminus && index == ids.len());
                let atoms =
                    (0..slots).map(|slot| (monomer.atom(slot), positions[slot].into())).collect();
                let ResidueId { number, insertion_code, .. } = *id;
                residues.push(NewResidue { name: monomer.name, number, insertion_code, atoms });
            }
            before = [backbone[0], backbone[1], backbone[2]];
            main_chain.extend(before);
        }
        // What stood in for the missing bonds goes.
        let splice = &mut draft.splice;
        for (own, end) in anchors.iter().zip([2, 0]).filter_map(|(own, end)| Some(((*own)?, end))) {
            let atoms = self.parts_of(&own)[end].clone().into_iter();
            splice
                .removed
                .extend(atoms.filter(|&atom| self.structure.atoms()[atom].element.is_hydrogen()));
            splice.removed.extend(self.end_oxygens(&own).filter(|_| end == 2));
        }
        match anchors {
            [Some(before), _] => {
                let last = self.chemistry().with_alternates(before.residue).last();
                splice.after.insert(last.unwrap_or(before.residue), residues)
            }
            [None, after] => after.and_then(|after| splice.before.insert(after.residue, residues)),
        };
        splice.joined.extend(anchors[1].map(|after| after.residue));
        let anchors = anchors.map(|own| own.map(|own| own.backbone[1]));
        draft.gaps.push(Gap { range, len: ids.len(), is_cramped, anchors, main_chain });
        Ok(())
    }

    /// Drafts the atoms that a residue lacks. If it is a modified one, that is only ever its O.
    pub(super) fn draft_atoms(&self, own: &Amino, draft: &mut Draft) {
        let (atoms, name) = (self.structure.atoms(), self.structure.residues()[own.residue].name);
        let monomer = Monomer::named(name).filter(|_| !own.template.generic && name != "UNK");
        let glycine = || Monomer::named(Name::literal("GLY")).expect("glycine is standard");
        let monomer = Monomer { hand: own.hand, ..monomer.unwrap_or_else(glycine) };
        let mut known: Vec<Option<usize>> = Vec::new();
        for (slot, atom) in monomer.template.atoms[..monomer.end_slot()].iter().enumerate() {
            let found = self.atom_in_slot(own.residue, slot as u8);
            let is_adrift = atom.parent.is_some_and(|parent| known[usize::from(parent)].is_none());
            if let Some(found) = found.filter(|_| is_adrift) {
                let twins =
                    self.chemistry().atoms_in_slot(&self.structure, own.residue, slot as u8);
                draft.splice.removed.extend(twins.map(|atom| atom as usize));
                let atom = self.structure.describe_atom(found);
                draft.warnings.push(format!("{atom} hangs from a missing atom, and is built anew"));
            }
            known.push(found.filter(|_| !is_adrift));
        }
        // An atom that the template does not know may stand in for one that it does, as in a disguised ligand.
        let is_loose = |atom: usize| self.chemistry().slot(atom as u32) == LOOSE;
        if known.iter().all(Option::is_some)
            || (own.oxygen.is_some() && self.parts_of(own)[1].iter().any(|&it| is_loose(it)))
        {
            return;
        }
        let mut positions: Vec<_> =
            known.iter().map(|atom| atom.map(|atom| self.at(atom))).collect();
        positions[usize::from(amino::O)].get_or_insert_with(|| self.oxygen_of(own));
        let before = self.amino_before(own).map(|before| self.at(before.backbone[2]));
        let positions = monomer.complete(&positions, before);
        // New atoms belong to the conformer of those that they hang from.
        let mut altlocs: Vec<_> =
            known.iter().map(|atom| atom.and_then(|it| atoms[it].altloc)).collect();
        // A side chain's bond to another residue, as in a lactam, takes the place of an atom.
        let parent_of = |slot: usize| monomer.template.atoms[slot].parent.map(usize::from);
        let is_linked = |parent: usize| {
            let partners = known[parent].map(|atom| self.heavy_partners(atom)).unwrap_or_default();
            let is_other = |&atom: &usize| {
                self.residue_id(self.residue_of(atom)) != self.residue_id(own.residue)
            };
            parent >= usize::from(amino::CB) && partners.iter().any(is_other)
        };
        let mut missing = Vec::from_iter((0..known.len()).filter(|&slot| known[slot].is_none()));
        for parent in (0..known.len()).filter(|&slot| is_linked(slot)) {
            let is_leaf = |slot| (0..known.len()).all(|other| parent_of(other) != Some(slot));
            let last = missing.iter().rposition(|&it| parent_of(it) == Some(parent) && is_leaf(it));
            last.into_iter().for_each(|place| _ = missing.remove(place));
        }
        if missing.is_empty() {
            return;
        }
        let mut added = Vec::new();
        for slot in missing {
            let mut atom = monomer.atom(slot);
            altlocs[slot] =
                monomer.template.atoms[slot].parent.and_then(|it| altlocs[usize::from(it)]);
            (atom.hetero, atom.altloc) = (atoms[own.backbone[1]].hetero, altlocs[slot]);
            added.push((atom, positions[slot].into()));
        }
        draft.splice.added.entry(own.residue).or_default().splice(..0, added);
    }
}
