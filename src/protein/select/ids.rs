//! How users name residues and torsions: `A:52A`, `A:10-20`, `A:30:psi`.

use std::fmt;
use std::str::FromStr;

use crate::structure::Name;
use crate::{Error, Result};

/// A residue by the author's labels, written `CHAIN:NUMBER[INSERTION]`: `A:30`, `H:52A`, `:-2`.
///
/// It names that residue in every model. A segment id may stand in place of the chain id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ResidueId {
    /// The chain id, which may be empty.
    pub chain: Name,
    /// The residue number.
    pub number: i32,
    /// The insertion code.
    pub insertion_code: Option<char>,
}

/// Residues of one chain, written `A:10-20` (both ends included), `A:10`, or `A` for the whole chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResidueRange {
    pub(in crate::protein) chain: Name,
    pub(in crate::protein) ends: Option<[Position; 2]>,
}

/// A residue's number and insertion code.
pub(in crate::protein) type Position = (i32, Option<char>);

/// The name of a torsion: IUPAC's, or its four atoms'. Atoms marked − and + are in the residues before and after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum TorsionName {
    /// C−, N, CA, C.
    Phi,
    /// N, CA, C, N+.
    Psi,
    /// CA, C, N+, CA+.
    Omega,
    /// N, CA, CB and the first γ atom.
    Chi1,
    /// CA, CB and the first γ and δ atoms.
    Chi2,
    /// CB and the γ, δ and first ε atoms.
    Chi3,
    /// The γ, δ, ε and ζ atoms.
    Chi4,
    /// O3′−, P, O5′, C5′.
    Alpha,
    /// P, O5′, C5′, C4′.
    Beta,
    /// O5′, C5′, C4′, C3′.
    Gamma,
    /// C5′, C4′, C3′, O3′.
    Delta,
    /// C4′, C3′, O3′, P+.
    Epsilon,
    /// C3′, O3′, P+, O5′+.
    Zeta,
    /// O4′, C1′, then N9 and C4 of a purine or N1 and C2 of a pyrimidine.
    Chi,
    /// Any four atoms that are bonded in a row, written `C1-C2-C3-C4`. The second is in the torsion's
    /// residue, and the others may be in its neighbours. `C#3` is a residue's third atom called `C`.
    Atoms([Name; 4]),
}

/// A torsion of a residue, written `CHAIN:NUMBER[INSERTION]:NAME`: `A:30:psi`, `:12:phi`,
/// `B:902:C1-C2-C3-C4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TorsionId {
    /// Whose torsion it is.
    pub residue: ResidueId,
    /// Which of its torsions.
    pub name: TorsionName,
}

impl ResidueId {
    /// The residue with these labels.
    pub const fn new(chain: Name, number: i32, insertion_code: Option<char>) -> Self {
        Self { chain, number, insertion_code }
    }
}

impl TorsionId {
    /// The torsion of `residue` that is called `name`.
    pub const fn new(residue: ResidueId, name: TorsionName) -> Self {
        Self { residue, name }
    }
}

impl TorsionName {
    /// Every IUPAC name, in the order of the torsion table's columns.
    pub const ALL: &[Self] = &[
        Self::Phi,
        Self::Psi,
        Self::Omega,
        Self::Chi1,
        Self::Chi2,
        Self::Chi3,
        Self::Chi4,
        Self::Alpha,
        Self::Beta,
        Self::Gamma,
        Self::Delta,
        Self::Epsilon,
        Self::Zeta,
        Self::Chi,
    ];

    /// Its place in [`ALL`](Self::ALL), unless it is a name of atoms.
    #[inline]
    pub fn column(self) -> Option<usize> {
        Some(match self {
            Self::Phi => 0,
            Self::Psi => 1,
            Self::Omega => 2,
            Self::Chi1 => 3,
            Self::Chi2 => 4,
            Self::Chi3 => 5,
            Self::Chi4 => 6,
            Self::Alpha => 7,
            Self::Beta => 8,
            Self::Gamma => 9,
            Self::Delta => 10,
            Self::Epsilon => 11,
            Self::Zeta => 12,
            Self::Chi => 13,
            Self::Atoms(_) => return None,
        })
    }

    /// An IUPAC name in lower case, as in `chi1`. A name of atoms gives `atoms`; display it to see them.
    pub fn as_str(self) -> &'static str {
        const NAMES: [&str; TorsionName::ALL.len()] = [
            "phi", "psi", "omega", "chi1", "chi2", "chi3", "chi4", "alpha", "beta", "gamma",
            "delta", "epsilon", "zeta", "chi",
        ];
        self.column().map_or("atoms", |column| NAMES[column])
    }

    /// Whether it is the IUPAC name of a torsion along the backbone.
    pub fn is_backbone(self) -> bool {
        self.chi_index().is_none() && !matches!(self, Self::Chi | Self::Atoms(_))
    }

    /// 0 for chi1 up to 3 for chi4.
    #[inline]
    pub(in crate::protein) fn chi_index(self) -> Option<usize> {
        self.column()?.checked_sub(3).filter(|&chi| chi < 4)
    }
}

impl ResidueRange {
    /// The residues from `first` to `last`.
    ///
    /// # Errors
    /// If they are in different chains.
    pub fn new(first: ResidueId, last: ResidueId) -> Result<Self> {
        if first.chain != last.chain {
            return Err(Error::InvalidInput(format!("{first} and {last} are in different chains")));
        }
        let ends = [first, last].map(|end| (end.number, end.insertion_code));
        Ok(Self { chain: first.chain, ends: Some(ends) })
    }

    /// The first and last residue, unless the range is a whole chain.
    pub fn ends(&self) -> Option<[ResidueId; 2]> {
        let id = |(number, insertion_code)| ResidueId { chain: self.chain, number, insertion_code };
        self.ends.map(|ends| ends.map(id))
    }
}

impl From<ResidueId> for ResidueRange {
    fn from(residue: ResidueId) -> Self {
        Self { chain: residue.chain, ends: Some([(residue.number, residue.insertion_code); 2]) }
    }
}

fn parse_position(text: &str) -> Option<Position> {
    let text = text.trim();
    let number = text.strip_suffix(|code: char| code.is_ascii_alphabetic()).unwrap_or(text);
    Some((number.parse().ok()?, text[number.len()..].chars().next()))
}

fn malformed(text: &str, what: &str, examples: &str) -> Error {
    Error::InvalidInput(format!("{text:?} is not {what}: write it as in {examples}"))
}

impl FromStr for ResidueId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (chain, position) = text.rsplit_once(':')?;
            let (number, insertion_code) = parse_position(position)?;
            Some(Self { chain: Name::new(chain.trim()).ok()?, number, insertion_code })
        };
        parse().ok_or_else(|| malformed(text, "a residue", "A:30, H:52A, or :12 for a blank chain"))
    }
}

impl FromStr for ResidueRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (chain, span) = text.rsplit_once(':').unwrap_or((text, ""));
            let span = span.trim();
            // A dash that starts the text is a minus sign.
            let dash = span.char_indices().skip(1).find(|(_, sign)| matches!(sign, '-' | '–'));
            let ends = match dash {
                _ if span.is_empty() => None,
                Some((at, dash)) => {
                    let last = &span[at + dash.len_utf8()..];
                    Some([parse_position(&span[..at])?, parse_position(last)?])
                }
                None => Some([parse_position(span)?; 2]),
            };
            Some(Self { chain: Name::new(chain.trim()).ok()?, ends })
        };
        parse().ok_or_else(|| malformed(text, "a range of residues", "A:10-20, A:10 or A"))
    }
}

impl FromStr for TorsionName {
    type Err = Error;

    /// Reads a name in any case.
    fn from_str(text: &str) -> Result<Self> {
        let known = Self::ALL.iter().find(|name| name.as_str().eq_ignore_ascii_case(text.trim()));
        let by_atoms = || {
            let names =
                text.split(['-', '–']).map(|name| Name::new(&name.replace(['′', '’'], "'")).ok());
            let names: Vec<Name> =
                names.map(|name| name.filter(|it| !it.is_empty())).collect::<Option<_>>()?;
            names.try_into().ok().map(Self::Atoms)
        };
        known.copied().or_else(by_atoms).ok_or_else(|| {
            let names = list(Self::ALL.iter().copied());
            Error::InvalidInput(format!("{text:?} is not a torsion's name: those are {names}, and four atoms' as in C1-C2-C3-C4"))
        })
    }
}

impl FromStr for TorsionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let fault = || {
            malformed(
                text,
                "a torsion",
                "A:30:psi, B:902:C1-C2-C3-C4, or :12:phi for a blank chain",
            )
        };
        let (residue, name) = text.rsplit_once(':').ok_or_else(fault)?;
        Ok(Self { residue: residue.parse().map_err(|_| fault())?, name: name.parse()? })
    }
}

/// The names, separated by commas.
pub(in crate::protein) fn list(names: impl Iterator<Item = TorsionName>) -> String {
    names.map(TorsionName::as_str).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for ResidueId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.chain, self.number)?;
        self.insertion_code.map_or(Ok(()), |code| write!(formatter, "{code}"))
    }
}

impl fmt::Display for ResidueRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ends() {
            None => write!(formatter, "{}:", self.chain),
            Some([first, last]) if first == last => write!(formatter, "{first}"),
            Some([first, last]) => {
                write!(formatter, "{first}-{}", last.number)?;
                last.insertion_code.map_or(Ok(()), |code| write!(formatter, "{code}"))
            }
        }
    }
}

impl fmt::Display for TorsionName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Atoms(names) => formatter.pad(&names.each_ref().map(Name::as_str).join("-")),
            _ => formatter.pad(self.as_str()),
        }
    }
}

impl fmt::Display for TorsionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.residue, self.name)
    }
}
