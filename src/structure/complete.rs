//! The line by which a file says that its links are all of its bonds between residues.
//!
//! Geometry cannot always tell a clash from a bond, so a file that kinscan has moved atoms in says
//! which it is. The line counts the atoms and links that it speaks of. A reader that finds other atoms
//! or fewer links knows that someone has changed the file since, and disregards it.

use super::links::LinkRecord;
use super::{Link, LinkKind, Model, Structure};

const START: &str = "KINSCAN: NO OTHER LINKS THAN THESE ";

/// The atoms and links of each model. Waters do not count, since people strip them with `grep`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tally {
    atoms: usize,
    links: usize,
}

impl Tally {
    fn of(structure: &Structure, model: &Model) -> Self {
        let dry = structure.residues()[model.residues()].iter().filter(|it| !it.is_water());
        Self {
            atoms: dry.map(|it| it.atoms().len()).sum(),
            links: counted(structure, model).count(),
        }
    }

    /// Reads what follows a remark's number or a comment's sign.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let counts = text.trim_ascii().strip_prefix(START.as_bytes())?.strip_suffix(b" ATOMS")?;
        let (links, atoms) = str::from_utf8(counts).ok()?.split_once(" AMONG ")?;
        Some(Self { atoms: atoms.parse().ok()?, links: links.parse().ok()? })
    }

    /// Marks the links as complete, if every model is still as it was written.
    pub fn apply(self, structure: &mut Structure) {
        // A record can give more links than were written, where labels repeat.
        let holds = |own: Self| own.atoms == self.atoms && own.links >= self.links;
        if structure.models().iter().all(|model| holds(Self::of(structure, model))) {
            std::sync::Arc::make_mut(&mut structure.labels).links_are_complete = true;
        }
    }
}

/// The bonds between two residues that are not waters.
fn counted<'a>(structure: &'a Structure, model: &Model) -> impl Iterator<Item = &'a Link> {
    structure.links()[model.links()].iter().filter(|link| {
        let [one, other] = link.atoms.map(|atom| structure.residue_of(atom));
        let is_wet = [one, other].iter().any(|&residue| structure.residues()[residue].is_water());
        link.kind != LinkKind::Noncovalent && one != other && !is_wet
    })
}

/// The line for a structure whose links are complete. A link record speaks of every model, so there
/// is none if the models differ in their links.
pub fn statement(structure: &Structure) -> Option<String> {
    let (first, others) = structure.models().split_first()?;
    let records = |model| counted(structure, model).map(|link| LinkRecord::of(structure, link));
    let tally @ Tally { atoms, links } = Tally::of(structure, first);
    let alike = |model| Tally::of(structure, model) == tally && records(model).eq(records(first));
    (structure.links_are_complete() && others.iter().all(alike))
        .then(|| format!("{START}{links} AMONG {atoms} ATOMS"))
}
