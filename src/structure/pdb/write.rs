//! Writing a PDB file.

use super::carried::{Carried, Place, rank};
use super::chain_ids::follows;
use super::columns::{self, Record, field};
use super::conect::{self, are_alike};
use super::fields::{
    Misfit, anisou_record, cell_record, pqr_record, put_atom, put_left, put_residue,
};
use super::numbering::put_hybrid36;
use super::preamble::{self, is_note, widened};
use crate::structure::read::MOST_TOP_LINES;
use crate::structure::source::{Changes, Records, Tensor};
use crate::structure::text::put_fixed;
use crate::structure::write::{Sink, check_position};
use crate::structure::{BondOrder, Chain, LinkKind, Model, Structure, sdf};
use crate::{Error, Result};

/// The PDB writer, which also writes PQR.
pub struct Writer<'a> {
    structure: &'a Structure,
    carried: Option<&'a Carried>,
    is_pqr: bool,
    model_records: bool,
    /// Whether one list of CONECT records, at the end, is true of all models.
    shared_conects: bool,
    /// The tensors of the atoms that are still to come.
    tensors: std::iter::Peekable<std::vec::IntoIter<(usize, Tensor)>>,
    /// Whether the notes of each model are written, and whether the scores after the last are.
    keeps_notes: bool,
    keeps_scores: bool,
    master_counts: Option<([usize; 8], usize)>,
}

fn refuse(misfit: Misfit) -> Error {
    Error::Unrepresentable(format!(
        "the PDB format cannot hold {misfit}; write mmCIF (.cif) instead"
    ))
}

impl<'a> Writer<'a> {
    /// Writes the records that come before the atoms.
    pub fn start(
        changes: &Changes,
        structure: &'a Structure,
        (model_records, is_pqr): (bool, bool),
        text: &mut Vec<u8>,
    ) -> Result<Self> {
        let header = preamble::lines(changes).map_err(refuse)?;
        header.iter().for_each(|line| push_line(text, line));
        let carried =
            if let Records::Pdb(carried) = structure.records() { Some(carried) } else { None };
        let bare = |model: &Model| {
            let links = structure.links()[model.links()].iter();
            let bare = links.filter(|link| link.kind == LinkKind::Unspecified);
            let bare = bare.copied().chain(structure.component_links(model));
            let start = model.atoms().start;
            bare.map(|link| (link.atoms.map(|atom| atom - start), link.order)).collect::<Vec<_>>()
        };
        let (first, first_bare) = (&structure.models()[0], bare(&structure.models()[0]));
        let shared_conects = structure.models()[1..].iter().all(|model| {
            bare(model) == first_bare
                && (first_bare.is_empty() || are_alike(structure, first, model))
        });
        Ok(Self {
            structure,
            carried,
            is_pqr,
            model_records,
            shared_conects,
            tensors: changes.tensors().into_iter().peekable(),
            keeps_notes: !changes.is_ensemble,
            keeps_scores: changes.are_none(),
            master_counts: carried
                .filter(|it| it.has_master)
                .map(|_| preamble::master_counts(&header)),
        })
    }

    /// Writes the notes that the file had at this place of a model.
    fn notes(&self, model: &Model, place: Place, text: &mut Vec<u8>) {
        let Some(carried) = self.carried.filter(|it| self.keeps_notes && !it.is_empty()) else {
            return;
        };
        let was = self.structure.as_read();
        let atoms =
            was.models()[was.model_of(self.structure.index_in_file(model.atoms().start))].atoms();
        let lines = match place {
            Place::Within => carried.lines(atoms.start + 1..=atoms.end),
            // That is the header.
            Place::Before if atoms.start == 0 => return,
            _ => carried.lines(atoms.start..=atoms.start),
        };
        let notes = lines.filter(|&(own, line)| own == place && is_note(line));
        notes.for_each(|(_, line)| push_line(text, &widened(line)));
    }

    pub fn model(
        &mut self,
        sink: &mut Sink,
        model: &Model,
        number: i32,
        positions: &[[f64; 3]],
    ) -> Result<()> {
        let structure = self.structure;
        self.notes(model, Place::Before, sink.text);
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
        self.notes(model, Place::Opening, sink.text);
        let mut serial = 0;
        for index in model.chains() {
            let chain = &structure.chains()[index];
            let mut shared = [b' '; 80];
            put_left(&mut shared[72..76], &chain.segment_id)
                .ok_or_else(|| refuse(format!("the segment id {:?}", chain.segment_id)))?;
            for (run, residue) in chain.residues().zip(&structure.residues()[chain.residues()]) {
                let (name, code) = (residue.name, residue.insertion_code);
                put_residue(&mut shared[17..27], chain.id, name, residue.number, code)
                    .map_err(refuse)?;
                if columns::implies_long_chain_id(field(&shared, 17))
                    && !self.is_vouched_for(chain, run)
                {
                    return Err(refuse(format!("the residue name {name:?}")));
                }
                for index in residue.atoms() {
                    check_position(structure, index, positions[index])?;
                    serial += 1;
                    let mut record = shared;
                    self.atom(sink.text, &mut record, serial, index, positions[index]).map_err(
                        |it| refuse(format!("{it} of atom {}", structure.describe_atom(index))),
                    )?;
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
        self.notes(model, Place::Within, sink.text);
        if !self.shared_conects {
            self.conects(model, sink.text);
        }
        if self.model_records {
            push(sink.text, &columns::padded(b"ENDMDL"));
        }
        Ok(())
    }

    #[inline]
    fn atom(
        &mut self,
        text: &mut Vec<u8>,
        record: &mut Record,
        serial: i64,
        index: usize,
        position: [f64; 3],
    ) -> Result<(), Misfit> {
        put_atom(record, serial, &self.structure.atoms()[index], position)?;
        match self.carried.filter(|_| self.is_pqr) {
            Some(carried) => text.extend(pqr_record(
                record,
                position,
                carried.charges[self.structure.index_in_file(index)],
            )),
            None => push(text, record),
        }
        if let Some((_, tensor)) = self.tensors.next_if(|own| own.0 == index) {
            push(text, &anisou_record(record, tensor)?);
        }
        Ok(())
    }

    /// Whether a neighbour shows the reader that a residue's fourth letter is not part of its chain's id.
    fn is_vouched_for(&self, chain: &Chain, run: usize) -> bool {
        let residues = self.structure.residues();
        let [before, after] = [run.wrapping_sub(1), run + 1]
            .map(|run| chain.residues().contains(&run).then(|| &residues[run]));
        [before, after].iter().flatten().all(|neighbour| neighbour.name.len() < 4)
            && !residues[run].name.starts_with("HOH")
            && before.is_none_or(|before| follows(before, &residues[run]))
            && after.is_none_or(|after| follows(&residues[run], after))
            && before.or(after).is_some()
    }

    pub fn finish(&self, text: &mut Vec<u8>) {
        let (structure, model) = (self.structure, &self.structure.models()[0]);
        let end = structure.as_read().atoms().len();
        let last_lines = || self.carried.into_iter().flat_map(|carried| carried.lines(end..=end));
        let notes = last_lines().filter(|&(place, line)| place != Place::Within && is_note(line));
        notes.for_each(|(_, line)| push_line(text, &widened(line)));
        let start = text.len();
        if self.shared_conects {
            self.conects(model, text);
        }
        if let Some((counts, seqres)) = self.master_counts {
            let ters = model.chains().filter(|&chain| self.has_ter(model, chain)).count();
            let own = [model.atoms().len(), ters, (text.len() - start) / 81, seqres];
            let counts: String =
                counts.iter().chain(&own).map(|count| format!("{:5}", count % 100_000)).collect();
            push(text, &columns::padded(format!("MASTER    {counts}").as_bytes()));
        }
        push(text, &columns::padded(b"END"));
        let scores = last_lines().filter(|own| self.keeps_scores && rank(own.1).is_none());
        // Near the top of a file, a line of counts would make a molecule's header of the atoms.
        let is_misleading =
            |line| structure.atoms().len() < MOST_TOP_LINES && sdf::is_counts(line, 3);
        let scores = scores.filter(|own| !is_misleading(own.1));
        scores.for_each(|(_, line)| push_line(text, line.trim_ascii_end()));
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
        let ends = conect::bonds(self.structure, model).into_iter().flat_map(|link| {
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

fn push_line(text: &mut Vec<u8>, line: &[u8]) {
    text.extend_from_slice(line);
    text.push(b'\n');
}
