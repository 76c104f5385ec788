//! The disulfides of a protein that is being filled.

use super::close::Stretch;
use crate::Result;
use crate::protein::modelling::disulfides::Thiol;
use crate::protein::modelling::pack::Packing;
use crate::protein::modelling::residue::Amino;
use crate::protein::{Bond, Protein, ResidueId};
use crate::structure::{Link, LinkKind, Structure};

/// The disulfides that have a new sulfur.
#[derive(Default)]
pub(super) struct Bridges {
    /// The two sulfurs, and the gap whose search is to join them.
    made: Vec<([usize; 2], Option<usize>)>,
    /// The residues outside the gaps whose sulfurs have their places.
    placed: Vec<usize>,
}

fn ids(protein: &Protein, sulfurs: [usize; 2]) -> [ResidueId; 2] {
    sulfurs.map(|atom| protein.residue_id(protein.residue_of(atom)))
}

fn left_open(protein: &Protein, sulfurs: [usize; 2], cause: &str) -> String {
    let [one, other] = ids(protein, sulfurs);
    format!("the file's disulfide from {one} to {other} is not made: {cause}")
}

/// Gives a scaffold other bonds.
fn rebond(scaffold: &mut Protein, bonds: Vec<Bond>) -> Result<()> {
    let positions = scaffold.positions().to_vec();
    *scaffold = Protein::from_bonds(scaffold.structure().clone(), bonds)?;
    scaffold.positions_mut().copy_from_slice(&positions);
    Ok(())
}

impl Bridges {
    /// Makes the disulfides between backbones that stay, and gives the scaffold a bond for each that the search
    /// of a gap is to close. `new` are the new atoms, rising. Those that get their places are then `there`.
    pub fn new(
        scaffold: &mut Protein,
        stated: impl Iterator<Item = [ResidueId; 2]>,
        gaps: &[Stretch],
        new: &[usize],
        is_there: &mut [bool],
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let is_new = |atom: usize| new.binary_search(&atom).is_ok();
        let gap_of = |thiol: &Thiol| {
            gaps.iter().position(|gap| gap.residues().any(|it| it == thiol.own.residue))
        };
        let (mut bridges, mut fixed, mut loose) = (Self::default(), Vec::new(), Vec::new());
        let mut taken = foldhash::HashSet::default();
        for pair in stated.filter_map(|pair| scaffold.thiols(pair)) {
            let sulfurs = pair.map(|it| it.sulfur);
            if !sulfurs.into_iter().any(is_new) || !sulfurs.into_iter().all(|it| taken.insert(it)) {
                continue;
            }
            match pair.each_ref().map(gap_of) {
                [None, None] => fixed.push(pair),
                [Some(one), Some(other)] if one != other => {
                    warnings.push(left_open(
                        scaffold,
                        sulfurs,
                        "it joins two gaps, which are searched one at a time",
                    ));
                }
                [one, other] => {
                    bridges.made.push((sulfurs, one.or(other)));
                    let outside =
                        pair.iter().filter(|it| is_new(it.sulfur) && gap_of(it).is_none());
                    loose.extend(outside.map(|it| it.own));
                }
            }
        }
        let others =
            (0..scaffold.structure().residues().len()).filter(|&it| scaffold.is_monomer(it));
        let others = others.filter_map(|residue| scaffold.thiol(residue));
        let others =
            Vec::from_iter(others.filter(|it| !taken.contains(&it.sulfur) && gap_of(it).is_none()));
        let mut solid = scaffold.solid_atoms(0);
        solid.retain(|&atom| is_there[atom]);
        let found = scaffold.bridges(&fixed, &others, is_new, &solid);
        let mut places = found.concat();
        for sulfurs in found.iter().map(|bridge| bridge.map(|end| end.0)) {
            bridges.made.push((sulfurs, None));
            if !taken.contains(&sulfurs[0]) {
                let [one, other] = ids(scaffold, sulfurs);
                warnings.push(format!(
                    "{one} and {other} are joined as a disulfide, which the file does not state"
                ));
            }
        }
        for sulfurs in fixed.iter().map(|pair| pair.map(|it| it.sulfur)) {
            if !bridges.made.contains(&(sulfurs, None)) {
                warnings.push(left_open(scaffold, sulfurs, "no chi1 brings its sulfurs together"));
            }
        }
        // A gap's search needs a place for its partner's sulfur.
        if !loose.is_empty() {
            let packing = Packing::among(scaffold, &loose, is_new, |atom| is_there[atom]);
            let poses = packing.pack(|| Ok(()))?.into_iter().enumerate();
            places.extend(poses.flat_map(|(site, pose)| packing.place(site, pose)));
        }
        for (atom, position) in places {
            (scaffold.positions_mut()[atom], is_there[atom]) = (position.into(), true);
            bridges.placed.push(scaffold.residue_of(atom));
        }
        if bridges.made.iter().any(|it| it.1.is_some()) {
            let bonds = scaffold.bonds().chain(bridges.made.iter().map(|it| Bond::new(it.0)));
            rebond(scaffold, bonds.collect())?;
        }
        Ok(bridges)
    }

    /// Whether a side chain is not to be packed.
    pub fn holds(&self, own: &Amino) -> bool {
        self.placed.contains(&own.residue)
    }

    /// Frees a gap of its disulfides, and says whether it had any.
    pub fn give_up(
        &mut self,
        gap: usize,
        scaffold: &mut Protein,
        warnings: &mut Vec<String>,
    ) -> Result<bool> {
        let lost = Vec::from_iter(self.made.extract_if(.., |it| it.1 == Some(gap)).map(|it| it.0));
        if !lost.is_empty() {
            warnings.extend(
                lost.iter().map(|&it| left_open(scaffold, it, "the gap does not close with it")),
            );
            let stays =
                |bond: &Bond| !lost.iter().any(|it| it.iter().all(|it| bond.atoms.contains(it)));
            rebond(scaffold, scaffold.bonds().filter(stays).collect())?;
        }
        Ok(!lost.is_empty())
    }

    /// Adds them to a structure's links.
    pub fn declare(&self, structure: &mut Structure) {
        let new = self.made.iter().map(|it| Link::new(it.0, LinkKind::Disulfide));
        let links = structure.links().iter().copied().chain(new).collect();
        structure.declare_links(Some(links), structure.links_are_complete());
    }
}
