//! Changing which atoms a structure has.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::sequence::{Observed, align};
use super::source::{Records, Source};
use super::{Atom, ChainSequence, Format, Link, Name, Structure, StructureBuilder};
use crate::Result;

/// A residue that a structure lacks.
#[derive(Clone, Debug)]
pub(crate) struct NewResidue {
    pub name: Name,
    pub number: i32,
    pub insertion_code: Option<char>,
    pub atoms: Vec<(Atom, [f64; 3])>,
}

/// Changes to a structure's atoms. The keys are indices into its atoms and its residues.
#[derive(Clone, Debug, Default)]
pub(crate) struct Splice {
    pub removed: HashSet<usize>,
    /// A residue's new name, and whether its records are then HETATM.
    pub renamed: HashMap<usize, (Name, bool)>,
    /// Atoms that join a residue.
    pub added: BTreeMap<usize, Vec<(Atom, [f64; 3])>>,
    /// Residues that come before one, and after one.
    pub before: HashMap<usize, Vec<NewResidue>>,
    pub after: HashMap<usize, Vec<NewResidue>>,
    /// Residues that are now bonded to the one before, so that no TER may come between.
    pub joined: HashSet<usize>,
}

/// A residue's chain, number and insertion code.
pub(crate) type Site = (Name, i32, Option<char>);

/// What a file's records say of residues that may have no atoms.
#[derive(Default)]
pub(crate) struct Stated {
    /// The residues that are missing, and perhaps the others too, in the order of their chains.
    pub residues: Vec<Site>,
    /// Those within the asymmetric unit.
    pub disulfides: Vec<[Site; 2]>,
    /// The chains whose SEQRES records list fewer residues than they count.
    pub damaged: Vec<Name>,
}

/// What the records of a file must know of a splice.
pub(super) struct Spliced<'a> {
    pub now: &'a Structure,
    /// Each atom's index before, unless it is new.
    pub origins: Vec<Option<usize>>,
    /// The name that each residue now has whose atoms have changed.
    pub changed: HashMap<Site, Name>,
    pub sequences: &'a [ChainSequence],
    pub keeps_sequences: bool,
}

impl Structure {
    pub(crate) fn stated(&self) -> Stated {
        match self.records() {
            Records::Pdb(carried) if self.has_header() => carried.stated(),
            Records::Mmcif(carried) if self.has_header() => carried.stated(),
            _ => Stated::default(),
        }
    }

    /// The changed structure, and each old atom's index in it. The atoms that stay are at `positions`.
    /// It has no records until it [inherits](Self::inherit_records) some.
    pub(crate) fn spliced(
        &self,
        splice: &Splice,
        positions: &[[f64; 3]],
    ) -> Result<(Self, Vec<Option<usize>>)> {
        let (mut builder, mut map) = (StructureBuilder::new(), vec![None; self.atoms().len()]);
        let insert = |builder: &mut StructureBuilder, residues: Option<&Vec<NewResidue>>| {
            for residue in residues.into_iter().flatten() {
                builder.begin_residue(residue.name, residue.number, residue.insertion_code);
                residue.atoms.iter().for_each(|&(atom, at)| _ = builder.add_atom(atom, at));
            }
        };
        for (index, model) in self.models().iter().enumerate() {
            builder.begin_model(model.number);
            self.model_cell(index).into_iter().for_each(|cell| builder.set_cell(cell.clone()));
            for chain in &self.chains()[model.chains()] {
                let is_joined = |run| {
                    splice.joined.contains(&run) && splice.after.contains_key(&run.wrapping_sub(1))
                };
                if !is_joined(chain.residues().start) {
                    builder.begin_chain(chain.id, chain.segment_id);
                }
                for (run, residue) in chain.residues().zip(&self.residues()[chain.residues()]) {
                    insert(&mut builder, splice.before.get(&run));
                    let renamed = splice.renamed.get(&run);
                    let name = renamed.map_or(residue.name, |it| it.0);
                    builder.begin_residue(name, residue.number, residue.insertion_code);
                    // New atoms come before an OXT and the hydrogens at the residue's end.
                    let is_last = |atom: &Atom| atom.name == "OXT" || atom.element.is_hydrogen();
                    let body = residue.atoms().rfind(|&atom| !is_last(&self.atoms()[atom]));
                    for index in residue.atoms() {
                        if !splice.removed.contains(&index) {
                            let mut atom = self.atoms()[index];
                            atom.hetero = renamed.map_or(atom.hetero, |it| it.1);
                            map[index] = Some(builder.add_atom(atom, positions[index]));
                        }
                        let added = splice.added.get(&run).filter(|_| body == Some(index));
                        added.into_iter().flatten().for_each(|it| _ = builder.add_atom(it.0, it.1));
                    }
                    insert(&mut builder, splice.after.get(&run));
                }
                if chain.terminated && !is_joined(chain.residues().end) {
                    builder.terminate_chain();
                }
            }
        }
        for link in self.links() {
            if let [Some(one), Some(other)] = link.atoms.map(|atom| map[atom]) {
                builder.add_link(Link { atoms: [one, other], ..*link });
            }
        }
        builder.set_links_complete(self.links_are_complete());
        self.component_bonds().iter().for_each(|&bond| builder.add_component_bond(bond));
        Ok((builder.build()?, map))
    }

    /// Takes those records of `old` that a splice has left true, and these `sequences`.
    pub(crate) fn inherit_records(
        &mut self,
        old: &Self,
        map: &[Option<usize>],
        sequences: Vec<ChainSequence>,
    ) {
        let mut origins = vec![None; self.atoms().len()];
        let mut changed = HashMap::new();
        let site = |structure: &Self, atom: usize| {
            let residue = &structure.residues()[structure.residue_of(atom)];
            let chain = structure.chains()[structure.chain_of(atom)].id;
            ((chain, residue.number, residue.insertion_code), residue.name)
        };
        for (atom, &kept) in map.iter().enumerate() {
            match kept {
                Some(kept) => origins[kept] = Some(atom),
                None => changed.extend([site(old, atom)]),
            }
        }
        let name = |structure: &Self, atom| structure.residues()[structure.residue_of(atom)].name;
        let is_changed =
            |&atom: &usize| origins[atom].is_none_or(|it| name(old, it) != name(self, atom));
        changed.extend((0..origins.len()).filter(is_changed).map(|atom| site(self, atom)));

        // Written and read again, the records are already mended for selections and moves.
        let mut text = Vec::new();
        let format = old.format().filter(|it| matches!(it, Format::Pdb | Format::Mmcif));
        let written = format.and_then(|format| old.write_to(&mut text, format).ok());
        let mended = written.and_then(|()| Self::from_bytes(&text).ok());
        let mended = mended.filter(|it| it.atoms().len() == old.atoms().len());
        let keeps_sequences = sequences == old.sequences();
        let spliced =
            Spliced { now: self, origins, changed, sequences: &sequences, keeps_sequences };
        let records = match mended.as_ref().map(Self::records) {
            Some(Records::Pdb(carried)) => carried.spliced(&spliced).map(Records::Pdb),
            Some(Records::Mmcif(carried)) => Some(Records::Mmcif(carried.spliced(&spliced))),
            _ => None,
        };
        let mut source = Source::new(records.unwrap_or_default());
        source.sequences = sequences;
        self.set_source(source);
    }

    /// Where each of a polymer's `residues`, given with the name to compare, lies in `sequence`. There is
    /// no answer if the two have little in common.
    pub(crate) fn places_in(
        &self,
        residues: &[(usize, Name)],
        sequence: &[Name],
    ) -> Option<Vec<Option<usize>>> {
        let observed = residues.iter().enumerate().map(|(index, &(run, name))| Observed {
            name,
            gap: index.checked_sub(1).map_or(0, |last| self.gap_between(residues[last].0, run)),
        });
        let steps = align(&observed.collect::<Vec<_>>(), sequence)?;
        let places =
            steps.into_iter().map(|(used, is_extra)| used.checked_sub(1).filter(|_| !is_extra));
        Some(places.collect())
    }
}
