//! One attempt at a loop's backbone: grow it or vary a parent, close it, and relax it. The twin of
//! `attempt.cuh`.
//!
//! The backbone is two *arms*, one from each anchor, which meet at the CA of the `middle` residue. Both give
//! that atom a frame, and the loop is closed when the two agree.

use bytemuck::{Pod, Zeroable};
use glam::Vec3A;

use super::body::{OMEGA, PHI, PSI};
use super::chain::{CARRIERS, Chain, NONE, SG, SLOTS};
use super::field::Field;
use super::frame::{Frame, Random, Turn, turn};

/// What an attempt is to do. Residues count from the anchor before the loop.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub stream: u64,
    /// Whose values it takes before the middle residue, and from there on. `NONE` takes the means.
    pub parents: [u32; 2],
    /// The residues from the first to the last of these are drawn anew. There are none if it runs backwards.
    pub window: [u32; 2],
    pub middle: u32,
    /// How many arms are grown on each side, of which the best pair is kept.
    pub arms: u32,
    /// The most that phi and psi are shaken by, in radians.
    pub shake: f32,
    /// It is given up if its score looks like ending above this.
    pub cutoff: f32,
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Outcome {
    /// That of the backbone and CB. It is infinite if the attempt was given up.
    pub score: f32,
    /// How far the arms are from meeting, or a disulfide from being closed, in ångströms.
    pub error: f32,
}

/// The conformations that jobs start from, one after another.
#[derive(Default)]
pub(super) struct Parents {
    pub values: Vec<f32>,
    /// Each residue's pose, or `NONE`.
    pub poses: Vec<u32>,
}

/// One thread's conformation.
pub(super) struct Attempt<'a> {
    pub chain: &'a Chain,
    pub field: &'a Field,
    pub values: Vec<f32>,
    pub turns: Vec<Turn>,
    pub poses: Vec<u32>,
    /// The last backbone atom of the first arm: the middle residue's CA, or 0 if there is no such arm.
    pub joint: usize,
    pub frames: Vec<Frame>,
    /// The second arm's frame at the joint.
    pub tip: Frame,
    pub points: Vec<[Vec3A; SLOTS]>,
    /// For each frame, the sum of its riders' gradients, and of their moments about the origin.
    pub wrenches: Vec<[Vec3A; 2]>,
    /// For each value: the score's derivative, its last step, and the share of its mobility that it has.
    pub slopes: Vec<f32>,
    pub velocities: Vec<f32>,
    pub eases: Vec<f32>,
    pub screws: Vec<(usize, f32, [Vec3A; 2])>,
}

impl<'a> Attempt<'a> {
    pub fn new(chain: &'a Chain, field: &'a Field) -> Self {
        let (count, zeros) = (chain.residues.len(), vec![0.0; chain.hinges.len()]);
        Self {
            chain,
            field,
            values: zeros.clone(),
            turns: vec![[1.0, 0.0]; zeros.len()],
            poses: vec![NONE; count],
            joint: 0,
            frames: vec![Frame::default(); 3 * count],
            tip: Frame::default(),
            points: chain.residues.iter().map(|residue| residue.points.map(Vec3A::from)).collect(),
            wrenches: vec![[Vec3A::ZERO; 2]; 3 * count],
            slopes: zeros.clone(),
            velocities: zeros.clone(),
            eases: zeros,
            screws: Vec::new(),
        }
    }

    /// Leaves the conformation in `values`.
    pub fn run(&mut self, job: &Job, parents: &Parents) -> Outcome {
        let (chain, count) = (self.chain, self.chain.residues.len());
        let (mut random, middle) = (Random(job.stream), job.middle as usize);
        let [first, last] = job.window.map(|residue| residue as usize);
        for (index, residue) in chain.residues.iter().enumerate() {
            let parent = job.parents[usize::from(index >= middle)];
            for value in (6 * index..6 * index + 6).chain([6 * count + index]) {
                self.values[value] = match parent {
                    NONE => chain.hinges[value].mean,
                    _ => parents.values[parent as usize * 7 * count + value],
                };
            }
            self.poses[index] = match parent == NONE || (first..=last).contains(&index) {
                true => residue.pose,
                false => parents.poses[parent as usize * count + index],
            };
        }
        self.joint = if middle == 0 { 0 } else { 3 * middle + 1 };
        self.eases.fill(1.0);
        if first <= last {
            self.regrow([first, middle, last], job.arms as usize, &mut random);
        }
        for residue in (0..count).filter(|_| job.shake > 0.0) {
            let shaken =
                self.phi_psi(residue).map(|it| it + job.shake * (2.0 * random.uniform() - 1.0));
            self.try_phi_psi(residue, shaken);
        }
        let window = if first < last { 6 * first..6 * last + 6 } else { 0..6 * count };
        self.relax(window, job.cutoff)
    }

    /// Sets the frames, and the points that ride on them, for values that a search has left.
    pub fn take(&mut self, values: &[f32]) {
        self.values.copy_from_slice(values);
        self.joint = if self.chain.ends[0].is_some() { self.frames.len() - 2 } else { 0 };
        self.walk();
        self.place();
    }

    #[inline(always)]
    pub fn length(&self, atom: usize) -> f32 {
        self.chain.residues[atom / 3].lengths[atom % 3]
    }

    /// The frame after that of `atom`.
    #[inline(always)]
    pub fn after(&self, frame: &Frame, atom: usize) -> Frame {
        frame.next(self.turns[2 * atom + 1], self.length(atom), self.turns[2 * atom + 2])
    }

    /// The frame before that of `atom`.
    #[inline(always)]
    pub fn before(&self, frame: &Frame, atom: usize) -> Frame {
        frame.previous(self.turns[2 * atom - 1], self.length(atom - 1), self.turns[2 * atom])
    }

    /// Sets the frames from the values.
    pub fn walk(&mut self) {
        self.turns.iter_mut().zip(&self.values).for_each(|(own, &value)| *own = turn(value));
        if let Some(mut frame) = self.chain.ends[0] {
            for atom in 1..self.joint {
                self.frames[atom] = frame;
                frame = self.after(&frame, atom);
            }
            self.frames[self.joint] = frame;
            self.tip = frame;
        }
        if let Some(mut frame) = self.chain.ends[1] {
            for atom in (self.joint + 1..self.frames.len() - 1).rev() {
                self.frames[atom] = frame;
                frame = self.before(&frame, atom);
            }
            self.tip = frame;
        }
    }

    /// Sets the points from the frames.
    pub fn place(&mut self) {
        let count = self.points.len();
        for (index, (points, residue)) in
            self.points.iter_mut().zip(&self.chain.residues).enumerate()
        {
            let frames = &self.frames[3 * index..][..3];
            for slot in (0..SLOTS).filter(|slot| residue.placed >> slot & 1 != 0) {
                points[slot] = frames[CARRIERS[slot]].point(residue.points[slot]);
            }
            if residue.placed >> SG & 1 != 0 {
                let [cosine, sine] = self.turns[6 * count + index];
                points[SG] += frames[1].vector(residue.swing[0]) * cosine
                    + frames[1].vector(residue.swing[1]) * sine;
            }
        }
    }

    #[inline(always)]
    pub fn phi_psi(&self, residue: usize) -> [f32; 2] {
        [self.values[6 * residue + PHI], self.values[6 * residue + PSI]]
    }

    /// The map of a residue, with the peptide before it as it is.
    #[inline(always)]
    pub fn map(&self, residue: usize) -> u32 {
        let [trans, cis] = self.chain.residues[residue].maps;
        let is_cis = || turn(self.values[6 * residue - 6 + OMEGA])[0] > 0.0;
        if trans != cis && is_cis() { cis } else { trans }
    }

    /// The nearest to `wish` that a residue's hinges let its phi and psi be.
    #[inline(always)]
    pub fn nearest_phi_psi(&self, residue: usize, wish: [f32; 2]) -> [f32; 2] {
        let hinges = &self.chain.hinges[6 * residue..][..6];
        [hinges[PHI].confine(wish[0]), hinges[PSI].confine(wish[1])]
    }

    /// Gives a residue the nearest to these values of phi and psi, and says so, if they are allowed.
    #[inline(always)]
    pub fn try_phi_psi(&mut self, residue: usize, wish: [f32; 2]) -> bool {
        let pair = self.nearest_phi_psi(residue, wish);
        let is_allowed = self.chain.maps.allows(self.map(residue), pair);
        if is_allowed {
            [self.values[6 * residue + PHI], self.values[6 * residue + PSI]] = pair;
        }
        is_allowed
    }
}
