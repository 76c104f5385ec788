//! The `label_` identifiers that mmCIF requires: the file's own where it had sound ones, or else new.

use std::collections::{HashMap, HashSet};

use super::carried::{Carried, entity_sequences};
use super::document::Document;
use super::molecules::{self, Kind, Molecule};
use crate::structure::sequence::{LONGEST_GAP, MOST_UNKNOWN, Observed, Positions, UNKNOWN, place};
use crate::structure::{Model, Name, Residue, Structure};

/// A residue's labels.
#[derive(Clone, Copy, Default)]
pub struct Label {
    pub asym: Name,
    pub entity: Name,
    /// The position in its polymer, from 1.
    pub position: Option<i32>,
    pub component: Name,
}

pub struct Entity {
    pub id: Name,
    pub kind: Kind,
    /// A polymer's, if its positions allow one.
    pub sequence: Vec<Name>,
    /// Whether that is the file's, and not just what its atoms show.
    pub is_stated: bool,
}

#[derive(Default)]
pub struct Labelling {
    /// For each of the structure's residues.
    pub residues: Vec<Label>,
    pub entities: Vec<Entity>,
    /// The label, the author's chain id and the entity's index of each molecule.
    pub molecules: Vec<(Name, Name, usize)>,
    /// Whether the molecules and entities are the file's own.
    pub is_given: bool,
}

/// Gives out ids, such that a molecule has the same one in every model.
#[derive(Default)]
struct Registry {
    entities: HashMap<(Name, Kind, Positions), usize>,
    /// By the author's chain, the entity, and how many such molecules the model has had before.
    molecules: HashMap<(Name, usize, usize), Name>,
}

impl Labelling {
    /// `document` is the file's, before any mending, and `carried` goes with it.
    pub fn new(structure: &Structure, carried: Option<&Carried>, document: &Document) -> Self {
        let first_runs = structure.first_runs();
        let in_file = |residue: &Residue| structure.index_in_file(residue.atoms().start);
        let given = |residue: &Residue| {
            let (carried, atom) = (carried?, in_file(residue));
            let [asym, entity] = *carried.molecules.get(atom)?;
            let component = carried.components.get(atom).copied().flatten().unwrap_or(residue.name);
            Some(Label { asym, entity, position: *carried.positions.get(atom)?, component })
        };
        let own = |residue: &Residue| {
            given(residue).unwrap_or(Label { component: residue.name, ..Label::default() })
        };
        let mut labelling =
            Self { residues: structure.residues().iter().map(own).collect(), ..Self::default() };
        let is_named = is_named_elsewhere(document);
        labelling.is_given = labelling.residues.iter().all(|label| !label.asym.is_empty())
            && (is_named || molecules::are_sound(structure, &labelling.residues));
        let kinds = molecules::entity_kinds(document);
        let by_entity = entity_sequences(document);
        let mut by_chain = HashMap::<Name, Vec<Name>>::new();
        if !labelling.is_given {
            for sequence in structure.sequences() {
                by_chain.entry(sequence.chain).or_default().extend(sequence.residues);
            }
        }
        let (mut registry, mut last) = (Registry::default(), None::<&Model>);
        for model in structure.models() {
            if let Some(last) =
                last.filter(|last| !labelling.is_given && are_alike(structure, last, model))
            {
                labelling.residues.copy_within(last.residues(), model.residues().start);
                continue;
            }
            last = Some(model);
            let found = match labelling.is_given {
                true => molecules::given(structure, model, &labelling.residues, &kinds),
                false => molecules::find(structure, model, &first_runs, &by_chain),
            };
            let mut counts = HashMap::new();
            for mut molecule in found {
                molecule.residues.retain(|&run| labelling.is_given || first_runs[run] == run);
                let label = labelling.residues[molecule.residues[0]];
                let known = if labelling.is_given {
                    by_entity.get(&label.entity)
                } else {
                    by_chain.get(&molecule.chain)
                };
                let sequence = labelling.number(structure, &molecule, &first_runs, known, is_named);
                labelling.register(&molecule, sequence, &mut registry, &mut counts);
            }
            for run in model.residues().filter(|&run| !labelling.is_given && first_runs[run] != run)
            {
                labelling.residues[run] = labelling.residues[first_runs[run]];
            }
        }
        if !labelling.is_given {
            labelling.take_authors_ids();
        }
        labelling
    }

    /// Labels each molecule with its chain's id, if no two share one. OpenMM looks up the atoms of a link
    /// by that id in such a file.
    fn take_authors_ids(&mut self) {
        let chains: HashSet<Name> = self.molecules.iter().map(|own| own.1).collect();
        if chains.len() == self.molecules.len() && !chains.contains(&Name::default()) {
            let ids: HashMap<Name, Name> =
                self.molecules.iter().map(|own| (own.0, own.1)).collect();
            self.residues.iter_mut().for_each(|label| label.asym = ids[&label.asym]);
            self.molecules.iter_mut().for_each(|own| own.0 = own.1);
        }
    }

    /// Gives a molecule's residues their positions, and returns its sequence. The file's own positions
    /// stay if other categories name them, or if they skip where the chain is broken.
    fn number(
        &mut self,
        structure: &Structure,
        molecule: &Molecule,
        first_runs: &[usize],
        known: Option<&Vec<Name>>,
        is_named: bool,
    ) -> Positions {
        let unstated = |names| Positions { names, are_stated: false };
        let (labels, runs) = (&mut self.residues, &molecule.residues);
        if molecule.kind != Kind::Polymer {
            if !(self.is_given && is_named) {
                runs.iter().for_each(|&run| labels[run].position = None);
            }
            return unstated(vec![labels[runs[0]].component]);
        }
        let firsts: Vec<usize> =
            runs.iter().copied().filter(|&run| first_runs[run] == run).collect();
        // Several residue types may share a position.
        let is_variant = |&before: &usize, &run: &usize| {
            let [one, other] = [before, run].map(|run| &structure.residues()[run]);
            (one.number, one.insertion_code) == (other.number, other.insertion_code)
                && one.name != other.name
                && structure.atoms()[other.atoms().start].altloc.is_some()
        };
        let sites: Vec<&[usize]> = firsts.chunk_by(is_variant).collect();
        let given: Option<Vec<i32>> = sites.iter().map(|site| labels[site[0]].position).collect();
        let given = given
            .filter(|_| self.is_given && runs.iter().all(|&run| labels[run].position.is_some()));
        if let (Some(_), Some(known)) = (&given, known) {
            return Positions { names: known.clone(), are_stated: true };
        }
        let observed = sites.iter().enumerate().map(|(index, site)| Observed {
            name: labels[site[0]].component,
            gap: index
                .checked_sub(1)
                .map_or(0, |last| structure.gap_between(sites[last][0], site[0])),
        });
        let observed: Vec<Observed> = observed.collect();
        if let Some(given) = given {
            let steps = std::iter::once(&0)
                .chain(&given)
                .zip(&given)
                .map(|(&last, &own)| i64::from(own) - i64::from(last));
            let is_sound = steps
                .zip(&observed)
                .all(|(step, own)| (1 + i64::from(own.gap > 0)..=LONGEST_GAP).contains(&step));
            if is_sound
                && given.last().is_none_or(|&last| last as usize <= observed.len() + MOST_UNKNOWN)
            {
                let mut sequence = Vec::new();
                for (position, own) in given.into_iter().zip(&observed) {
                    sequence.resize(position as usize - 1, UNKNOWN);
                    sequence.push(own.name);
                }
                return unstated(sequence);
            } else if is_named {
                return Positions::default();
            }
        }
        let (sequence, places) = place(&observed, known.map_or(&[], Vec::as_slice));
        for (site, place) in sites.iter().zip(places) {
            site.iter().for_each(|&run| labels[run].position = Some(place as i32 + 1));
        }
        runs.iter().for_each(|&run| labels[run].position = labels[first_runs[run]].position);
        sequence
    }

    /// Gives a molecule's residues its id and its entity's. Molecules of one sequence are one entity.
    fn register(
        &mut self,
        molecule: &Molecule,
        sequence: Positions,
        registry: &mut Registry,
        counts: &mut HashMap<(Name, usize), usize>,
    ) {
        let label = self.residues[molecule.residues[0]];
        let own = Some(label.entity).filter(|id| self.is_given && !id.is_empty());
        let key = match own {
            Some(id) => (id, Kind::Polymer, Positions::default()),
            None if molecule.kind == Kind::Water => {
                (Name::default(), Kind::Water, Positions::default())
            }
            None => (Name::default(), molecule.kind, sequence.clone()),
        };
        let entity = *registry.entities.entry(key).or_insert_with(|| {
            let id = own.unwrap_or(Name::literal(&(self.entities.len() + 1).to_string()));
            let (kind, is_stated) = (molecule.kind, sequence.are_stated);
            self.entities.push(Entity { id, kind, sequence: Vec::new(), is_stated });
            self.entities.len() - 1
        });
        // Copies of one entity may differ in what they lack.
        let known = &mut self.entities[entity].sequence;
        known.resize(known.len().max(sequence.names.len()), UNKNOWN);
        known
            .iter_mut()
            .zip(sequence.names)
            .filter(|it| *it.0 == UNKNOWN)
            .for_each(|(old, new)| *old = new);

        let earlier = counts.entry((molecule.chain, entity)).or_default();
        *earlier += 1;
        let key =
            if self.is_given { (label.asym, 0, 0) } else { (molecule.chain, entity, *earlier) };
        let asym = *registry.molecules.entry(key).or_insert_with(|| {
            let asym = if self.is_given { label.asym } else { asym_id(self.molecules.len()) };
            self.molecules.push((asym, molecule.chain, entity));
            asym
        });
        for &run in &molecule.residues {
            (self.residues[run].asym, self.residues[run].entity) = (asym, self.entities[entity].id);
        }
    }
}

/// Whether a category other than those that are made from the labels names any of them.
pub fn is_named_elsewhere(document: &Document) -> bool {
    const OWN: [&str; 4] = ["_struct_conn", "_struct_asym", "_atom_site_anisotrop", "_atom_site"];
    let others = document.sections.iter().filter(|section| !OWN.contains(&&*section.name));
    others.flat_map(|section| &section.columns).any(|column| names_a_label(column))
}

pub fn names_a_label(column: &str) -> bool {
    let column = column.to_ascii_lowercase();
    (column.contains("asym_id") && !column.contains("auth_")) || column.contains("entity_id")
}

/// Whether two models have the same chains and residues.
fn are_alike(structure: &Structure, one: &Model, other: &Model) -> bool {
    let chains = |model: &Model| {
        structure.chains()[model.chains()]
            .iter()
            .map(|it| (it.id, it.terminated, it.residues().len()))
    };
    let residues = |model: &Model| {
        structure.residues()[model.residues()]
            .iter()
            .map(|it| (it.name, it.number, it.insertion_code))
    };
    chains(one).eq(chains(other)) && residues(one).eq(residues(other))
}

/// `A` to `Z`, then `AA`, `BA` and so on, as the wwPDB counts.
fn asym_id(index: usize) -> Name {
    let digits = std::iter::successors(Some(index), |index| (index / 26).checked_sub(1));
    Name::literal(&digits.map(|digit| char::from(b'A' + (digit % 26) as u8)).collect::<String>())
}
