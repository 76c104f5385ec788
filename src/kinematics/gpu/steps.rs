//! Shares out the nodes of one tile among a block's threads.

use std::iter;

use super::cells::{BANKS, Cells};
use crate::kinematics::index::{By, Numbered, Slot};

pub(super) const WARP_SIZE: usize = 32;

/// The steps that a thread fetches at once, and the most that it takes along the spine.
pub(super) const CHUNK_STEPS: usize = 4;

/// A *line* is one chunk for each lane of a warp.
pub(super) const LINE_STEPS: usize = CHUNK_STEPS * WARP_SIZE;

/// How a step finds its node's frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// By a bond from this node, which is [within reach](Way::reaches).
    BondFrom(Slot),
    /// By a bond from the node of the step before.
    Bond,
    /// By a jump from the node of the step before.
    Jump,
    /// It is already placed: a segment's head, or a parent that is out of reach.
    Load,
}

impl Way {
    /// How many octets before a node's own its parent's may be.
    const OCTETS_BACK: usize = 2;

    /// Whether a step for `child` can name `parent`.
    pub fn reaches(child: Slot, parent: Slot) -> bool {
        (child.index() / BANKS).wrapping_sub(parent.index() / BANKS) <= Self::OCTETS_BACK
    }
}

/// One node to place.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub slot: Slot,
    /// A later step or generation reads this node's frame from shared memory.
    pub is_kept: bool,
    pub way: Way,
}

impl Step {
    /// The twin of `Step` in `steps.cuh`, which explains the codes.
    fn encode(self, cells: &Cells) -> u16 {
        let cell = cells.of(self.slot);
        let code = match self.way {
            Way::BondFrom(parent) => {
                let octet = cell - cell % BANKS as u16;
                1 + cells.of(parent) + (Way::OCTETS_BACK * BANKS) as u16 - octet
            }
            Way::Bond => 29,
            Way::Jump => 30,
            Way::Load => 31,
        };
        cell | u16::from(self.is_kept) << 10 | code << 11
    }
}

/// Which thread takes each step of a tile, and when.
pub(super) struct Walks<'a> {
    spine: &'a [Step],
    /// The branches of each warp, from the one that has the longest.
    warps: Vec<Schedule<'a>>,
}

impl<'a> Walks<'a> {
    /// A *unit* is all the branches of one spine node, at most [`Units::LONGEST`] steps. It stays in
    /// one thread, so that no two threads add to the same node's wrench.
    ///
    /// A warp runs for as long as its busiest lane, so the longest units go together.
    pub fn new(spine: &'a [Step], units: impl Iterator<Item = &'a [Step]>, warps: usize) -> Self {
        let mut units = Units::new(units);
        let mut schedules: Vec<_> = (0..warps).map(|_| Schedule::default()).collect();
        for (index, schedule) in schedules.iter_mut().enumerate() {
            let lanes_left = (warps - index) * WARP_SIZE;
            let duration = units.longest().max(units.steps_left.div_ceil(lanes_left));
            schedule.fill(&mut units, duration);
        }
        let last = schedules.last_mut().expect("a block has a warp");
        while let Some(unit) = units.take(Units::LONGEST) {
            let lane = (0..WARP_SIZE).min_by_key(|&lane| last.lengths[lane]);
            last.push(lane.expect("a warp has lanes"), unit);
        }
        Self { spine, warps: schedules }
    }

    /// The first warps, which have a line of the spine each.
    fn spine_warps(&self) -> usize {
        self.spine.len().div_ceil(LINE_STEPS)
    }

    /// How many lines of branches each warp has.
    fn lines(&self) -> impl Iterator<Item = usize> {
        self.warps.iter().map(|warp| warp.duration().div_ceil(CHUNK_STEPS))
    }

    /// Where the spine's lines end, and then each warp's lines of branches.
    pub fn line_ends(&self) -> impl Iterator<Item = usize> {
        iter::once(self.spine_warps()).chain(self.lines()).scan(0, |end, lines| {
            *end += lines;
            Some(*end)
        })
    }

    /// Cells for the tile's `count` nodes, such that the steps taken together use different banks.
    pub fn cells(&self, count: usize) -> Cells {
        const PARTIES: usize = WARP_SIZE / BANKS;
        let mut parties = By::from(vec![0; count]);
        for (thread, run) in self.spine.chunks(CHUNK_STEPS).enumerate() {
            for (time, step) in run.iter().enumerate() {
                parties[step.slot] = (thread / BANKS * CHUNK_STEPS + time) as u16;
            }
        }
        let mut first = self.spine_warps() * PARTIES * CHUNK_STEPS;
        for warp in &self.warps {
            for (lane, time, step) in warp.steps().filter(|(.., step)| step.way != Way::Load) {
                parties[step.slot] = (first + time * PARTIES + lane / BANKS) as u16;
            }
            first += warp.duration() * PARTIES;
        }
        Cells::new(&parties)
    }

    /// The line of the runs' ends, each thread's run of the spine, and then each warp's lines.
    /// Zeros fill them up.
    pub fn encode(&self, cells: &Cells) -> Vec<u16> {
        let spine_warps = self.spine_warps();
        let mut first = (1 + spine_warps) * LINE_STEPS;
        let mut words = vec![0; first + self.lines().sum::<usize>() * LINE_STEPS];
        for (thread, run) in self.spine.chunks(CHUNK_STEPS).enumerate() {
            let own = &mut words[LINE_STEPS + thread * CHUNK_STEPS..];
            own.iter_mut().zip(run).for_each(|(word, step)| *word = step.encode(cells));
            let end = Step { is_kept: true, ..run[run.len() - 1] };
            own[run.len() - 1] = end.encode(cells);
            let has_head = run.iter().any(|step| step.way == Way::Load);
            words[thread / spine_warps * CHUNK_STEPS + thread % spine_warps] =
                Step { way: if has_head { Way::Load } else { Way::Jump }, ..end }.encode(cells);
        }
        for (warp, lines) in self.warps.iter().zip(self.lines()) {
            for (lane, time, step) in warp.steps() {
                let chunk = first + time / CHUNK_STEPS * LINE_STEPS + lane * CHUNK_STEPS;
                words[chunk + time % CHUNK_STEPS] = step.encode(cells);
            }
            first += lines * LINE_STEPS;
        }
        words
    }
}

/// One warp's branches.
#[derive(Default)]
struct Schedule<'a> {
    /// Each unit, with its lane and the time of its first step.
    units: Vec<(usize, usize, &'a [Step])>,
    lengths: [usize; WARP_SIZE],
}

impl<'a> Schedule<'a> {
    fn fill(&mut self, units: &mut Units<'a>, duration: usize) {
        for lane in 0..WARP_SIZE {
            while let Some(unit) = units.take(duration - self.lengths[lane]) {
                self.push(lane, unit);
            }
        }
    }

    fn push(&mut self, lane: usize, unit: &'a [Step]) {
        self.units.push((lane, self.lengths[lane], unit));
        self.lengths[lane] += unit.len();
    }

    fn duration(&self) -> usize {
        self.lengths.into_iter().fold(0, usize::max)
    }

    /// Each step, with its lane and time.
    fn steps(&self) -> impl Iterator<Item = (usize, usize, Step)> {
        self.units.iter().flat_map(|&(lane, start, unit)| {
            (start..).zip(unit).map(move |(time, &step)| (lane, time, step))
        })
    }
}

/// The units not yet given out, by length.
struct Units<'a> {
    /// Each unit, and the next of the same length.
    units: Vec<(&'a [Step], Option<u16>)>,
    firsts: [Option<u16>; Units::LONGEST + 1],
    /// A bit for each length that there is.
    lengths: u128,
    steps_left: usize,
}

impl<'a> Units<'a> {
    const LONGEST: usize = 127;

    fn new(units: impl Iterator<Item = &'a [Step]>) -> Self {
        let firsts = [None; Units::LONGEST + 1];
        let mut all = Self { units: Vec::new(), firsts, lengths: 0, steps_left: 0 };
        for unit in units {
            let next = all.firsts[unit.len()].replace(all.units.len() as u16);
            all.units.push((unit, next));
            all.lengths |= 1 << unit.len();
            all.steps_left += unit.len();
        }
        all
    }

    fn longest(&self) -> usize {
        self.lengths.checked_ilog2().unwrap_or(0) as usize
    }

    /// Takes the longest unit that fits in `room`.
    fn take(&mut self, room: usize) -> Option<&'a [Step]> {
        let fitting = u128::MAX >> Self::LONGEST.saturating_sub(room);
        let length = (self.lengths & fitting).checked_ilog2()? as usize;
        let (unit, next) = self.units[usize::from(self.firsts[length]?)];
        self.firsts[length] = next;
        if next.is_none() {
            self.lengths &= !(1 << length);
        }
        self.steps_left -= length;
        Some(unit)
    }
}
