//! Forests of every shape that the plans treat differently.

use kinscan::kinematics::{Batch, Forest, Joint};

use crate::support::Random;

fn from_rule(count: usize, joint: impl FnMut(usize) -> Joint) -> Forest {
    let joints = std::iter::once(Joint::Root).chain((1..count).map(joint));
    Forest::new(joints.take(count)).expect("parents come before their children")
}

pub fn path(count: usize) -> Forest {
    from_rule(count, |node| Joint::Bond(node - 1))
}

pub fn star(count: usize) -> Forest {
    from_rule(count, |_| Joint::Bond(0))
}

pub fn balanced(count: usize) -> Forest {
    from_rule(count, |node| Joint::Bond((node - 1) / 2))
}

pub fn single_atoms(count: usize) -> Forest {
    from_rule(count, |_| Joint::Root)
}

/// Jumps from one node of a path, too many to be branches: a path of several tiles, and single atoms.
pub fn hub() -> Forest {
    from_rule(5800, |node| match node {
        3000 | 5500.. => Joint::Jump(200),
        _ => Joint::Bond(node - 1),
    })
}

/// Each parent is one of the `reach` nodes before. One joint in `jumps` is a jump, and one in ten
/// of those a root.
pub fn random(random: &mut Random, count: usize, reach: usize, jumps: usize) -> Forest {
    from_rule(count, |node| {
        let parent = node - 1 - random.below(reach.min(node));
        match random.below(10 * jumps) {
            0 => Joint::Root,
            1..10 => Joint::Jump(parent),
            _ => Joint::Bond(parent),
        }
    })
}

/// N, CA, C, O and a side chain for each residue, with a gap now and then.
pub fn chain(random: &mut Random, residues: usize) -> Forest {
    let (mut joints, mut next) = (Vec::new(), Joint::Root);
    for _ in 0..residues {
        let n = joints.len();
        joints.extend([next, Joint::Bond(n), Joint::Bond(n + 1), Joint::Bond(n + 2)]);
        for rank in 0..random.below(9) {
            let parent = if rank == 0 { n + 1 } else { n + 3 + rank - random.below(rank.min(2)) };
            joints.push(Joint::Bond(parent));
        }
        next = if random.below(100) == 0 { Joint::Jump(n + 2) } else { Joint::Bond(n + 2) };
    }
    Forest::new(joints).expect("parents come before their children")
}

/// Chains of very unequal lengths.
pub fn chains(random: &mut Random, count: usize) -> Forest {
    let mut member = |_| {
        let residues = random.between(0.0, 6.7).exp() as usize;
        chain(random, residues)
    };
    joined(&(0..count).map(&mut member).collect::<Vec<_>>())
}

pub fn joined(members: &[Forest]) -> Forest {
    Batch::new(members).expect("the members are small").forest().clone()
}

/// The same trees with the nodes numbered at random.
pub fn shuffled(random: &mut Random, forest: &Forest) -> Forest {
    let mut places: Vec<_> = (0..forest.node_count()).collect();
    for i in 1..places.len() {
        places.swap(i, random.below(i + 1));
    }
    let mut joints = vec![Joint::Root; places.len()];
    for (&place, joint) in places.iter().zip(forest.joints()) {
        joints[place] = match joint {
            Joint::Root => Joint::Root,
            Joint::Bond(parent) => Joint::Bond(places[parent]),
            Joint::Jump(parent) => Joint::Jump(places[parent]),
        };
    }
    Forest::new(joints).expect("renumbering keeps a forest a forest")
}

/// Forests small enough to check in full, which between them take every path through the plans.
pub fn assorted() -> Vec<(String, Forest)> {
    let rng = &mut Random(1);
    let mut all = vec![
        ("empty".into(), path(0)),
        ("star".into(), star(3000)),
        ("balanced".into(), balanced(40_000)),
        ("hub".into(), hub()),
        ("single atoms".into(), single_atoms(2500)),
        ("chains".into(), chains(rng, 30)),
        ("long chain".into(), chain(rng, 6000)),
        ("jumps alone".into(), random(rng, 3000, 3, 1)),
        ("peptides".into(), joined(&vec![chain(rng, 1); 400])),
        ("a head at every place in a run".into(), joined(&Vec::from_iter((1..100).map(path)))),
    ];
    // On and beside the edges of warps, runs and tiles.
    for count in [
        1, 2, 3, 9, 10, 127, 129, 256, 301, 511, 512, 513, 985, 992, 993, 1024, 2049, 16_385,
        40_000,
    ] {
        all.push((format!("path of {count}"), path(count)));
    }
    for (count, reach) in [(5, 2), (60, 3), (700, 5), (5000, 2), (20_000, 12), (20_000, 20_000)] {
        let forest = random(rng, count, reach, 400);
        all.push((format!("shuffled {count}, reach {reach}"), shuffled(rng, &forest)));
        all.push((format!("random {count}, reach {reach}"), forest));
    }
    all
}
