//! Keeping a PDB header true: each record stays, is mended, or is left out.

use std::collections::{HashMap, HashSet};

use super::columns::{field, padded};
use super::lists;
use super::numbering::Scheme;
use super::tables::{self, Table};
use crate::structure::source::{Changes, Claim};
use crate::structure::text::{self, put_fixed};
use crate::structure::{Name, Structure};

/// A line of at least 80 columns.
pub type Line = Vec<u8>;

/// Mends `header` for what has changed.
pub fn mend(header: &mut Vec<Line>, changes: &Changes) {
    let judge = Judge::new(changes);
    let had_rows = judge.tables_with_rows(header);
    judge.sheets(header);
    judge.sites(header);
    judge.paragraphs(header, b"REMARK 620", |lines| {
        let residues: Vec<_> =
            lines.iter().flat_map(|line| judge.mentions(line).residues).collect();
        judge.holds(Claim::Measurement, &residues)
    });
    header.retain_mut(|line| judge.keeps(line));
    judge.drop_emptied_tables(header, &had_rows);
    if changes.is_selection {
        lists::mend_compounds(header, changes);
        lists::mend_assemblies(header, changes);
    }
    if changes.frame.is_some() {
        lists::reframe(header, changes);
    }
}

struct Judge<'a> {
    changes: &'a Changes<'a>,
    /// How many residues of each name the first model had, and has.
    counts: [HashMap<Name, usize>; 2],
}

/// What a line names.
#[derive(Default)]
struct Mentions {
    residues: Vec<usize>,
    /// Whether any of its chains, atoms or its model was left out.
    is_gone: bool,
}

impl<'a> Judge<'a> {
    fn new(changes: &'a Changes<'a>) -> Self {
        let count = |structure: &Structure| {
            let mut counts = HashMap::new();
            for residue in &structure.residues()[structure.models()[0].residues()] {
                *counts.entry(residue.name).or_default() += 1;
            }
            counts
        };
        Self { changes, counts: [changes.was, changes.now].map(count) }
    }

    fn holds(&self, claim: Claim, residues: &[usize]) -> bool {
        !residues.iter().any(|&residue| self.changes.lacks(residue, None, None))
            && self.changes.holds(claim, residues)
    }

    fn is_true(&self, claim: Claim, line: &[u8]) -> bool {
        let Mentions { residues, is_gone } = self.mentions(line);
        !is_gone && self.holds(claim, &residues)
    }

    /// Every record, and every table in a remark, names a residue as `ALA A  12B`, with a blank or two
    /// more or less.
    fn mentions(&self, line: &[u8]) -> Mentions {
        let mut found = Mentions::default();
        let is_table = line.starts_with(b"REMARK")
            && text::integer(&line[6..10])
                .is_some_and(|number| tables::WITH_MODELS.contains(&number));
        let model = text::integer(&line[10..14]).filter(|_| is_table);
        let is_word = |at: usize| line[at].is_ascii_alphanumeric();
        for at in (7..line.len() - 10).filter(|&at| is_word(at + 2) && line[at + 3] == b' ') {
            let Some(name) = Name::from_bytes(&line[at..at + 3]) else { continue };
            let is_known = self.counts[0].contains_key(&name) || name.is_standard_residue();
            let Some(site) = site_after(&line[at + 4..]).filter(|_| is_known) else { continue };
            let residue = self.changes.residue(model, site, Some(name));
            found.is_gone |= self.changes.lacks_chain(site.0)
                || model.is_some_and(|model| self.changes.lacks_model(model));
            let Some(residue) = residue else { continue };
            // In a table of contacts, the word before a residue is one of its atoms.
            let atom = line[10.min(at)..at].trim_ascii_end().rsplit(|&byte| byte == b' ').next();
            let atom = atom.and_then(Name::from_bytes).filter(|_| is_table);
            found.is_gone |= atom.is_some() && self.changes.lacks(residue, atom, None);
            found.residues.push(residue);
        }
        found
    }

    fn keeps(&self, line: &mut Line) -> bool {
        let changes = self.changes;
        let has_chain = |at: usize| {
            Name::from_bytes(&line[at..at + 2]).is_none_or(|id| !changes.lacks_chain(id))
        };
        let counts = |at: usize| {
            let name = Name::from_bytes(&line[at..at + 3]).unwrap_or_default();
            [0, 1].map(|time| self.counts[time].get(&name).copied().unwrap_or_default())
        };
        match &field(line, 0) {
            b"SEQRES" => has_chain(10),
            b"DBREF " | b"DBREF1" | b"DBREF2" => has_chain(11),
            b"SEQADV" => has_chain(15),
            b"MODRES" => self.is_true(Claim::Presence, line),
            b"HET   " => self.mend_het(line),
            b"HETNAM" | b"HETSYN" => !matches!(counts(11), [(1..), 0]),
            b"FORMUL" => lists::mend_formula(counts(12), line),
            b"HELIX " | b"TURN  " => self.is_true(Claim::Fold, line),
            b"HYDBND" | b"SLTBRG" => changes.are_none(),
            b"CISPEP" => {
                text::integer(&line[43..46]).is_none_or(|model| !changes.lacks_model(model))
                    && self.is_true(Claim::Peptide, line)
            }
            b"NUMMDL" => {
                let count = changes.now.models().len();
                line.splice(10..14, format!("{count:<4}").into_bytes());
                count > 1
            }
            [b'S', b'C', b'A', b'L', b'E', _] | [b'O', b'R', b'I', b'G', b'X', _] => {
                changes.frame.is_none()
            }
            b"REMARK" => match text::integer(&line[6..10]) {
                Some(350) if lists::has(line, b"AREA") || lists::has(line, b"FREE ENERGY") => {
                    !changes.has_moved
                }
                Some(375) => self.is_true(Claim::Place, line),
                Some(465 | 470 | 475 | 480 | 610 | 615) => self.is_true(Claim::Presence, line),
                Some(500) => self.is_true(Claim::Measurement, line),
                Some(525) => !changes.has_moved && self.is_true(Claim::Presence, line),
                _ => true,
            },
            _ => true,
        }
    }

    /// Which tables of the remarks name a residue.
    fn tables_with_rows(&self, header: &[Line]) -> HashSet<Table> {
        let is_row = |line: &Line| {
            let Mentions { residues, is_gone } = self.mentions(line);
            is_gone || !residues.is_empty() || lists::has(line, b"SITE_IDENTIFIER")
        };
        let rows = header.iter().zip(tables::of_lines(header));
        rows.filter_map(|(line, table)| table.filter(|_| is_row(line))).collect()
    }

    /// A table's heading goes with its last row.
    fn drop_emptied_tables(&self, header: &mut Vec<Line>, had_rows: &HashSet<Table>) {
        let have_rows = self.tables_with_rows(header);
        let mut tables = tables::of_lines(header).into_iter();
        let is_emptied = |table: Table| had_rows.contains(&table) && !have_rows.contains(&table);
        header.retain(|_| !tables.next().flatten().is_some_and(is_emptied));
    }

    /// A HET record counts its residue's atoms.
    fn mend_het(&self, line: &mut Line) -> bool {
        let (changes, found) =
            (self.changes, self.mentions(&[&line[..10], &line[11..], b" "].concat()));
        let Some(&residue) = found.residues.first() else { return !found.is_gone };
        let atoms = changes.was.residues()[residue].atoms();
        let kept = atoms.clone().filter(|&atom| changes.kept(atom).is_some()).count();
        if kept < atoms.len() {
            line[20..25].fill(b' ');
            put_fixed(&mut line[20..25], kept as i64, 0);
        }
        kept > 0
    }

    /// A strand stays while it keeps its shape. Its sense and registration stay while it also lies by
    /// the strand before it.
    fn sheets(&self, header: &mut Vec<Line>) {
        let mut before: Option<([u8; 3], Vec<usize>)> = None;
        let mut counts = HashMap::<[u8; 3], [i64; 2]>::new();
        let mut changed = HashSet::new();
        header.retain_mut(|line| {
            if !line.starts_with(b"SHEET ") {
                return true;
            }
            let (sheet, found) = (field(line, 11), self.mentions(&padded(&line[..38])));
            let stays = !found.is_gone && self.holds(Claim::Fold, &found.residues);
            let is_paired = before.take().is_some_and(|(own, ends)| {
                own == sheet && self.holds(Claim::Fold, &[&ends[..], &found.residues].concat())
            });
            if !is_paired && counts.contains_key(&sheet) {
                line[38..70].copy_from_slice(&padded(b" 0")[..32]);
            }
            counts.entry(sheet).or_default()[0] += i64::from(stays);
            changed.extend((!stays).then_some(sheet));
            before = stays.then_some((sheet, found.residues));
            stays
        });
        for line in header.iter_mut().filter(|line| line.starts_with(b"SHEET ")) {
            let sheet = field(line, 11);
            if let Some([all, number]) = counts.get_mut(&sheet).filter(|_| changed.contains(&sheet))
            {
                *number += 1;
                line[7..10].copy_from_slice(format!("{:3}", *number % 1000).as_bytes());
                line[14..16].copy_from_slice(format!("{:2}", *all % 100).as_bytes());
            }
        }
    }

    /// A site loses the residues that were left out. It goes, with its remark, when it has none, when its
    /// ligand has gone, or when it has lost its shape.
    fn sites(&self, header: &mut Vec<Line>) {
        let identifier = |lines: &[Line]| {
            let id =
                lines.iter().find_map(|line| line.strip_prefix(b"REMARK 800 SITE_IDENTIFIER:"))?;
            Name::from_bytes(id[..40].trim_ascii())
        };
        let mut ligands = HashMap::new();
        self.paragraphs(header, b"REMARK 800", |lines| {
            let found = lines.iter().map(|line| self.mentions(&line.to_ascii_uppercase()));
            ligands.extend(
                identifier(lines).map(|id| (id, found.flat_map(|it| it.residues).collect())),
            );
            true
        });
        let (mut mended, mut gone) = (Vec::with_capacity(header.len()), HashSet::new());
        for lines in header
            .chunk_by(|a, b| a.starts_with(b"SITE  ") && a[..6] == b[..6] && a[11..14] == b[11..14])
        {
            if !lines[0].starts_with(b"SITE  ") {
                mended.extend_from_slice(lines);
                continue;
            }
            let id = Name::from_bytes(&lines[0][11..14]).unwrap_or_default();
            let mut residues: Vec<usize> = ligands.remove(&id).unwrap_or_default();
            let members = lines.iter().flat_map(|line| line[18..62].chunks(11));
            let members =
                members.filter(|member| !member.trim_ascii().is_empty()).filter(|member| {
                    let found = self.mentions(&padded(&[b"SITE    ", *member].concat()));
                    let stays = !found.is_gone && self.holds(Claim::Presence, &found.residues);
                    residues.extend(found.residues.iter().filter(|_| stays));
                    stays
                });
            let members: Vec<&[u8]> = members.collect();
            if members.is_empty() || !self.holds(Claim::Contact, &residues) {
                gone.insert(id);
                continue;
            }
            for (number, four) in (1..).zip(members.chunks(4)) {
                let start =
                    format!("SITE   {:3} {id:>3} {:2} ", number % 1000, members.len() % 100);
                mended.push(padded(&[start.as_bytes(), &four.concat()].concat()).into());
            }
        }
        *header = mended;
        self.paragraphs(header, b"REMARK 800", |lines| {
            identifier(lines).is_none_or(|id| !gone.contains(&id))
        });
    }

    /// Leaves out the paragraphs of one remark that `keep` refuses. Each starts at a blank line, or at
    /// a site's identifier.
    fn paragraphs(
        &self,
        header: &mut Vec<Line>,
        remark: &[u8],
        mut keep: impl FnMut(&[Line]) -> bool,
    ) {
        let starts = |line: &[u8]| {
            line[10..70].trim_ascii().is_empty() || lists::has(line, b"SITE_IDENTIFIER")
        };
        let continues = |before: &Line, line: &Line| {
            before.starts_with(remark) && line.starts_with(remark) && !starts(line)
        };
        let kept =
            header.chunk_by(continues).filter(|lines| !lines[0].starts_with(remark) || keep(lines));
        *header = kept.flatten().cloned().collect();
    }
}

/// The chain, number and insertion code at the start of `text`.
pub fn site_after(text: &[u8]) -> Option<(Name, i32, Option<char>)> {
    let (&chain, rest) = text.split_first()?;
    let blanks = rest.iter().position(|&byte| byte != b' ').filter(|&blanks| blanks <= 5)?;
    let rest = &rest[blanks..];
    let sign = usize::from(rest[0] == b'-');
    let digits = sign + rest[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let number = match digits {
        0 if blanks == 0 => {
            return Some((
                Name::from_bytes(&[chain])?,
                Scheme::Hybrid36.decode(*rest.first_chunk()?)?,
                None,
            ));
        }
        _ => text::integer(&rest[..digits])?,
    };
    let code = rest.get(digits).filter(|code| code.is_ascii_alphabetic()).map(|&code| code.into());
    Some((Name::from_bytes(&[chain])?, number, code))
}
