//! The search: rounds of attempts, each starting from the best distinct conformations so far.
//!
//! The first attempts grow whole loops. Later ones redraw a few residues of a parent, or join two. The
//! parents are kept far apart at first and nearer later, as in conformational space annealing (Lee, Scheraga
//! and Rackovsky, 1997). Every random choice follows from the seed and the attempt's number.

use rayon::prelude::*;

use super::CloseOptions;
use super::attempt::Job;
use super::chain::{Chain, NONE};
use super::distinct::Chosen;
use super::frame::Random;
use super::grow::MOST_ARMS;
use super::sampler::{Candidate, Engine, Finished, Sampler};
use crate::Result;
use crate::cuda::Device;
use crate::protein::modelling::clashes::ClashCounter;

/// At an effort of 1, a loop of 12 residues gets this many attempts times the square root of the count. Up to as
/// many again follow, while too few conformations are free of clashes.
const ATTEMPTS: f64 = 2400.0;
/// The share of the attempts that grow whole loops, and the rounds that the rest are spread over. A round takes
/// a GPU as long as its slowest attempt, so they are few.
const FRESH_SHARE: f64 = 0.25;
const ROUNDS: f64 = 10.0;
/// A round's attempts for each parent.
const CHILDREN: usize = 16;
/// The RMSD between parents in the first round and in the last, in ångströms, for 12 residues.
const PARENT_SPACING: [f32; 2] = [2.5, 0.6];
/// The least RMSD of the second conformation that is returned from the first, and of the last from all the others,
/// for 12 residues. The best shapes are thus given in detail, and many others in outline, since the score may be wrong.
const SPACING: [f32; 2] = [0.5, 1.5];
/// How much worse than its parent's a backbone may look like ending.
const LENIENCY: f32 = 9.0;
/// The search ends if no loop closes in this many residues' worth of attempts.
const PATIENCE: f64 = 60_000.0;
/// The most attempts in memory at a time.
const BATCH: usize = 1 << 16;

/// The cost of an attempt, in residues. The pairs of a long loop add to it.
fn cost(chain: &Chain) -> f64 {
    let count = chain.residues.len() as f64;
    count + count * count / 12.0
}

/// How far a loop's conformations lie apart, over how far those of 12 residues do.
fn scale(chain: &Chain) -> f32 {
    ((chain.residues.len() - 2) as f32 / 12.0).powf(0.7)
}

/// A job that grows the whole loop, or else varies `parents`.
fn job(chain: &Chain, mut random: Random, parents: &[&Candidate], cutoff: f32) -> Job {
    let last = chain.residues.len() - 1;
    let mut job = Job {
        stream: random.bits(),
        parents: [NONE; 2],
        window: [0, last as u32],
        middle: 0,
        arms: if last > 40 { 6 } else { MOST_ARMS as u32 },
        shake: 0.0,
        cutoff,
    };
    let [mut first, mut end] = [0, last];
    if !parents.is_empty() {
        let (kind, [one, other]) =
            (random.uniform(), [(); 2].map(|()| random.uniform().powi(2) * parents.len() as f32));
        job.parents = [one as u32, if kind < 0.2 { other } else { one } as u32];
        job.cutoff = job
            .parents
            .map(|it| parents[it as usize].outcome.score)
            .into_iter()
            .fold(f32::MIN, f32::max)
            + LENIENCY;
        let len = (2 + random.below(6)).min(last + 1);
        first = random.below(last + 2 - len);
        end = first + len - 1;
        job.arms = 4 + random.below(20) as u32;
        if kind > 0.85 {
            job.shake = 0.3 * random.uniform();
        }
    }
    // A tail is one arm, which ends at a residue that is not there.
    let middle;
    [first, middle, end] = match chain.ends.map(|end| end.is_some()) {
        [true, true] => [first, ((first + end + random.below(2)) / 2).clamp(1, last - 1), end],
        [true, false] => [first, last, last],
        _ => [0, 0, end],
    };
    job.middle = middle as u32;
    job.window = if job.shake > 0.0 { [1, 0] } else { [first as u32, end as u32] };
    job
}

struct Search<'a> {
    engine: Engine<'a>,
    options: &'a CloseOptions,
    counter: ClashCounter<'a>,
    count: usize,
}

impl Sampler {
    /// `count` conformations, or fewer if the loop is hopeless. Some may clash or be open.
    pub fn search(
        &self,
        count: usize,
        options: &CloseOptions,
        device: &Device,
    ) -> Result<Vec<Finished>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let each = 16 * self.body.own.len() + 2000;
        crate::check_memory(
            format!("keeping {count} conformations"),
            (count as u64).saturating_mul(each as u64),
        )?;
        let (engine, counter) = (
            Engine::new(self, device, &options.interrupt)?,
            self.clashes.counter(options.clash_distance),
        );
        let mut search = Search { engine, options, counter, count };
        if options.effort > 0.0 { search.best() } else { search.independent() }
    }
}

fn attempts(chain: &Chain, count: usize, effort: f64) -> f64 {
    // A short loop has less to search, and a long one gets about twice the time of one of 12 residues.
    let len = (chain.residues.len() - 2) as f64;
    let size = ((len + 1.0) / 13.0).powi(2).min(60.0 / cost(chain));
    (effort * size * ATTEMPTS * (count as f64 + 3.0).sqrt()).max(3.0 * count as f64)
}

impl Search<'_> {
    fn finish(&self, candidate: &Candidate) -> Finished {
        self.engine.sampler.finish(candidate, self.options.tolerance, &self.counter)
    }

    fn is_sound(&self, conformation: &Finished) -> bool {
        conformation.clashes == 0 && conformation.error <= self.options.tolerance
    }

    fn best(&mut self) -> Result<Vec<Finished>> {
        let (chain, options) = (&self.engine.sampler.chain, self.options);
        let total = attempts(chain, self.count, options.effort).max(400.0);
        let fresh = (FRESH_SHARE * total) as usize;
        let round = ((total - fresh as f64) / ROUNDS).ceil() as usize;
        let most_parents = (round / CHILDREN).clamp(8, 2000);
        let [wide, narrow] = PARENT_SPACING;
        let (mut closed, mut open) = (Vec::<Candidate>::new(), Vec::<Candidate>::new());
        let (mut parents, mut made, mut due) = (Vec::<usize>::new(), 0, total);
        loop {
            let chosen: Vec<&Candidate> = parents.iter().map(|&index| &closed[index]).collect();
            let worst = chosen.iter().map(|it| it.outcome.score).fold(f32::MIN, f32::max);
            let cutoff = if chosen.len() < most_parents { f32::INFINITY } else { worst };
            let size = if made < fresh { fresh - made } else { round }.min(BATCH);
            // Until a loop closes, rounds are no longer than the patience.
            let size = if closed.is_empty() {
                size.min((PATIENCE / cost(chain)) as usize + 1)
            } else {
                size
            };
            let jobs = (0..size).map(|index| {
                let random = Random::of(options.seed, &[options.first, (made + index) as u64]);
                job(chain, random, if made < fresh { &[] } else { &chosen }, cutoff)
            });
            let mut jobs: Vec<Job> = jobs.collect();
            // A GPU's neighbouring threads then take the same turns.
            jobs.sort_by_key(|job| (job.window[1].wrapping_sub(job.window[0]), job.arms));
            let known = closed.len();
            for candidate in self.engine.run(&jobs, &chosen)? {
                if candidate.score.is_finite() {
                    closed.push(candidate)
                } else {
                    open.push(candidate)
                }
            }
            made += size;
            open.sort_by(|one, other| one.outcome.error.total_cmp(&other.outcome.error));
            open.truncate(self.count);

            parents.extend(known..closed.len());
            if closed.len() > 8 * self.count + 4 * BATCH {
                closed.sort_by(|one, other| one.score.total_cmp(&other.score));
                closed.truncate(closed.len() / 2);
                parents = (0..closed.len()).collect();
            }
            let share = (made as f64 / total).min(1.0);
            let spacing = scale(chain) * (wide + share as f32 * (narrow - wide));
            parents.sort_by(|&one, &other| closed[one].score.total_cmp(&closed[other].score));
            let mut shapes = Chosen::default();
            parents.retain(|&index| {
                let stays = shapes.len() < most_parents
                    && options.interrupt.check().is_ok()
                    && shapes.admits(&closed[index].shape, spacing, 0);
                stays.then(|| shapes.add(closed[index].shape.clone())).is_some()
            });
            options.report(share);

            let is_hopeless = closed.is_empty() && made as f64 * cost(chain) >= PATIENCE;
            if is_hopeless || (made as f64 >= due && !closed.is_empty()) {
                due += total / 2.0;
                let mut found = self.choose(&closed)?;
                let is_enough =
                    found.len() == self.count && found.iter().all(|it| self.is_sound(it));
                if is_enough || is_hopeless || made as f64 >= 2.0 * total {
                    found.par_extend(
                        open.par_iter().take(self.count - found.len()).map(|it| self.finish(it)),
                    );
                    options.report(1.0);
                    return Ok(found);
                }
            }
        }
    }

    /// The best that are distinct and free of clashes, and after them, if need be, those that clash least.
    fn choose(&self, closed: &[Candidate]) -> Result<Vec<Finished>> {
        let mut order: Vec<&Candidate> = closed.iter().collect();
        order.par_sort_by(|one, other| one.score.total_cmp(&other.score));
        let (mut shapes, mut found, mut spoilt) = (Chosen::default(), Vec::new(), Vec::new());
        let first = SPACING[0];
        let last = (scale(&self.engine.sampler.chain) * SPACING[1]).max(first);
        // Each pass asks for less, among those that the one before left.
        let wide = (0..).map(|times| last / 1.5_f32.powi(times)).take_while(|&it| it > first);
        for widest in wide.chain([first, first / 2.0, first / 4.0, first / 8.0, 0.0]) {
            // A little more, for what polishing moves.
            let spacing = |rank: usize| {
                1.01 * widest.min(first + (last - first) * rank as f32 / self.count as f32)
            };
            let mut left = Vec::new();
            for piece in order.chunks((self.count / 4).clamp(32, 256)) {
                if found.len() == self.count {
                    break;
                }
                self.options.interrupt.check()?;
                let known = shapes.len();
                let finish = |it: &&Candidate| {
                    shapes.admits(&it.shape, spacing(known), 0).then(|| self.finish(it))
                };
                for (&candidate, finished) in
                    piece.iter().zip(piece.par_iter().map(finish).collect::<Vec<_>>())
                {
                    match finished {
                        Some(finished) if !self.is_sound(&finished) => spoilt.push(finished),
                        Some(finished)
                            if found.len() < self.count
                                && shapes.admits(&candidate.shape, spacing(known), known) =>
                        {
                            shapes.add(candidate.shape.clone());
                            found.push(finished);
                        }
                        _ => left.push(candidate),
                    }
                }
            }
            order = left;
        }
        found.sort_by(|one, other| one.score.total_cmp(&other.score));
        spoilt.sort_by_key(|it| (it.error > self.options.tolerance, it.clashes));
        found.extend(spoilt.into_iter().take(self.count - found.len()));
        Ok(found)
    }

    /// For each number, its first attempt that is closed and free of clashes, or else its best.
    fn independent(&mut self) -> Result<Vec<Finished>> {
        let (chain, options) = (&self.engine.sampler.chain, self.options);
        let (mut found, mut spent, mut has_closed) = (Vec::with_capacity(self.count), 0.0, false);
        let batch = BATCH.min((PATIENCE / cost(chain)) as usize * 8).max(1);
        while found.len() < self.count {
            let size =
                (self.count - found.len()).min(if has_closed { batch } else { batch.div_ceil(8) });
            let mut best: Vec<Option<Finished>> = vec![None; size];
            let (mut pending, mut tried): (Vec<usize>, u32) = ((0..size).collect(), 0);
            while !pending.is_empty()
                && tried < options.max_attempts
                && (has_closed || spent < PATIENCE)
            {
                // The few that are left take several attempts at a time, of which the first sound one counts.
                let each = (1 + tried / 2)
                    .min((batch / pending.len()).max(1) as u32)
                    .min(options.max_attempts - tried);
                let jobs = pending.iter().flat_map(|&index| {
                    let number = options.first.wrapping_add((found.len() + index) as u64);
                    (tried..tried + each).map(move |it| {
                        job(
                            chain,
                            Random::of(options.seed, &[number, it.into(), 0]),
                            &[],
                            f32::INFINITY,
                        )
                    })
                });
                let made = self.engine.run(&jobs.collect::<Vec<_>>(), &[])?;
                spent += made.len() as f64 * cost(chain);
                has_closed |= made.iter().any(|it| it.score.is_finite());
                let made: Vec<Finished> = made.par_iter().map(|it| self.finish(it)).collect();
                for (place, finished) in made.into_iter().enumerate() {
                    let (known, attempt) = (
                        &mut best[pending[place / each as usize]],
                        tried + place as u32 % each + 1,
                    );
                    let rank = |it: &Finished| (it.error.max(options.tolerance), it.clashes);
                    if known.as_ref().is_none_or(|known| rank(&finished) < rank(known)) {
                        let attempts =
                            if self.is_sound(&finished) { attempt } else { options.max_attempts };
                        *known = Some(Finished { attempts, ..finished });
                    }
                }
                pending.retain(|&index| !best[index].as_ref().is_some_and(|it| self.is_sound(it)));
                tried += each;
            }
            found.extend(best.into_iter().flatten());
            options.report(found.len() as f64 / self.count as f64);
            if !has_closed && spent >= PATIENCE {
                break;
            }
        }
        Ok(found)
    }
}
