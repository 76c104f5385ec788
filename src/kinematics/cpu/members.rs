//! Shares out a batch's members, or an ensemble's conformers, among the threads.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use rayon::prelude::*;

use super::scatter::Scatter;
use super::{Part, Rows};
use crate::kinematics::ensemble::Variation;
use crate::kinematics::pass::{Operand, Pass, Subject};
use crate::kinematics::{Batch, Real};

/// Fewer nodes than this are not worth handing to another thread.
const LEAST_NODES: usize = 2048;

/// Runs `pass` on `count` conformers. The slices have been checked, and `output` is not empty.
///
/// Generic code is compiled anew in each crate that calls it, and the passes are large: there is
/// a copy for each instruction set. Reached through two plain functions, they are compiled once.
pub(in crate::kinematics) fn run<T: Real>(
    subject: &Subject<T>,
    pass: Pass,
    count: usize,
    inputs: [&[T]; 2],
    output: &mut [T],
) {
    type Run<T> = fn(&Subject<T>, Pass, usize, [&[T]; 2], &mut [T]);
    static SINGLE: Run<f32> = run_subject;
    static DOUBLE: Run<f64> = run_subject;
    let compiled: [&dyn std::any::Any; 2] = [&SINGLE, &DOUBLE];
    let run = compiled.into_iter().find_map(<dyn std::any::Any>::downcast_ref::<Run<T>>);
    run.expect("`Real` is `f32` or `f64`")(subject, pass, count, inputs, output);
}

fn run_subject<T: Real>(
    subject: &Subject<T>,
    pass: Pass,
    count: usize,
    inputs: [&[T]; 2],
    output: &mut [T],
) {
    let (numbers, output) = (subject.sizes().numbers(pass), Scatter::new(output));
    let inputs = |conformer| [0, 1].map(|i| &inputs[i][conformer * numbers[i]..][..numbers[i]]);
    let nodes = count * subject.sizes().nodes;
    match subject {
        Subject::Batch(batch) => for_each(
            count * batch.len(),
            nodes,
            || (),
            |(), index| {
                let (conformer, member) = (index / batch.len(), index % batch.len());
                let ranges = pass.operands().map(|(_, operand)| ranges(batch, member, operand));
                let [given, second] = inputs(conformer);
                let own = ranges[2].clone().map(|range| {
                    let first = conformer * numbers[2];
                    // SAFETY: no two members of any conformers share a node or a rotation row.
                    unsafe { output.slice(first + range.start..first + range.end) }
                });
                let given = ranges[0].clone().map(|range| &given[range]);
                batch.members()[member].cpu_part().run(
                    pass,
                    given,
                    &second[ranges[1][0].clone()],
                    own,
                );
            },
        ),
        Subject::Ensemble(variation) => {
            let scratch = || (variation.base.clone(), Vec::new());
            for_each(count, nodes, scratch, |scratch, conformer| {
                // SAFETY: each conformer has its own range.
                let own =
                    unsafe { output.slice(conformer * numbers[2]..(conformer + 1) * numbers[2]) };
                run_conformer(variation, pass, inputs(conformer), own, scratch);
            });
        }
    }
}

/// Calls `work` for `0..count`, which have `nodes` nodes together.
fn for_each<S>(
    count: usize,
    nodes: usize,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize) + Sync,
) {
    let least = (LEAST_NODES * count / nodes).max(1);
    if count < 2 * least || rayon::current_num_threads() == 1 {
        let scratch = &mut scratch();
        return (0..count).for_each(|index| work(scratch, index));
    }
    (0..count).into_par_iter().with_min_len(least).for_each_init(&scratch, &work);
}

/// Where a member's numbers are in a conformer: those of its nodes, and of its rotation rows.
fn ranges(batch: &Batch, member: usize, operand: Operand) -> [Range<usize>; 2] {
    let rotations = if operand == Operand::Internal { batch.rotation_rows(member) } else { 0..0 };
    [batch.nodes(member), rotations]
        .map(|own| operand.width() * own.start..operand.width() * own.end)
}

/// The scratch holds the base with some conformer's values, and room for a gradient of all rows.
fn run_conformer<T: Real>(
    variation: &Variation<T>,
    pass: Pass,
    [values, forces]: [&[T]; 2],
    output: &mut [T],
    (rows, gradient): &mut (Vec<[T; 4]>, Vec<T>),
) {
    let (part, rows) = (variation.forest.cpu_part(), rows.as_flattened_mut());
    variation.free.iter().zip(values).for_each(|(&index, &value)| rows[index] = value);
    let given = rows.split_at(4 * part.node_count).into();
    if pass != Pass::Gradient {
        return part.run(pass, given, forces, [output, &mut []]);
    }
    gradient.resize(rows.len(), T::default());
    part.run(pass, given, forces, gradient.split_at_mut(4 * part.node_count).into());
    variation.free.iter().zip(output).for_each(|(&index, value)| *value = gradient[index]);
}

impl Part {
    /// The input and the output each have the nodes' numbers, and then the rotation rows', if any.
    fn run<T: Real>(&self, pass: Pass, given: [&[T]; 2], forces: &[T], output: [&mut [T]; 2]) {
        fn scatter<T: Pod, V: Pod>(numbers: &mut [T]) -> Scatter<'_, V> {
            Scatter::new(cast_slice_mut(numbers))
        }
        let rows = || Rows { nodes: cast_slice(given[0]), rotations: cast_slice(given[1]) };
        let [nodes, rotations] = output;
        match pass {
            Pass::Forward => self.find_positions::<T>(rows(), scatter(nodes)),
            Pass::Frames => self.find_frames::<T>(rows(), scatter(nodes)),
            Pass::Inverse => {
                self.find_internal::<T>(cast_slice(given[0]), [nodes, rotations].map(scatter));
            }
            Pass::Gradient => {
                self.find_gradient::<T>(
                    rows(),
                    cast_slice(forces),
                    [nodes, rotations].map(scatter),
                );
            }
        }
    }
}
