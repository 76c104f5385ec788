//! A table's header, and the rows under it.

use super::{FORMULA_STARTS, LABELS, Row, long};
use crate::protein::{ResidueId, TorsionId, TorsionName};
use crate::structure::Name;

pub const FILE: usize = 0;
const MODEL: usize = 1;
const CHAIN: usize = 2;
const NUMBER: usize = 3;
const INSERTION_CODE: usize = 4;
const RESIDUE_NAME: usize = 5;

/// What other programs call some of the `LABELS`.
const ALIASES: [(usize, &str); 4] = [
    (MODEL, "model_number"),
    (CHAIN, "chain_id"),
    (INSERTION_CODE, "icode"),
    (RESIDUE_NAME, "resname"),
];

/// Where a table keeps each column that we know.
pub struct Columns {
    count: usize,
    labels: [Option<usize>; LABELS.len()],
    torsions: Vec<(TorsionName, usize)>,
    /// In the long form, the columns of a torsion's name and value.
    listed: Option<(usize, usize)>,
}

/// Takes off the quotes that the CSV reader leaves where a space comes before them.
pub fn unquote(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell)
}

/// A header cell in lower case with underscores, and without a unit in brackets.
fn column_name(cell: &str) -> String {
    let cell = unquote(cell.trim().trim_start_matches(['\u{feff}', '#']).trim());
    let cell = cell.to_lowercase();
    let name = ["(deg)", "(degrees)", "(°)"].iter().find_map(|unit| cell.strip_suffix(unit));
    name.unwrap_or(&cell).trim().replace([' ', '-'], "_").replace("chi_", "chi")
}

/// Whether a cell names the one column that every header has.
pub fn is_key(cell: &str) -> bool {
    cell.len() >= LABELS[NUMBER].len() && column_name(cell) == LABELS[NUMBER]
}

/// A number, also with a decimal comma, a typographic minus or a spreadsheet's apostrophe.
pub fn number(cell: &str) -> Option<f64> {
    let cell = cell.trim_start_matches('\'').trim_end_matches('°').trim();
    let value: f64 =
        cell.parse().or_else(|_| cell.replace(',', ".").replace('−', "-").parse()).ok()?;
    value.is_finite().then_some(value)
}

fn integer(cell: &str, column: &str) -> Result<i32, String> {
    let whole = number(cell).filter(|&value| f64::from(value as i32) == value);
    // 1,000 and 1.000 are a thousand in some places, and one in others.
    let grouped = cell.ends_with(",000") || cell.ends_with(".000");
    let whole = whole.filter(|_| !grouped).map(|value| value as i32);
    whole.ok_or_else(|| format!("the {column} {cell:?} is not a plain whole number"))
}

/// Whether a cell is empty, or holds what R, pandas or a spreadsheet writes for a missing value.
fn is_blank(cell: &str) -> bool {
    ["", "-", "–", "na", "nan", "n/a", "#n/a", "null", "none"]
        .iter()
        .any(|mark| cell.eq_ignore_ascii_case(mark))
}

fn is_radians(unit: &str) -> bool {
    let unit = unit.trim_matches(['(', ')', '[', ']']);
    ["rad", "radian", "radians"].iter().any(|word| unit.eq_ignore_ascii_case(word))
}

impl Columns {
    pub fn new(cells: &[&str]) -> Result<Self, String> {
        let names: Vec<String> = cells.iter().map(|cell| column_name(cell)).collect();
        let place = |name: &str| {
            let mut places = (0..names.len()).filter(|&place| names[place] == name);
            let first = places.next();
            places.next().map_or(Ok(first), |_| Err(format!("two columns are called {name}")))
        };
        let listed = place(long::COLUMNS[0])?.zip(place(long::COLUMNS[1])?);
        let mut columns =
            Self { count: cells.len(), labels: [None; _], torsions: Vec::new(), listed };
        for (label, name) in columns.labels.iter_mut().zip(LABELS) {
            *label = place(name)?;
        }
        for (label, alias) in ALIASES {
            if columns.labels[label].is_none() {
                columns.labels[label] = place(alias)?;
            }
        }
        for &name in TorsionName::ALL {
            columns.torsions.extend(place(name.as_str())?.map(|place| (name, place)));
        }
        if columns.torsions.is_empty() && listed.is_none() {
            return Err("no column has a torsion's name, such as phi, psi or chi1".into());
        }
        Ok(columns)
    }

    pub fn has_chains(&self) -> bool {
        self.labels[CHAIN].is_some()
    }

    pub fn is_long(&self) -> bool {
        self.listed.is_some()
    }

    pub fn has(&self, place: usize) -> bool {
        self.labels.contains(&Some(place))
            || self.listed.is_some_and(|own| own.0 == place || own.1 == place)
            || self.torsions.iter().any(|&(_, own)| own == place)
    }

    /// A label's cell, without the apostrophe that kept it from being a formula.
    pub fn label<'a>(&self, cells: &[&'a str], label: usize) -> &'a str {
        let cell = self.labels[label].and_then(|place| cells.get(place)).map_or("", |cell| cell);
        cell.strip_prefix('\'').filter(|text| text.starts_with(FORMULA_STARTS)).unwrap_or(cell)
    }

    /// The row in `cells`, unless they are empty, a remark or units.
    pub fn row(&self, cells: &[&str], line: usize) -> Result<Option<Row>, String> {
        let label = |label| self.label(cells, label);
        if cells.iter().skip(self.count).any(|cell| !cell.is_empty()) {
            return Err(format!("there are more cells than the header's {}", self.count));
        }
        let places = || self.torsions.iter().map(|own| own.1).chain(self.listed.map(|own| own.1));
        let angles = || places().filter_map(|place| cells.get(place).copied());
        let has_digit = |cell: &str| cell.contains(|own: char| own.is_ascii_digit());
        // A row with a slip in each cell is still no remark.
        let has_angle = || {
            angles()
                .any(|cell| number(cell).is_some() || has_digit(cell) && has_digit(label(NUMBER)))
        };
        let residue_number = match integer(label(NUMBER), LABELS[NUMBER]) {
            Err(_) if angles().any(is_radians) => {
                return Err("the angles are in radians: convert them to degrees".into());
            }
            Err(_) if !has_angle() => return Ok(None),
            Err(_) if is_blank(label(NUMBER)) => {
                return Err("the row has torsions but no residue_number: fill that in, or delete \
                            the row if it holds totals"
                    .into());
            }
            own => own?,
        };
        let mut torsions = Vec::new();
        let (mut listed, mut owner) = (None, None);
        if let Some((name, place)) =
            self.listed.filter(|own| cells.get(own.1).is_some_and(|it| !is_blank(it)))
        {
            let cell = cells.get(name).map_or("", |cell| cell.trim_start_matches('\''));
            let name = match cell.contains(':') {
                true => cell.parse().map(|id: TorsionId| owner.insert(id).name),
                false => cell.parse(),
            };
            listed = Some((name.map_err(|error| error.to_string())?, place));
        }
        for &(name, place) in self.torsions.iter().chain(&listed) {
            let Some(cell) = cells.get(place).filter(|cell| !is_blank(cell)) else { continue };
            let degrees =
                number(cell).filter(|degrees| degrees.abs() <= 360.0).ok_or_else(|| {
                    format!("the {name} {cell:?} is not a number of degrees from -360 to 360")
                })?;
            torsions.push((name, degrees.to_radians()));
        }
        let code = if is_blank(label(INSERTION_CODE)) { "" } else { label(INSERTION_CODE) };
        if code.chars().count() > 1 {
            return Err(format!("the insertion_code {code:?} is not one character"));
        }
        let chain = Name::new(label(CHAIN)).map_err(|error| error.to_string())?;
        let model = (!is_blank(label(MODEL))).then(|| integer(label(MODEL), LABELS[MODEL]));
        let residue =
            ResidueId { chain, number: residue_number, insertion_code: code.chars().next() };
        if let Some(id) = owner.filter(|id| {
            id.residue
                != ResidueId {
                    chain: if self.has_chains() { chain } else { id.residue.chain },
                    ..residue
                }
        }) {
            return Err(format!("the torsion {id} is not of the row's residue, {residue}"));
        }
        Ok(Some(Row {
            line,
            file: 0,
            model: model.transpose()?,
            residue,
            residue_name: label(RESIDUE_NAME).to_ascii_uppercase(),
            torsions,
        }))
    }
}
