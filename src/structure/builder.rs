//! Making a structure in code.

use std::sync::Arc;

use super::limits::{MAX_ATOMS, link_budget};
use super::model::Labels;
use super::parts::Span;
use super::source::{Records, Source};
use super::{
    Atom, Cell, Chain, ChainSequence, ComponentBond, Link, Model, Name, Residue, Structure,
    recognise,
};
use crate::{Error, Result};

/// Makes a [`Structure`], atom by atom in file order.
///
/// Each atom joins the model, chain and residue last begun; those that get no atom are left out.
/// Until told otherwise, the model is 1, the chain `A` and the residue `UNK` 1. In an amino acid or
/// nucleotide, an atom's name outranks its element: CA is carbon, even if it is given as calcium.
///
/// ```
/// use kinscan::structure::{Atom, Element, Name, StructureBuilder};
///
/// let mut builder = StructureBuilder::new();
/// builder.begin_chain(Name::new("W")?, Name::default());
/// builder.begin_residue(Name::new("HOH")?, 1, None);
/// builder.add_atom(Atom::new(Name::new("O")?, Element::O), [0.0, 1.0, 2.0]);
/// assert_eq!(builder.build()?.describe_atom(0), "W:1:HOH:O");
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StructureBuilder {
    labels: Labels,
    positions: Vec<[f64; 3]>,
    sequences: Vec<ChainSequence>,
    /// The highest level that the next atom opens.
    opens: Level,
    model: i32,
    chain: (Name, Name),
    residue: (Name, i32, Option<char>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Atom,
    Residue,
    Chain,
    Model,
}

impl Default for StructureBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl StructureBuilder {
    /// A builder with no atoms.
    pub fn new() -> Self {
        Self {
            labels: Labels::default(),
            positions: Vec::new(),
            sequences: Vec::new(),
            opens: Level::Model,
            model: 1,
            chain: (Name::literal("A"), Name::default()),
            residue: (Name::literal("UNK"), 1, None),
        }
    }

    /// Starts a model.
    pub fn begin_model(&mut self, number: i32) {
        self.model = number;
        self.opens = Level::Model;
    }

    /// Starts a chain. Either id may be empty.
    pub fn begin_chain(&mut self, id: Name, segment_id: Name) {
        self.chain = (id, segment_id);
        self.opens = self.opens.max(Level::Chain);
    }

    /// Ends the chain that has the last atom as a TER record does, and marks it
    /// [`terminated`](Chain::terminated).
    pub fn terminate_chain(&mut self) {
        if let Some(chain) = self.labels.chains.last_mut() {
            chain.terminated = true;
        }
        self.opens = self.opens.max(Level::Chain);
    }

    /// Starts a residue.
    #[inline]
    pub fn begin_residue(&mut self, name: Name, number: i32, insertion_code: Option<char>) {
        self.residue = (name, number, insertion_code);
        self.opens = self.opens.max(Level::Residue);
    }

    /// Adds an atom, and returns its index.
    #[inline(always)]
    pub fn add_atom(&mut self, atom: Atom, position: [f64; 3]) -> usize {
        if self.opens != Level::Atom {
            self.open();
        }
        self.labels.atoms.push(atom);
        self.positions.push(position);
        self.positions.len() - 1
    }

    /// Adds a link between two atoms of one model, which may be added later.
    pub fn add_link(&mut self, link: Link) {
        self.labels.links.push(link);
    }

    /// Says whether the links are [complete](Structure::links_are_complete). At first they are not.
    pub fn set_links_complete(&mut self, complete: bool) {
        self.labels.links_are_complete = complete;
    }

    /// Declares a polymer's whole sequence, which both formats then write.
    pub fn add_sequence(&mut self, sequence: ChainSequence) {
        self.sequences.push(sequence);
    }

    /// Adds a bond to every residue of one name.
    pub fn add_component_bond(&mut self, bond: ComponentBond) {
        self.labels.component_bonds.push(bond);
    }

    /// Sets the unit cell of the model last begun and of later ones. The first cell that is set is also
    /// that of the models before it.
    pub fn set_cell(&mut self, cell: Cell) {
        let model = self.labels.models.len() - usize::from(self.opens != Level::Model);
        self.labels.set_cell(model, cell);
    }

    /// The finished structure.
    ///
    /// # Errors
    /// If there is no atom or over 25 million; a number is not finite; an altloc, insertion code or
    /// space group is not printable ASCII; or a link's atoms are not two of one model.
    pub fn build(mut self) -> Result<Structure> {
        if self.positions.is_empty() {
            return Err(Error::InvalidInput("a structure needs at least one atom".into()));
        }
        let links = std::mem::take(&mut self.labels.links);
        if self.positions.len() > MAX_ATOMS || links.len() > link_budget(MAX_ATOMS) {
            return Err(Error::InvalidInput("more atoms or links than the limit".into()));
        }
        let sequences = std::mem::take(&mut self.sequences);
        let mut structure = self.finish();
        if !sequences.is_empty() {
            let mut source = Source::new(Records::None);
            source.sequences = sequences;
            structure.set_source(source);
        }
        check(&structure, &links).map_err(Error::InvalidInput)?;
        structure.set_links(links);
        Ok(structure)
    }

    /// The structure without links, for callers that have checked what `build` checks.
    pub(super) fn finish(mut self) -> Structure {
        let Labels { atoms, residues, chains, models, .. } = &mut self.labels;
        close(residues, |residue| &mut residue.atoms, atoms.len());
        close(chains, |chain| &mut chain.atoms, atoms.len());
        close(chains, |chain| &mut chain.residues, residues.len());
        close(models, |model| &mut model.atoms, atoms.len());
        close(models, |model| &mut model.residues, residues.len());
        close(models, |model| &mut model.chains, chains.len());
        for residue in residues {
            let atoms = &mut atoms[residue.atoms()];
            recognise::correct_elements(residue.name, atoms);
            residue.water = recognise::is_water(residue.name, atoms);
        }
        self.labels.component_bonds.sort_by_key(|bond| bond.residue);
        Structure {
            labels: Arc::new(self.labels),
            positions: self.positions,
            provenance: Default::default(),
        }
    }

    pub(super) fn reserve(&mut self, atoms: usize) {
        self.labels.residues.reserve(atoms / 6);
        self.labels.atoms.reserve(atoms);
        self.positions.reserve(atoms);
    }

    /// The first atom of the last model that has one.
    pub(super) fn model_start(&self) -> usize {
        self.labels.models.last().map_or(0, |model| model.atoms.start as usize)
    }

    pub(super) fn atoms(&self) -> &[Atom] {
        &self.labels.atoms
    }

    pub(super) fn positions(&self) -> &[[f64; 3]] {
        &self.positions
    }

    /// Moves the last atom into the residue that was just begun.
    pub(super) fn move_last_atom(&mut self) {
        if let Some((atom, position)) = self.labels.atoms.pop().zip(self.positions.pop()) {
            self.add_atom(atom, position);
        }
    }

    fn open(&mut self) {
        let labels = &mut self.labels;
        let atoms = Span::empty_at(labels.atoms.len());
        let residues = Span::empty_at(labels.residues.len());
        if self.opens == Level::Model {
            let (chains, links) = (Span::empty_at(labels.chains.len()), Span::empty_at(0));
            labels.models.push(Model { number: self.model, chains, residues, atoms, links });
        }
        if self.opens >= Level::Chain {
            let (id, segment_id) = self.chain;
            labels.chains.push(Chain { id, segment_id, terminated: false, residues, atoms });
        }
        let (name, number, insertion_code) = self.residue;
        labels.residues.push(Residue { name, number, insertion_code, atoms, water: false });
        self.opens = Level::Atom;
    }
}

impl Labels {
    /// Gives `cell` to a model and to all after it.
    pub fn set_cell(&mut self, model: usize, cell: Cell) {
        self.cells.truncate(self.cells.partition_point(|it| it.0 < model));
        match self.cells.last() {
            None => self.cells.push((0, cell)),
            Some((_, last)) if *last != cell => self.cells.push((model, cell)),
            Some(_) => {}
        }
    }
}

impl Structure {
    /// Replaces the links if there are new ones, and says whether they are complete. Labels that are
    /// shared are copied only if something changes.
    #[cfg(feature = "protein")]
    pub(crate) fn declare_links(&mut self, links: Option<Vec<Link>>, complete: bool) {
        if let Some(links) = links {
            self.set_links(links);
        }
        if self.links_are_complete() != complete {
            Arc::make_mut(&mut self.labels).links_are_complete = complete;
        }
    }

    /// Replaces the links, each of which lies within one model.
    pub(super) fn set_links(&mut self, mut links: Vec<Link>) {
        links.sort_by_key(|link| self.model_of(link.atoms[0]));
        let labels = Arc::make_mut(&mut self.labels);
        for model in &mut labels.models {
            let before = |atom: u32| links.partition_point(|link| link.atoms[0] < atom as usize);
            model.links.start = before(model.atoms.start) as u32;
            model.links.end = before(model.atoms.end) as u32;
        }
        labels.links = links;
    }
}

/// Ends each span where the next starts, and the last at `end`.
fn close<T>(items: &mut [T], span: impl Fn(&mut T) -> &mut Span, end: usize) {
    let mut end = end as u32;
    for item in items.iter_mut().rev() {
        span(item).end = end;
        end = span(item).start;
    }
}

pub(super) fn check(structure: &Structure, links: &[Link]) -> Result<(), String> {
    let printable = |code: Option<char>| code.is_none_or(|code| code.is_ascii_graphic());
    for residue in structure.residues() {
        for index in residue.atoms() {
            let atom = &structure.atoms()[index];
            let fault = if !structure.positions[index].iter().all(|value| value.is_finite()) {
                "a position that is not finite"
            } else if !(atom.occupancy.is_finite() && atom.b_factor.is_finite()) {
                "an occupancy or B-factor that is not finite"
            } else if !(printable(atom.altloc) && printable(residue.insertion_code)) {
                "an altloc or insertion code that is blank or not printable ASCII"
            } else {
                continue;
            };
            return Err(format!("atom {} has {fault}", structure.describe_atom(index)));
        }
    }
    for &Link { atoms: [first, second], symmetry, .. } in links {
        if first.max(second) >= structure.positions.len()
            || structure.model_of(first) != structure.model_of(second)
            || (first == second && symmetry.is_none())
        {
            return Err(format!("the link {first}–{second} is not between two atoms of one model"));
        }
    }
    for (_, cell) in &structure.labels.cells {
        if !cell.lengths.iter().chain(&cell.angles_in_degrees).all(|value| value.is_finite()) {
            return Err("the cell has a length or angle that is not finite".into());
        }
        if !cell.space_group.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(format!("the space group {:?} is not printable ASCII", cell.space_group));
        }
    }
    Ok(())
}
