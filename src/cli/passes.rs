//! What the commands on sets ask of a batch, in either precision.

use crate::Result;
use crate::cuda::Device;
use crate::kinematics::{Batch, Plan, Real};
use crate::protein::{InternalCoordinates, Protein};

pub trait Pass {
    type Input: Send + Sync;
    type Output: Send;

    /// One output for each member.
    fn run<T: Real>(members: &[&Self::Input], device: &Device) -> Result<Vec<Self::Output>>;
}

/// Positions to internal coordinates.
pub struct Inverse;

/// Internal coordinates to positions.
pub struct Forward;

/// Positions to internal coordinates and back.
pub struct RoundTrip;

impl Pass for Inverse {
    type Input = Protein;
    type Output = Vec<[f64; 4]>;

    fn run<T: Real>(members: &[&Protein], device: &Device) -> Result<Vec<Self::Output>> {
        let batch = Batch::new(members.iter().map(|member| member.forest()))?;
        let mut internal = vec![[T::default(); 4]; batch.row_count()];
        Plan::new(&batch, device)?.inverse(&all_positions(members), &mut internal)?;
        Ok(batch.split(&internal)?.iter().map(|rows| convert(rows).collect()).collect())
    }
}

impl Pass for Forward {
    type Input = InternalCoordinates;
    type Output = Vec<[f64; 3]>;

    fn run<T: Real>(members: &[&Self::Input], device: &Device) -> Result<Vec<Self::Output>> {
        let batch = Batch::new(members.iter().map(|member| member.forest()))?;
        let internal =
            batch.join(members.iter().map(|it| Vec::from_iter(convert(it.internal()))))?;
        let mut positions = vec![[T::default(); 3]; batch.node_count()];
        Plan::new(&batch, device)?.forward(&internal, &mut positions)?;
        Ok(each_members(&batch, &positions))
    }
}

impl Pass for RoundTrip {
    type Input = Protein;
    type Output = Vec<[f64; 3]>;

    fn run<T: Real>(members: &[&Protein], device: &Device) -> Result<Vec<Self::Output>> {
        let batch = Batch::new(members.iter().map(|member| member.forest()))?;
        let mut plan = Plan::new(&batch, device)?;
        let mut positions = all_positions(members);
        let mut internal = vec![[T::default(); 4]; batch.row_count()];
        plan.inverse(&positions, &mut internal)?;
        // An atom that the forward pass missed must not look as if it came back.
        positions.fill([T::from_f64(f64::NAN); 3]);
        plan.forward(&internal, &mut positions)?;
        Ok(each_members(&batch, &positions))
    }
}

/// Rows in another precision.
pub fn convert<From: Real, To: Real, const N: usize>(
    rows: &[[From; N]],
) -> impl Iterator<Item = [To; N]> {
    rows.iter().map(|row| row.map(|number| To::from_f64(number.to_f64())))
}

pub fn all_positions<T: Real>(members: &[&Protein]) -> Vec<[T; 3]> {
    let mut all = Vec::with_capacity(members.iter().map(|it| it.positions().len()).sum());
    members.iter().for_each(|member| all.extend(convert(member.positions())));
    all
}

fn each_members<T: Real>(batch: &Batch, positions: &[[T; 3]]) -> Vec<Vec<[f64; 3]>> {
    (0..batch.len()).map(|member| convert(&positions[batch.nodes(member)]).collect()).collect()
}
