//! Which bonds are in rings.
//!
//! A ring lies within one residue, or among residues that are no part of a chain, as a cyclodextrin's
//! does. It may have any size. The loop that a disulfide or a head-to-tail bond closes is none.

use foldhash::{HashMap, HashSet};

use crate::protein::Protein;

/// The ring bonds of some residues, each with its lower atom first.
pub(in crate::protein) struct Rings(HashSet<[u32; 2]>);

impl Rings {
    pub fn new(protein: &Protein, residues: impl IntoIterator<Item = usize>) -> Self {
        let (structure, chemistry) = (protein.structure(), protein.chemistry());
        let atoms: Vec<u32> =
            residues.into_iter().flat_map(|it| chemistry.atoms_of(structure, it)).collect();
        let altloc = |atom: u32| structure.atoms()[atom as usize].altloc;
        // Two altlocs of an atom would pass for a ring, so each conformer is searched alone.
        let mut conformers: Vec<char> = atoms.iter().filter_map(|&atom| altloc(atom)).collect();
        conformers.sort_unstable();
        conformers.dedup();
        let mut rings = Self(HashSet::default());
        for conformer in conformers.into_iter().map(Some).chain([None]) {
            let starts = atoms.iter().copied().filter(|&atom| altloc(atom) == conformer);
            rings.search(protein, starts, |atom, next| {
                let is_loose = |atom| !chemistry.role_of(atom).polymer;
                (altloc(next).is_none() || altloc(next) == conformer)
                    && !chemistry.is_hydrogen(next)
                    && (chemistry.residue(atom) == chemistry.residue(next)
                        || (is_loose(atom) && is_loose(next)))
            });
        }
        rings
    }

    pub fn has(&self, [first, second]: [u32; 2]) -> bool {
        self.0.contains(&[first.min(second), first.max(second)])
    }

    /// Tarjan's search for bridges: a bond is in a ring if something beyond it leads back to before it.
    fn search(
        &mut self,
        protein: &Protein,
        starts: impl Iterator<Item = u32>,
        leads: impl Fn(u32, u32) -> bool,
    ) {
        let mut depths = HashMap::<u32, usize>::default();
        for start in starts.filter(|&atom| !protein.chemistry().is_hydrogen(atom)) {
            if depths.contains_key(&start) {
                continue;
            }
            depths.insert(start, 0);
            // Each atom of the path, its neighbours still to try, and the least depth that it leads to.
            let mut path = vec![(start, protein.graph().neighbours(start), 0)];
            while let Some(depth) = path.len().checked_sub(1) {
                let (atom, neighbours, least) = &mut path[depth];
                let (atom, next) = (*atom, neighbours.find(|&next| leads(*atom, next)));
                match next.map(|next| (next, depths.get(&next).copied())) {
                    Some((next, None)) => {
                        depths.insert(next, depth + 1);
                        path.push((next, protein.graph().neighbours(next), depth + 1));
                    }
                    Some((next, Some(own))) if own + 1 < depth => {
                        *least = own.min(*least);
                        self.0.insert([atom.min(next), atom.max(next)]);
                    }
                    Some(_) => {}
                    None => {
                        let reached = *least;
                        path.pop();
                        if let Some((parent, _, least)) =
                            path.last_mut().filter(|_| reached < depth)
                        {
                            *least = reached.min(*least);
                            self.0.insert([atom.min(*parent), atom.max(*parent)]);
                        }
                    }
                }
            }
        }
    }
}
