//! Writing a PDB file.

use std::collections::HashSet;

use super::columns::{self, Record};
use super::conect::are_alike;
use super::numbering::{has_fifth_column, put_hybrid36};
use crate::structure::links::{LinkRecord, Partner, identity};
use crate::structure::text::{put_fixed, scaled};
use crate::structure::write::{Sink, check_position};
use crate::structure::{
    Atom, BondOrder, Cell, Element, Link, LinkKind, Model, Name, Structure, complete,
};
use crate::{Error, Result};

/// The PDB writer.
pub struct Writer<'a> {
    structure: &'a Structure,
    model_records: bool,
    /// Whether one list of CONECT records, at the end, is true of all models.
    shared_conects: bool,
}

/// What does not fit, as a noun phrase.
type Misfit = String;

fn refuse(misfit: Misfit) -> Error {
    Error::Unrepresentable(format!(
        "the PDB format cannot hold {misfit}; write mmCIF (.cif) instead"
    ))
}

impl<'a> Writer<'a> {
    /// Writes the records that come before the atoms.
    pub fn start(
        structure: &'a Structure,
        model_records: bool,
        text: &mut Vec<u8>,
    ) -> Result<Self> {
        if let Some(statement) = complete::statement(structure) {
            push(text, &columns::padded(format!("{}{statement}", super::OWN_REMARK).as_bytes()));
        }
        let linked: HashSet<_> = structure.links().iter().map(|link| identity(link).0).collect();
        let mut written = HashSet::new();
        let (mut ssbonds, mut links) = (Vec::new(), Vec::new());
        for link in structure.links() {
            if matches!(link.kind, LinkKind::Noncovalent | LinkKind::Unspecified) {
                continue;
            }
            let record = link_record(structure, link, &linked).map_err(refuse)?;
            if written.insert(record) {
                if record[0] == b'S' { &mut ssbonds } else { &mut links }.push(record);
            }
        }
        for (index, record) in ssbonds.iter_mut().enumerate() {
            put_fixed(&mut record[7..10], (index as i64 + 1) % 1000, 0);
        }
        let shared_cell = structure.cell().filter(|_| !structure.has_several_cells());
        let cell = shared_cell.map(cell_record).transpose().map_err(refuse)?;
        ssbonds.iter().chain(&links).chain(&cell).for_each(|record| push(text, record));

        let bare = |model: &Model| {
            let links = structure.links()[model.links()].iter();
            let bare = links.filter(|link| link.kind == LinkKind::Unspecified);
            bare.map(|link| link.atoms.map(|atom| atom - model.atoms().start)).collect::<Vec<_>>()
        };
        let (first, first_bare) = (&structure.models()[0], bare(&structure.models()[0]));
        let shared_conects = structure.models()[1..].iter().all(|model| {
            bare(model) == first_bare
                && (first_bare.is_empty() || are_alike(structure, first, model))
        });
        Ok(Self { structure, model_records, shared_conects })
    }

    pub fn model(
        &self,
        sink: &mut Sink,
        model: &Model,
        number: i32,
        positions: &[[f64; 3]],
    ) -> Result<()> {
        let structure = self.structure;
        let own_cell = structure.model_cell(structure.model_of(model.atoms().start));
        if let Some(cell) = own_cell.filter(|_| structure.has_several_cells()) {
            push(sink.text, &cell_record(cell).map_err(refuse)?);
        }
        if self.model_records {
            let mut record = columns::padded(b"MODEL");
            put_fixed(&mut record[6..14], number.into(), 0)
                .ok_or_else(|| refuse(format!("the model number {number}")))?;
            push(sink.text, &record);
        }
        let mut serial = 0;
        for index in model.chains() {
            let chain = &structure.chains()[index];
            let mut shared = [b' '; 80];
            put_left(&mut shared[72..76], &chain.segment_id)
                .ok_or_else(|| refuse(format!("the segment id {:?}", chain.segment_id)))?;
            for residue in &structure.residues()[chain.residues()] {
                let (name, code) = (residue.name, residue.insertion_code);
                put_residue(&mut shared[17..27], chain.id, name, residue.number, code)
                    .map_err(refuse)?;
                for index in residue.atoms() {
                    check_position(structure, index, positions[index])?;
                    serial += 1;
                    let mut record = shared;
                    put_atom(&mut record, serial, &structure.atoms()[index], positions[index])
                        .map_err(|it| {
                            refuse(format!("{it} of atom {}", structure.describe_atom(index)))
                        })?;
                    push(sink.text, &record);
                    sink.spill()?;
                }
            }
            if self.has_ter(model, index) {
                serial += 1;
                let mut record = columns::padded(b"TER");
                put_hybrid36(&mut record[6..11], serial);
                record[17..27].copy_from_slice(&shared[17..27]);
                push(sink.text, &record);
            }
        }
        if !self.shared_conects {
            self.conects(model, sink.text);
        }
        if self.model_records {
            push(sink.text, &columns::padded(b"ENDMDL"));
        }
        Ok(())
    }

    pub fn finish(&self, text: &mut Vec<u8>) {
        if self.shared_conects {
            self.conects(&self.structure.models()[0], text);
        }
        push(text, &columns::padded(b"END"));
    }

    /// Whether a chain had a TER, or needs one to stay apart from the next.
    fn has_ter(&self, model: &Model, index: usize) -> bool {
        let chains = &self.structure.chains()[index..model.chains().end];
        let ids = |at: usize| chains.get(at).map(|chain| (chain.id, chain.segment_id));
        chains[0].terminated || ids(0) == ids(1)
    }

    /// Lists each bond from both its atoms, as the wwPDB does, those of LINK and SSBOND too. A
    /// double bond is listed twice, and a triple bond three times.
    fn conects(&self, model: &Model, text: &mut Vec<u8>) {
        let chains = &self.structure.chains()[model.chains()];
        let with_ter = chains.iter().zip(model.chains()).filter(|it| self.has_ter(model, it.1));
        let ters: Vec<usize> = with_ter.map(|(chain, _)| chain.atoms().end).collect();
        let serial =
            |atom| atom - model.atoms().start + 1 + ters.partition_point(|&end| end <= atom);
        let links = self.structure.links()[model.links()].iter();
        let bonds =
            links.filter(|link| link.kind != LinkKind::Noncovalent && link.symmetry.is_none());
        let ends = bonds.flat_map(|link| {
            let [a, b] = link.atoms.map(serial);
            let times = match link.order {
                Some(BondOrder::Double) => 2,
                Some(BondOrder::Triple) => 3,
                _ => 1,
            };
            (0..times).flat_map(move |time| [[a, b, time], [b, a, time]])
        });
        let mut pairs: Vec<_> = ends.collect();
        pairs.sort_unstable();
        pairs.dedup();
        for pairs in pairs.chunk_by(|a, b| a[0] == b[0]).flat_map(|pairs| pairs.chunks(4)) {
            let mut record = columns::padded(b"CONECT");
            let serials = [pairs[0][0]].into_iter().chain(pairs.iter().map(|pair| pair[1]));
            for (field, serial) in record[6..].chunks_mut(5).zip(serials) {
                put_hybrid36(field, serial as i64);
            }
            push(text, &record);
        }
    }
}

#[inline]
fn push(text: &mut Vec<u8>, record: &Record) {
    text.extend_from_slice(record);
    text.push(b'\n');
}

#[inline]
fn put_left(field: &mut [u8], text: &str) -> Option<()> {
    field.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(())
}

#[inline]
fn put_right(field: &mut [u8], text: &str) -> Option<()> {
    let start = field.len().checked_sub(text.len())?;
    put_left(&mut field[start..], text)
}

fn code_byte(code: Option<char>) -> u8 {
    code.map_or(b' ', |code| code as u8)
}

/// Fills the ten columns of a residue. A fourth letter of its name goes where force fields put it.
fn put_residue(
    field: &mut [u8],
    chain: Name,
    name: Name,
    number: i32,
    code: Option<char>,
) -> Result<(), Misfit> {
    field.fill(b' ');
    put_left(&mut field[4..5], &chain).ok_or_else(|| format!("the chain id {chain:?}"))?;
    put_right(&mut field[..name.len().clamp(3, 4)], &name)
        .filter(|()| !columns::implies_long_chain_id(std::array::from_fn(|index| field[index])))
        .ok_or_else(|| format!("the residue name {name:?}"))?;
    put_hybrid36(&mut field[5..9], number.into())
        .ok_or_else(|| format!("the residue number {number}"))?;
    field[9] = code_byte(code);
    if has_fifth_column(&field[5..]) {
        return Err(format!("a digit as the insertion code of residue {number}"));
    }
    Ok(())
}

/// Fills the five columns of a name and altloc. A one-letter element's symbol goes in the second.
#[inline]
fn put_atom_name(field: &mut [u8], atom: &Atom) -> Result<(), Misfit> {
    let leftmost = atom.name.len() >= 4
        || atom.element.symbol().len() == 2
        || atom.name.starts_with(|first: char| first.is_ascii_digit());
    field[4] = code_byte(atom.altloc);
    put_left(&mut field[usize::from(!leftmost)..4], &atom.name)
        .ok_or_else(|| format!("the name {:?}", atom.name))
}

#[inline]
fn put_atom(
    record: &mut Record,
    serial: i64,
    atom: &Atom,
    position: [f64; 3],
) -> Result<(), Misfit> {
    record[..6].copy_from_slice(if atom.hetero { b"HETATM" } else { b"ATOM  " });
    put_hybrid36(&mut record[6..11], serial).ok_or("the serial")?;
    put_atom_name(&mut record[12..17], atom)?;
    for (field, value) in record[30..54].chunks_exact_mut(8).zip(position) {
        put_fixed(field, scaled(value, 3), 3)
            .ok_or_else(|| format!("the coordinate {value:.3}"))?;
    }
    put_measure(&mut record[54..60], atom.occupancy)
        .ok_or_else(|| format!("the occupancy {}", atom.occupancy))?;
    put_measure(&mut record[60..66], atom.b_factor)
        .ok_or_else(|| format!("the B-factor {}", atom.b_factor))?;
    put_right(&mut record[76..78], atom.element.symbol());
    record[77].make_ascii_uppercase();
    if atom.charge != 0 {
        let magnitude = atom.charge.unsigned_abs().into();
        put_fixed(&mut record[78..79], magnitude, 0)
            .ok_or_else(|| format!("the charge {}", atom.charge))?;
        record[79] = if atom.charge > 0 { b'+' } else { b'-' };
    }
    Ok(())
}

/// Two decimals or, if the value is too wide, fewer where only zeros are lost.
#[inline]
fn put_measure(field: &mut [u8], value: f32) -> Option<usize> {
    let hundredths = scaled(value.into(), 2);
    put_fixed(field, hundredths, 2).or_else(|| {
        [(10, 1), (100, 0)].into_iter().filter(|it| hundredths % it.0 == 0).find_map(
            |(unit, decimals)| {
                field.fill(b' ');
                put_fixed(field, hundredths / unit, decimals)
            },
        )
    })
}

/// An SSBOND without its serial, or a LINK. The optional length is left out.
fn link_record(
    structure: &Structure,
    link: &Link,
    linked: &HashSet<[usize; 2]>,
) -> Result<Record, Misfit> {
    let LinkRecord { partners, symmetry, .. } = LinkRecord::of(structure, link);
    // SSBOND has no altloc or atom name, and so means both SG atoms in every conformer.
    let atoms = link.atoms.map(|atom| &structure.atoms()[atom]);
    let namesakes = |end: usize| {
        let residue = structure.residues()[structure.residue_of(end)].atoms();
        let is_twin = move |&other: &usize| {
            let [own, twin] = [end, other].map(|atom| &structure.atoms()[atom]);
            other == end || (own.name == twin.name && own.altloc != twin.altloc)
        };
        residue.filter(is_twin)
    };
    let in_every_conformer = || {
        let [first, second] = link.atoms;
        namesakes(first).all(|a| {
            let coexists = |&b: &usize| structure.atoms()[a].coexists_with(&structure.atoms()[b]);
            namesakes(second).filter(coexists).all(|b| linked.contains(&[a.min(b), a.max(b)]))
        })
    };
    let ssbond = link.kind == LinkKind::Disulfide
        && atoms[0].coexists_with(atoms[1])
        && partners.iter().all(|it| it.atom == "SG" && it.residue.len() <= 3)
        && atoms.iter().all(|atom| atom.element == Element::S)
        && in_every_conformer();
    let mut record = columns::padded(if ssbond { b"SSBOND" } else { b"LINK" });
    for (side, Partner { chain, residue, number, insertion_code, .. }) in
        partners.into_iter().enumerate()
    {
        let mut field = [b' '; 10];
        put_residue(&mut field, chain, residue, number, insertion_code)?;
        if ssbond {
            let start = 11 + 14 * side;
            record[start..start + 5].copy_from_slice(&field[..5]);
            record[start + 6..start + 11].copy_from_slice(&field[5..]);
        } else {
            let start = 12 + 30 * side;
            put_atom_name(&mut record[start..start + 5], atoms[side])?;
            record[start + 5..start + 15].copy_from_slice(&field);
        }
        let operator = symmetry.map_or("1555".into(), |operators| operators[side].replace('_', ""));
        put_right(&mut record[59 + 7 * side..][..6], &operator)
            .filter(|()| operator.len() >= 4 && operator.bytes().all(|byte| byte.is_ascii_digit()))
            .ok_or_else(|| format!("the symmetry operator {operator:?}"))?;
    }
    Ok(record)
}

fn cell_record(cell: &Cell) -> Result<Record, Misfit> {
    let mut record = columns::padded(b"CRYST1");
    let put = |record: &mut Record| {
        for axis in 0..3 {
            put_fixed(&mut record[6 + 9 * axis..][..9], scaled(cell.lengths[axis], 3), 3)?;
            put_fixed(
                &mut record[33 + 7 * axis..][..7],
                scaled(cell.angles_in_degrees[axis], 2),
                2,
            )?;
        }
        put_left(&mut record[55..66], &cell.space_group)?;
        cell.z.map_or(Some(0), |z| put_fixed(&mut record[66..70], z.into(), 0))
    };
    put(&mut record)
        .ok_or_else(|| format!("the cell {:?} in {:?}", cell.lengths, cell.space_group))?;
    Ok(record)
}
