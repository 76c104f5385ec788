//! A data block as a list of categories, found without parsing their values.

use std::collections::HashSet;

use super::section::{Section, tokens};
use super::syntax::Token;

#[derive(Default)]
pub struct Document<'a> {
    /// What follows `data_`.
    pub name: &'a [u8],
    /// The lines above the first category, which may give the terms of use.
    pub preface: &'a [u8],
    pub sections: Vec<Section<'a>>,
    /// The text of the categories that are malformed or repeated, and would make any file invalid.
    pub malformed: Vec<&'a [u8]>,
}

/// A section whose end has not come yet.
struct Open<'a> {
    section: Section<'a>,
    start: usize,
    /// The ends of its last value, and of its last token, which may be a stray word.
    end: usize,
    last_token: usize,
    is_loop: bool,
    values: usize,
    is_sound: bool,
}

impl Open<'_> {
    fn new(start: usize, is_loop: bool) -> Self {
        let section = Section::new("", [""; 0]);
        Self { section, start, end: start, last_token: start, is_loop, values: 0, is_sound: true }
    }

    fn add_tag(&mut self, category: &str, column: &str) {
        let Section { name, columns, .. } = &mut self.section;
        if columns.is_empty() {
            *name = category.to_ascii_lowercase();
        }
        self.is_sound &= name.eq_ignore_ascii_case(category)
            && column.bytes().all(|byte| byte.is_ascii_graphic())
            && (self.is_loop || self.values == columns.len());
        columns.push(column.into());
    }

    /// Words on the lines after the last pair belong to nothing, and do no harm once left out.
    fn add_value(&mut self, text: &[u8], span: std::ops::Range<usize>) {
        self.values += 1;
        match self.values.saturating_sub(self.section.columns.len()) {
            1 if !self.is_loop => self.is_sound &= text[self.end..span.start].contains(&b'\n'),
            2.. if !self.is_loop => {}
            _ => self.end = span.end,
        }
    }

    fn is_whole(&self) -> bool {
        let (columns, mut seen) = (&self.section.columns, HashSet::new());
        let has_rows = match self.is_loop {
            true => self.values.checked_rem(columns.len()) == Some(0),
            false => self.values >= columns.len(),
        };
        self.is_sound && has_rows && columns.iter().all(|it| seen.insert(it.to_ascii_lowercase()))
    }
}

impl<'a> Document<'a> {
    /// The blocks of `text`.
    pub fn parse(text: &'a [u8]) -> Vec<Self> {
        let (mut blocks, mut block) = (Vec::new(), Self::default());
        let (mut open, mut seen) = (None::<Open>, HashSet::new());
        let last = (text.len(), &b"data_"[..], Some(Token::Block));
        for (start, spelled, token) in tokens(text).chain([last]) {
            let tag =
                String::from_utf8_lossy(if let Some(Token::Tag(tag)) = token { tag } else { b"" });
            let (category, column) = tag.split_once('.').unwrap_or((&tag, ""));
            let ends = |it: &mut Open| match token {
                Some(Token::Tag(_)) if it.is_loop => it.values > 0,
                Some(Token::Tag(_)) => !it.section.name.eq_ignore_ascii_case(category),
                Some(Token::Value(_)) | None => false,
                _ => true,
            };
            // A loop with no rows says nothing.
            if let Some(mut own) = open.take_if(ends).filter(|own| own.values > 0) {
                if blocks.is_empty() && seen.is_empty() && block.malformed.is_empty() {
                    block.preface = &text[..own.start];
                }
                if own.is_whole() && seen.insert(own.section.name.clone()) {
                    own.section.set_text(&text[own.start..own.end]);
                    block.sections.push(own.section);
                } else if own.section.name != "_atom_site" {
                    block.malformed.push(&text[own.start..own.last_token]);
                }
            }
            match (token, &mut open) {
                (Some(Token::Block), _) => {
                    let next = Self { name: &spelled["data_".len()..], ..Self::default() };
                    let whole = std::mem::replace(&mut block, next);
                    blocks.extend(Some(whole).filter(|it| !it.sections.is_empty()));
                    seen = HashSet::new();
                }
                (Some(Token::Loop), _) => open = Some(Open::new(start, true)),
                (Some(Token::Tag(_)), _) => {
                    open.get_or_insert_with(|| Open::new(start, false)).add_tag(category, column);
                }
                (Some(Token::Value(_)), Some(own)) => {
                    own.add_value(text, start..start + spelled.len())
                }
                (None, Some(own)) => (own.is_sound, own.values) = (false, own.values + 1),
                _ => {}
            }
            open.iter_mut().for_each(|own| own.last_token = start + spelled.len());
        }
        blocks
    }

    pub fn get(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Section<'a>> {
        self.sections.iter_mut().find(|section| section.name == name)
    }

    pub fn remove(&mut self, name: &str) -> Option<Section<'a>> {
        let place = self.sections.iter().position(|section| section.name == name)?;
        Some(self.sections.remove(place))
    }

    /// Adds a section before the atoms, unless the file has one of that name.
    pub fn supply(&mut self, name: &str, make: impl FnOnce(&str) -> Section<'a>) {
        if self.get(name).is_none() {
            let place = self.sections.iter().position(|section| section.name == "_atom_site");
            self.sections.insert(place.unwrap_or(self.sections.len()), make(name));
        }
    }
}
