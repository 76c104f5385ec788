//! Gives each residue its template, and each atom its slot, by their names.

use foldhash::HashMap;

use crate::protein::chemistry::templates::{
    Family, HYDROGEN, LOOSE, MAX_SLOTS, Slot, TEMPLATES, Template, amino, nucleic,
};
use crate::protein::chemistry::{Chemistry, Role, names};
use crate::protein::topology::tree::NONE;
use crate::structure::{Element, Model, Name, Residue, Structure};

/// The most residue types at one position.
const MAX_TYPES: usize = 26;

struct Classifier<'a, F> {
    structure: &'a Structure,
    chemistry: Chemistry,
    are_bonded: F,
    /// The heavy atoms of the residue in hand, and the first of them in each slot.
    heavy: Vec<u32>,
    first: [u32; MAX_SLOTS],
    /// The slots and altlocs of the residue's other atoms that have a slot.
    further: Vec<(Slot, Option<char>)>,
    /// The model's latest unit, and by their positions those that start with an altloc.
    last_unit: u32,
    disordered: HashMap<Position, u32>,
}

/// The chain id, segment id, residue number and insertion code.
type Position = (Name, Name, i32, Option<char>);

impl Chemistry {
    /// `are_bonded` is asked only which atom of a modified base its sugar holds.
    pub fn new(structure: &Structure, are_bonded: impl Fn(u32, u32) -> bool) -> Self {
        let atoms = structure.atoms().len();
        let mut classifier = Classifier {
            structure,
            chemistry: Self {
                slots: vec![LOOSE; atoms],
                residue_of: vec![NONE; atoms],
                roles: Vec::with_capacity(structure.residues().len()),
                next_runs: next_runs(structure),
            },
            are_bonded,
            heavy: Vec::new(),
            first: [NONE; MAX_SLOTS],
            further: Vec::new(),
            last_unit: NONE,
            disordered: HashMap::default(),
        };
        structure.models().iter().for_each(|model| classifier.add_model(model));
        classifier.chemistry
    }
}

/// For each run, the next run of its residue; or nothing, if no run looks like a piece.
fn next_runs(structure: &Structure) -> Vec<u32> {
    const N: Name = Name::literal("N");
    const CA: Name = Name::literal("CA");
    // Matching runs costs a hash each, so it is done only if some run is a block of one altloc, or has
    // no atom that a whole residue would be sure to have, or ends where a segment does.
    let is_piece = |run: &Residue| {
        let atoms = &structure.atoms()[run.atoms()];
        if atoms.iter().all(|atom| atom.altloc.is_some() && atom.altloc == atoms[0].altloc) {
            return !run.is_water();
        }
        !atoms.iter().any(|atom| atom.name == CA)
            && (atoms.iter().all(|atom| atom.element.is_hydrogen())
                || atoms[0].name == N
                || (!run.is_water()
                    && named_template(run.name).is_some_and(|(template, _)| {
                        template.family == Family::Amino || atoms[0].name != "P"
                    })))
    };
    let label = |run: usize| structure.residues().get(run).map(|it| (it.name, it.number));
    let mut ends = structure.chains().iter().map(|chain| chain.residues().end);
    if !structure.residues().iter().any(is_piece) && !ends.any(|end| label(end - 1) == label(end)) {
        return Vec::new();
    }
    let first_runs = structure.first_runs();
    let mut next_runs = vec![NONE; first_runs.len()];
    for (run, &first) in first_runs.iter().enumerate().rev().filter(|(run, first)| run != *first) {
        next_runs[run] = std::mem::replace(&mut next_runs[first], run as u32);
    }
    next_runs
}

/// The template that a residue's name suggests, and whether the name is the wwPDB's own for it.
fn named_template(name: Name) -> Option<(&'static Template, bool)> {
    if let Some(template) = TEMPLATES.get(name) {
        return Some((template, true));
    }
    let template = TEMPLATES.get(Name::literal(names::standard_residue(&name)?))?;
    Some((template, matches!(name.as_str(), "DA" | "DC" | "DG")))
}

impl<F: Fn(u32, u32) -> bool> Classifier<'_, F> {
    fn add_model(&mut self, model: &Model) {
        let residues = self.structure.residues();
        let place = |run: usize| (residues[run].number, residues[run].insertion_code);
        let (mut ordinal, mut last_place) = (0, None);
        (self.last_unit, self.disordered) = (NONE, HashMap::default());
        for chain in model.chains() {
            for run in self.structure.chains()[chain].residues() {
                // A later run of a residue has been taken with its first.
                let is_first = self.chemistry.residue_of[residues[run].atoms().start] == NONE;
                ordinal +=
                    u32::from(is_first && last_place.replace(place(run)) != Some(place(run)));
                self.chemistry.roles.push(Role {
                    template: None,
                    polymer: false,
                    alternate: false,
                    first_type: run as u32,
                    next_type: NONE,
                    before: NONE,
                    head: NONE,
                    tail: NONE,
                    ordinal,
                    chain: chain as u32,
                });
                if is_first {
                    self.gather(run);
                    if !residues[run].is_water()
                        && let Some(template) = self.choose_template(run)
                    {
                        self.add_unit(run, template);
                    }
                }
            }
        }
    }

    fn gather(&mut self, run: usize) {
        let water = self.structure.residues()[run].is_water();
        self.heavy.clear();
        let mut part = run;
        while let Some(residue) = self.structure.residues().get(part) {
            self.chemistry.residue_of[residue.atoms()].fill(run as u32);
            for atom in residue.atoms() {
                let element = self.structure.atoms()[atom].element;
                // A water model's virtual sites hang from its oxygen as its hydrogens do.
                if element.is_hydrogen() || (water && element != Element::O) {
                    self.chemistry.slots[atom] = HYDROGEN;
                } else {
                    self.heavy.push(atom as u32);
                }
            }
            part = *self.chemistry.next_runs.get(part).unwrap_or(&NONE) as usize;
        }
    }

    fn first_in_slot(&self, slot: Slot) -> Option<u32> {
        Some(self.first[usize::from(slot)]).filter(|&atom| atom != NONE)
    }

    /// Finds the residue's template, and leaves its atoms in that template's slots.
    fn choose_template(&mut self, run: usize) -> Option<&'static Template> {
        let atoms = self.structure.atoms();
        if let Some((template, certain)) = named_template(self.structure.residues()[run].name) {
            self.fill_slots(template);
            let is_placed = |&atom: &u32| self.chemistry.slot(atom) != LOOSE;
            let fits = |atom: &u32| is_placed(atom) || names::is_in_cap(atoms[*atom as usize].name);
            if self.heavy.iter().any(is_placed) && (certain || self.heavy.iter().all(fits)) {
                return Some(template);
            }
        }
        self.fill_slots(&TEMPLATES.amino);
        let has = |own: &Self, slot| own.first_in_slot(slot).is_some();
        if self.first_in_slot(amino::CA).is_some_and(|ca| atoms[ca as usize].element == Element::C)
            && (has(self, amino::N) || has(self, amino::C) || self.heavy.len() == 1)
        {
            return Some(&TEMPLATES.amino);
        }
        // The first of these to have its base bonded to the sugar, or else the last.
        for template in &TEMPLATES.nucleotides {
            self.fill_slots(template);
            if !(has(self, nucleic::C4) && has(self, nucleic::C3)) {
                self.heavy.iter().for_each(|&atom| self.chemistry.slots[atom as usize] = LOOSE);
                return None;
            }
            let mut bases =
                self.heavy.iter().filter(|&&it| self.chemistry.slot(it) == nucleic::BASE);
            if let Some(sugar) = self.first_in_slot(nucleic::C1)
                && bases.any(|&base| (self.are_bonded)(sugar, base))
            {
                return Some(template);
            }
        }
        TEMPLATES.nucleotides.last()
    }

    /// Gives each heavy atom its slot. Of atoms with one name and altloc only the first has one.
    fn fill_slots(&mut self, template: &Template) {
        let atoms = self.structure.atoms();
        self.first = [NONE; MAX_SLOTS];
        self.further.clear();
        let mut guess = 0;
        for &atom in &self.heavy {
            let own = &atoms[atom as usize];
            self.chemistry.slots[atom as usize] = LOOSE;
            let Some(slot) = template.slot_of(own.name, guess) else { continue };
            match &mut self.first[usize::from(slot)] {
                first @ &mut NONE => *first = atom,
                &mut first if atoms[first as usize].altloc == own.altloc => continue,
                _ if self.further.contains(&(slot, own.altloc)) => continue,
                _ => self.further.push((slot, own.altloc)),
            }
            (self.chemistry.slots[atom as usize], guess) = (slot, slot + 1);
        }
    }

    fn position(&self, run: usize) -> Position {
        let chain = &self.structure.chains()[self.chemistry.roles[run].chain as usize];
        let residue = &self.structure.residues()[run];
        (chain.id, chain.segment_id, residue.number, residue.insertion_code)
    }

    /// Gives a residue its place among the model's units.
    fn add_unit(&mut self, run: usize, template: &'static Template) {
        let head =
            *self.first.iter().find(|&&atom| atom != NONE).expect("an atom fits the template");
        let above = |slot: &Slot| template.atoms[usize::from(*slot)].parent;
        let mut backbone = std::iter::successors(Some(template.family.exit()), above);
        let tail = backbone.find_map(|slot| self.first_in_slot(slot)).unwrap_or(head);
        let rival =
            self.structure.atoms()[head as usize].altloc.and_then(|own| self.rival(run, own));
        let roles = &mut self.chemistry.roles;
        roles[run] = Role { template: Some(template), head, tail, ..roles[run] };
        if let Some(last) = rival {
            roles[last].next_type = run as u32;
            let Role { first_type, before, ordinal, .. } = roles[last];
            roles[run] = Role { alternate: true, first_type, before, ordinal, ..roles[run] };
        } else {
            roles[run].before = std::mem::replace(&mut self.last_unit, run as u32);
        }
    }

    /// The latest residue type at the position of `run`, if each of them starts with another altloc.
    fn rival(&mut self, run: usize, altloc: char) -> Option<usize> {
        let position = self.position(run);
        let neighbour =
            Some(self.last_unit).filter(|&it| it != NONE && self.position(it as usize) == position);
        let earlier = neighbour.or(self.disordered.get(&position).copied());
        let types = Vec::from_iter(
            earlier.into_iter().flat_map(|it| self.chemistry.with_alternates(it as usize)),
        );
        let head =
            |&other: &usize| &self.structure.atoms()[self.chemistry.roles[other].head as usize];
        let differs =
            types.len() < MAX_TYPES && types.iter().all(|it| head(it).altloc != Some(altloc));
        let rival = types.last().copied().filter(|_| differs);
        if rival.is_none() {
            self.disordered.insert(position, run as u32);
        }
        rival
    }
}
