//! Every derivative of every function. Tangents are held to central differences of the function,
//! and gradients to the tangents, of which they are the transposes.

use std::f64::consts::{PI, TAU};

use anyhow::Result;
use kinscan::cuda::Device;
use kinscan::kinematics::{Batch, Dof, Ensemble, Forest, Function, Joint, Pass, Plan, Real};
use nalgebra::DMatrix;

use crate::support::{Random, relative_error, rounding};
use crate::{forests, reference};

on_both_devices! {
    tangents_match_central_differences,
    gradients_are_the_tangents_transposed,
    both_precisions_and_devices_agree,
    members_get_their_own_bits,
    ensembles_take_their_free_numbers,
    an_ensembles_inverse_undoes_its_forward_pass,
    a_torsion_on_a_roots_axis_comes_back,
    log_det_is_that_of_the_dense_jacobian,
    undefined_planes_have_finite_derivatives,
}

const FUNCTIONS: [Function; 4] =
    [Function::Forward, Function::Frames, Function::Inverse, Function::LogDet];

/// A function's input, and others laid out as that is or as its output is.
struct Case {
    function: Function,
    given: Vec<f64>,
    rates: Vec<f64>,
    direction: Vec<f64>,
    pull: Vec<f64>,
}

impl Case {
    fn new(function: Function, forest: &Forest, seed: u64) -> Self {
        let random = &mut Random(seed);
        let (nodes, rows) = (forest.node_count(), 4 * forest.row_count());
        let (given, outputs) = match function {
            // Points in a box are far apart for their rounding, in however long a chain.
            Function::Inverse => (random.vectors(nodes, 3.0).into_flattened(), rows),
            Function::Forward => (random.internal(forest).into_flattened(), 3 * nodes),
            Function::Frames => (random.internal(forest).into_flattened(), 16 * nodes),
            _ => (random.internal(forest).into_flattened(), nodes),
        };
        let [rates, direction, pull] = [given.len(), given.len(), outputs]
            .map(|count| (0..count).map(|_| random.between(-1.0, 1.0)).collect());
        Self { function, given, rates, direction, pull }
    }

    /// Each pass, with its inputs and the length of its output.
    fn passes(&self) -> [(Pass, Vec<&[f64]>, usize); 5] {
        let Self { function, given, rates, direction, pull } = self;
        [
            (Pass::value(*function), vec![given], pull.len()),
            (Pass::tangent(*function), vec![given, rates], pull.len()),
            (Pass::gradient(*function), vec![given, pull], given.len()),
            (Pass::second_tangent(*function), vec![given, rates, direction], pull.len()),
            (Pass::hessian_product(*function), vec![given, pull, direction], given.len()),
        ]
    }

    fn results<T: Real>(&self, plan: &mut Plan<T>) -> [Vec<f64>; 5] {
        self.passes().map(|(pass, inputs, count)| {
            run(&inputs, count, |given, found| plan.run(pass, given, found))
        })
    }
}

fn run<T: Real>(
    inputs: &[&[f64]],
    count: usize,
    pass: impl FnOnce(&[&[T]], &mut [T]) -> kinscan::Result<()>,
) -> Vec<f64> {
    let inputs: Vec<Vec<_>> =
        inputs.iter().map(|own| own.iter().map(|&it| T::from_f64(it)).collect()).collect();
    let mut output = vec![T::from_f64(f64::NAN); count];
    pass(&Vec::from_iter(inputs.iter().map(Vec::as_slice)), &mut output).unwrap();
    output.into_iter().map(T::to_f64).collect()
}

/// Every kind of tile and stencil, in forests that are small enough for differences.
fn cases() -> impl Iterator<Item = (String, Forest, Case)> {
    let forests = forests::assorted().into_iter().filter(|own| own.1.node_count() < 50_000);
    forests.flat_map(|(name, forest)| {
        FUNCTIONS
            .map(|own| (format!("{name}, {own:?}"), forest.clone(), Case::new(own, &forest, 5)))
    })
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

/// The share of the numbers that differ by more than `limit`, relative to their size or to the median size.
fn share_apart(found: &[f64], expected: &[f64], limit: f64) -> f64 {
    let mut sizes = Vec::from_iter(expected.iter().map(|own| own.abs()).filter(|&own| own > 1e-6));
    sizes.sort_by(f64::total_cmp);
    let usual = sizes.get(sizes.len() / 2).map_or(1.0, |own| own.max(1.0));
    assert!(found.iter().all(|own| own.is_finite()));
    let is_apart = |(found, expected): &(&f64, &f64)| {
        (*found - *expected).abs() > limit * expected.abs().max(usual)
    };
    found.iter().zip(expected).filter(is_apart).count() as f64 / found.len().max(1) as f64
}

fn tangents_match_central_differences(device: &Device) -> Result<()> {
    const STEP: f64 = 1e-7;
    for (name, forest, case) in cases() {
        let (plan, function) = (&mut Plan::<f64>::new(&forest, device)?, case.function);
        let [_, tangent, _, second_tangent, product] = case.results(plan);
        for (pass, second, along, found) in [
            (Pass::value(function), None, &case.rates, tangent),
            (Pass::tangent(function), Some(&case.rates), &case.direction, second_tangent),
            (Pass::gradient(function), Some(&case.pull), &case.direction, product),
        ] {
            let [ahead, behind] = [STEP, -STEP].map(|step| {
                let moved = Vec::from_iter(
                    case.given.iter().zip(along).map(|(own, rate)| own + step * rate),
                );
                let inputs = Vec::from_iter([&moved].into_iter().chain(second).map(Vec::as_slice));
                run(&inputs, found.len(), |given, output| plan.run(pass, given, output))
            });
            // A measured angle can pass from π to −π.
            let wraps = pass == Pass::value(Function::Inverse);
            let slope = |(ahead, behind): (&f64, &f64)| {
                let change = ahead - behind;
                (if wraps && change.abs() > PI { change - TAU.copysign(change) } else { change })
                    / (2.0 * STEP)
            };
            let expected = Vec::from_iter(ahead.iter().zip(&behind).map(slope));
            assert_eq!(share_apart(&found, &expected, 1e-4), 0.0, "{name}: the rate of {pass:?}");
        }
    }
    Ok(())
}

fn gradients_are_the_tangents_transposed(device: &Device) -> Result<()> {
    for (name, forest, case) in cases() {
        let [_, tangent, gradient, second_tangent, product] =
            case.results(&mut Plan::<f64>::new(&forest, device)?);
        for (pushed, pulled) in [(tangent, gradient), (second_tangent, product)] {
            let (forward, back) = (dot(&pushed, &case.pull), dot(&pulled, &case.rates));
            let size = (dot(&pushed, &pushed) + dot(&pulled, &pulled)).sqrt().max(1.0);
            assert!((forward - back).abs() <= 1e-11 * size, "{name}: {forward} and {back}");
        }
    }
    Ok(())
}

fn both_precisions_and_devices_agree(device: &Device) -> Result<()> {
    for (name, forest) in forests::assorted() {
        let mut exact = Plan::<f64>::new(&forest, &Device::Cpu)?;
        let (mut single, mut double) =
            (Plan::<f32>::new(&forest, device)?, Plan::<f64>::new(&forest, device)?);
        for function in FUNCTIONS {
            let case = Case::new(function, &forest, 6);
            let (expected, found) = (case.results(&mut exact), case.results(&mut single));
            assert!(found == case.results(&mut single), "{name}, {function:?}: other bits");
            let wide =
                if device.gpu().is_some() { case.results(&mut double) } else { expected.clone() };
            for pass in usize::from(function != Function::LogDet)..5 {
                let errors = [&found, &wide].map(|own| relative_error(&own[pass], &expected[pass]));
                // Near a straight angle the derivatives of these two are ill-conditioned, so they are
                // judged number by number, and a few may be off in `f32`.
                let holds = if matches!(function, Function::Inverse | Function::LogDet) {
                    share_apart(&found[pass], &expected[pass], 1e-3) < 1e-3
                        && share_apart(&wide[pass], &expected[pass], 1e-7) == 0.0
                } else {
                    let nodes = forest.node_count();
                    errors[0] <= rounding::<f32>(nodes) && errors[1] <= rounding::<f64>(nodes)
                };
                assert!(holds, "{name}, {function:?}, pass {pass}: off by {errors:?}");
            }
        }
    }
    Ok(())
}

/// Each node hangs from one of the few before it.
fn random_forest(nodes: usize, jumps_in: usize, random: &mut Random) -> Result<Forest> {
    let joint =
        |node: usize| match (node.checked_sub(1 + random.below(3)), random.below(2 * jumps_in)) {
            (None, _) | (_, 0) => Joint::Root,
            (Some(parent), 1 | 2) => Joint::Jump(parent),
            (Some(parent), _) => Joint::Bond(parent),
        };
    Ok(Forest::new((0..nodes).map(joint))?)
}

fn members_get_their_own_bits(device: &Device) -> Result<()> {
    let random = &mut Random(3);
    let members = [
        random_forest(70, 9, random)?,
        random_forest(3000, 900, random)?,
        random_forest(1, 9, random)?,
    ];
    let batch = Batch::new(&members)?;
    let mut together = Plan::<f32>::new(&batch, device)?;
    for function in FUNCTIONS {
        let case = Case::new(function, batch.forest(), 7);
        let own = |all: &[f64], has_rows: bool| match has_rows {
            true => batch.split(all.as_chunks().0).unwrap().swap_remove(1).into_flattened(),
            false => {
                let width = all.len() / batch.node_count();
                all[width * batch.nodes(1).start..width * batch.nodes(1).end].to_vec()
            }
        };
        let takes_rows = function != Function::Inverse;
        let [given, rates, direction] =
            [&case.given, &case.rates, &case.direction].map(|it| own(it, takes_rows));
        let alone = Case { function, given, rates, direction, pull: own(&case.pull, !takes_rows) };
        let expected = alone.results(&mut Plan::<f32>::new(&members[1], device)?);
        for (pass, found) in case.results(&mut together).iter().enumerate() {
            assert!(
                own(found, takes_rows == [2, 4].contains(&pass)) == expected[pass],
                "{function:?}, pass {pass}"
            );
        }
    }
    Ok(())
}

/// Rows as the inverse pass gives them.
fn measured(forest: &Forest, random: &mut Random) -> Result<Vec<[f64; 4]>> {
    let mut internal = random.internal(forest);
    Plan::new(forest, &Device::Cpu)?
        .inverse(&reference::positions(forest, &internal), &mut internal)?;
    Ok(internal)
}

fn an_ensembles_inverse_undoes_its_forward_pass(device: &Device) -> Result<()> {
    let random = &mut Random(11);
    let forest = random_forest(1500, 9, random)?;
    let (mut base, free) = (measured(&forest, random)?, forest.independent_indices());
    // Turn every frame about its bond, but for those that fix a root's or jump's own.
    let is_bonded =
        |node: Option<usize>| node.is_some_and(|it| matches!(forest.joint(it), Joint::Bond(_)));
    for node in (0..1500).filter(|&it| is_bonded(Some(it)) && is_bonded(forest.joint(it).parent()))
    {
        match forest.reference_child(node) {
            Some(child) => base[child][3] = random.between(-3.0, 3.0),
            None => base[node][2] = random.between(-3.0, 3.0),
        }
    }
    let values = Vec::from_iter(free.iter().map(|&index| base.as_flattened()[index])).repeat(3);
    let rates = Vec::from_iter(values.iter().map(|_| random.between(-1.0, 1.0)));
    let ensemble = &mut Ensemble::<f64>::new(&forest, &base, &free, device)?;
    let mut apply = |pass, inputs: &[&[f64]], count| {
        run(inputs, count, |given, found| ensemble.run(pass, given, found))
    };
    let positions = apply(Pass::value(Function::Forward), &[&values], 3 * 4500);
    let found = apply(Pass::value(Function::Inverse), &[&positions], values.len());
    // A root or jump of one or two nodes takes its frame from the axes of space, so bonds alone are compared.
    let turns = |own: &[f64]| {
        let bonds = own
            .iter()
            .zip(free.iter().cycle())
            .filter(|it| is_bonded(Some(it.1 / 4).filter(|&row| row < 1500)));
        Vec::from_iter(bonds.flat_map(|(it, _)| [it.sin(), it.cos()]))
    };
    assert!(relative_error(&turns(&found), &turns(&values)) < 1e-11);

    // With every rotation free, any motion of the positions is one of the values.
    let rotations = Vec::from_iter((4 * 1500..4 * base.len()).filter(|index| index % 4 < 3));
    let free =
        [Vec::from_iter(free.into_iter().filter(|&index| index < 4 * 1500)), rotations].concat();
    let ensemble = &mut Ensemble::<f64>::new(&forest, &base, &free, device)?;
    let mut apply = |pass, inputs: &[&[f64]], count| {
        run(inputs, count, |given, found| ensemble.run(pass, given, found))
    };
    let (positions, velocities) = (&positions[..4500], &rates[..4500]);
    let values = apply(Pass::value(Function::Inverse), &[positions], free.len());
    let rates = apply(Pass::tangent(Function::Inverse), &[positions, velocities], free.len());
    assert!(
        relative_error(&apply(Pass::value(Function::Forward), &[&values], 4500), positions) < 1e-11
    );
    assert!(
        relative_error(
            &apply(Pass::tangent(Function::Forward), &[&values, &rates], 4500),
            velocities
        ) < 1e-9
    );
    let pulled = apply(Pass::gradient(Function::Forward), &[&values, velocities], free.len());
    assert!(
        relative_error(
            &apply(Pass::gradient(Function::Inverse), &[positions, &pulled], 4500),
            velocities
        ) < 1e-9
    );
    Ok(())
}

fn a_torsion_on_a_roots_axis_comes_back(device: &Device) -> Result<()> {
    use Joint::{Bond, Jump, Root};
    // A root and a jump, each with a long arm and two short ones, and a jump from the root itself.
    let arms = |at| [Bond(at), Bond(at + 1), Bond(at + 2), Bond(at), Bond(at), Bond(at + 5)];
    let forest = Forest::new([&[Root][..], &arms(0), &[Jump(0)], &arms(7)].concat())?;
    let random = &mut Random(2);
    let base = measured(&forest, random)?;
    let of = |at: usize| [(at + 1, Dof::Torsion), (at + 5, Dof::Offset), (at + 5, Dof::Torsion)];
    let placements = [0, 7].into_iter().flat_map(|node| Dof::JUMP.map(|dof| (node, dof)));
    let free = of(0).into_iter().chain(of(7)).chain(placements);
    let free = Vec::from_iter(free.map(|(node, dof)| forest.index(node, dof).expect("it has one")));
    let [values, rates] =
        [(); 2].map(|()| Vec::from_iter((0..2 * free.len()).map(|_| random.between(-1.5, 1.5))));
    let ensemble = &mut Ensemble::<f64>::new(&forest, &base, &free, device)?;
    let mut apply = |pass, inputs: &[&[f64]], count| {
        run(inputs, count, |given, found| ensemble.run(pass, given, found))
    };
    let positions = apply(Pass::value(Function::Forward), &[&values], 2 * 42);
    let velocities = apply(Pass::tangent(Function::Forward), &[&values, &rates], 2 * 42);
    let forces = apply(Pass::gradient(Function::Inverse), &[&positions, &rates], 2 * 42);
    for (pass, inputs, expected) in [
        (Pass::value(Function::Inverse), &[&positions[..]][..], &values),
        (Pass::tangent(Function::Inverse), &[&positions, &velocities], &rates),
        (Pass::gradient(Function::Forward), &[&values, &forces], &rates),
    ] {
        assert!(relative_error(&apply(pass, inputs, values.len()), expected) < 1e-11, "{pass:?}");
    }
    Ok(())
}

fn ensembles_take_their_free_numbers(device: &Device) -> Result<()> {
    let random = &mut Random(4);
    for (nodes, conformers) in [(90, 5), (2500, 17)] {
        let forest = random_forest(nodes, nodes / 6, random)?;
        let base = measured(&forest, random)?;
        let free = Vec::from_iter(
            reference::all_dofs(&forest).into_iter().rev().filter(|_| random.below(3) == 0),
        );
        // With such a torsion free, an ensemble measures the frame of that root or jump otherwise than a plan.
        let jumps = (0..nodes).filter(|&node| !matches!(forest.joint(node), Joint::Bond(_)));
        let on_axes = Vec::from_iter(
            jumps.filter_map(|node| forest.index(forest.reference_child(node)?, Dof::Torsion)),
        );
        let free = Vec::from_iter(free.into_iter().filter(|index| !on_axes.contains(index)));
        let mut ensemble = Ensemble::new(&forest, &base, &free, device)?;
        let mut plan = Plan::<f64>::new(&forest, &Device::Cpu)?;
        let chosen = |rows: &[f64]| Vec::from_iter(free.iter().map(|&index| rows[index]));
        let with = |mut rows: Vec<f64>, own: &[f64]| {
            free.iter().for_each(|&index| rows[index] = own[index]);
            rows
        };
        for function in FUNCTIONS {
            let takes_rows = function != Function::Inverse;
            let conformer = |seed| {
                let mut case = Case::new(function, &forest, seed);
                let zeros = || vec![0.0; 4 * base.len()];
                if takes_rows {
                    case.given = with(base.concat(), &case.given);
                    (case.rates, case.direction) =
                        (with(zeros(), &case.rates), with(zeros(), &case.direction));
                } else {
                    case.pull = with(zeros(), &case.pull);
                }
                case
            };
            let cases = Vec::from_iter((0..conformers).map(conformer));
            let results = Vec::from_iter(cases.iter().map(|case| case.results(&mut plan)));
            let stack = |has_rows: bool, all: &mut dyn Iterator<Item = &Vec<f64>>| {
                Vec::from_iter(all.flat_map(|own| if has_rows { chosen(own) } else { own.clone() }))
            };
            let all = Case {
                function,
                given: stack(takes_rows, &mut cases.iter().map(|own| &own.given)),
                rates: stack(takes_rows, &mut cases.iter().map(|own| &own.rates)),
                direction: stack(takes_rows, &mut cases.iter().map(|own| &own.direction)),
                pull: stack(!takes_rows, &mut cases.iter().map(|own| &own.pull)),
            };
            for (number, (pass, inputs, count)) in all.passes().into_iter().enumerate() {
                let found = run(&inputs, count, |given, found| ensemble.run(pass, given, found));
                let expected = stack(
                    takes_rows == [2, 4].contains(&number),
                    &mut results.iter().map(|own| &own[number]),
                );
                assert_eq!(share_apart(&found, &expected, 1e-7), 0.0, "{nodes} nodes: {pass:?}");
            }
        }
    }
    Ok(())
}

fn log_det_is_that_of_the_dense_jacobian(device: &Device) -> Result<()> {
    let random = &mut Random(8);
    let members =
        (0..30).map(|member| random_forest(member, 4, random)).collect::<Result<Vec<_>>>()?;
    let (mut rows, mut expected) = (Vec::new(), Vec::new());
    for (number, forest) in members.iter().enumerate() {
        let internal =
            if number % 2 == 0 { measured(forest, random)? } else { random.internal(forest) };
        let (indices, size) = (forest.independent_indices(), 3 * forest.node_count());
        let row = |number: usize| {
            let mut forces = vec![[0.0; 3]; forest.node_count()];
            forces.as_flattened_mut()[number] = 1.0;
            // The reference cannot take a rotation vector of no length.
            let nudged = Vec::from_iter(internal.iter().map(|own| own.map(|it| it + 1e-14)));
            let gradient = reference::gradient(forest, &nudged, &forces).into_flattened();
            Vec::from_iter(indices.iter().map(|&index| gradient[index]))
        };
        expected.push(
            DMatrix::from_row_iterator(size, size, (0..size).flat_map(row))
                .determinant()
                .abs()
                .ln(),
        );
        rows.push(internal);
    }
    let batch = Batch::new(&members)?;
    let found = Plan::new(&batch, device)?.log_det(&batch.join(rows)?)?;
    assert_eq!(found.len(), expected.len());
    for (member, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        assert!((found - expected).abs() < 1e-9, "member {member}: {found} and {expected}");
    }
    Ok(())
}

fn undefined_planes_have_finite_derivatives(device: &Device) -> Result<()> {
    let forest = random_forest(200, 9, &mut Random(9))?;
    let on_a_line = |node: usize| [1.0, 2.0, -0.5].map(|own| own * node as f64 / 8.0);
    let places: [&dyn Fn(usize) -> [f64; 3]; 3] =
        [&on_a_line, &|_| [1.0; 3], &|node| on_a_line(node % 3)];
    for place in places {
        let given = (0..200).flat_map(place).collect();
        let case = Case { given, ..Case::new(Function::Inverse, &forest, 9) };
        let all = [
            case.results(&mut Plan::<f32>::new(&forest, device)?),
            case.results(&mut Plan::<f64>::new(&forest, device)?),
        ];
        assert!(all.iter().flatten().flatten().all(|own| own.abs() < 1e5));
        // No angle, torsion or offset of a bond has a derivative there.
        for node in (0..200).filter(|&node| matches!(forest.joint(node), Joint::Bond(_))) {
            assert!(all.iter().all(|results| results[1][4 * node + 1..][..3] == [0.0; 3]));
        }
    }
    Ok(())
}
