//! Choosing atoms.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use super::{Atom, Link, Name, Residue, Structure, StructureBuilder};
use crate::{Error, Result};

/// Which atoms [`Structure::select`] keeps. The default keeps all.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// The numbers of the models to keep; all if empty.
    pub models: Vec<i32>,
    /// The ids of the chains to keep; all if empty.
    pub chains: Vec<Name>,
    /// The names of the residues to keep, such as a ligand's; all if empty.
    pub residue_names: Vec<Name>,
    /// The alternate locations to keep.
    pub altlocs: Altlocs,
    /// Whether to keep waters.
    pub waters: bool,
    /// Whether to keep hydrogen and deuterium.
    pub hydrogens: bool,
    /// The indices of the atoms to keep, in any order; all if there is no list.
    pub atoms: Option<Vec<usize>>,
}

impl Default for Selection {
    fn default() -> Self {
        let (models, chains, residue_names) = Default::default();
        Self {
            models,
            chains,
            residue_names,
            altlocs: Altlocs::All,
            waters: true,
            hydrogens: true,
            atoms: None,
        }
    }
}

/// A choice among alternate locations. Atoms that have none are always kept. Where parts of a residue
/// have letters of their own, say A and B in the backbone and C and D in the side chain, each part
/// keeps one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Altlocs {
    /// Every one.
    #[default]
    All,
    /// At each residue position, the one that is listed first.
    First,
    /// This one at each residue position that has it, if need be in the other case, and the first
    /// elsewhere.
    Prefer(char),
}

impl FromStr for Altlocs {
    type Err = Error;

    /// Reads `all` or `first` in any case, or the one character of a code to prefer.
    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            word if word.eq_ignore_ascii_case("all") => Ok(Self::All),
            word if word.eq_ignore_ascii_case("first") => Ok(Self::First),
            word => word.parse().ok().filter(char::is_ascii_graphic).map(Self::Prefer).ok_or_else(|| {
                Error::InvalidInput(format!(
                    "{text:?} is not a choice of altlocs: write first, all, or one letter such as B"
                ))
            }),
        }
    }
}

impl Structure {
    /// The chosen atoms in their order, with the bonds declared among them, the cells, and those of
    /// the file's other records that are still true of them.
    ///
    /// # Errors
    /// If a model, chain or residue name that is asked for is not there, or no atom is left.
    pub fn select(&self, selection: &Selection) -> Result<Self> {
        if *selection == Selection::default() {
            return Ok(self.clone());
        }
        let wants_model =
            |number| selection.models.is_empty() || selection.models.contains(&number);
        let models = || self.models().iter().filter(|model| wants_model(model.number));
        require("model", &selection.models, self.models().iter().map(|model| model.number))?;
        let chains = models().flat_map(|model| &self.chains()[model.chains()]);
        require("chain", &selection.chains, chains.map(|chain| chain.id))?;
        let residues = models().flat_map(|model| &self.residues()[model.residues()]);
        require("residue name", &selection.residue_names, residues.map(|residue| residue.name))?;
        let wants_residue = |residue: &Residue| {
            (selection.waters || !residue.is_water())
                && (selection.residue_names.is_empty()
                    || selection.residue_names.contains(&residue.name))
        };

        let mut builder = StructureBuilder::new();
        let mut new_indices = vec![None; self.atoms().len()];
        let listed: Option<HashSet<&usize>> = selection.atoms.as_ref().map(HashSet::from_iter);
        let (places, chosen) = self.choose_altlocs(selection.altlocs);
        for (index, model) in self.models().iter().enumerate().filter(|it| wants_model(it.1.number))
        {
            builder.begin_model(model.number);
            if let Some(cell) = self.model_cell(index) {
                builder.set_cell(cell.clone());
            }
            let chains = self.chains()[model.chains()].iter().filter(|chain| {
                selection.chains.is_empty() || selection.chains.contains(&chain.id)
            });
            for chain in chains {
                let residues = chain.residues().map(|run| (run, &self.residues()[run]));
                builder.begin_chain(chain.id, chain.segment_id);
                let atoms_before = builder.atoms().len();
                for (run, residue) in residues.filter(|it| wants_residue(it.1)) {
                    builder.begin_residue(residue.name, residue.number, residue.insertion_code);
                    let choice = places.get(run).and_then(|place| chosen.get(place));
                    for index in residue.atoms() {
                        let atom = self.atoms()[index];
                        if choice.zip(atom.altloc).is_none_or(|(kept, own)| kept.contains(&own))
                            && (selection.hydrogens || !atom.element.is_hydrogen())
                            && listed.as_ref().is_none_or(|listed| listed.contains(&index))
                        {
                            new_indices[index] =
                                Some(builder.add_atom(atom, self.positions[index]));
                        }
                    }
                }
                if chain.terminated && builder.atoms().len() > atoms_before {
                    builder.terminate_chain();
                }
            }
        }
        if builder.atoms().is_empty() {
            return Err(Error::InvalidInput("the selection leaves no atoms".into()));
        }
        builder.set_links_complete(self.links_are_complete());
        self.component_bonds().iter().for_each(|&bond| builder.add_component_bond(bond));
        let kept = |link: &Link| {
            Some(Link {
                atoms: [new_indices[link.atoms[0]]?, new_indices[link.atoms[1]]?],
                ..*link
            })
        };
        let mut selected = builder.finish();
        selected.set_links(self.links().iter().filter_map(kept).collect());
        selected
            .descend_from(self, (0..new_indices.len()).filter(|&atom| new_indices[atom].is_some()));
        Ok(selected)
    }

    /// The place of each run, and the altlocs to keep at each place that has a choice. A residue's
    /// altlocs may be listed apart, even after a TER.
    fn choose_altlocs(&self, altlocs: Altlocs) -> (Vec<Place>, HashMap<Place, Vec<char>>) {
        if altlocs == Altlocs::All {
            return Default::default();
        }
        let place = |first: usize| {
            let residue = &self.residues()[first];
            (self.chain_of(residue.atoms().start), residue.number, residue.insertion_code)
        };
        let places: Vec<Place> = self.first_runs().into_iter().map(place).collect();
        let mut conformers: HashMap<_, Vec<Conformer>> = HashMap::new();
        for (residue, &place) in self.residues().iter().zip(&places) {
            for atom in &self.atoms()[residue.atoms()] {
                let Some(altloc) = atom.altloc else { continue };
                let known = conformers.entry(place).or_default();
                match known.iter_mut().find(|conformer| conformer.altloc == altloc) {
                    Some(conformer) => conformer.atoms.push(atom),
                    None => {
                        known.push(Conformer { altloc, residue: residue.name, atoms: vec![atom] })
                    }
                }
            }
        }
        let chosen = conformers.into_iter().map(|(place, own)| (place, choose(own, altlocs)));
        (places, chosen.collect())
    }
}

/// A residue position: the index of the chain that it starts in, its number and its insertion code.
type Place = (usize, i32, Option<char>);

/// The atoms that have one altloc at one residue position.
struct Conformer<'a> {
    altloc: char,
    residue: Name,
    atoms: Vec<&'a Atom>,
}

/// The preferred or first conformer, and those that only add heavy atoms which it lacks. Hydrogens
/// do not count: an H and a D, or two tautomers, are rivals under different names.
fn choose(mut conformers: Vec<Conformer>, altlocs: Altlocs) -> Vec<char> {
    if let Altlocs::Prefer(code) = altlocs {
        conformers.sort_by_key(|own| (own.altloc != code, !own.altloc.eq_ignore_ascii_case(&code)));
    }
    let (mut kept, mut names) = (Vec::new(), HashSet::new());
    for Conformer { altloc, residue, atoms } in &conformers {
        let completes = *residue == conformers[0].residue
            && atoms.iter().any(|atom| !atom.element.is_hydrogen())
            && !atoms.iter().any(|atom| names.contains(&atom.name));
        if kept.is_empty() || completes {
            kept.push(*altloc);
            names.extend(atoms.iter().map(|atom| atom.name));
        }
    }
    kept
}

/// Checks that all that is `wanted` is `present`, or says what is.
fn require<T: Ord + std::fmt::Debug>(
    what: &str,
    wanted: &[T],
    present: impl Iterator<Item = T>,
) -> Result<()> {
    const MOST_SHOWN: usize = 30;
    if wanted.is_empty() {
        return Ok(());
    }
    let present: std::collections::BTreeSet<T> = present.collect();
    let Some(missing) = wanted.iter().find(|item| !present.contains(item)) else { return Ok(()) };
    let shown: Vec<_> = present.iter().take(MOST_SHOWN).map(|item| format!("{item:?}")).collect();
    let more = if present.len() > MOST_SHOWN { ", …" } else { "" };
    Err(Error::InvalidInput(format!(
        "there is no {what} {missing:?}; the {what}s are {}{more}",
        shown.join(", ")
    )))
}
