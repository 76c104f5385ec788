//! What the rows of one data block mean: atoms, links and the cell.

use std::collections::HashMap;

use super::carried::Carried;
use super::rows::{
    Identity, Label, Value, code, component_bond, link, model_cell, name, number, serial,
};
use super::table::{Category, Row};
use crate::structure::assemble::Assembler;
use crate::structure::limits::{MAX_LINK_RECORDS, too_many_links};
use crate::structure::links::LinkRecord;
use crate::structure::{Atom, Cell, ComponentBond, Element, Name, text};

/// The most of the author's names for one component that get its bonds.
const MOST_NAMES: usize = 8;

/// The state of one data block.
#[derive(Default)]
pub struct Block {
    residue: Identity,
    /// The last atom's model number, as given.
    model: Option<Option<i32>>,
    /// The numbers that this block's models were given in the structure.
    models: HashMap<Option<i32>, i32>,
    /// Each residue of the first model by both its names, for links that give only labels.
    labels: Vec<(Label, Name, i32)>,
    last_label: Label,
    /// The author's name of an atom that is labelled otherwise: by chain, number and label, and by the
    /// labels of its residue and itself.
    authors_at: HashMap<(Name, i32, Name), Name>,
    authors_in: HashMap<(Name, Name), Name>,
    /// The author's names of the residues that are labelled otherwise.
    author_residues: std::collections::BTreeSet<(Name, Name)>,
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

impl Block {
    #[inline]
    pub fn row(
        &mut self,
        category: Category,
        row: &Row,
        to: &mut Assembler,
        carried: &mut Carried,
    ) -> Result<(), String> {
        match category {
            Category::AtomSite => return self.atom(row, to, carried),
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

    fn atom(&mut self, row: &Row, to: &mut Assembler, carried: &mut Carried) -> Result<(), String> {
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
        let position = match (coordinate(x, 0), coordinate(y, 1), coordinate(z, 2)) {
            (Ok(x), Ok(y), Ok(z)) => [x, y, z],
            (Err(cause), ..) | (_, Err(cause), _) | (.., Err(cause)) => {
                let label = [12, 16, 14, 5]
                    .map(|author| row[author].or(row[author + 1]).unwrap_or_default());
                let fields = [x, y, z].map(Option::unwrap_or_default);
                return if to.leave_out(fields, occupancy.unwrap_or_default(), &label) {
                    Ok(())
                } else {
                    Err(cause)
                };
            }
        };
        let hetero = match group {
            Some(b"ATOM") | None => false,
            Some(b"HETATM") => true,
            Some(other) => self.unusual_group(other)?,
        };
        let identity = &row[11..20];
        if self.residue.replace(identity) {
            self.begin_residue(identity, to)?;
            let (asym, position, component) = self.last_label;
            let (atom, entity) = (to.atom_count(), name(row[20]).unwrap_or_default());
            carried.molecules.set(atom, [asym, entity]);
            carried.positions.set(atom, position);
            carried.components.set(
                atom,
                row[15].filter(|_| row[14].is_some() && row[14] != row[15]).map(|_| component),
            );
        }
        let id = row[21].and_then(serial);
        carried.id_offsets.set(to.atom_count(), id.map(|id| id - to.atom_count() as i64));
        // Comparing short names a byte at a time saves a call.
        if let (Some(author), Some(label)) = (author_name, label_name)
            && !author.iter().eq(label)
        {
            self.note_label(name(author_name)?, name(label_name)?, to.atom_count(), carried);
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

    /// Takes note of an atom whose labels are not its author's names. Bonds are declared by the labels.
    #[cold]
    fn note_label(&mut self, author: Name, label: Name, atom: usize, carried: &mut Carried) {
        carried.atom_names.extend((author != label).then_some((atom as u32, label)));
        if let Some(&(_, chain, number)) = self.labels.last().filter(|_| self.models.len() == 1) {
            self.authors_at.insert((chain, number, label), author);
            self.authors_in.entry((self.last_label.2, label)).or_insert(author);
        }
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

    fn begin_residue(&mut self, identity: &[Value], to: &mut Assembler) -> Result<(), String> {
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
                    if self.models.is_empty() {
                        to.begin_header();
                    }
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
            if label_residue.is_some() && label.2 != residue {
                self.author_residues.insert((label.2, residue));
            }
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
        let mut components = self.components;
        for ComponentBond { residue, atoms, .. } in
            components.iter_mut().filter(|_| !self.authors_in.is_empty())
        {
            *atoms =
                atoms.map(|atom| self.authors_in.get(&(*residue, atom)).copied().unwrap_or(atom));
        }
        // The author may have several names for one component, as force fields do for histidine.
        for index in (0..components.len()).filter(|_| !self.author_residues.is_empty()) {
            let bond = components[index];
            let authors = self.author_residues.range((bond.residue, Name::default())..);
            let authors = authors.take_while(|own| own.0 == bond.residue).take(MOST_NAMES);
            components.extend(authors.map(|&(_, residue)| ComponentBond { residue, ..bond }));
        }
        to.add_components(components)?;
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
                if let Some(&author) =
                    self.authors_at.get(&(partner.chain, partner.number, partner.atom))
                {
                    partner.atom = author;
                }
                if self
                    .author_residues
                    .range((partner.residue, Name::default())..)
                    .next()
                    .is_some_and(|own| own.0 == partner.residue)
                {
                    partner.residue = Name::default();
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
