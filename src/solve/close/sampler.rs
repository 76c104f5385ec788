//! The loop sampler: backbones from either device, their side chains, and their exact positions.

use rayon::prelude::*;

use super::attempt::{Attempt, Job, Outcome, Parents};
use super::body::Body;
use super::chain::{CB, Chain, NONE, O, SG, SLOTS, SOCKET};
use super::cuda::Card;
use super::distinct::Shape;
use super::field::Field;
use super::rank::{CONTACTS, contacts};
use super::relax::CLOSED;
use super::stretch::Stretch;
use crate::Result;
use crate::cuda::Device;
use crate::protein::Protein;
use crate::protein::modelling::balls::Ball;
use crate::protein::modelling::clashes::{ClashCounter, Clashes};
use crate::protein::modelling::contacts::{Kind, SCORES};
use crate::protein::modelling::pack::{Packer, Site};
use crate::protein::modelling::side_chain::SideChain;
use crate::solve::Interrupt;

/// The most that one side chain adds to a score, so that a good backbone outlives one that does not fit yet.
const WORST_SIDE: f32 = 8.0;
/// CPU threads look for an interrupt after about this many residues' worth of attempts each.
const PIECE: usize = 3000;

/// All that is known of a loop before any search.
#[derive(Clone, Debug)]
pub(in crate::solve) struct Sampler {
    pub(super) body: Body,
    pub(super) chain: Chain,
    pub(super) clashes: Clashes,
}

/// What an attempt made.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub values: Box<[f32]>,
    pub poses: Box<[u32]>,
    pub outcome: Outcome,
    /// With the side chains'. It is infinite if the attempt was given up.
    pub score: f32,
    pub shape: Shape,
    /// The attempts that led to it, itself included.
    pub attempts: u32,
}

/// A conformation in `f64`.
#[derive(Clone, Debug)]
pub(in crate::solve) struct Finished {
    pub(super) numbers: Vec<f64>,
    pub error: f64,
    pub score: f64,
    pub clashes: u32,
    pub attempts: u32,
}

impl Sampler {
    /// `solid` are the atoms that count, the loop's own included, rising. An anchor's O moves if it `is_new`.
    pub fn new(
        protein: &Protein,
        stretch: &Stretch,
        solid: &[usize],
        is_new: impl Fn(usize) -> bool,
    ) -> Self {
        let body = Body::new(protein, stretch, |atom| solid.binary_search(&atom).is_ok(), is_new);
        let chain = Chain::new(protein, stretch, &body, solid);
        Self { clashes: Clashes::new(protein, &body.atoms, solid), body, chain }
    }

    /// The atoms that move, rising.
    pub fn atoms(&self) -> &[usize] {
        &self.body.atoms
    }

    /// The positions of those atoms.
    pub fn positions(&self, conformation: &Finished) -> Vec<[f64; 3]> {
        let mut positions = vec![[0.0; 3]; self.body.atoms.len()];
        self.body.place(&conformation.numbers, &mut positions);
        positions
    }

    /// Closes a candidate to well within `tolerance`, if the search closed it, and counts its clashes.
    pub(super) fn finish(
        &self,
        candidate: &Candidate,
        tolerance: f64,
        counter: &ClashCounter,
    ) -> Finished {
        let (body, chain, count) = (&self.body, &self.chain, self.body.len());
        let mut numbers = body.own.clone();
        for (value, hinge) in chain.hinges[..6 * count].iter().enumerate() {
            // What is fixed keeps all its digits. The bend at a gap's first C may be fixed at a new value.
            if hinge.mobility > 0.0 || hinge.mean != numbers[value] as f32 {
                numbers[value] = candidate.values[value].into();
            }
        }
        for (index, side) in (1..).zip(&body.sides) {
            let chis = &mut numbers[body.chis(index)..][..4];
            match candidate.poses[index] {
                _ if chain.residues[index].placed >> SG & 1 != 0 => {
                    chis[0] = candidate.values[6 * count + index].into()
                }
                NONE => {}
                pose => chis.copy_from_slice(&side.poses[pose as usize].chis),
            }
        }
        let is_closed = candidate.outcome.score.is_finite();
        let mobility = |value: usize| chain.hinges[value].mobility.into();
        let error =
            body.polish(&mut numbers, mobility, if is_closed { 8 } else { 0 }, 0.01 * tolerance);
        let open = if is_closed { 0.0 } else { candidate.outcome.error.max(CLOSED) };
        let (score, attempts) = (candidate.score.into(), candidate.attempts);
        let mut finished =
            Finished { numbers, error: error.max(open.into()), score, clashes: 0, attempts };
        finished.clashes = counter.count(&self.positions(&finished));
        finished
    }
}

/// A sampler at work on one device.
pub(super) struct Engine<'a> {
    pub sampler: &'a Sampler,
    field: Field,
    /// That of the contacts by which conformations are ranked.
    ranking: Field,
    card: Option<Card>,
    interrupt: &'a Interrupt,
}

impl<'a> Engine<'a> {
    pub fn new(sampler: &'a Sampler, device: &Device, interrupt: &'a Interrupt) -> Result<Self> {
        let [field, ranking] = [&SCORES, &CONTACTS].map(|table| sampler.chain.field(table));
        let card = device.gpu().map(|gpu| Card::new(gpu, &sampler.chain, &field)).transpose()?;
        Ok(Self { sampler, field, ranking, card, interrupt })
    }

    /// What each job makes of `parents`.
    pub fn run(&mut self, jobs: &[Job], parents: &[&Candidate]) -> Result<Vec<Candidate>> {
        let (chain, field) = (&self.sampler.chain, &self.field);
        let table = Parents {
            values: parents.iter().flat_map(|parent| &parent.values).copied().collect(),
            poses: parents.iter().flat_map(|parent| &parent.poses).copied().collect(),
        };
        let made =
            self.card.as_mut().map(|card| card.run(jobs, &table, self.interrupt)).transpose()?;
        let width = chain.hinges.len();
        let work = |attempt: &mut Attempt, index: usize| {
            let outcome = match &made {
                Some((outcomes, _)) => outcomes[index],
                None => attempt.run(&jobs[index], &table),
            };
            let values =
                made.as_ref().map_or(&attempt.values[..], |made| &made.1[index * width..][..width]);
            let parent = parents.get(jobs[index].parents[0] as usize);
            let mut candidate = Candidate {
                values: values.into(),
                poses: chain.residues.iter().map(|residue| residue.pose).collect(),
                outcome,
                score: outcome.score,
                shape: Shape::default(),
                attempts: parent.map_or(0, |parent| parent.attempts) + 1,
            };
            if outcome.score.is_finite() {
                attempt.take(&candidate.values);
                candidate.score += self.pack(attempt, &mut candidate.poses)?;
                candidate.shape = Shape::new(&attempt.points[1..attempt.points.len() - 1]);
            }
            Ok(candidate)
        };
        let count = chain.residues.len();
        let piece = rayon::current_num_threads() * (PIECE / (count + count * count / 40)).max(1);
        let piece = if made.is_some() { 4 * piece } else { piece };
        let mut candidates = Vec::with_capacity(jobs.len());
        for start in (0..jobs.len()).step_by(piece) {
            self.interrupt.check()?;
            let indices = (start..jobs.len().min(start + piece)).into_par_iter();
            let done = indices.map_init(|| Attempt::new(chain, field), work);
            candidates.extend(done.collect::<Result<Vec<_>>>()?);
        }
        Ok(candidates)
    }

    /// Chooses the poses of a backbone's side chains, and returns their score with that of all the contacts.
    fn pack(&self, backbone: &Attempt, poses: &mut [u32]) -> Result<f32> {
        let Sampler { body, chain, .. } = self.sampler;
        let mut balls = Vec::with_capacity(SLOTS * poses.len() + chain.sentinels.len());
        for ((index, residue), points) in (0..).zip(&chain.residues).zip(&backbone.points) {
            for slot in
                (0..SLOTS).filter(|slot| (residue.present | residue.placed) >> slot & 1 != 0)
            {
                // A side chain is over three bonds from its own O, and may accept its own N's hydrogen. The ring
                // of a proline is not so far from the O before it.
                let next = chain.residues.get(index as usize + 1);
                let is_apart =
                    slot == SOCKET || (slot == O && next.is_none_or(|it| it.pose == NONE));
                let owner = if is_apart { NONE - 1 } else { index };
                balls.push(Ball {
                    position: points[slot],
                    kind: Kind::ALL[residue.kinds[slot] as usize],
                    owner,
                });
            }
        }
        balls.extend(chain.sentinels.iter().map(|it| Ball {
            position: it.position.into(),
            kind: Kind::ALL[it.label as usize],
            owner: NONE - 1,
        }));
        let packed =
            || (1..).zip(&body.sides).filter(|&(index, _)| chain.residues[index].probes[1] > 0);
        let site = |(index, side): (usize, &'a SideChain)| {
            // A proline's ring is within three bonds of the residue before it.
            let before = if index == 1 && chain.period as usize == body.sides.len() {
                body.sides.len()
            } else {
                index - 1
            };
            Site {
                side,
                frame: backbone.frames[3 * index + 1].affine(),
                wells: side.well_surprises(Some(backbone.phi_psi(index).map(f64::from))),
                ignores: [index as u32, if side.poses.len() == 1 { before as u32 } else { NONE }],
            }
        };
        let sites: Vec<_> = packed().map(site).collect();
        let outside = |_, point, kind| self.field.score(point, kind as u32);
        let mut total = 0.0;
        let chosen =
            Packer { sites: &sites, balls: &balls, outside, is_thorough: false }.pack(|| Ok(()))?;
        let mut atoms = Vec::with_capacity(16 * poses.len());
        let mut chosen = packed().zip(sites.iter().zip(chosen)).peekable();
        for (index, residue) in chain.residues.iter().enumerate() {
            let slots = (0..=CB).chain([SOCKET]).filter(|slot| residue.placed >> slot & 1 != 0);
            let kind = |slot: usize| Kind::ALL[residue.kinds[slot] as usize];
            atoms.extend(slots.map(|slot| (index, backbone.points[index][slot], kind(slot))));
            if let Some((_, (site, (pose, score)))) = chosen.next_if(|it| it.0.0 == index) {
                poses[index] = pose as u32;
                total += score.min(WORST_SIDE);
                // A side chain that does not fit has no contacts to its credit.
                let probes = site.side.probes_of(pose).filter(|_| score < WORST_SIDE);
                atoms.extend(
                    probes.map(|(at, kind)| (index, site.frame.transform_point3a(at), kind)),
                );
            }
        }
        Ok(total + contacts(&atoms, &self.ranking))
    }
}
