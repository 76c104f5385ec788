//! Shares out the nodes of one tile among a block's threads.

use bytemuck::{Pod, Zeroable};

use crate::kinematics::index::Slot;

pub(super) const WARP_SIZE: usize = 32;

/// The steps that a thread fetches at once, and the most that it takes along the spine.
pub(super) const CHUNK_STEPS: usize = 4;

/// Shared memory serves this many lanes' 16-byte accesses at once, if their slots differ modulo it.
const BANKS: usize = 8;

/// One node to place. The twin of `Step` in `tile.cuh`, which explains the codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Step(u16);

impl Step {
    pub const BOND: u16 = 1;
    pub const JUMP: u16 = 30;
    pub const LOAD: u16 = 31;
    const IDLE: Self = Self(0);

    pub fn new(slot: Slot, is_kept: bool, code: u16) -> Self {
        Self(slot.0 | u16::from(is_kept) << 10 | code << 11)
    }

    fn bank(self) -> usize {
        usize::from(self.0) % BANKS
    }
}

/// One chunk of steps for each lane of a warp.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Line([[Step; CHUNK_STEPS]; WARP_SIZE]);

impl Line {
    const IDLE: Self = Self([[Step::IDLE; CHUNK_STEPS]; WARP_SIZE]);
}

/// Gives each thread the next run of the spine.
pub(super) fn spine_lines(spine: &[Step]) -> impl Iterator<Item = Line> {
    spine.chunks(CHUNK_STEPS * WARP_SIZE).map(|steps| {
        let mut line = Line::IDLE;
        line.0.as_flattened_mut()[..steps.len()].copy_from_slice(steps);
        line
    })
}

/// Gives each of `warps` warps its lines of branches. A *unit* is all the branches of one spine
/// node, at most [`Units::LONGEST`] steps. It stays in one thread, so that no two threads add to
/// the same node's wrench.
///
/// A warp runs for as long as its busiest lane, so the longest units go together. Lanes that
/// share the banks are given units in different banks where there is a choice.
pub(super) fn branch_lines<'a>(
    units: impl Iterator<Item = &'a [Step]>,
    warps: usize,
) -> Vec<Vec<Line>> {
    let mut units = Units::new(units);
    let mut schedules: Vec<_> = (0..warps).map(|_| Schedule::default()).collect();
    for (index, schedule) in schedules.iter_mut().enumerate() {
        let lanes_left = (warps - index) * WARP_SIZE;
        let duration = units.longest().max(units.steps_left.div_ceil(lanes_left));
        schedule.fill(&mut units, duration);
    }
    let last = schedules.last_mut().expect("a block has a warp");
    while units.steps_left > 0 {
        let shortest = last.lengths.iter().min().expect("a warp has lanes");
        last.fill_to(&mut units, shortest + 1);
    }
    schedules.into_iter().map(|schedule| schedule.lines).collect()
}

/// One warp's steps.
#[derive(Default)]
struct Schedule {
    lines: Vec<Line>,
    lengths: [usize; WARP_SIZE],
    /// For each step and each group of lanes that share the banks, a bit for each bank in use.
    busy: Vec<[u8; WARP_SIZE / BANKS]>,
}

impl Schedule {
    fn fill(&mut self, units: &mut Units, duration: usize) {
        for lane in 0..WARP_SIZE {
            while let Some(unit) =
                units.take(duration.saturating_sub(self.lengths[lane]), self.busy_banks(lane))
            {
                self.push(lane, unit);
            }
        }
    }

    /// Gives one more unit to each lane that has fewer than `least` steps.
    fn fill_to(&mut self, units: &mut Units, least: usize) {
        for lane in 0..WARP_SIZE {
            if self.lengths[lane] < least
                && let Some(unit) = units.take(Units::LONGEST, self.busy_banks(lane))
            {
                self.push(lane, unit);
            }
        }
    }

    fn busy_banks(&self, lane: usize) -> u8 {
        self.busy.get(self.lengths[lane]).map_or(0, |banks| banks[lane / BANKS])
    }

    fn push(&mut self, lane: usize, unit: &[Step]) {
        let (start, end) = (self.lengths[lane], self.lengths[lane] + unit.len());
        if end > self.busy.len() {
            self.busy.resize(end, Default::default());
            self.lines.resize(end.div_ceil(CHUNK_STEPS), Line::IDLE);
        }
        for (time, &step) in (start..).zip(unit) {
            self.lines[time / CHUNK_STEPS].0[lane][time % CHUNK_STEPS] = step;
            self.busy[time][lane / BANKS] |= 1 << step.bank();
        }
        self.lengths[lane] = end;
    }
}

/// The units not yet given out, by the bank of their first step and by length.
struct Units<'a> {
    /// Each unit, and the next of the same bank and length.
    units: Vec<(&'a [Step], Option<u16>)>,
    firsts: [[Option<u16>; Units::LONGEST + 1]; BANKS],
    /// For each bank, a bit for each length that it has.
    lengths: [u128; BANKS],
    steps_left: usize,
}

impl<'a> Units<'a> {
    const LONGEST: usize = 127;

    fn new(units: impl Iterator<Item = &'a [Step]>) -> Self {
        let firsts = [[None; Units::LONGEST + 1]; BANKS];
        let mut all = Self { units: Vec::new(), firsts, lengths: [0; BANKS], steps_left: 0 };
        for unit in units {
            let bank = unit[0].bank();
            let next = all.firsts[bank][unit.len()].replace(all.units.len() as u16);
            all.units.push((unit, next));
            all.lengths[bank] |= 1 << unit.len();
            all.steps_left += unit.len();
        }
        all
    }

    fn longest(&self) -> usize {
        self.lengths.iter().max().and_then(|lengths| lengths.checked_ilog2()).unwrap_or(0) as usize
    }

    /// Takes the longest unit that fits in `room`, from a bank that is not `busy` if one has any.
    fn take(&mut self, room: usize, busy: u8) -> Option<&'a [Step]> {
        let fitting = u128::MAX >> Self::LONGEST.saturating_sub(room);
        let choice = |bank: usize| {
            let length = (self.lengths[bank] & fitting).checked_ilog2()? as usize;
            Some((busy >> bank & 1 == 0, length, bank))
        };
        let (_, length, bank) = (0..BANKS).filter_map(choice).max()?;
        let (unit, next) = self.units[usize::from(self.firsts[bank][length]?)];
        self.firsts[bank][length] = next;
        if next.is_none() {
            self.lengths[bank] &= !(1 << length);
        }
        self.steps_left -= length;
        Some(unit)
    }
}
