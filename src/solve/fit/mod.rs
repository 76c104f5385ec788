//! Fitting proteins to target coordinates, by Levenberg–Marquardt.

mod align;
mod flat;
mod ligands;
mod pairing;
mod riders;
mod start;
mod symmetry;
mod target;

use glam::DVec3;
use rayon::prelude::*;

use super::minimiser::{Descent, Mechanism, Member, Pull, Restraint, Step, descend};
use super::{Interrupt, Outcome, check_positions, default_mask, in_member, require_amount};
use crate::Result;
use crate::cuda::Device;
use crate::error::check_length;
use crate::kinematics::Real;
use crate::protein::{Freedom, MoveMask, Protein};
use flat::Flat;
pub use pairing::{PairBy, Pairing};
use symmetry::Symmetries;
pub use target::Target;

/// The damping's bounds, in square ångströms a square radian.
const DAMPING: [f64; 2] = [1e-4, 1e15];
/// A fit has settled after this many steps in a row that each change less than the tolerance.
const QUIET_STEPS: u32 = 3;
/// A fit that has settled goes on with better-matched atoms only if it has this many steps left.
const LEAST_STEPS: usize = 50;

/// What [`fit`] may change, and when it stops.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FitOptions {
    /// What may change. By default the named torsions, the rotatable bonds and amides of ligands, the
    /// end carbonyls, and the placement of each chain, ligand and piece after a gap. An omega or amide
    /// turns only if the target has its C, O, N or H, or the mask frees it by name.
    pub mask: MoveMask,
    /// The most steps to try: 500 by default.
    pub max_iterations: usize,
    /// It has settled when steps change the RMSD by less than this: 10⁻⁴ Å by default, or that
    /// share of an RMSD over 1 Å.
    pub tolerance: f64,
    /// A fit that settles with a larger RMSD is [`Outcome::Unreachable`]: 0.5 Å by default.
    pub reach: f64,
    /// The weight of each distance that holds a closure bond, where the mean target atom has 1: 100
    /// by default. With 0, rings and disulfides may open.
    pub closure_weight: f64,
    /// Lets another thread stop the call.
    pub interrupt: Interrupt,
}

impl Default for FitOptions {
    fn default() -> Self {
        let mask = default_mask().free(Freedom::Rotatable).free(Freedom::Amides);
        Self {
            mask,
            max_iterations: 500,
            tolerance: 1e-4,
            reach: 0.5,
            closure_weight: 100.0,
            interrupt: Interrupt::default(),
        }
    }
}

/// What [`fit`] did to one protein. Distances are in ångströms.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FitReport {
    /// The weighted RMSD from the target as the protein stood, with no superposition.
    pub rmsd_before: f64,
    /// The same afterwards.
    pub rmsd_after: f64,
    /// The largest distance of an atom from its target.
    pub max_deviation: f64,
    /// How far the worst restrained closure bond is from its length.
    pub closure_stretch: f64,
    /// The steps that were tried.
    pub iterations: usize,
    /// How it ended, which is never [`Outcome::Stalled`].
    pub outcome: Outcome,
}

/// Moves each protein as near to its target as the mask allows, in the least-squares sense.
///
/// The forward passes run on `device` in `T`, for the whole batch at once. Each step is solved on a
/// CPU thread in `f64`, in time linear in the protein's size. Atoms that no free number moves keep
/// their exact positions, as do chains that have no target and no bond to one. A ligand, ion or water
/// with no target rides with the residues around it, if its placement is free.
///
/// ```
/// use kinscan::cuda::Device;
/// use kinscan::protein::{Edit, Protein};
/// use kinscan::solve::{FitOptions, Outcome, Target, fit};
///
/// let crystal = Protein::read("data/1ubq.pdb.gz")?;
/// let mut bent = [crystal.clone()];
/// bent[0].edit(&[Edit::TurnTorsion("A:30:psi".parse()?, 1.0)])?;
/// let target = Target::by_label(&bent[0], crystal.structure())?;
/// let report = fit::<f64>(&mut bent, &[target], &FitOptions::default(), &Device::Cpu)?[0];
/// assert!(report.outcome == Outcome::Converged && report.rmsd_after < 1e-6);
/// # Ok::<(), kinscan::Error>(())
/// ```
///
/// # Errors
/// Unless there is a target for each protein, with atoms that it has; if an option is out of range
/// or the mask names what a protein lacks; or if the GPU fails. No protein has then moved.
pub fn fit<T: Real>(
    proteins: &mut [Protein],
    targets: &[Target],
    options: &FitOptions,
    device: &Device,
) -> Result<Vec<FitReport>> {
    check_length("targets", targets.len(), proteins.len())?;
    require_amount("tolerance", options.tolerance)?;
    require_amount("reach", options.reach)?;
    require_amount("closure_weight", options.closure_weight)?;
    let prepared =
        proteins.par_iter().zip(targets).enumerate().map(|(index, (protein, target))| {
            prepare(protein, target, options)
                .map_err(|error| in_member(error, index, targets.len()))
        });
    let mut members = prepared.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    descend::<T, _>(&mut members, options.max_iterations, &options.interrupt, device)?;

    // The informed start can mislead. Where it has, the protein's own conformation gets its turn.
    for (member, protein) in members.iter_mut().zip(&*proteins) {
        if member.descent.cost > member.descent.cost_at(&member.mechanism, protein.positions()) {
            member.descent.restart();
            member.start_from(protein.internal());
        }
    }
    descend::<T, _>(&mut members, options.max_iterations, &options.interrupt, device)?;

    // Only now is it plain which of some symmetric atoms lies nearer to which goal.
    for member in members.iter_mut().filter(|member| member.settled) {
        let LeastSquares { target, symmetries, goal, .. } = &mut member.descent;
        if symmetries.match_by_distance(&member.positions, goal) {
            target.set_goals(goal);
            if member.iterations + LEAST_STEPS <= options.max_iterations {
                member.descent.restart();
                member.resume();
            }
        }
    }
    descend::<T, _>(&mut members, options.max_iterations, &options.interrupt, device)?;

    let finish = |(member, protein): (Member<'_, LeastSquares<'_>>, &Protein)| {
        let (LeastSquares { target, goal, free, .. }, mut positions) =
            (member.descent, member.positions);
        let is_driven = |atom: usize| goal[atom].is_some() || member.mechanism.moves(atom);
        riders::carry(protein, &free, is_driven, &mut positions)?;
        let rmsd_after = target.rmsd(&positions);
        let outcome = match member.settled {
            true if rmsd_after <= options.reach => Outcome::Converged,
            true => Outcome::Unreachable,
            false => Outcome::IterationLimit,
        };
        let report = FitReport {
            rmsd_before: target.rmsd(protein.positions()),
            rmsd_after,
            max_deviation: target.misses(&positions).map(|it| it.2.length()).fold(0.0, f64::max),
            closure_stretch: member.mechanism.closure_stretch(&positions),
            iterations: member.iterations,
            outcome,
        };
        Ok((report, positions))
    };
    let finished = members.into_par_iter().zip(&*proteins).map(finish).collect::<Vec<Result<_>>>();
    let (reports, moved): (_, Vec<_>) = finished.into_iter().collect::<Result<_>>()?;
    for (protein, positions) in proteins.iter_mut().zip(moved) {
        protein.positions_mut().copy_from_slice(&positions);
        protein.reopen_links();
    }
    Ok(reports)
}

fn prepare<'a>(
    protein: &'a Protein,
    target: &Target,
    options: &'a FitOptions,
) -> Result<Member<'a, LeastSquares<'a>>> {
    check_positions(protein)?;
    let (mut target, mut free) = (target.clone(), protein.free_indices(&options.mask)?);
    let mut goal = target.by_atom(protein.positions().len())?;
    let Flat { kept, flipped } = Flat::new(protein, &options.mask, &free, &goal);
    free.retain(|index| kept.binary_search(index).is_err());
    let symmetries =
        if target.is_named { Symmetries::new(protein, &goal) } else { Symmetries::default() };
    symmetries.match_by_shape(protein, &free, &mut goal);
    target.set_goals(&goal);
    let restraints = Restraint::all(protein, false, |atom| goal[atom]);
    let matters = goal.iter().map(Option::is_some).collect();
    let mut mechanism = Mechanism::new(protein, &free, matters, restraints);
    mechanism.hold(|index| flipped.contains_key(&index));
    let start = start::informed_start(protein.clone(), &free, &flipped, &goal)?;
    let cost = f64::INFINITY;
    let descent = LeastSquares {
        target,
        goal,
        symmetries,
        free,
        options,
        cost,
        gain: 0.0,
        damping: 0.0,
        quiet: 0,
    };
    let mut member = Member::new(protein, protein.positions().to_vec(), mechanism, descent);
    member.start_from(start);
    Ok(member)
}

struct LeastSquares<'a> {
    target: Target,
    /// The target's position, if it has one, for each of the protein's atoms.
    goal: Vec<Option<DVec3>>,
    symmetries: Symmetries,
    free: Vec<usize>,
    options: &'a FitOptions,
    /// That of the last trial that was kept. It is infinite before the first.
    cost: f64,
    /// How much the last trial lowered the cost.
    gain: f64,
    damping: f64,
    quiet: u32,
}

impl LeastSquares<'_> {
    fn restart(&mut self) {
        (self.cost, self.gain, self.quiet) = (f64::INFINITY, 0.0, 0);
    }

    /// The RMSD, with the restraints' weighted squares added to the atoms'.
    fn cost_at(&self, mechanism: &Mechanism, positions: &[[f64; 3]]) -> f64 {
        let strain = self.options.closure_weight * mechanism.strain(positions);
        (self.target.rmsd(positions).powi(2) + strain / self.target.atoms().len() as f64).sqrt()
    }
}

impl Descent for LeastSquares<'_> {
    fn judge(&mut self, mechanism: &Mechanism, positions: &[[f64; 3]]) -> Result<bool> {
        let cost = self.cost_at(mechanism, positions);
        if self.cost.is_infinite() {
            self.cost = cost.min(f64::MAX);
            self.damping = (cost * cost).clamp(DAMPING[0], DAMPING[1]);
            return Ok(true);
        }
        let (gain, tolerance) = (self.cost - cost, self.options.tolerance * cost.max(1.0));
        // Gains that grow as the damping falls are small because of the damping alone.
        let held_back = self.gain >= 0.0 && gain > 1.5 * self.gain + 1e-6 * tolerance;
        self.quiet = if gain.abs() <= tolerance && !held_back { self.quiet + 1 } else { 0 };
        self.damping = (self.damping * if gain > 0.0 { 0.5 } else { 4.0 }).max(DAMPING[0]);
        (self.cost, self.gain) = (self.cost.min(cost), gain);
        Ok(gain > 0.0)
    }

    fn propose(&mut self, mechanism: &Mechanism, positions: &[[f64; 3]]) -> Option<Vec<f64>> {
        if self.quiet >= QUIET_STEPS || self.damping > DAMPING[1] {
            return None;
        }
        let pulls = (self.target.misses(positions)).map(|(atom, weight, miss)| Pull {
            atom,
            weight,
            gradient: miss * weight,
        });
        let stiffness = self.options.closure_weight;
        Some(Step::new(mechanism, positions, pulls, stiffness, self.damping).joint_steps())
    }
}
