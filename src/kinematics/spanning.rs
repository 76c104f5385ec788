//! A forest along the bonds of any graph.

use super::{Forest, Joint};
use crate::{Error, Result};

impl Forest {
    /// Makes a forest of `node_count` nodes along `bonds`, which may hold rings and repeats.
    ///
    /// A bond is left out if those before it already join its two nodes. So a ring is cut at whichever
    /// of its bonds comes last. Each connected part grows from the one of `roots` that it has, or else
    /// from its lowest node.
    ///
    /// ```
    /// use kinscan::kinematics::{Forest, Joint};
    ///
    /// let triangle = Forest::from_bonds(3, [[0, 1], [1, 2], [2, 0]], [1])?;
    /// assert!(triangle.joints().eq([Joint::Bond(1), Joint::Root, Joint::Bond(1)]));
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such node, a bond joins a node to itself, or one part has two roots.
    pub fn from_bonds(
        node_count: usize,
        bonds: impl IntoIterator<Item = [usize; 2]>,
        roots: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let refuse = |fault: String| Err(Error::InvalidInput(fault));
        crate::check_memory("a forest of so many nodes", (node_count as u64).saturating_mul(96))?;
        let (mut parts, mut halves) = (Vec::from_iter(0..node_count), Vec::new());
        for [first, second] in bonds {
            if first.max(second) >= node_count {
                let past = format!("names a node past the last of {node_count}");
                return refuse(format!("the bond {first}–{second} {past}"));
            } else if first == second {
                return refuse(format!("the bond {first}–{second} joins a node to itself"));
            }
            let [one, other] = [first, second].map(|node| lowest_of_part(&mut parts, node));
            if one != other {
                parts[one.max(other)] = one.min(other);
                halves.extend([[first, second], [second, first]]);
            }
        }
        halves.sort_unstable();

        // For the lowest node of each part, the root that the caller chose.
        let mut chosen = vec![None; node_count];
        for root in roots {
            if root >= node_count {
                return refuse(format!("the root {root} is past the last of {node_count} nodes"));
            }
            let earlier = chosen[lowest_of_part(&mut parts, root)].replace(root);
            if let Some(earlier) = earlier.filter(|&earlier| earlier != root) {
                return refuse(format!("bonds join the roots {earlier} and {root}"));
            }
        }
        let mut joints = vec![Joint::Root; node_count];
        let lowest = (0..node_count).filter(|&node| parts[node] == node);
        let mut pending = Vec::from_iter(lowest.map(|node| chosen[node].unwrap_or(node)));
        while let Some(node) = pending.pop() {
            let own = &halves[halves.partition_point(|half| half[0] < node)..];
            for &[_, next] in own.iter().take_while(|half| half[0] == node) {
                if joints[node] != Joint::Bond(next) {
                    joints[next] = Joint::Bond(node);
                    pending.push(next);
                }
            }
        }
        Self::new(joints)
    }
}

/// The find of a union-find, with path halving.
fn lowest_of_part(parts: &mut [usize], mut node: usize) -> usize {
    while parts[node] != node {
        parts[node] = parts[parts[node]];
        node = parts[node];
    }
    node
}
