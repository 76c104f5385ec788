//! Reading an mmCIF file: from lines to the rows of the categories that matter.

use super::block::Block;
use super::carried::{ATOMS, Carried};
use super::syntax::{Edges, MAX_EDGES, Token, next_token, plain_value, word_edges};
use super::table::{Category, Row, Table};
use crate::structure::Structure;
use crate::structure::assemble::Assembler;
use crate::structure::source::Records;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Among tag-value pairs, which together make one row.
    Pairs,
    LoopTags,
    LoopValues,
}

/// The mmCIF parser. Categories that it does not read are carried as text, and not checked.
pub struct Reader {
    assembler: Assembler,
    block: Block,
    carried: Carried,
    state: State,
    /// The current category, if it is one that is read.
    table: Option<Table>,
    /// Inside a multi-line value: whether it is being kept.
    text_field: Option<bool>,
    edges: Edges,
}

impl Reader {
    pub fn new(expected_atoms: usize) -> Self {
        Self {
            assembler: Assembler::with_capacity(expected_atoms),
            block: Block::default(),
            carried: Carried::with_capacity(expected_atoms),
            state: State::Pairs,
            table: None,
            text_field: None,
            edges: [0; MAX_EDGES + 64],
        }
    }

    pub fn atom_count(&self) -> usize {
        self.assembler.atom_count()
    }

    pub fn carried_bytes(&self) -> usize {
        self.carried.size()
    }

    #[inline]
    fn is_in_atoms(&self) -> bool {
        self.table.as_ref().is_some_and(|table| table.category == Category::AtomSite)
    }

    #[inline]
    pub fn line(&mut self, line: &[u8]) -> Result<(), String> {
        let mut carry_from = (!self.is_in_atoms()).then_some(0);
        self.parse(line, &mut carry_from)?;
        if let Some(start) = carry_from {
            self.carried.push_line(&line[start..]);
        }
        Ok(())
    }

    /// `carry_from` is where the part of the line starts that is not about atoms and not yet carried.
    #[inline]
    fn parse(&mut self, whole: &[u8], carry_from: &mut Option<usize>) -> Result<(), String> {
        let mut line = whole;
        match (line.strip_prefix(b";"), self.text_field) {
            (Some(start), None) => {
                self.text_field = Some(self.hold(Some(start))?);
                return Ok(());
            }
            (None, Some(kept)) => {
                let table = self.table.as_mut().filter(|_| kept);
                return table.map_or(Ok(()), |table| table.extend_last(line));
            }
            (Some(rest), Some(_)) => {
                (line, self.text_field) = (rest, None);
                self.emit_whole_row()?;
            }
            (None, None) => {}
        }
        if let Some(comment) = line.strip_prefix(b"#") {
            self.assembler.remark(comment);
            return Ok(());
        }
        if self.state == State::LoopValues && self.took_whole_line(line)? {
            return Ok(());
        }
        let mut start = whole.len() - line.len();
        while let Some(token) = next_token(&mut line) {
            match token {
                Ok(Token::Value(value)) => {
                    self.hold(value)?;
                    self.emit_whole_row()?;
                }
                Ok(Token::Tag(tag)) => self.tag(tag)?,
                Ok(Token::Loop) => self.end_category(State::LoopTags)?,
                Ok(Token::Reserved) => self.end_category(State::Pairs)?,
                Ok(Token::Block) => self.end_block()?,
                Err(cause) if self.table.is_some() => return Err(cause),
                Err(_) => {}
            }
            match (*carry_from, self.is_in_atoms()) {
                (None, false) => *carry_from = Some(start),
                (Some(from), true) => {
                    self.carried.text.extend([&whole[from..start], ATOMS].concat());
                    *carry_from = None;
                }
                _ => {}
            }
            start = whole.len() - line.len();
            // What is left of a pair that is not read is its value. Tags and keywords have underscores.
            if self.state == State::Pairs
                && self.table.is_none()
                && memchr::memchr(b'_', line).is_none()
            {
                break;
            }
        }
        Ok(())
    }

    pub fn end_of_file(&mut self) -> Result<(), String> {
        if self.text_field.is_some() {
            return Err(
                "a text field is not closed: the file is truncated, or a line has lost its `;`"
                    .into(),
            );
        }
        self.end_block()
    }

    pub fn finish(self) -> Result<Structure, String> {
        self.assembler.finish(Records::Mmcif(self.carried), |_| Ok(()))
    }

    /// The usual lines of a loop: one whole row, used without a copy, or values that are not needed.
    #[inline]
    fn took_whole_line(&mut self, line: &[u8]) -> Result<bool, String> {
        // Every tag and keyword has an underscore.
        let Some(table) = &self.table else { return Ok(memchr::memchr(b'_', line).is_none()) };
        // A keyword could pass for a row of one value.
        if table.slots.len() < 3
            || table.held() > 0
            || word_edges(line, &mut self.edges) != Some(2 * table.slots.len())
        {
            return Ok(false);
        }
        let mut row = Row::default();
        for (&slot, &[start, end]) in table.slots.iter().zip(self.edges.as_chunks().0) {
            let Some(value) = plain_value(&line[start as usize..end as usize]) else {
                return Ok(false);
            };
            row[slot] = value;
        }
        let edges = self.edges.as_chunks().0;
        let value = |column: usize| {
            let [start, end] = edges[column];
            plain_value(&line[start as usize..end as usize]).flatten()
        };
        carry_others(table, value, &self.assembler, &mut self.carried);
        self.block.row(table.category, &row, &mut self.assembler, &mut self.carried).map(|()| true)
    }

    fn tag(&mut self, tag: &[u8]) -> Result<(), String> {
        let dot = memchr::memchr(b'.', tag).unwrap_or(tag.len());
        let category = Category::named(&tag[..dot]);
        let current = self.table.as_ref().map(|table| table.category);
        if self.state == State::LoopValues || (self.state == State::Pairs && category != current) {
            self.end_category(State::Pairs)?;
        }
        if let Some(category) = category {
            let table = self.table.get_or_insert_with(|| Table::new(category));
            if self.state == State::Pairs && table.held() < table.slots.len() {
                table.hold(None)?;
            }
        }
        let name = tag.get(dot + 1..).unwrap_or_default();
        self.table.as_mut().map_or(Ok(()), |table| table.add_column(name))
    }

    /// Adds a value to the unfinished row, and says whether there was a place for it.
    fn hold(&mut self, value: Option<&[u8]>) -> Result<bool, String> {
        if self.state == State::LoopTags {
            self.state = State::LoopValues;
            if let Some(table) = self.table.as_ref().filter(|it| it.category == Category::AtomSite)
                && let Some(axis) = (0..3).find(|axis| !table.slots.contains(axis))
            {
                return Err(format!("_atom_site has no column {}", table.category.fields()[axis]));
            }
        }
        match &mut self.table {
            Some(table) if table.held() < table.slots.len() => table.hold(value).map(|()| true),
            _ => Ok(false),
        }
    }

    fn emit_whole_row(&mut self) -> Result<(), String> {
        if let Some(table) = &mut self.table
            && self.state == State::LoopValues
            && table.held() == table.slots.len()
        {
            carry_others(table, |column| table.value(column), &self.assembler, &mut self.carried);
            self.block.row(table.category, &table.row(), &mut self.assembler, &mut self.carried)?;
            table.clear();
        }
        Ok(())
    }

    fn end_category(&mut self, next: State) -> Result<(), String> {
        let state = std::mem::replace(&mut self.state, next);
        match self.table.take().filter(|table| table.held() > 0) {
            None => Ok(()),
            Some(table) if state == State::Pairs => {
                self.block.row(table.category, &table.row(), &mut self.assembler, &mut self.carried)
            }
            Some(table) => Err(format!(
                "the last row of {} has {} of its {} values: the file is truncated, or a value is \
                 missing or extra",
                table.category.name(),
                table.held(),
                table.slots.len()
            )),
        }
    }

    fn end_block(&mut self) -> Result<(), String> {
        self.end_category(State::Pairs)?;
        std::mem::take(&mut self.block).finish(&mut self.assembler)?;
        self.assembler.begin_entry();
        Ok(())
    }
}

/// Keeps the next atom's values in the columns that are not read.
#[inline]
fn carry_others<'v>(
    table: &Table,
    value: impl Fn(usize) -> Option<&'v [u8]>,
    assembler: &Assembler,
    carried: &mut Carried,
) {
    if table.others.is_empty() {
        return;
    }
    if assembler.atom_count() == 0 {
        carried.other_columns = table.others.iter().map(|own| own.1.clone()).collect();
    }
    carried.set_others(assembler.atom_count(), table.others.iter().map(|own| value(own.0)));
}
