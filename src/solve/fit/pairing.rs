//! Which atoms of a protein go with which of its goal.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::str::FromStr;

use super::align::{Letter, Site, align};
use super::ligands::pair_by_bonds;
use crate::protein::Protein;
use crate::structure::{Model, Name, Structure};
use crate::{Error, Result};

/// How the residues of two proteins are paired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PairBy {
    /// By chain, residue number and insertion code.
    #[default]
    Label,
    /// The amino acids and nucleotides in their order, first with first.
    Order,
    /// By an alignment of each chain with the goal's chain that is most like it. Residues of two kinds
    /// pair only in their backbones and CB.
    Sequence,
}

impl FromStr for PairBy {
    type Err = Error;

    /// Reads `label`, `order` or `sequence`, in any case.
    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "label" => Ok(Self::Label),
            "order" => Ok(Self::Order),
            "sequence" => Ok(Self::Sequence),
            _ => Err(Error::InvalidInput(format!(
                "residues are paired by label, order or sequence, not {text:?}"
            ))),
        }
    }
}

/// How [`Target::paired`](super::Target::paired) pairs two proteins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pairing {
    /// How residues are paired.
    pub by: PairBy,
    /// The id of a chain of the protein, and that of the goal's which it goes with. Chains that are not
    /// listed get no target. If the list is empty, `by` pairs the chains too; two structures of one chain
    /// each pair whatever their ids, if they are numbered alike.
    pub chains: Vec<[Name; 2]>,
}

/// A model of the protein, and the goal's model for it.
struct Sides<'a> {
    proteins: [&'a Protein; 2],
    models: [Model; 2],
    chains: &'a [[Name; 2]],
}

/// For each of the protein's atoms, the goal's atom that it goes with; and the ligands that found none.
pub(super) fn partners(
    proteins: [&Protein; 2],
    pairing: &Pairing,
) -> Result<(Vec<Option<usize>>, Vec<usize>)> {
    let structures @ [own, goal] = proteins.map(Protein::structure);
    check_chains(structures, &pairing.chains)?;
    let (needed, given) = (own.models().len(), goal.models().len());
    if given > 1 && given < needed {
        return Err(Error::InvalidInput(format!(
            "the target has {given} models, but must have one, or one for each of {needed}"
        )));
    }
    let (mut partners, mut unpaired) = (vec![None; own.atoms().len()], Vec::new());
    for (&one, &other) in own.models().iter().zip(goal.models().iter().cycle()) {
        let sides = Sides { proteins, models: [one, other], chains: &pairing.chains };
        match pairing.by {
            PairBy::Label => sides.by_label(&mut partners),
            PairBy::Order => sides.by_residues(&sides.in_order()?, false, &mut partners),
            PairBy::Sequence => sides.by_residues(&sides.aligned()?, true, &mut partners),
        }
        unpaired.extend(pair_by_bonds(proteins, &sides.models, &mut partners));
    }
    for chain in own.chains().iter().filter(|_| !pairing.chains.is_empty()) {
        if pairing.chains.iter().all(|pair| pair[0] != chain.id) {
            partners[chain.atoms()].fill(None);
            unpaired.retain(|residue| !chain.residues().contains(residue));
        }
    }
    Ok((partners, unpaired))
}

fn check_chains(structures: [&Structure; 2], chains: &[[Name; 2]]) -> Result<()> {
    for (side, whose) in ["the structure", "the target"].into_iter().enumerate() {
        let (present, mut seen) = (
            HashSet::<_>::from_iter(structures[side].chains().iter().map(|it| it.id)),
            HashSet::new(),
        );
        for id in chains.iter().map(|pair| pair[side]) {
            if !present.contains(&id) {
                return Err(Error::InvalidInput(format!("{whose} has no chain {id:?}")));
            } else if !seen.insert(id) {
                return Err(Error::InvalidInput(format!(
                    "chain {id:?} of {whose} is paired twice"
                )));
            }
        }
    }
    Ok(())
}

impl Sides<'_> {
    fn by_label(&self, partners: &mut [Option<usize>]) {
        let ids = [0, 1].map(|side| {
            let (protein, model) = (self.proteins[side], &self.models[side]);
            let mut ids = Vec::from_iter(self.strands(side).into_iter().map(|strand| strand.0));
            if ids.is_empty() {
                ids.extend(protein.structure().chains()[model.chains()].iter().map(|it| it.id));
            }
            ids
        });
        let has = |side: usize, id: Name| {
            self.proteins[side].structure().chains()[self.models[side].chains()]
                .iter()
                .any(|it| it.id == id)
        };
        let lone = match (&ids[0][..], &ids[1][..], self.chains) {
            (&[one], &[other], [])
                if !has(1, one) && !has(0, other) && self.are_numbered_alike() =>
            {
                Some([one, other])
            }
            _ => None,
        };
        let renamed: HashMap<Name, Name> =
            self.chains.iter().chain(&lone).map(|it| (it[0], it[1])).collect();
        let label = |side: usize, run: usize| {
            let id = self.proteins[side].residue_id(run);
            let own = Some(id.chain).filter(|_| side == 1 || self.chains.is_empty());
            let chain = renamed.get(&id.chain).copied().filter(|_| side == 0).or(own)?;
            Some((
                chain,
                id.number,
                id.insertion_code,
                self.proteins[side].structure().residues()[run].is_water(),
            ))
        };
        self.pair_atoms(label, partners);
    }

    /// Whether most of the residue numbers that the two sides share have one name on both.
    fn are_numbered_alike(&self) -> bool {
        let [own, other] = [0, 1].map(|side| {
            let residues =
                &self.proteins[side].structure().residues()[self.models[side].residues()];
            let dry = residues.iter().filter(|residue| !residue.is_water());
            HashMap::<_, _>::from_iter(dry.map(|it| ((it.number, it.insertion_code), it.name)))
        });
        let shared = own.iter().filter_map(|(place, name)| Some(other.get(place)? == name));
        shared.map(|agrees| if agrees { 1 } else { -1 }).sum::<i64>() > 0
    }

    /// The amino acids and nucleotides of each chain id, in the order in which the ids come.
    fn strands(&self, side: usize) -> Vec<(Name, Vec<usize>)> {
        let (protein, mut strands, mut places) = (self.proteins[side], Vec::new(), HashMap::new());
        for run in self.models[side].residues().filter(|&run| protein.is_monomer(run)) {
            let id = protein.residue_id(run).chain;
            let place = *places.entry(id).or_insert_with(|| {
                strands.push((id, Vec::new()));
                strands.len() - 1
            });
            strands[place].1.push(run);
        }
        strands
    }

    fn in_order(&self) -> Result<Vec<[usize; 2]>> {
        let monomers = |side: usize, id: Option<Name>| {
            let protein = self.proteins[side];
            let runs = self.models[side].residues().filter(|&run| protein.is_monomer(run));
            Vec::from_iter(
                runs.filter(|&run| id.is_none_or(|id| protein.residue_id(run).chain == id)),
            )
        };
        let listed = self.chains.iter().map(|pair| pair.map(Some));
        let mut pairs = Vec::new();
        for ids in listed.chain(self.chains.is_empty().then_some([None; 2])) {
            let [own, other] = [0, 1].map(|side| monomers(side, ids[side]));
            if own.len() != other.len() {
                let (own, other) = (own.len(), other.len());
                return Err(Error::InvalidInput(format!(
                    "{own} residues cannot be paired in order with the target's {other}; pair them by sequence"
                )));
            }
            pairs.extend(own.into_iter().zip(other).map(<[usize; 2]>::from));
        }
        Ok(pairs)
    }

    fn aligned(&self) -> Result<Vec<[usize; 2]>> {
        let strands = [0, 1].map(|side| self.strands(side));
        let sequences = [0, 1].map(|side| {
            Vec::from_iter(strands[side].iter().map(|it| sites(self.proteins[side], &it.1)))
        });
        // The copies in an oligomer are aligned once.
        let (mut alignments, mut candidates) = (HashMap::new(), Vec::new());
        for (one, other) in
            (0..strands[0].len()).flat_map(|one| (0..strands[1].len()).map(move |it| (one, it)))
        {
            let ids = [strands[0][one].0, strands[1][other].0];
            if !self.chains.is_empty() && !self.chains.contains(&ids) {
                continue;
            }
            let key = (&sequences[0][one], &sequences[1][other]);
            if let Entry::Vacant(place) = alignments.entry(key) {
                place.insert(align(key.0, key.1)?);
            }
            match &alignments[&key] {
                Some(found) => candidates.push((found.score, ids[0] == ids[1], one, other)),
                None if self.chains.is_empty() => {}
                None => {
                    return Err(Error::InvalidInput(format!(
                        "the sequences of chain {:?} and the target's {:?} are not alike",
                        ids[0], ids[1]
                    )));
                }
            }
        }
        // Copies differ a little in what they lack, and among those a chain's own id decides.
        let mut bests = vec![0; strands[0].len()];
        candidates.iter().for_each(|&(score, _, one, _)| bests[one] = score.max(bests[one]));
        candidates.sort_by_key(|&(score, is_namesake, one, _)| {
            let is_near_best = 10 * score >= 9 * bests[one];
            std::cmp::Reverse((if is_near_best { bests[one] } else { score }, is_namesake))
        });
        let (mut taken, mut pairs) = (HashSet::new(), Vec::new());
        for (_, _, one, other) in candidates {
            if !taken.contains(&(0, one)) && !taken.contains(&(1, other)) {
                taken.extend([(0, one), (1, other)]);
                let found = alignments[&(&sequences[0][one], &sequences[1][other])]
                    .iter()
                    .flat_map(|it| &it.pairs);
                pairs.extend(found.map(|&[i, j]| [strands[0][one].1[i], strands[1][other].1[j]]));
            }
        }
        if pairs.is_empty() && !strands[0].is_empty() {
            return Err(Error::InvalidInput(
                "no chain's sequence is like any of the target's".into(),
            ));
        }
        Ok(pairs)
    }

    /// Pairs the atoms of these residues by name. With `are_homologues`, a side chain past CB or a base
    /// pairs only with one of its kind.
    fn by_residues(
        &self,
        pairs: &[[usize; 2]],
        are_homologues: bool,
        partners: &mut [Option<usize>],
    ) {
        let ranks = [0, 1]
            .map(|side| HashMap::<_, _>::from_iter(pairs.iter().map(|pair| pair[side]).zip(0..)));
        let first_run = |side: usize, run: usize| {
            self.proteins[side]
                .residue_of(self.proteins[side].structure().residues()[run].atoms().start)
        };
        self.pair_atoms(|side, run| ranks[side].get(&first_run(side, run)).copied(), partners);
        let kind = |side: usize, residue| {
            self.proteins[side].template_name(residue).map(|name| Letter::of(&name))
        };
        for &[one, _] in
            pairs.iter().filter(|it| are_homologues && kind(0, it[0]) != kind(1, it[1]))
        {
            for atom in self.proteins[0].atoms_at(one) {
                let name = self.proteins[0].structure().atoms()[atom].name;
                let is_shared = ["N", "CA", "C", "O", "CB", "P", "OP1", "OP2"].contains(&&*name)
                    || name.ends_with('\'');
                partners[atom].take_if(|_| !is_shared);
            }
        }
    }

    /// Pairs the atoms that have one name, in residues with the same `key` of the side and the run.
    /// Namesakes, as where residue numbers wrap, pair in their order.
    fn pair_atoms<K: Copy + Eq + Hash>(
        &self,
        key: impl Fn(usize, usize) -> Option<K>,
        partners: &mut [Option<usize>],
    ) {
        let structures = self.proteins.map(Protein::structure);
        let mut namesakes: HashMap<(K, Name), [Vec<usize>; 2]> = HashMap::new();
        for (side, (structure, model)) in structures.into_iter().zip(self.models).enumerate() {
            for run in model.residues() {
                let Some(key) = key(side, run) else { continue };
                for atom in structure.residues()[run].atoms() {
                    namesakes.entry((key, structure.atoms()[atom].name)).or_default()[side]
                        .push(atom);
                }
            }
        }
        for [own, mut others] in namesakes.into_values() {
            let altloc = |side: usize, atom: usize| structures[side].atoms()[atom].altloc;
            let first_other = others.first().copied();
            for (rank, atom) in own.into_iter().enumerate() {
                let same = others.iter().position(|&other| altloc(1, other) == altloc(0, atom));
                partners[atom] =
                    same.map(|place| others.remove(place)).or(first_other.filter(|_| rank == 0));
            }
        }
    }
}

fn sites(protein: &Protein, residues: &[usize]) -> Vec<Site> {
    let site = |(at, &residue): (usize, &usize)| {
        let is_joined = |&next: &usize| {
            let mut bonded =
                protein.atoms_at(residue).flat_map(|atom| protein.graph().neighbours(atom as u32));
            bonded.any(|atom| protein.residue_of(atom as usize) == next)
        };
        let letter = protein.template_name(residue).map_or(Letter::Other, |name| Letter::of(&name));
        (letter, !residues.get(at + 1).is_some_and(is_joined))
    };
    residues.iter().enumerate().map(site).collect()
}
