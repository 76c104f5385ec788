//! One category as text: written back as it came, unless it is changed.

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
pub fn tokens(text: &[u8]) -> impl Iterator<Item = (usize, &[u8], Option<Token<'_>>)> {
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

    /// Makes `text`, in which these columns have whole rows, the section's contents.
    pub fn set_text(&mut self, text: &'a [u8]) {
        (self.text, self.values) = (Some(text), OnceCell::new());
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
