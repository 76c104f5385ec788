//! Amino-acid sequences, as typed or from FASTA.

use std::collections::HashSet;
use std::path::Path;
use std::str::FromStr;

use crate::protein::chemistry::names::AMINO_ACIDS;
use crate::protein::chemistry::templates::{TEMPLATES, Template};
use crate::structure::Name;
use crate::text::{fault, parse_file};
use crate::{Error, Result};

/// The residues of one chain, at least one.
///
/// It parses from one-letter codes in either case. A residue's three-letter name may stand in
/// brackets, which is how a D-residue is written: `AG(DAL)K`. White space and a final `*` are ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence(pub(in crate::protein) Vec<AminoAcid>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::protein) struct AminoAcid {
    /// An index into `AMINO_ACIDS`.
    kind: u8,
    pub mirrored: bool,
}

impl AminoAcid {
    pub fn name(self) -> Name {
        let (_, l, d) = AMINO_ACIDS[usize::from(self.kind)];
        Name::literal(if self.mirrored { d } else { l })
    }

    pub fn template(self) -> &'static Template {
        let name = Self { mirrored: false, ..self }.name();
        TEMPLATES.get(name).expect("the residue table has the 20 amino acids")
    }

    fn from_code(code: &str) -> Option<Self> {
        let mut kinds = (0..).zip(&AMINO_ACIDS);
        if let [own] = code.as_bytes() {
            let own = char::from(own.to_ascii_uppercase());
            let (kind, _) = kinds.find(|(_, (letter, ..))| *letter == own)?;
            return Some(Self { kind, mirrored: false });
        }
        kinds.find_map(|(kind, (_, l, d))| {
            let natural = code.eq_ignore_ascii_case(l);
            (natural || code.eq_ignore_ascii_case(d)).then_some(Self { kind, mirrored: !natural })
        })
    }
}

impl Sequence {
    /// The residues' three-letter names.
    pub fn names(&self) -> impl ExactSizeIterator<Item = Name> {
        self.0.iter().map(|residue| residue.name())
    }

    /// The sequences of a FASTA file.
    ///
    /// # Errors
    /// If it cannot be read, or as [`from_fasta`](Self::from_fasta).
    pub fn read_fasta(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        parse_file(path.as_ref(), Self::from_fasta)
    }

    /// The sequences of FASTA text. A lone one may lack its `>` line, and a `:` starts another chain, as
    /// in ColabFold's input. A PIR record's title line is passed over.
    ///
    /// # Errors
    /// If there is no sequence, one is empty, a code is unknown, text comes before the first `>`, or a
    /// record is no protein, by its header (`>B|smiles`, `>dna|name`) or by having the four bases alone.
    pub fn from_fasta(text: &str) -> Result<Vec<Self>> {
        // Each chain with the line that it starts on.
        let mut chains: Vec<(usize, Vec<AminoAcid>)> = Vec::new();
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let (mut has_header, mut title_follows) = (false, false);
        // The chains whose headers say that they are proteins.
        let mut vouched = HashSet::new();
        for (line, text) in (1..).zip(text.split(['\n', '\r']).map(str::trim)) {
            if std::mem::take(&mut title_follows) {
                if text.ends_with('*')
                    || (text.len() > 30 && text.bytes().all(|it| it.is_ascii_uppercase()))
                {
                    return Err(fault(
                        Some(line),
                        "a PIR record needs a title line before its sequence",
                    ));
                }
            } else if let Some(header) = text.strip_prefix('>') {
                // Most words are valid sequences, so a title would pass for one.
                if let Some(&(line, _)) = chains.first().filter(|_| !has_header) {
                    let cause = "this comes before the first `>` line: give it one, or delete it";
                    return Err(fault(Some(line), cause));
                }
                let kind = record_kind(header).map_err(|cause| fault(Some(line), cause))?;
                (has_header, title_follows) = (true, kind == Kind::Pir);
                vouched.extend((kind != Kind::Unstated).then_some(chains.len()));
                chains.push((line, Vec::new()));
            } else if !text.is_empty() && !text.starts_with([';', '#']) {
                for (part, codes) in text.split(':').enumerate() {
                    if part > 0 || chains.is_empty() {
                        chains.push((line, Vec::new()));
                    }
                    let last = chains.len() - 1;
                    extend(&mut chains[last].1, codes).map_err(|cause| fault(Some(line), cause))?;
                }
            }
        }
        let mut unstated = chains.iter().enumerate().filter(|it| !vouched.contains(&it.0));
        if let Some((_, &(line, _))) =
            unstated.find(|(_, chain)| has_header && spells_dna(&chain.1))
        {
            let cause = "this looks like DNA; if it is a protein, add |protein to its header";
            return Err(fault(Some(line), cause));
        }
        match chains.iter().find(|(_, residues)| residues.is_empty()) {
            Some(&(line, _)) => Err(fault(Some(line), "this sequence is empty")),
            None if chains.is_empty() => Err(fault(None, "there is no sequence")),
            None => Ok(chains.into_iter().map(|(_, residues)| Self(residues)).collect()),
        }
    }
}

/// What a header says of the protein under it.
#[derive(PartialEq)]
enum Kind {
    Unstated,
    Protein,
    /// A title line comes before the sequence.
    Pir,
}

/// Refuses the other molecules of Boltz, Chai, PIR and the wwPDB, whose letters are often valid codes.
fn record_kind(header: &str) -> Result<Kind, String> {
    const OTHERS: [&str; 7] = ["smiles", "ccd", "ligand", "glycan", "dna", "rna", "mol:na"];
    const PIR_OTHERS: [&str; 6] = ["dl;", "dc;", "rl;", "rc;", "n1;", "n3;"];
    let header = header.trim().to_ascii_lowercase();
    let tags = header.split('|').map(str::trim).filter(|_| header.contains('|'));
    let tags: Vec<_> =
        tags.chain(header.split(' ').filter(|word| word.starts_with("mol:"))).collect();
    if header.starts_with("p1;") || header.starts_with("f1;") {
        Ok(Kind::Pir)
    } else if tags.contains(&"protein") || tags.contains(&"mol:protein") {
        Ok(Kind::Protein)
    } else if let Some(other) = (OTHERS.iter().find(|other| tags.contains(other)))
        .or(PIR_OTHERS.iter().find(|code| header.starts_with(*code)))
    {
        Err(format!("the header says {other:?}, and only proteins are built: delete this record"))
    } else {
        Ok(Kind::Unstated)
    }
}

/// Whether a sequence is long enough to tell, and has A, C, G and T and nothing else.
fn spells_dna(residues: &[AminoAcid]) -> bool {
    let letters = || residues.iter().map(|residue| AMINO_ACIDS[usize::from(residue.kind)].0);
    residues.len() >= 10
        && letters().all(|letter| "ACGT".contains(letter))
        && "ACGT".chars().all(|base| letters().any(|letter| letter == base))
}

fn extend(residues: &mut Vec<AminoAcid>, codes: &str) -> Result<(), String> {
    let mut rest = codes.trim().trim_end_matches('*').trim_end();
    let words = || rest.split([' ', '\t', '-', ',']).filter(|word| !word.is_empty());
    let is_name = |word: &str| word.len() == 3 && AminoAcid::from_code(word).is_some();
    // Run together, names differ from one-letter codes only by their case: AlaGly.
    let capitals = || (0..rest.len()).filter(|&at| rest.as_bytes()[at].is_ascii_uppercase());
    let are_joined = !rest.is_empty()
        && 3 * capitals().count() == rest.len()
        && capitals().all(|at| rest.get(at..at + 3).is_some_and(is_name));
    if are_joined || words().count() > 1 && words().all(is_name) {
        return Err("these look like three-letter names: use one-letter codes, or put each name \
                    in brackets, as in (ALA)(GLY)"
            .into());
    }
    while let Some(first) = rest.chars().next() {
        let (code, after) = match rest.strip_prefix(['(', '[']) {
            Some(inside) => inside.split_once([')', ']']).ok_or("a bracket is not closed")?,
            None => rest.split_at(first.len_utf8()),
        };
        residues.push(AminoAcid::from_code(code.trim()).ok_or_else(|| {
            format!(
                "{code:?} at position {} is not one of the 20 amino acids, ACDEFGHIKLMNPQRSTVWY, \
                 or the name of one or of its D form in brackets, as in (DAL)",
                residues.len() + 1
            )
        })?);
        rest = after.trim_start();
    }
    Ok(())
}

impl FromStr for Sequence {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut residues = Vec::new();
        extend(&mut residues, text).map_err(Error::InvalidInput)?;
        if residues.is_empty() {
            return Err(Error::InvalidInput("the sequence is empty".into()));
        }
        Ok(Self(residues))
    }
}
