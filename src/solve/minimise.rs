//! Minimising a caller's energy.
//!
//! L-BFGS on torsions crawls along a long chain, where one torsion swings half of it. Here it runs
//! on the atoms' positions instead, with forces reduced to the motions that the mask allows, and
//! each of its steps is carried out as one step of a fit.

use std::collections::VecDeque;

use glam::DVec3;
use rayon::prelude::*;

use super::minimiser::{Descent, Mechanism, Member, Pull, Restraint, Step, descend};
use super::{Interrupt, Outcome, check_positions, default_mask, in_member, require_amount};
use crate::cuda::Device;
use crate::kinematics::Real;
use crate::protein::{MoveMask, Protein};
use crate::{Error, Result};

/// The steps that L-BFGS remembers.
const MEMORY: usize = 16;
/// Holds back motions that need a radian of turning to shift atoms by under 0.1 Å.
const DAMPING: f64 = 0.01;
/// How far the first step asks an atom to go, in ångströms. Later ones may be twice the last.
const FIRST_SHIFT: f64 = 0.1;
/// A step that fails is cut to a third, at most this many times.
const MAX_CUTS: i32 = 16;

/// What [`minimise`] may change, and when it stops.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MinimiseOptions {
    /// What may change. The default is that of [`FitOptions`](super::FitOptions).
    pub mask: MoveMask,
    /// The most steps to try: 2,000 by default.
    pub max_iterations: usize,
    /// It has converged when the forces, less what the fixed geometry bears, are under this on every
    /// atom: 10⁻³ of the energy's unit an ångström by default.
    pub tolerance: f64,
    /// Each distance that holds a closure bond adds this times its stretch squared to the energy: 100
    /// by default, which suits kcal/mol. Use 0 if the energy has bond terms of its own.
    pub closure_weight: f64,
    /// Lets another thread stop the call.
    pub interrupt: Interrupt,
}

impl Default for MinimiseOptions {
    fn default() -> Self {
        Self {
            mask: default_mask(),
            max_iterations: 2000,
            tolerance: 1e-3,
            closure_weight: 100.0,
            interrupt: Interrupt::default(),
        }
    }
}

/// What [`minimise`] did to one protein.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct MinimiseReport {
    /// The caller's energy at the start, without the restraints'.
    pub energy_before: f64,
    /// The same at the end.
    pub energy_after: f64,
    /// How far the worst restrained closure bond is from its length, in ångströms.
    pub closure_stretch: f64,
    /// The steps that were tried.
    pub iterations: usize,
    /// How it ended, which is never [`Outcome::Unreachable`].
    pub outcome: Outcome,
}

/// Moves each protein to a nearby minimum of `energy`, changing only what the mask frees.
///
/// `energy` is given a protein's index in the batch, its atoms' positions, and zeros to add the
/// gradient to. It is called for several proteins at once, from rayon's threads. A trial whose
/// energy or gradient is not finite is refused. `device` and `T` serve as in [`fit`](super::fit).
///
/// ```
/// use kinscan::cuda::Device;
/// use kinscan::protein::Protein;
/// use kinscan::solve::{MinimiseOptions, minimise};
///
/// // Draw the chain's two ends to 10 Å apart.
/// let mut proteins = [Protein::read("data/1ubq.pdb.gz")?];
/// let first = proteins[0].find_atom("A:1".parse()?, "CA")?;
/// let last = proteins[0].find_atom("A:76".parse()?, "CA")?;
/// let spring = |_, positions: &[[f64; 3]], gradient: &mut [[f64; 3]]| {
///     let apart = [0, 1, 2].map(|axis| positions[last][axis] - positions[first][axis]);
///     let length = apart.iter().map(|along| along * along).sum::<f64>().sqrt();
///     gradient[last] = apart.map(|along| 2.0 * (length - 10.0) * along / length);
///     gradient[first] = gradient[last].map(|along| -along);
///     Ok((length - 10.0).powi(2))
/// };
/// minimise::<f64>(&mut proteins, spring, &MinimiseOptions::default(), &Device::Cpu)?;
/// assert!((proteins[0].length([first, last]) - 10.0).abs() < 0.01);
/// # Ok::<(), kinscan::Error>(())
/// ```
///
/// # Errors
/// If `energy` fails or is not finite at the start, an option is out of range, the mask names what
/// a protein lacks, or the GPU fails. No protein has then moved.
pub fn minimise<T: Real>(
    proteins: &mut [Protein],
    energy: impl Fn(usize, &[[f64; 3]], &mut [[f64; 3]]) -> Result<f64> + Sync,
    options: &MinimiseOptions,
    device: &Device,
) -> Result<Vec<MinimiseReport>> {
    require_amount("tolerance", options.tolerance)?;
    require_amount("closure_weight", options.closure_weight)?;
    let prepared = proteins.par_iter().enumerate().map(|(index, protein)| {
        prepare(protein, index, &energy, options).map_err(|it| in_member(it, index, proteins.len()))
    });
    let mut members = prepared.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    descend::<T, _>(&mut members, options.max_iterations, &options.interrupt, device)?;

    let finish = |member: Member<'_, QuasiNewton<'_>>| {
        let outcome = match member.settled {
            true if member.descent.has_converged() => Outcome::Converged,
            true => Outcome::Stalled,
            false => Outcome::IterationLimit,
        };
        let report = MinimiseReport {
            energy_before: member.descent.energy_before,
            energy_after: member.descent.energy_after,
            closure_stretch: member.mechanism.closure_stretch(&member.positions),
            iterations: member.iterations,
            outcome,
        };
        (report, member.positions)
    };
    let (reports, moved): (_, Vec<_>) = members.into_iter().map(finish).unzip();
    for (protein, positions) in proteins.iter_mut().zip(moved) {
        protein.positions_mut().copy_from_slice(&positions);
        protein.reopen_links();
    }
    Ok(reports)
}

type Energy<'a> = &'a (dyn Fn(usize, &[[f64; 3]], &mut [[f64; 3]]) -> Result<f64> + Sync);

fn prepare<'a>(
    protein: &'a Protein,
    index: usize,
    energy: Energy<'a>,
    options: &'a MinimiseOptions,
) -> Result<Member<'a, QuasiNewton<'a>>> {
    check_positions(protein)?;
    let free = protein.free_indices(&options.mask)?;
    let restraints = Restraint::all(protein, true, |_| None);
    let mechanism =
        Mechanism::new(protein, &free, vec![true; protein.positions().len()], restraints);
    let descent = QuasiNewton {
        energy,
        index,
        options,
        energy_before: f64::NAN,
        energy_after: f64::NAN,
        total: f64::INFINITY,
        gradient: Vec::new(),
        history: VecDeque::new(),
        cuts: 0,
        shift_limit: FIRST_SHIFT,
        place: Vec::new(),
        forces: Vec::new(),
    };
    let mut member = Member::new(protein, protein.positions().to_vec(), mechanism, descent);
    member.start_from(protein.internal());
    Ok(member)
}

/// A step `s` that was kept, and the change `y` of the gradient along it.
struct Correction {
    s: Vec<DVec3>,
    y: Vec<DVec3>,
    /// s · y.
    curvature: f64,
}

struct QuasiNewton<'a> {
    energy: Energy<'a>,
    index: usize,
    options: &'a MinimiseOptions,
    energy_before: f64,
    energy_after: f64,
    /// The energy with the restraints'. It is infinite before the first trial.
    total: f64,
    /// The gradient of `total` at a trial just kept, until the next proposal uses it up.
    gradient: Vec<DVec3>,
    history: VecDeque<Correction>,
    cuts: i32,
    shift_limit: f64,
    /// The positions of the last trial that was kept, and the forces there that can move atoms.
    place: Vec<DVec3>,
    forces: Vec<DVec3>,
}

fn dot(one: &[DVec3], other: &[DVec3]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one.dot(*other)).sum()
}

fn add(sum: &mut [DVec3], terms: &[DVec3], scale: f64) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term * scale);
}

fn longest(vectors: &[DVec3]) -> f64 {
    vectors.iter().map(|vector| vector.length_squared()).fold(0.0, f64::max).sqrt()
}

/// The allowed motion that is nearest to moving each atom by `scale` times its entry of `shifts`.
fn follow<'a>(
    mechanism: &'a Mechanism,
    positions: &[[f64; 3]],
    shifts: &[DVec3],
    scale: f64,
    damping: f64,
) -> Step<'a> {
    let pull =
        |(atom, &shift): (usize, &DVec3)| Pull { atom, weight: 1.0, gradient: shift * -scale };
    Step::new(mechanism, positions, shifts.iter().enumerate().map(pull), 0.0, damping)
}

impl QuasiNewton<'_> {
    fn has_converged(&self) -> bool {
        longest(&self.forces) <= self.options.tolerance
    }

    fn learn(&mut self, mechanism: &Mechanism, positions: &[[f64; 3]]) {
        let gradient = std::mem::take(&mut self.gradient);
        let forces = follow(mechanism, positions, &gradient, -1.0, DAMPING).velocities(positions);
        let place: Vec<DVec3> = positions.iter().map(|&position| position.into()).collect();
        let s: Vec<_> = place.iter().zip(&self.place).map(|(new, old)| new - old).collect();
        let y: Vec<_> = self.forces.iter().zip(&forces).map(|(old, new)| old - new).collect();
        let curvature = dot(&s, &y);
        self.shift_limit = (2.0 * longest(&s)).max(FIRST_SHIFT);
        if curvature > 0.0 {
            self.history.truncate(MEMORY - 1);
            self.history.push_front(Correction { s, y, curvature });
        } else {
            self.history.clear();
        }
        (self.place, self.forces) = (place, forces);
    }

    /// The two-loop recursion of L-BFGS (Nocedal, 1980).
    fn direction(&self) -> Vec<DVec3> {
        let mut direction = self.forces.clone();
        let mut shares = Vec::with_capacity(MEMORY);
        for correction in &self.history {
            let share = dot(&correction.s, &direction) / correction.curvature;
            add(&mut direction, &correction.y, -share);
            shares.push(share);
        }
        let scale = match self.history.front() {
            Some(last) => last.curvature / dot(&last.y, &last.y),
            None => self.shift_limit / longest(&self.forces),
        };
        direction.iter_mut().for_each(|shift| *shift *= scale);
        for (correction, share) in self.history.iter().zip(shares).rev() {
            let excess = dot(&correction.y, &direction) / correction.curvature;
            add(&mut direction, &correction.s, share - excess);
        }
        direction
    }
}

impl Descent for QuasiNewton<'_> {
    fn judge(&mut self, mechanism: &Mechanism, positions: &[[f64; 3]]) -> Result<bool> {
        let mut gradient = vec![[0.0; 3]; positions.len()];
        let energy = (self.energy)(self.index, positions, &mut gradient)?;
        let mut gradient: Vec<DVec3> = gradient.into_iter().map(DVec3::from).collect();
        let weight = self.options.closure_weight;
        for restraint in &mechanism.restraints {
            let (stretch, direction) = restraint.stretch(positions);
            gradient[restraint.atoms[0]] += direction * (2.0 * weight * stretch);
            gradient[restraint.atoms[1]] -= direction * (2.0 * weight * stretch);
        }
        let total = energy + weight * mechanism.strain(positions);
        let finite = total.is_finite() && dot(&gradient, &gradient).is_finite();
        if self.total.is_infinite() {
            if !finite {
                let index = self.index;
                let cause = format!(
                    "the energy of protein {index} or its gradient is not finite at the start"
                );
                return Err(Error::InvalidInput(cause));
            }
            self.energy_before = energy;
        }
        if !finite || total >= self.total {
            self.cuts += 1;
            return Ok(false);
        }
        (self.energy_after, self.total, self.gradient, self.cuts) = (energy, total, gradient, 0);
        Ok(true)
    }

    fn propose(&mut self, mechanism: &Mechanism, positions: &[[f64; 3]]) -> Option<Vec<f64>> {
        if self.cuts == 0 {
            self.learn(mechanism, positions);
        }
        if self.cuts > MAX_CUTS && !self.history.is_empty() {
            self.history.clear();
            self.cuts = 0;
        }
        if self.cuts > MAX_CUTS || self.has_converged() {
            return None;
        }
        let direction = self.direction();
        let scale = (self.shift_limit / longest(&direction)).min(1.0) / 3_f64.powi(self.cuts);
        // As in a fit, a long step is damped more, so that it bends the chain and does not crumple it.
        let damping = DAMPING.max((scale * longest(&direction)).powi(2));
        Some(follow(mechanism, positions, &direction, scale, damping).joint_steps())
    }
}
