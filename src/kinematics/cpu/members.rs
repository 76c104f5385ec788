//! Shares out a batch's members, or an ensemble's conformers, among the threads.

use std::ops::Range;

use rayon::prelude::*;

use super::call::Call;
use super::scatter::Scatter;
use crate::kinematics::ensemble::Variation;
use crate::kinematics::pass::{INPUTS, OUTPUT, Operand, Pass, Subject};
use crate::kinematics::real::precompiled;
use crate::kinematics::{Batch, Real};

/// Fewer nodes than this are not worth handing to another thread.
const LEAST_NODES: usize = 2048;

/// Runs `pass` on `count` conformers. The slices have been checked, and `output` is not empty.
pub(in crate::kinematics) fn run<T: Real>(
    subject: &Subject<T>,
    pass: Pass,
    count: usize,
    inputs: [&[T]; INPUTS],
    output: &mut [T],
) {
    type Run<T> = fn(&Subject<T>, Pass, usize, [&[T]; INPUTS], &mut [T]);
    precompiled!(run_subject as Run<T>)(subject, pass, count, inputs, output);
}

fn run_subject<T: Real>(
    subject: &Subject<T>,
    pass: Pass,
    count: usize,
    inputs: [&[T]; INPUTS],
    output: &mut [T],
) {
    let (numbers, output) = (subject.sizes().numbers(pass), Scatter::new(output));
    let inputs = |conformer| [0, 1, 2].map(|i| &inputs[i][conformer * numbers[i]..][..numbers[i]]);
    let nodes = count * subject.sizes().nodes;
    match subject {
        Subject::Batch(batch) => for_each(
            count * batch.len(),
            nodes,
            || (),
            |(), index| {
                let (conformer, member) = (index / batch.len(), index % batch.len());
                let ranges = pass.operands().map(|operand| ranges(batch, member, operand));
                let output = ranges[OUTPUT].clone().map(|range| {
                    let first = conformer * numbers[OUTPUT];
                    // SAFETY: no two members of any conformers share a node or a rotation row.
                    Scatter::new(unsafe { output.slice(first + range.start..first + range.end) })
                });
                let all = inputs(conformer);
                let [input, second, direction] =
                    std::array::from_fn(|i| ranges[i].clone().map(|range| &all[i][range]));
                let call = Call { input, second, direction, output, shifts: &[] };
                batch.members()[member].cpu_part().run(pass, &call);
            },
        ),
        Subject::Ensemble(variation) => {
            let scratch = || {
                let base = variation.base.as_flattened();
                std::array::from_fn(|buffer| match pass.operands()[buffer] {
                    Operand::Internal if buffer == 0 => base.to_vec(),
                    Operand::Internal => vec![T::default(); base.len()],
                    _ => Vec::new(),
                })
            };
            for_each(count, nodes, scratch, |scratch, conformer| {
                // SAFETY: each conformer has its own range.
                let own = unsafe {
                    output.slice(conformer * numbers[OUTPUT]..(conformer + 1) * numbers[OUTPUT])
                };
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

/// One conformer's whole rows, for each buffer that holds only the free values. The input's start
/// as the base, and the others as zeros.
type RowScratch<T> = [Vec<T>; INPUTS + 1];

fn run_conformer<T: Real>(
    variation: &Variation<T>,
    pass: Pass,
    inputs: [&[T]; INPUTS],
    output: &mut [T],
    scratch: &mut RowScratch<T>,
) {
    let (part, free) = (variation.forest.cpu_part(), &variation.free);
    let has_rows = pass.operands().map(|operand| operand == Operand::Internal);
    let [given @ .., found] = scratch;
    for ((rows, values), _) in given.iter_mut().zip(inputs).zip(has_rows).filter(|own| own.1) {
        free.iter().zip(values).for_each(|(&index, &value)| rows[index] = value);
    }
    let [input, second, direction] = std::array::from_fn(|i| match has_rows[i] {
        true => given[i].split_at(4 * part.node_count).into(),
        false => [inputs[i], &[]],
    });
    let pieces: [&mut [T]; 2] = match has_rows[OUTPUT] {
        true => found.split_at_mut(4 * part.node_count).into(),
        false => [&mut *output, &mut []],
    };
    part.run(
        pass,
        &Call {
            input,
            second,
            direction,
            output: pieces.map(Scatter::new),
            shifts: &variation.shifts,
        },
    );
    if has_rows[OUTPUT] {
        free.iter().zip(output).for_each(|(&index, value)| *value = found[index]);
    }
}
