//! Which lines of a header make up one table of a remark, with its heading.

use super::columns::field;
use super::lists;
use super::mend::Line;
use crate::structure::text;

/// The remarks whose rows start with a model's number.
pub const WITH_MODELS: [i32; 8] = [465, 470, 475, 480, 500, 525, 610, 615];

/// A remark's number and, since REMARK 500 has several tables, its subtopic.
pub type Table = (i32, [u8; 60]);

/// The table of each line that is in one.
pub fn of_lines(header: &[Line]) -> Vec<Option<Table>> {
    let mut subtopic = [b' '; 60];
    let table = |(index, line): (usize, &Line)| {
        let number = text::integer(&line[6..10]).filter(|_| line.starts_with(b"REMARK"))?;
        if number != 500 {
            let is_table = WITH_MODELS.contains(&number) || matches!(number, 375 | 620 | 800);
            return is_table.then_some((number, [b' '; 60]));
        }
        // A blank line and a title come before each subtopic.
        if let Some(own) = header[index..].iter().take(3).find(|it| lists::has(it, b"SUBTOPIC:")) {
            subtopic = field(own, 10);
        }
        Some((number, subtopic))
    };
    header.iter().enumerate().map(table).collect()
}
