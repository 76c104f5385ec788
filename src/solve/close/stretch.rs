//! A loop's residues and its anchors, in a protein that has them or in a draft of one.

use glam::DVec3;

use crate::protein::modelling::missing::Gap;
use crate::protein::modelling::residue::Amino;
use crate::protein::{Protein, ResidueRange, TorsionName};
use crate::structure::Element;
use crate::{Error, Result};

/// From this much give on, peptides may twist far, and phi and psi may take any value.
pub(in crate::solve) const STRAINED: f64 = 2.5;

/// The residue before a loop or after it, which stays put.
#[derive(Clone, Copy, Debug)]
pub(super) struct Anchor {
    /// Where N, CA and C are. A cap has other atoms in their place.
    pub backbone: [DVec3; 3],
    /// There is none for a cap, or where the loop is a whole ring and so its own anchor.
    pub amino: Option<Amino>,
}

#[derive(Clone, Debug)]
pub(in crate::solve) struct Stretch {
    pub(super) members: Vec<Amino>,
    /// A tail lacks one.
    pub(super) anchors: [Option<Anchor>; 2],
    /// N, CA and C of the members and of a residue at each end, in a conformation that has the loop's bonds
    /// and angles. The members' other atoms lie on it in the protein.
    pub(super) main_chain: Vec<DVec3>,
    /// How far bond angles and the anchors' own torsions may give: 0 for not at all, and 1 for as far as
    /// they usually do.
    pub give: f64,
}

impl Stretch {
    /// The amino acids of `range`, in the first model that has them.
    pub(super) fn find(protein: &Protein, range: ResidueRange) -> Result<Self> {
        let refuse = |cause| Error::InvalidInput(format!("cannot close {range}: {cause}"));
        let runs =
            protein.find_range(range).or_else(|error| around_ring(protein, range).ok_or(error))?;
        let (members, [before, after]) = members(protein, &runs).map_err(refuse)?;
        let is_ring = after == members[0].backbone[0];
        let amino = |atom: usize| protein.amino(protein.residue_of(atom));
        let next = amino(after).filter(|next| next.backbone[0] == after).ok_or_else(|| {
            let atom = protein.structure().describe_atom(after);
            refuse(format!("its end is bonded to {atom}, and not to the N of a whole amino acid"))
        })?;
        let last = amino(before).filter(|last| last.backbone[2] == before);
        let first = last.map(|last| last.backbone).or_else(|| {
            let partners = protein.heavy_partners(before);
            let element = |atom: usize| protein.structure().atoms()[atom].element;
            let oxygen = *partners.iter().find(|&&atom| element(atom) == Element::O)?;
            let carbon =
                *partners.iter().find(|&&it| it != oxygen && it != members[0].backbone[0])?;
            Some([oxygen, carbon, before])
        });
        let first =
            first.ok_or_else(|| refuse("no whole amino acid is bonded to its start".into()))?;
        let anchors = [(first, last), (next.backbone, Some(next))].map(|(atoms, amino)| Anchor {
            backbone: atoms.map(|atom| protein.at(atom)),
            amino: amino.filter(|_| !is_ring),
        });
        let inner = members.iter().flat_map(|own| own.backbone).map(|atom| protein.at(atom));
        let main_chain =
            anchors[0].backbone.into_iter().chain(inner).chain(anchors[1].backbone).collect();
        Ok(Self { members, anchors: anchors.map(Some), main_chain, give: 0.0 })
    }

    /// A gap's drafted `residues`, between the residues of `anchors`.
    pub fn drafted(
        protein: &Protein,
        gap: &Gap,
        residues: &[usize],
        anchors: [Option<usize>; 2],
    ) -> Self {
        let anchor = |residue: Option<usize>| {
            let amino = protein.amino(residue?)?;
            Some(Anchor {
                backbone: amino.backbone.map(|atom| protein.at(atom)),
                amino: Some(amino),
            })
        };
        let members = residues.iter().filter_map(|&residue| protein.amino(residue)).collect();
        Self {
            members,
            anchors: anchors.map(anchor),
            main_chain: gap.main_chain.clone(),
            give: 1.0,
        }
    }

    /// The residue at a place of the chain, which counts from the anchor before the loop.
    pub(super) fn amino(&self, place: usize) -> Option<Amino> {
        match place.checked_sub(1) {
            None => self.anchors[0]?.amino,
            Some(member) => self.members.get(member).copied().or_else(|| self.anchors[1]?.amino),
        }
    }

    /// The loop's own residues.
    pub fn residues(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|own| own.residue)
    }

    pub(super) fn is_ring(&self) -> bool {
        self.anchors[1].is_some_and(|anchor| anchor.amino.is_none())
    }
}

/// The residues from a range's first to its last, if bonds lead there across a ring's junction.
fn around_ring(protein: &Protein, range: ResidueRange) -> Option<Vec<usize>> {
    let [first, last] = range.ends()?.map(|id| protein.find_residue(id).ok().map(|found| found[0]));
    let mut residues = vec![first?];
    while residues[residues.len() - 1] != last? {
        let next = protein.amino_after(&protein.amino(residues[residues.len() - 1])?)?.residue;
        if residues.contains(&next) {
            return None;
        }
        residues.push(next);
    }
    Some(residues)
}

/// The amino acids among `runs` in the first model that has any, if they make one unbroken stretch, and
/// the atoms that its ends are bonded to.
fn members(protein: &Protein, runs: &[usize]) -> Result<(Vec<Amino>, [usize; 2]), String> {
    let structure = protein.structure();
    let residues = structure.residues();
    let model = structure.models()[structure.model_of(residues[runs[0]].atoms().start)].residues();
    let (mut members, mut ends) = (Vec::new(), [0; 2]);
    for &run in runs.iter().filter(|&run| model.contains(run) && protein.is_monomer(*run)) {
        let id = protein.residue_id(run);
        let lacks = |what: &dyn std::fmt::Display| {
            format!(
                "{id} ({}) has no {what}, and a loop is an unbroken stretch of amino acids with a \
                 fixed one bonded to each end",
                residues[run].name
            )
        };
        let torsion = |name| protein.torsion_altlocs(run, name).next().ok_or_else(|| lacks(&name));
        let (phi, psi) = (torsion(TorsionName::Phi)?, torsion(TorsionName::Psi)?);
        let amino = protein.amino(run).ok_or_else(|| lacks(&"backbone"))?;
        if members.is_empty() {
            ends[0] = phi.atoms[0];
        } else if protein.residue_of(ends[1]) != run {
            return Err(format!("{id} is not bonded to the amino acid before it"));
        } else if structure.atoms()[ends[1]].name != structure.atoms()[amino.backbone[0]].name {
            let atom = structure.describe_atom(ends[1]);
            return Err(format!("the chain enters {id} at {atom}, and not by a peptide bond"));
        }
        ends[1] = psi.atoms[3];
        members.push(amino);
    }
    if members.is_empty() {
        return Err("it has no amino acid".into());
    }
    Ok((members, ends))
}
