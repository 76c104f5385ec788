//! The categories of a data block as text: written back as they came, unless they are changed.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::syntax::{Token, next_token, push_text};
use crate::structure::Name;

/// A value as a file spells it, with its quotes or the semicolons of a text field.
pub type Spelled<'a> = Cow<'a, [u8]>;

/// `text` as a value.
pub fn spell<'a>(text: impl ToString) -> Spelled<'a> {
    let mut spelled = Vec::new();
    push_text(&mut spelled, &text.to_string());
    spelled.trim_ascii().to_vec().into()
}

/// A number or a sign such as `?`, which needs no quotes.
pub fn bare<'a>(text: impl ToString) -> Spelled<'a> {
    text.to_string().into_bytes().into()
}

/// What a value says. `None` for `?` and `.`.
fn meaning(spelled: &[u8]) -> Option<&[u8]> {
    match spelled {
        [b'?' | b'.'] => None,
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => Some(inner),
        [b';', inner @ .., b'\n', b';'] => Some(inner.trim_ascii()),
        _ => Some(spelled),
    }
}

/// The tokens of `text`, each with its spelling and where that starts. Lines end in LF.
fn tokens(text: &[u8]) -> impl Iterator<Item = (usize, &[u8], Option<Token<'_>>)> {
    let (mut at, mut line_end) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let mut rest = &text[at.min(line_end)..line_end];
            let start = at + rest.iter().take_while(|&&byte| byte <= b' ').count();
            if let Some(token) = next_token(&mut rest) {
                at = line_end - rest.len();
                return Some((start, &text[start..at], token.ok()));
            }
            let start = line_end;
            let line = text.get(start..).filter(|line| !line.is_empty())?;
            let end_of_line = |at: usize| {
                memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1)
            };
            if line[0] == b';' {
                at = start + memchr::memmem::find(line, b"\n;")? + 2;
                line_end = end_of_line(at);
                return Some((start, &text[start..at], Some(Token::Value(None))));
            }
            (at, line_end) = (start, end_of_line(start));
        }
    })
}

/// One category.
pub struct Section<'a> {
    /// With its underscore, in lower case.
    pub name: String,
    pub columns: Vec<String>,
    /// The text that it came as, until it is changed.
    text: Option<&'a [u8]>,
    /// Row by row. Most sections are never looked into, so they are parsed when first asked for.
    values: OnceCell<Vec<Spelled<'a>>>,
}

/// One row of a section.
#[derive(Clone, Copy)]
pub struct Row<'r, 'a>(pub &'r [Spelled<'a>]);

impl<'r> Row<'r, '_> {
    pub fn text(self, column: impl Into<Option<usize>>) -> Option<&'r [u8]> {
        meaning(&self.0[column.into()?])
    }

    pub fn name(self, column: impl Into<Option<usize>>) -> Option<Name> {
        Name::from_bytes(self.text(column)?)
    }

    pub fn integer(self, column: impl Into<Option<usize>>) -> Option<i32> {
        crate::structure::text::integer(self.text(column)?)
    }

    pub fn decimal(self, column: impl Into<Option<usize>>) -> Option<f64> {
        crate::structure::text::decimal(self.text(column)?).filter(|value| value.is_finite())
    }

    /// An altloc or insertion code.
    pub fn code(self, column: impl Into<Option<usize>>) -> Option<char> {
        self.name(column)?.chars().next()
    }
}

impl<'a> Section<'a> {
    /// A section with no rows yet.
    pub fn new(name: &str, columns: impl IntoIterator<Item = impl ToString>) -> Self {
        let columns = columns.into_iter().map(|column| column.to_string()).collect();
        Self { name: name.into(), columns, text: None, values: Vec::new().into() }
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|own| own.eq_ignore_ascii_case(name))
    }

    fn values(&self) -> &[Spelled<'a>] {
        self.values.get_or_init(|| {
            let values = tokens(self.text.unwrap_or_default())
                .filter(|it| matches!(it.2, Some(Token::Value(_))));
            values.map(|(_, spelled, _)| spelled.into()).collect()
        })
    }

    fn values_mut(&mut self) -> &mut Vec<Spelled<'a>> {
        self.values();
        self.text = None;
        self.values.get_mut().expect("they were just parsed")
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_, 'a>> + Clone {
        self.values().chunks(self.columns.len()).map(Row)
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Spelled<'a>>) {
        self.values_mut().extend(row);
    }

    pub fn set(&mut self, row: usize, column: usize, value: Spelled<'a>) {
        let at = row * self.columns.len() + column;
        if self.values()[at] != value {
            self.values_mut()[at] = value;
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(Row) -> bool) {
        let kept: Vec<bool> = self.rows().map(keep).collect();
        if kept.contains(&false) {
            let (width, mut at) = (self.columns.len(), 0..);
            self.values_mut().retain(|_| at.next().is_some_and(|at| kept[at / width]));
        }
    }

    /// Writes nothing if there are no rows, since a loop must have one.
    pub fn write(&self, out: &mut Vec<u8>) {
        if let Some(text) = self.text {
            return out.extend([b"#\n", text, b"\n"].concat());
        }
        let (rows, tags) =
            (self.rows(), self.columns.iter().map(|it| format!("{}.{it}", self.name)));
        match rows.len() {
            0 => {}
            1 => {
                out.extend_from_slice(b"#\n");
                for (tag, value) in tags.zip(self.values()) {
                    push_line(out, &[tag.as_bytes().into(), value.clone()]);
                }
            }
            _ => {
                out.extend_from_slice(b"#\nloop_\n");
                tags.for_each(|tag| push_line(out, &[tag.as_bytes().into()]));
                rows.for_each(|row| push_line(out, row.0));
            }
        }
    }
}

fn push_line(out: &mut Vec<u8>, values: &[Spelled]) {
    for value in values {
        // A text field's semicolons must start lines, and no other may.
        let is_field = value.contains(&b'\n');
        match out.last() == Some(&b'\n') {
            true if value.starts_with(b";") && !is_field => out.push(b' '),
            true => {}
            false => out.push(if is_field { b'\n' } else { b' ' }),
        }
        out.extend_from_slice(value);
        out.extend(is_field.then_some(b'\n'));
    }
    out.extend((out.last() != Some(&b'\n')).then_some(b'\n'));
}

/// A data block.
#[derive(Default)]
pub struct Document<'a> {
    /// What follows `data_`.
    pub name: &'a [u8],
    /// The lines above the first category, which may give the terms of use.
    pub preface: &'a [u8],
    pub sections: Vec<Section<'a>>,
}

/// A section whose end has not come yet.
struct Open<'a> {
    section: Section<'a>,
    span: std::ops::Range<usize>,
    is_loop: bool,
    values: usize,
    is_sound: bool,
}

impl<'a> Document<'a> {
    /// The blocks of `text`. A category that is malformed or repeated is left out, since it would make
    /// any file that held it invalid.
    pub fn parse(text: &'a [u8]) -> Vec<Self> {
        let (mut blocks, mut block) = (Vec::new(), Self::default());
        let (mut open, mut seen) = (None::<Open>, std::collections::HashSet::new());
        for (start, spelled, token) in
            tokens(text).chain([(text.len(), &b"data_"[..], Some(Token::Block))])
        {
            let tag =
                String::from_utf8_lossy(if let Some(Token::Tag(tag)) = token { tag } else { b"" });
            let (category, column) = tag.split_once('.').unwrap_or((&tag, ""));
            let ends = |it: &mut Open| match token {
                Some(Token::Tag(_)) if it.is_loop => it.values > 0,
                Some(Token::Tag(_)) => !it.section.name.eq_ignore_ascii_case(category),
                Some(Token::Value(_)) | None => false,
                _ => true,
            };
            if let Some(Open { mut section, span, is_loop, values, is_sound }) = open.take_if(ends)
            {
                let width = section.columns.len();
                let is_whole = values > 0
                    && if is_loop { values.checked_rem(width) == Some(0) } else { values >= width };
                let mut columns = std::collections::HashSet::new();
                let is_unique =
                    section.columns.iter().all(|column| columns.insert(column.to_lowercase()));
                if is_sound && is_whole && is_unique && seen.insert(section.name.clone()) {
                    if blocks.is_empty() && block.sections.is_empty() {
                        block.preface = &text[..span.start];
                    }
                    (section.text, section.values) = (Some(&text[span]), OnceCell::new());
                    block.sections.push(section);
                }
            }
            let new = |is_loop| Open {
                section: Section::new("", [""; 0]),
                span: start..start,
                is_loop,
                values: 0,
                is_sound: true,
            };
            match (token, &mut open) {
                (Some(Token::Block), _) => {
                    let next = Self { name: &spelled["data_".len()..], ..Self::default() };
                    blocks.extend(
                        Some(std::mem::replace(&mut block, next))
                            .filter(|it| !it.sections.is_empty()),
                    );
                    seen.clear();
                }
                (Some(Token::Loop), _) => open = Some(new(true)),
                (Some(Token::Tag(_)), _) => {
                    let Open { section, is_sound, is_loop, values, .. } =
                        open.get_or_insert_with(|| new(false));
                    if section.columns.is_empty() {
                        section.name = category.to_lowercase();
                    }
                    *is_sound &= section.name.eq_ignore_ascii_case(category)
                        && (*is_loop || *values == section.columns.len());
                    section.columns.push(column.into());
                }
                // Words after the last pair belong to nothing, and do no harm once left out.
                (Some(Token::Value(_)), Some(own))
                    if own.is_loop || own.values < own.section.columns.len() =>
                {
                    (own.values, own.span.end) = (own.values + 1, start + spelled.len());
                }
                (Some(Token::Value(_)), Some(own)) => {
                    own.is_sound &= text[own.span.end..start].contains(&b'\n');
                    own.values += 1;
                }
                (None, Some(own)) => own.is_sound = false,
                _ => {}
            }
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
