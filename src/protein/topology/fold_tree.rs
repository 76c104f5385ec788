//! Custom trees: roots, cuts and jumps laid over the usual tree.

use std::collections::HashMap;

use crate::protein::chemistry::templates::LOOSE;
use crate::protein::topology::tree::{NONE, Sets, Tree};
use crate::protein::{Protein, ResidueId};
use crate::{Error, Result};

/// Changes to a protein's tree, like Rosetta's fold trees.
///
/// Cuts break the tree into pieces. Each piece may be given one way in, a root or the far end of a
/// jump, from which its bonds then run outward; a piece given none is rooted where it starts. Roots
/// and jumps are at a residue's CA or C4′, or at a ligand's first heavy atom.
///
/// ```
/// use kinscan::protein::{FoldTree, Protein};
///
/// // Residues 20 to 31 can move while the rest of the chain stays in place.
/// let tree = FoldTree::new().cut("A:25".parse()?).jump("A:19".parse()?, "A:32".parse()?);
/// let protein = Protein::read("data/1ubq.pdb.gz")?.with_tree(&tree)?;
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FoldTree {
    cuts: Vec<ResidueId>,
    /// Where each root or jump comes from, if anywhere, and where it ends.
    entries: Vec<(Option<ResidueId>, ResidueId)>,
}

impl FoldTree {
    /// A tree that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Roots a piece at `residue`, which then stays in place as torsions on either side turn.
    #[must_use]
    pub fn root(mut self, residue: ResidueId) -> Self {
        self.entries.push((None, residue));
        self
    }

    /// Cuts the chain between `residue` and the next. Their bond becomes a closure bond; at a gap,
    /// the jump is taken out.
    #[must_use]
    pub fn cut(mut self, residue: ResidueId) -> Self {
        self.cuts.push(residue);
        self
    }

    /// Attaches the piece that holds `to` rigidly to `from`, which is in another piece.
    #[must_use]
    pub fn jump(mut self, from: ResidueId, to: ResidueId) -> Self {
        self.entries.push((Some(from), to));
        self
    }
}

impl Protein {
    /// The same atoms with `fold_tree` applied to the present tree, in every model. Named torsions
    /// keep their meaning.
    ///
    /// # Errors
    /// [`Error::InvalidTree`] with every fault: an unknown residue, a cut at a chain's end, a jump
    /// within one piece, two ways into a piece, or jumps that form a cycle.
    pub fn with_tree(&self, fold_tree: &FoldTree) -> Result<Self> {
        let mut tree = self.tree().clone();
        let mut faults = Vec::new();
        self.apply_cuts(&fold_tree.cuts, &mut tree, &mut faults);
        let pieces = tree.pieces();
        let mut sets = Sets::new(&pieces);
        let mut ways_in = HashMap::new();
        for &(from, to) in &fold_tree.entries {
            let what = match from {
                Some(from) => format!("the jump from {from} to {to}"),
                None => format!("the root at {to}"),
            };
            let sources = from.map(|from| self.residues_or_fault(from, &mut faults));
            for residue in self.residues_or_fault(to, &mut faults) {
                let atom = self.anchor(residue);
                let piece = pieces[atom as usize];
                let model = self.model_of(residue);
                let source = sources.as_ref().map(|sources| {
                    let place = sources.binary_search_by_key(&model, |&other| self.model_of(other));
                    place.ok().map(|place| self.anchor(sources[place]))
                });
                let parent = match source {
                    None => NONE,
                    Some(None) => continue,
                    Some(Some(parent)) if pieces[parent as usize] == piece => {
                        faults.push(format!("{what} stays within one piece: cut between them"));
                        continue;
                    }
                    Some(Some(parent)) => parent,
                };
                if let Some(other) = ways_in.insert(piece, what.clone()) {
                    faults.push(format!("{other} and {what} enter one piece: cut between them"));
                } else if parent != NONE && sets.find(parent) == sets.find(piece) {
                    faults.push(format!("{what} closes a cycle of jumps"));
                } else {
                    tree.hang(atom, parent, parent != NONE);
                    if parent != NONE {
                        let (kept, absorbed) = (sets.find(parent), sets.find(piece));
                        sets.merge(kept, absorbed);
                    }
                }
            }
        }
        if !faults.is_empty() {
            // Each model repeats its faults.
            faults.dedup();
            return Err(Error::InvalidTree(faults));
        }
        Ok(Self::assemble(self.structure.clone(), self.topology.with_tree(&self.structure, tree)))
    }

    fn residues_or_fault(&self, id: ResidueId, faults: &mut Vec<String>) -> Vec<usize> {
        self.find_residue(id)
            .inspect_err(|error| faults.push(error.to_string()))
            .unwrap_or_default()
    }

    fn apply_cuts(&self, cuts: &[ResidueId], tree: &mut Tree, faults: &mut Vec<String>) {
        // For each residue to cut after, its cut; for each cut, the first atom set free.
        let mut cut_after = vec![NONE; self.chemistry().roles.len()];
        let mut taken: Vec<(ResidueId, Option<u32>)> = Vec::new();
        for &id in cuts {
            for residue in self.residues_or_fault(id, faults) {
                if cut_after[residue] == NONE {
                    let types = self.chemistry().with_alternates(residue);
                    types.for_each(|residue| cut_after[residue] = taken.len() as u32);
                    taken.push((id, None));
                }
            }
        }
        for (child, &parent) in
            (0..).zip(&self.tree().parents).filter(|(_, parent)| **parent != NONE)
        {
            let residue = |atom: u32| self.chemistry().residue(atom);
            let position = |atom: u32| self.chemistry().role_of(atom).first_type;
            let forward = position(parent) < position(child);
            let [earlier, later] = if forward { [parent, child] } else { [child, parent] };
            let cut = cut_after[residue(earlier)];
            if cut == NONE || cut == cut_after[residue(later)] || !self.leads_on(earlier, later) {
                continue;
            }
            // Further altlocs jump from the first, so that a cut makes one new piece.
            let first = &mut taken[cut as usize].1;
            let beside = *first;
            tree.parents[child as usize] = beside.unwrap_or(NONE);
            tree.jumps[child as usize] = beside.is_some();
            first.get_or_insert(child);
        }
        for (id, _) in taken.iter().filter(|(_, edge)| edge.is_none()) {
            faults.push(format!("there is nothing to cut after {id}: its chain ends there"));
        }
    }

    /// Whether an edge between residues continues the chain, and does not just hold a ligand.
    fn leads_on(&self, earlier: u32, later: u32) -> bool {
        let template = self.chemistry().role_of(earlier).template;
        self.chemistry().role_of(later).polymer
            || template
                .is_some_and(|own| self.chemistry().slots[earlier as usize] == own.family.exit())
    }

    /// The atom at which roots and jumps meet a residue.
    fn anchor(&self, residue: usize) -> u32 {
        let centre =
            self.chemistry().roles[residue].template.map(|template| template.family.centre());
        let atoms = self.chemistry().atoms_of(&self.structure, residue);
        let rank = |&atom: &u32| {
            let slot = self.chemistry().slots[atom as usize];
            (Some(slot) != centre, slot > LOOSE)
        };
        atoms.min_by_key(rank).expect("a residue has an atom")
    }
}
