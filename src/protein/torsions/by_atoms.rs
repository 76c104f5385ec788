//! Torsions that are named by their four atoms, as in `B:902:C1-C2-C3-C4`.

use crate::kinematics::Dof;
use crate::protein::{Protein, Torsion, TorsionId, TorsionName};
use crate::structure::Name;
use crate::{Error, Result};

/// How well a path fits a name: whether its case differs, then how many of its atoms are in other residues.
type Misfit = (bool, usize);

impl Protein {
    /// The name by which [`torsion`](Self::torsion), edits and masks find a torsion.
    pub fn torsion_id(&self, torsion: &Torsion) -> TorsionId {
        TorsionId::new(self.residue_id(torsion.residue), torsion.name)
    }

    /// The torsion over four atoms, which belongs to the second one's residue.
    ///
    /// # Errors
    /// Unless they are four atoms of the structure, each bonded to the next.
    pub fn torsion_over(&self, atoms: [usize; 4]) -> Result<Torsion> {
        self.check_atoms(&atoms)?;
        let path @ [first, second, third, last] = atoms.map(|atom| atom as u32);
        let is_bonded = |pair: &[u32]| self.graph().neighbours(pair[0]).any(|it| it == pair[1]);
        if !path.windows(2).all(is_bonded) || first == third || second == last || first == last {
            let names = atoms.map(|atom| self.structure.describe_atom(atom)).join(", ");
            return Err(Error::InvalidInput(format!(
                "{names} are not four atoms that are bonded in a row"
            )));
        }
        Ok(self.named_by_atoms(path))
    }

    pub(super) fn named_by_atoms(&self, atoms: [u32; 4]) -> Torsion {
        let name = TorsionName::Atoms(atoms.map(|atom| self.label(atom)));
        self.measured(self.chemistry().residue(atoms[1]), name, atoms)
    }

    pub(super) fn measured(&self, residue: usize, name: TorsionName, atoms: [u32; 4]) -> Torsion {
        Torsion {
            residue,
            name,
            atoms: atoms.map(|atom| atom as usize),
            value: self.space(atoms[0]).dihedral(atoms),
            index: (self.tree().child_of_bond(atoms[1], atoms[2]))
                .and_then(|node| self.forest().index(node as usize, Dof::Torsion)),
        }
    }

    /// An atom's name. Where its residue repeats that, as Open Babel's do, its rank follows: `C#3`.
    fn label(&self, atom: u32) -> Name {
        let (all, chemistry) = (self.structure.atoms(), self.chemistry());
        let own = &all[atom as usize];
        let namesakes =
            chemistry.atoms_of(&self.structure, chemistry.residue(atom)).filter(|&other| {
                (all[other as usize].name, all[other as usize].altloc) == (own.name, own.altloc)
            });
        if namesakes.clone().nth(1).is_none() {
            return own.name;
        }
        let rank = namesakes.take_while(|&other| other <= atom).count();
        Name::new(&format!("{}#{rank}", own.name)).unwrap_or(own.name)
    }

    /// Whether `name` is the atom's in any case and, if so, whether the case differs.
    fn answers_to(&self, atom: u32, name: Name) -> Option<bool> {
        let own = self.structure.atoms()[atom as usize].name;
        name.get(..own.len()).filter(|start| start.eq_ignore_ascii_case(&own))?;
        let label = self.label(atom);
        label.eq_ignore_ascii_case(&name).then_some(label != name)
    }

    /// The torsion about each altloc of its middle bond. Its second atom is in `residue`, and the others
    /// are found from there along the bonds: in that residue, if there is a choice.
    pub(super) fn conformers_by_atoms(&self, residue: usize, names: [Name; 4]) -> Vec<Torsion> {
        let (chemistry, all) = (self.chemistry(), self.structure.atoms());
        let next = |from: u32, place: usize| {
            self.graph()
                .neighbours(from)
                .filter(move |&it| self.answers_to(it, names[place]).is_some())
        };
        let mut paths: Vec<(Misfit, [u32; 4])> = Vec::new();
        let own = chemistry.atoms_of(&self.structure, residue);
        for second in own.filter(|&atom| self.answers_to(atom, names[1]).is_some()) {
            for third in next(second, 2) {
                for (first, last) in
                    next(second, 0).flat_map(|first| next(third, 3).map(move |last| (first, last)))
                {
                    let path = [first, second, third, last];
                    let is_one_conformer = (0..4).all(|at| {
                        path[..at].iter().all(|&it| {
                            it != path[at]
                                && all[it as usize].coexists_with(&all[path[at] as usize])
                        })
                    });
                    let is_recased =
                        (0..4).any(|at| self.answers_to(path[at], names[at]) == Some(true));
                    let foreign =
                        path.iter().filter(|&&it| chemistry.residue(it) != residue).count();
                    paths.extend(is_one_conformer.then_some(((is_recased, foreign), path)));
                }
            }
        }
        let best = paths.iter().map(|path| path.0).min();
        paths.retain(|path| Some(path.0) == best);
        paths.dedup_by_key(|(_, path)| [path[1], path[2]]);
        Vec::from_iter(
            paths
                .into_iter()
                .map(|(_, path)| self.measured(residue, TorsionName::Atoms(names), path)),
        )
    }

    /// Why no path has these names.
    pub(super) fn why_no_path(&self, residue: usize, names: [Name; 4]) -> String {
        let own = self.chemistry().atoms_of(&self.structure, residue);
        let listed = |atoms: &mut dyn Iterator<Item = u32>| {
            const MOST_SHOWN: usize = 60;
            let mut labels =
                Vec::from_iter(atoms.take(MOST_SHOWN).map(|it| self.label(it).to_string()));
            labels.dedup();
            if labels.is_empty() { "nothing".into() } else { labels.join(", ") }
        };
        let Some(second) = own.clone().find(|&atom| self.answers_to(atom, names[1]).is_some())
        else {
            let heavy = listed(&mut own.filter(|&atom| !self.chemistry().is_hydrogen(atom)));
            return format!("the second atom must be its own, and its heavy atoms are {heavy}");
        };
        let step = |from: u32, place: usize| {
            let mut neighbours = self.graph().neighbours(from);
            neighbours.clone().find(|&it| self.answers_to(it, names[place]).is_some()).ok_or_else(
                || {
                    let (from, to) = (self.label(from), names[place]);
                    format!("{from} is bonded to {}, and not to {to}", listed(&mut neighbours))
                },
            )
        };
        let found = step(second, 0).and_then(|_| step(second, 2)).and_then(|third| step(third, 3));
        found.err().unwrap_or_else(|| "those are not four different atoms of one conformer".into())
    }
}
