//! A record for a model: the file's own with the model's atoms and bonds, or a new one.

use std::collections::HashMap;

use super::Carried;
use super::record::{DATIVE, HYDROGEN_BOND, Record, TableAtom, TableBond};
use super::{v2000, v3000};
use crate::structure::links::identity;
use crate::structure::{BondOrder, Element, Link, LinkKind, Model, Structure};

/// The record that a model was read from, less the atoms that have gone, and with the model's links.
pub fn carried(structure: &Structure, model: &Model, carried: &Carried) -> Result<Record, String> {
    let (first_atom, lines) = carried.record_of(structure.index_in_file(model.atoms().start));
    let mut record = Record::parse(lines)?;
    let mut places = vec![None; record.atoms.len()];
    for (place, atom) in model.atoms().enumerate() {
        let old =
            structure.index_in_file(atom).checked_sub(first_atom).and_then(|it| places.get_mut(it));
        *old.ok_or("the model's atoms are not those of one record")? = Some(place);
    }
    let mut kept = places.iter();
    record.atoms.retain(|_| kept.next().is_some_and(Option::is_some));

    let sorted = |[one, other]: [usize; 2]| [one.min(other), one.max(other)];
    let in_model = |link: &Link| identity(link).0.map(|atom| atom - model.atoms().start);
    let links = &structure.links()[model.links()];
    let mut orders: HashMap<_, _> = links.iter().map(|link| (in_model(link), link.order)).collect();
    let (count, last_id) = (record.bonds.len(), record.bonds.iter().map(|it| it.id).max());
    record.bonds.retain_mut(|bond| {
        let [Some(first), Some(second)] = bond.atoms.map(|atom| places[atom]) else { return false };
        bond.atoms = [first, second];
        let Some(order) = orders.remove(&sorted(bond.atoms)) else { return false };
        if order != bond.order() {
            (bond.kind, bond.rest) = (TableBond::kind_of(order), Vec::new());
        }
        true
    });
    if record.bonds.len() < count || places.contains(&None) {
        renumber_properties(&mut record, &places);
    }
    let mut id = last_id.unwrap_or(0);
    for link in links.iter().filter(|link| orders.remove(&in_model(link)).is_some()) {
        id = id.wrapping_add(1);
        let kind = if link.kind == LinkKind::Noncovalent {
            HYDROGEN_BOND
        } else {
            TableBond::kind_of(link.order)
        };
        record.bonds.push(TableBond { id, atoms: in_model(link), kind, rest: Vec::new() });
    }
    Ok(record)
}

/// Keeps the charges, radicals, isotopes and stereo groups of the atoms that are left. Any other
/// property may name what has gone.
fn renumber_properties(record: &mut Record, places: &[Option<usize>]) {
    if record.v3000.is_some() {
        return v3000::keep_stereo_groups(record);
    }
    for line in std::mem::take(&mut record.properties).into_iter().filter(|it| v2000::is_list(it)) {
        let renumbered = |[id, value]: [i32; 2]| Some([places[id as usize - 1]? as i32 + 1, value]);
        let entries = v2000::entries(&line).into_iter().flatten().filter_map(renumbered);
        record.properties.extend(v2000::list(&line[..6], &Vec::from_iter(entries)));
    }
}

/// A record for a model of any other format. `bonds` are all of its bonds.
pub fn made(
    structure: &Structure,
    model: &Model,
    bonds: &[Link],
    positions: &[[f64; 3]],
) -> Record {
    let atoms = &structure.atoms()[model.atoms()];
    let mut record = Record::default();
    let residues = &structure.residues()[model.residues()];
    // Any other title might be taken for a separator, or for another format.
    if let [only] = residues
        && only.name.as_bytes().iter().all(u8::is_ascii_alphanumeric)
    {
        record.header[0] = only.name.as_bytes().into();
    }
    for (id, link) in (1..).zip(bonds) {
        let mut ends = link.atoms.map(|atom| atom - model.atoms().start);
        ends.sort_by_key(|&atom| atoms[atom].element.is_metal());
        // As a plain bond, coordination would give the donor one more than its valence.
        let is_dative = link.kind == LinkKind::Metal
            && (link.order.is_none() || atoms[ends[0]].element != Element::C);
        let kind = if is_dative { DATIVE } else { TableBond::kind_of(link.order) };
        record.bonds.push(TableBond { id, atoms: ends, kind, rest: Vec::new() });
    }
    for (id, (atom, &position)) in (1..).zip(atoms.iter().zip(&positions[model.atoms()])) {
        let symbol = if atom.element == Element::UNKNOWN { "*" } else { atom.element.symbol() };
        let (element, charge, symbol, rest) =
            (atom.element, atom.charge, symbol.into(), Vec::new());
        record.atoms.push(TableAtom { id, element, position, charge, symbol, rest });
    }
    supply_charges(&mut record, |atom| {
        structure.residues()[structure.residue_of(model.atoms().start + atom)]
            .name
            .is_standard_residue()
    });
    if v2000::holds(&record) {
        let charged = record.atoms.iter().filter(|atom| atom.charge != 0);
        let charges = Vec::from_iter(charged.map(|atom| [atom.id, atom.charge.into()]));
        record.properties = v2000::list(b"M  CHG", &charges);
        record
            .atoms
            .iter_mut()
            .for_each(|atom| atom.rest = b" 0  0  0  0  0  0  0  0  0  0  0  0".into());
        record.bonds.iter_mut().for_each(|bond| bond.rest = b"  0".into());
    } else {
        record.v3000 = Some(v3000::State::default());
        for atom in &mut record.atoms {
            atom.rest = if atom.charge == 0 {
                " 0".into()
            } else {
                format!(" 0 CHG={}", atom.charge).into()
            };
        }
    }
    record
}

/// Structure files seldom give charges, and readers of SDF go by valences. A nitrogen with four bonds
/// is a cation. An oxygen with one, in a standard residue of a model that has its hydrogens, is an anion.
fn supply_charges(record: &mut Record, is_standard: impl Fn(usize) -> bool) {
    let mut valences = vec![Some(0); record.atoms.len()];
    let mut has_hydrogens = false;
    for bond in record.bonds.iter().filter(|bond| bond.kind != DATIVE) {
        let known = bond
            .order()
            .filter(|&order| order != BondOrder::Aromatic)
            .map(|_| u32::from(bond.kind));
        bond.atoms
            .iter()
            .for_each(|&atom| valences[atom] = valences[atom].zip(known).map(|(a, b)| a + b));
        let elements = bond.atoms.map(|atom| record.atoms[atom].element);
        has_hydrogens |=
            elements.contains(&Element::C) && elements.iter().any(|it| it.is_hydrogen());
    }
    for (index, atom) in record.atoms.iter_mut().enumerate().filter(|own| own.1.charge == 0) {
        atom.charge = match (atom.element, valences[index]) {
            (Element::N, Some(4)) => 1,
            (Element::O, Some(1)) if has_hydrogens && is_standard(index) => -1,
            _ => 0,
        };
    }
}
