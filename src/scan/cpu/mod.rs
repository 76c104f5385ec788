//! The scan on CPU threads, in a single pass over memory.
//!
//! Merge path cuts the work into tiles, whose size depends only on the size of a value. Threads take
//! the tiles in order. A thread first does the work that needs no earlier tile, and publishes the
//! tile's aggregate. That leaves the tile's part of a segment that began in an earlier tile.
//!
//! That part needs a *carry*: the fold of the aggregates since its segment began. They are always
//! folded from left to right, so every bit of the result is the same for any number of threads.
//!
//! A thread whose carry is not ready takes another tile, and never blocks. So a slow, descheduled
//! or panicking thread cannot hang the others, and the caller's closures may use rayon themselves.

#[cfg(target_arch = "x86_64")]
mod matrix;
mod slots;
mod tile;
mod tiling;

use std::collections::VecDeque;
use std::hint::spin_loop;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;

#[cfg(target_arch = "x86_64")]
pub(super) use self::matrix::matrix_product;
pub(super) use self::slots::Slots;
use self::tile::TileScan;
pub(super) use self::tile::{Rest, Tiles};
pub(super) use self::tiling::{Stretch, Tiling};
use super::{Operator, Position, Scan, Segments, Value};
use crate::Result;

/// When no tiles are left to take, a thread polls this long for the carries that it lacks, so that it
/// can finish its own tiles while they are in its cache. The carries come within the time of a few
/// tiles, unless another thread has been descheduled.
const PATIENCE: Duration = Duration::from_micros(100);

pub(super) fn scan<T: Value, O: Operator<T>>(
    scan: &Scan<'_, T, O>,
    segments: &Segments<'_>,
    load: impl Fn(Position) -> T + Sync + Copy,
    store: impl Fn(Position, T) + Sync + Copy,
) -> Result<()> {
    let start = scan.start_value(segments.segment_count())?;
    if scan.reversed {
        run(&TileScan::<_, _, _, _, true>::new(scan, segments, start, load, store));
    } else {
        run(&TileScan::<_, _, _, _, false>::new(scan, segments, start, load, store));
    }
    Ok(())
}

/// Works through the tiles on the current pool.
pub(super) fn run<T: Clone + Send + Sync>(tiles: &dyn Tiles<T>) {
    let team = Team {
        tiles,
        size: rayon::current_num_threads().min(tiles.count().div_ceil(2)),
        next: AtomicUsize::new(0),
        aggregates: (0..tiles.count()).map(|_| OnceLock::new()).collect(),
        unfinished: Mutex::default(),
    };
    if team.size > 1 {
        rayon::in_place_scope(|scope| team.recruit_and_work(scope, 0));
    } else {
        team.work();
    }

    let mut unfinished = team.unfinished.into_inner().unwrap_or_else(PoisonError::into_inner);
    if !unfinished.is_empty() {
        unfinished.sort_unstable_by_key(|rest| rest.tile);
        let mut fold = Fold::default();
        let carries: Vec<T> = (unfinished.iter())
            .map(|rest| fold.carry(tiles, &team.aggregates, rest).expect("every tile has begun"))
            .collect();
        unfinished.par_iter().zip(carries).for_each(|(rest, carry)| tiles.finish(rest, carry));
    }
}

struct Team<'a, T> {
    tiles: &'a dyn Tiles<T>,
    size: usize,
    next: AtomicUsize,
    /// Set for each tile whose last segment goes on into the next.
    aggregates: Vec<OnceLock<T>>,
    unfinished: Mutex<Vec<Rest<T>>>,
}

impl<T: Clone + Send + Sync> Team<'_, T> {
    /// Members wake one another in a tree, as waking a thread takes about as long as a tile.
    fn recruit_and_work<'s>(&'s self, scope: &rayon::Scope<'s>, member: usize) {
        const RECRUITS: usize = 3;
        for recruit in (RECRUITS * member + 1..self.size).take(RECRUITS) {
            if self.next.load(Ordering::Relaxed) < self.aggregates.len() {
                scope.spawn(move |scope| self.recruit_and_work(scope, recruit));
            }
        }
        self.work();
    }

    fn work(&self) {
        let mut waiting = VecDeque::new();
        let mut fold = Fold::default();
        let mut finish_ready = |waiting: &mut VecDeque<Rest<T>>| {
            while let Some(rest) = waiting.front()
                && let Some(carry) = fold.carry(self.tiles, &self.aggregates, rest)
            {
                self.tiles.finish(rest, carry);
                waiting.pop_front();
            }
        };
        loop {
            let tile = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(slot) = self.aggregates.get(tile) else { break };
            let (aggregate, rest) = self.tiles.begin(tile);
            if let Some(aggregate) = aggregate {
                slot.get_or_init(|| aggregate);
            }
            waiting.extend(rest);
            finish_ready(&mut waiting);
        }
        if !waiting.is_empty() {
            let since = Instant::now();
            while !waiting.is_empty() && since.elapsed() < PATIENCE {
                spin_loop();
                finish_ready(&mut waiting);
            }
            self.unfinished.lock().unwrap_or_else(PoisonError::into_inner).extend(waiting);
        }
    }
}

/// One thread's fold of the published aggregates, kept from tile to tile.
struct Fold<T> {
    /// The first tile that is not in `carry`.
    next: usize,
    carry: Option<T>,
}

impl<T> Default for Fold<T> {
    fn default() -> Self {
        Self { next: 0, carry: None }
    }
}

impl<T: Clone> Fold<T> {
    /// The carry into `rest`, if all of it has been published. Tiles must come in rising order.
    fn carry(
        &mut self,
        tiles: &dyn Tiles<T>,
        aggregates: &[OnceLock<T>],
        rest: &Rest<T>,
    ) -> Option<T> {
        if self.next <= rest.head_tile {
            *self = Self { next: rest.head_tile, carry: None };
        }
        while self.next < rest.tile {
            let later = aggregates[self.next].get()?;
            self.carry = Some(match self.carry.take() {
                Some(earlier) => tiles.combine(earlier, later),
                None => later.clone(),
            });
            self.next += 1;
        }
        self.carry.clone()
    }
}
