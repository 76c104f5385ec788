//! What the rows of one data block mean: atoms, links and the cell.

use std::collections::HashMap;

use super::table::{Category, Row};
use super::{CONECT_DETAILS, ORDERS};
use crate::structure::assemble::Assembler;
use crate::structure::limits::{MAX_LINK_RECORDS, too_many_links};
use crate::structure::links::{LinkRecord, Partner, crossing};
use crate::structure::{Atom, BondOrder, Cell, ComponentBond, Element, LinkKind, Name, text};

type Value<'a> = Option<&'a [u8]>;

/// A residue as the `label_` columns give it: `asym_id`, `seq_id` and `comp_id`.
type Label = (Name, Option<i32>, Name);

/// The state of one data block.
#[derive(Default)]
pub struct Block {
    /// The values that identify the last atom's residue, each followed by a line break.
    residue: Vec<u8>,
    /// The last atom's model number, as given.
    model: Option<Option<i32>>,
    /// The numbers that this block's models were given in the structure.
    models: HashMap<Option<i32>, i32>,
    /// Each residue of the first model by both its names, for links that give only labels.
    labels: Vec<(Label, Name, i32)>,
    last_label: Label,
    /// Each link, and the label of each partner that lacks the author's chain or number.
    links: Vec<(LinkRecord, [Option<Label>; 2])>,
    /// Whether even `ATOM` is in lower case, so that case has no meaning.
    lower_case: bool,
    components: Vec<ComponentBond>,
    /// Each model's number as given, after the number of atoms that come before it.
    model_starts: Vec<(usize, Option<i32>)>,
    /// The lengths and angles of the models that have a cell of their own.
    model_cells: HashMap<i32, [f64; 6]>,
    cell: [Option<f64>; 7],
    space_group: Option<String>,
}

#[inline(always)]
fn name(value: Value) -> Result<Name, String> {
    Name::parse(value.unwrap_or_default())
}

#[inline(always)]
fn code(value: Value, what: &str) -> Result<Option<char>, String> {
    text::code(value.unwrap_or_default(), what)
}

/// A residue number, and the insertion code that old files append to it.
fn number(value: Value) -> Result<(Option<i32>, Option<char>), String> {
    let Some(value @ [digits @ .., last]) = value else { return Ok((None, None)) };
    let whole = |value: &f64| value.fract() == 0.0 && value.abs() <= f64::from(i32::MAX);
    if let Some(number) = text::integer(value) {
        Ok((Some(number), None))
    } else if let Some(number) = text::integer(digits).filter(|_| last.is_ascii_alphabetic()) {
        Ok((Some(number), Some(char::from(*last))))
    } else {
        // Tables that have passed through a data frame have `12.0` and `nan`.
        match text::decimal(value) {
            Some(number) if whole(&number) => Ok((Some(number as i32), None)),
            Some(number) if number.is_nan() => Ok((None, None)),
            _ => {
                Err(format!("the residue or model number {} is not an integer", text::shown(value)))
            }
        }
    }
}

impl Block {
    #[inline]
    pub fn row(&mut self, category: Category, row: &Row, to: &mut Assembler) -> Result<(), String> {
        match category {
            Category::AtomSite => return self.atom(row, to),
            _ if self.links.len() + self.components.len() + self.model_cells.len()
                >= MAX_LINK_RECORDS =>
            {
                return Err(too_many_links());
            }
            // A row that is malformed names no atoms.
            Category::StructConn => self.links.extend(link(row).ok()),
            Category::ChemCompBond => self.components.extend(component_bond(row)),
            Category::ModelCell => self.model_cells.extend(model_cell(row)),
            Category::Cell => {
                for (known, value) in self.cell.iter_mut().zip(row) {
                    *known = value.and_then(text::decimal).filter(|it| it.is_finite()).or(*known);
                }
            }
            Category::Symmetry | Category::SpaceGroup => {
                let printable = |it: &&[u8]| it.iter().all(|byte| matches!(byte, b' '..=b'~'));
                if let Some(symbol) = row[0].filter(printable) {
                    self.space_group = Some(String::from_utf8_lossy(symbol.trim_ascii()).into());
                }
            }
        }
        Ok(())
    }

    fn atom(&mut self, row: &Row, to: &mut Assembler) -> Result<(), String> {
        let [
            x,
            y,
            z,
            group,
            symbol,
            author_name,
            label_name,
            altloc,
            occupancy,
            b_factor,
            charge,
            ..,
        ] = *row;
        let coordinate = |value: Value, axis| text::coordinate(value.unwrap_or(b"?"), axis);
        let position = [coordinate(x, 0)?, coordinate(y, 1)?, coordinate(z, 2)?];
        let hetero = match group {
            Some(b"ATOM") | None => false,
            Some(b"HETATM") => true,
            Some(other) => self.unusual_group(other)?,
        };
        let identity = &row[11..20];
        if !self.is_last_residue(identity) {
            self.begin_residue(identity, to)?;
        }
        let (mut name, mut altloc) =
            (name(author_name.or(label_name).or(symbol))?, code(altloc, "altloc")?);
        if self.lower_case {
            (name, altloc) = (name.upper_case(), altloc.map(|it| it.to_ascii_uppercase()));
        }
        // A symbol may carry a charge, as in `Fe2+`.
        let letters = |it: &[u8]| it.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let element = symbol.and_then(|it| Element::from_symbol(&it[..letters(it)]));
        let atom = Atom {
            name,
            element: element.unwrap_or_else(|| to.infer_element(name, false)),
            altloc,
            occupancy: occupancy.map_or(Ok(1.0), |it| text::measure(it, "occupancy", 1.0))?,
            b_factor: b_factor.map_or(Ok(0.0), |it| text::measure(it, "B-factor", 0.0))?,
            charge: charge.map_or(0, text::charge),
            hetero,
        };
        to.add_atom(atom, position)
    }

    /// Whether a `group_PDB` in another case is HETATM. Any other word shows rows out of step.
    fn unusual_group(&mut self, group: &[u8]) -> Result<bool, String> {
        self.lower_case |= matches!(group, b"atom" | b"hetatm");
        match group.trim_ascii().to_ascii_uppercase().as_slice() {
            b"ATOM" | b"NAN" | b"" => Ok(false),
            b"HETATM" => Ok(true),
            _ => Err(format!(
                "group_PDB is {}, not ATOM or HETATM: a row has a value too few or too many",
                text::shown(group)
            )),
        }
    }

    #[inline]
    fn is_last_residue(&self, identity: &[Value]) -> bool {
        let mut known = self.residue.iter();
        identity.iter().all(|value| {
            value.unwrap_or_default().iter().all(|byte| known.next() == Some(byte))
                && known.next() == Some(&b'\n')
        })
    }

    fn begin_residue(&mut self, identity: &[Value], to: &mut Assembler) -> Result<(), String> {
        self.residue.clear();
        for value in identity {
            self.residue.extend_from_slice(value.unwrap_or_default());
            self.residue.push(b'\n');
        }
        let [
            model,
            chain,
            label_chain,
            residue,
            label_residue,
            author_number,
            label_number,
            insertion,
            segment,
        ] = std::array::from_fn(|index| identity[index]);
        let fold = |name: Name| if self.lower_case { name.upper_case() } else { name };
        let (chain, residue) = (name(chain.or(label_chain))?, name(residue.or(label_residue))?);
        // Labels only tell residues apart, so one that does not parse costs nothing.
        let label_number = number(label_number).unwrap_or_default().0;
        let label = (
            name(label_chain).unwrap_or_default(),
            label_number,
            name(label_residue).unwrap_or(residue),
        );
        let (author_number, appended) = number(author_number)?;
        let insertion = insertion.filter(|it| *it != b"nan");
        let insertion = code(insertion, "insertion code")?.or(appended);
        let insertion =
            insertion.map(|it| if self.lower_case { it.to_ascii_uppercase() } else { it });

        let model = number(model)?.0;
        let last = std::mem::replace(&mut self.last_label, label);
        let same_model = self.model.replace(model) == Some(model);
        if last.1.is_some() && (last.0 != label.0 || !same_model) {
            to.terminate_chain();
        }
        if !same_model {
            match self.models.get(&model) {
                Some(&number) => to.resume_model(number),
                None => {
                    self.model_starts.push((to.atom_count(), model));
                    self.models.insert(model, to.begin_model(model));
                }
            }
        } else if last.0 != label.0 && label.1.is_some() {
            to.leave_chain();
        }
        to.enter_chain(fold(chain), name(segment)?);
        let number = to.begin_residue(fold(residue), author_number.or(label_number), insertion);
        if self.models.len() == 1 {
            self.labels.push((label, chain, number));
        }
        Ok(())
    }

    pub fn finish(self, to: &mut Assembler) -> Result<(), String> {
        if self.model_starts.is_empty() {
            return Ok(());
        }
        if self.last_label.1.is_some() {
            to.terminate_chain();
        }
        if let [Some(a), Some(b), Some(c), alpha, beta, gamma, z] = self.cell {
            let mut cell = Cell::new([a, b, c], [alpha, beta, gamma].map(|it| it.unwrap_or(90.0)));
            (cell.space_group, cell.z) =
                (self.space_group.unwrap_or_default(), z.map(|z| z as u32));
            if self.lower_case {
                cell.space_group.make_ascii_uppercase();
            }
            for (first_atom, model) in self.model_starts {
                let mut cell = cell.clone();
                if let Some(&[a, b, c, alpha, beta, gamma]) =
                    model.and_then(|it| self.model_cells.get(&it))
                {
                    (cell.lengths, cell.angles_in_degrees) = ([a, b, c], [alpha, beta, gamma]);
                }
                to.set_cell(first_atom, cell);
            }
        }
        to.add_components(self.components)?;
        let mut authors = HashMap::new();
        if self.links.iter().any(|(_, labels)| *labels != [None, None]) {
            for (label, chain, number) in self.labels {
                // Waters share one label, which then names none of them.
                let author = authors.entry(label).or_insert(Some((chain, number)));
                *author = author.filter(|&author| author == (chain, number));
            }
        }
        'links: for (mut record, labels) in self.links {
            for (partner, label) in record.partners.iter_mut().zip(labels) {
                if let Some(label) = label {
                    let Some(&Some(author)) = authors.get(&label) else { continue 'links };
                    (partner.chain, partner.number) = author;
                }
                if self.lower_case {
                    partner.chain = partner.chain.upper_case();
                    partner.altloc = partner.altloc.map(|it| it.to_ascii_uppercase());
                    partner.insertion_code =
                        partner.insertion_code.map(|it| it.to_ascii_uppercase());
                }
            }
            to.add_link(record)?;
        }
        Ok(())
    }
}

fn link(row: &Row) -> Result<(LinkRecord, [Option<Label>; 2]), String> {
    let partner = |start: usize| -> Result<_, String> {
        let [
            label_chain,
            label_residue,
            label_number,
            atom,
            altloc,
            insertion,
            chain,
            residue,
            author_number,
            symmetry,
        ] = std::array::from_fn(|index| row[start + index]);
        let (author_number, appended) = number(author_number)?;
        let partner = Partner {
            chain: name(chain)?,
            number: author_number.unwrap_or_default(),
            insertion_code: code(insertion, "")?.or(appended),
            residue: name(residue.or(label_residue))?,
            atom: name(atom)?,
            altloc: code(altloc, "")?,
        };
        let label = match chain.and(author_number) {
            Some(_) => None,
            None => Some((
                name(label_chain)?,
                number(label_number)?.0,
                name(label_residue.or(residue))?,
            )),
        };
        Ok((partner, label, name(symmetry)?))
    };
    let (first, second) = (partner(0)?, partner(10)?);
    let kind = match row[20].unwrap_or_default().to_ascii_lowercase().as_slice() {
        _ if row[21] == Some(CONECT_DETAILS.as_bytes()) => Some(LinkKind::Unspecified),
        b"disulf" => Some(LinkKind::Disulfide),
        b"metalc" => Some(LinkKind::Metal),
        b"hydrog" | b"saltbr" | b"mismat" => Some(LinkKind::Noncovalent),
        kind if kind.starts_with(b"covale") => Some(LinkKind::Covalent),
        _ => None,
    };
    let symmetry = crossing([first.2, second.2]);
    let (partners, order) = ([first.0, second.0], order(row[22]));
    Ok((LinkRecord { partners, kind, symmetry, order }, [first.1, second.1]))
}

fn order(value: Value) -> Option<BondOrder> {
    let spelled =
        |it: &&(_, &str)| value.is_some_and(|own| text::starts_with_any_case(own, it.1.as_bytes()));
    ORDERS.iter().find(spelled).map(|it| it.0)
}

/// `None` if the row is malformed, and so names no atoms.
fn component_bond(row: &Row) -> Option<ComponentBond> {
    let [residue, first, second] = [0, 1, 2].map(|index| Name::from_bytes(row[index]?));
    let (order, aromatic) = (order(row[3]), matches!(row[4], Some(b"Y" | b"y")));
    Some(ComponentBond { residue: residue?, atoms: [first?, second?], order, aromatic })
}

fn model_cell(row: &Row) -> Option<(i32, [f64; 6])> {
    let mut numbers = [0.0; 6];
    for (number, &value) in numbers.iter_mut().zip(&row[1..]) {
        *number = text::decimal(value?).filter(|it| it.is_finite())?;
    }
    Some((text::integer(row[0]?)?, numbers))
}
