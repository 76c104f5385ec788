//! Plans for batches: a member's bits do not depend on its neighbours.

use anyhow::Result;
use kinscan::cuda::Device;
use kinscan::kinematics::{Batch, Dof, Forest, Frame, Plan, Real};

use crate::support::{Random, narrow, unwritten};
use crate::{forests, reference};

on_both_devices! {
    a_member_has_the_same_bits_alone_and_in_any_batch,
    a_very_long_chain_has_the_same_bits_anywhere,
    a_batch_of_nothing_works,
}

/// One member's inputs.
#[derive(Clone)]
struct Member<T> {
    forest: Forest,
    internal: Vec<[T; 4]>,
    points: Vec<[T; 3]>,
}

impl<T: Real> Member<T> {
    fn new(random: &mut Random, forest: Forest) -> Self {
        let (internal, points) =
            (random.internal(&forest), random.vectors(forest.node_count(), 9.0));
        Self { internal: narrow(&internal), points: narrow(&points), forest }
    }
}

/// For each member, the bytes of its results in all four passes.
fn results<T: Real>(members: &[&Member<T>], device: &Device) -> Result<Vec<[Vec<u8>; 4]>> {
    fn bytes(values: &[impl bytemuck::Pod]) -> Vec<u8> {
        bytemuck::cast_slice(values).to_vec()
    }
    let batch = Batch::new(members.iter().map(|member| &member.forest))?;
    let mut plan = Plan::new(&batch, device)?;
    let internal = batch.join(members.iter().map(|member| &member.internal))?;
    let points: Vec<_> = members.iter().flat_map(|member| member.points.clone()).collect();
    let mut positions = unwritten(batch.node_count());
    let mut frames = vec![Frame::default(); batch.node_count()];
    let (mut measured, mut gradient) = (unwritten(batch.row_count()), unwritten(batch.row_count()));
    plan.forward(&internal, &mut positions)?;
    plan.frames(&internal, &mut frames)?;
    plan.inverse(&points, &mut measured)?;
    plan.gradient(&internal, &points, &mut gradient)?;
    let written = [positions.as_flattened(), measured.as_flattened(), gradient.as_flattened()];
    assert!(written.into_iter().flatten().all(|number| number.to_f64().is_finite()));
    let (measured, gradient) = (batch.split(&measured)?, batch.split(&gradient)?);
    let own = |member| {
        let nodes = batch.nodes(member);
        let [positions, frames] = [bytes(&positions[nodes.clone()]), bytes(&frames[nodes])];
        [positions, frames, bytes(&measured[member]), bytes(&gradient[member])]
    };
    Ok((0..batch.len()).map(own).collect())
}

/// The other tests hold a forest alone to the serial loops.
fn check<T: Real>(forests: Vec<Forest>, orders: &[Vec<usize>], device: &Device) -> Result<()> {
    let random = &mut Random(30);
    let members: Vec<_> = forests.into_iter().map(|own| Member::<T>::new(random, own)).collect();
    let alone = members.iter().map(|member| Ok(results(&[member], device)?.remove(0)));
    let alone: Vec<_> = alone.collect::<Result<_>>()?;
    for order in orders {
        let chosen: Vec<_> = order.iter().map(|&member| &members[member]).collect();
        for (place, (found, &member)) in results(&chosen, device)?.iter().zip(order).enumerate() {
            for (pass, name) in ["forward", "frames", "inverse", "gradient"].iter().enumerate() {
                assert!(found[pass] == alone[member][pass], "{name}: member {member} at {place}");
            }
        }
    }
    Ok(())
}

fn a_member_has_the_same_bits_alone_and_in_any_batch(device: &Device) -> Result<()> {
    let random = &mut Random(31);
    let mut all: Vec<_> = forests::assorted().into_iter().map(|(_, forest)| forest).collect();
    // Ordinary proteins, and a forest that is cut into several parts.
    all.extend([3, 76, 130, 400, 750].map(|residues| forests::chain(random, residues)));
    all.push(forests::chains(random, 200));
    let draw = |count| (0..count).map(|_| random.below(all.len())).collect();
    let mut orders = [2, 9, 70].map(draw).to_vec();
    orders.push((0..all.len()).rev().collect());
    check::<f32>(all.clone(), &orders, device)?;
    check::<f64>(all, &orders[1..], device)
}

/// Its look-back passes through groups of tiles, and groups of those.
fn a_very_long_chain_has_the_same_bits_anywhere(device: &Device) -> Result<()> {
    let all = [600_000, 20_000, 3000].map(forests::path).to_vec();
    check::<f32>(all, &[vec![2, 0, 1], vec![1, 2, 1, 0, 2]], device)
}

fn a_batch_of_nothing_works(device: &Device) -> Result<()> {
    check::<f32>(vec![forests::path(0)], &[vec![], vec![0, 0]], device)
}

#[test]
fn indices_name_the_same_numbers_in_the_batch() -> Result<()> {
    let random = &mut Random(32);
    let members = [forests::random(random, 50, 4, 3), forests::path(0), forests::chain(random, 9)];
    let (batch, own) = (Batch::new(&members)?, members.each_ref().map(reference::all_dofs));
    assert_eq!(batch.indices(&own)?, reference::all_dofs(batch.forest()));
    let rotation = members[0].index(0, Dof::RotationY).expect("node 0 is a root");
    assert_eq!(batch.indices([&[rotation][..], &[], &[]])?, [4 * batch.node_count() + 1]);

    let past = batch.indices([&[][..], &[], &[4 * members[2].row_count()]]);
    assert!(past.expect_err("it is no index").to_string().contains("member 2"));
    assert!(batch.indices(&own[..2]).is_err());
    Ok(())
}

#[test]
fn a_batch_takes_no_memory_for_its_nodes() -> Result<()> {
    let forest = forests::path(1 << 20);
    let batch = Batch::new(std::iter::repeat_n(&forest, 1 << 10))?;
    Plan::<f32>::new(&batch, &Device::Cpu)?;
    assert_eq!((batch.node_count(), batch.row_count()), (1 << 30, (1 << 30) + (1 << 10)));
    assert!(Batch::new(std::iter::repeat(&forest)).is_err());
    Ok(())
}

#[test]
fn a_plan_takes_a_forest_behind_any_pointer() -> Result<()> {
    let forest = std::sync::Arc::new(forests::path(2));
    let mut positions = [[0.0; 3]; 2];
    Plan::new(&&forest, &Device::Cpu)?.forward(&[[1.0_f64; 4]; 3], &mut positions)?;
    assert_eq!(positions[0], [1.0; 3]);
    Ok(())
}

#[test]
fn encoded_forests_come_back_whole_or_not_at_all() -> Result<()> {
    let random = &mut Random(33);
    let bushy = forests::random(random, 200, 9, 5);
    let other = bushy.clone().with_reference_children(
        (0..200).filter(|&node| bushy.index(node, Dof::Length).is_some()),
    )?;
    let batch = Batch::new([&bushy, &forests::path(0), &other, &bushy])?;
    let bytes = batch.encode();
    assert_eq!(Batch::decode(&bytes)?.members(), batch.members());
    assert_ne!(Batch::new([&bushy])?.digest(), Batch::new([&other])?.digest());
    assert!((0..bytes.len()).all(|end| Batch::decode(&bytes[..end]).is_err()));
    Ok(())
}
