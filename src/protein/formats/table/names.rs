//! Checking a table's residue names, which are the only sign that it is numbered as the structure is.

use super::{Row, TorsionTable};
use crate::Result;
use crate::protein::ResidueId;
use crate::protein::chemistry::names;
use crate::structure::Name;

/// How far a table's numbers are shifted, each way, to see whether its names would then fit.
const MOST_SHIFT: i32 = 30;

impl Row {
    /// Whether the row gives a name, and it is not `own` in any force field's spelling.
    pub(super) fn renames(&self, own: Name) -> bool {
        let own = own.to_ascii_uppercase();
        let [own, given] =
            [&own, &self.residue_name].map(|name| names::standard_residue(name).unwrap_or(name));
        !given.is_empty() && own != given
    }
}

/// A row, and the labels and name of a residue that it is for.
pub(super) type Placed<'a> = (&'a Row, ResidueId, Name);

/// How many of the rows call their residues by another name. A row for several models counts once.
pub(super) fn count_renamed(placed: &[Placed]) -> usize {
    count_rows(placed.iter().filter(|(row, _, own)| row.renames(*own)))
}

fn count_rows<'a>(placed: impl Iterator<Item = &'a Placed<'a>>) -> usize {
    placed.map(|(row, ..)| row.line).collect::<std::collections::HashSet<_>>().len()
}

impl TorsionTable {
    /// Lets the table's residue names differ from the structure's in any number, as when a backbone is
    /// put on another sequence. Otherwise only a few may, as for a mutant.
    #[must_use]
    pub fn allow_other_residues(self) -> Self {
        Self { allows_other_residues: true, ..self }
    }

    /// Refuses rows whose names mostly disagree, or would all agree under other numbers. The second
    /// test catches a shift along a sequence that repeats itself.
    pub(super) fn check_names(
        &self,
        placed: &[Placed],
        name_of: impl Fn(ResidueId) -> Option<Name>,
    ) -> Result<()> {
        let first = placed.iter().find(|(row, _, own)| row.renames(*own));
        let Some((row, id, own)) = first.filter(|_| !self.allows_other_residues) else {
            return Ok(());
        };
        let named = || placed.iter().filter(|(row, ..)| !row.residue_name.is_empty());
        let (renamed, all) = (count_renamed(placed), count_rows(named()));
        let fits = |shift: &i32| {
            let mut fitting = 0;
            named().all(|&(row, id, _)| {
                let own = name_of(ResidueId { number: id.number.saturating_add(*shift), ..id });
                fitting += usize::from(own.is_some());
                own.is_none_or(|own| !row.renames(own))
            }) && fitting > all - renamed
                && fitting > 2
        };
        let mut shifts = (1..=MOST_SHIFT).flat_map(|shift| [-shift, shift]);
        let advice = match shifts.find(|shift| renamed > 1 && fits(shift)) {
            Some(shift) => format!("they would agree with {shift:+} added to the table's numbers"),
            None if 2 * renamed > all => "check the table's numbering".into(),
            None => return Ok(()),
        };
        Err(self.fault(
            Some(row.line),
            format!(
                "{id} is {own}, not {}, and {renamed} of the table's {all} residue names disagree: \
                 {advice}. If that is meant, add --allow-other-residues",
                row.residue_name
            ),
        ))
    }
}
