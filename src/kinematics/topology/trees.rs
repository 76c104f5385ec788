//! The arrays behind a [`Forest`](crate::kinematics::Forest): checking, joining and cutting them.

use std::ops::Range;

use crate::kinematics::Joint;
use crate::kinematics::index::{By, Node, Numbered, RotationRow};
use crate::{Error, Result};

/// A node can own two rows, and the kernels number rows with 31 bits.
const MAX_NODES: usize = 1 << 30;

/// An error lists this many faults and counts the rest.
const MAX_LISTED_FAULTS: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::kinematics) struct Trees {
    pub parents: By<Node, Node>,
    pub bonded: By<Node, bool>,
    /// Each node's reference child. `NONE` only where it has no bonded child.
    pub references: By<Node, Node>,
    /// The number of nodes in each node's subtree, itself included.
    pub sizes: By<Node, u32>,
    /// Roots and jumps, ascending.
    pub jumps: By<RotationRow, Node>,
    /// Children of roots and jumps, ascending, that the inverse pass is to put in their parent's xy plane.
    /// Only an ensemble's own copy of a forest has any.
    pub in_plane: Vec<Node>,
}

impl Trees {
    /// What the arrays take for each node, if few are jumps.
    pub const BYTES_PER_NODE: usize = 3 * size_of::<u32>() + size_of::<bool>();

    /// `faults` are those that the caller has already found.
    pub fn new(joints: &[Joint], mut faults: Vec<String>) -> Result<Self> {
        let count = joints.len();
        check_node_count(count)?;
        let parent_of = |(node, joint): (usize, &Joint)| match joint.parent() {
            Some(parent) if parent < count => Node::new(parent),
            Some(parent) => {
                faults
                    .push(format!("node {node} has parent {parent}, but there are {count} nodes"));
                Node::NONE
            }
            None => Node::NONE,
        };
        let parents = joints.iter().enumerate().map(parent_of).collect();
        let sizes = subtree_sizes(&parents, &mut faults);
        refuse(faults)?;

        let bonded = joints.iter().map(|joint| matches!(joint, Joint::Bond(_))).collect();
        let references = vec![Node::NONE; count].into();
        let mut trees = Self { parents, bonded, references, sizes, ..Self::default() };
        for node in trees.nodes() {
            if trees.bonded[node] {
                let reference = &mut trees.references[trees.parents[node]];
                if *reference == Node::NONE || trees.sizes[node] > trees.sizes[*reference] {
                    *reference = node;
                }
            } else {
                trees.jumps.push(node);
            }
        }
        Ok(trees)
    }

    /// Makes each of `children` the reference child of its parent.
    pub fn refer_to(&mut self, children: impl IntoIterator<Item = usize>) -> Result<()> {
        let mut faults = Vec::new();
        for child in children {
            if self.bonded.get(child) == Some(&true) {
                self.references[self.parents[Node::new(child)]] = Node::new(child);
            } else {
                faults.push(format!("reference child {child} is not a bonded node"));
            }
        }
        refuse(faults)
    }

    pub fn node_count(&self) -> usize {
        self.parents.len()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Node> + use<> {
        (0..self.node_count()).map(Node::new)
    }

    pub fn is_root(&self, node: Node) -> bool {
        self.parents[node] == Node::NONE
    }

    /// The rotation row of a root or jump.
    pub fn rotation_row(&self, jump: Node) -> RotationRow {
        RotationRow::new(self.jumps.partition_point(|&other| other < jump))
    }

    /// The nodes of `members`, one after another. Their number must have been checked.
    pub fn joined<'a>(members: impl Iterator<Item = &'a Self>, node_count: usize) -> Self {
        let mut all = Self::default();
        all.parents.reserve_exact(node_count);
        all.references.reserve_exact(node_count);
        all.bonded.reserve_exact(node_count);
        all.sizes.reserve_exact(node_count);
        for member in members {
            let first = all.node_count() as u32;
            let shifted = |node: &Node| node.some().map_or(Node::NONE, |node| Node(node.0 + first));
            all.parents.extend(member.parents.iter().map(shifted));
            all.references.extend(member.references.iter().map(shifted));
            all.jumps.extend(member.jumps.iter().map(shifted));
            all.in_plane.extend(member.in_plane.iter().map(shifted));
            all.bonded.extend_from_slice(&member.bonded);
            all.sizes.extend_from_slice(&member.sizes);
        }
        all
    }

    /// Cuts the nodes into runs of whole trees, each of at least `least` nodes but for the last.
    pub fn independent_ranges(&self, least: usize) -> Vec<Range<Node>> {
        // The nodes so far are whole trees if their roots' subtrees have exactly that many nodes,
        // and none of them has a parent among the later nodes.
        let (mut ranges, mut start, mut rooted, mut farthest) = (Vec::new(), 0, 0, 0);
        for node in self.nodes() {
            match self.parents[node].some() {
                None => rooted += self.sizes[node] as usize,
                Some(parent) => farthest = farthest.max(parent.index()),
            }
            let end = node.index() + 1;
            if rooted == end && farthest < end && (end - start >= least || end == self.node_count())
            {
                ranges.push(Node::new(start)..Node::new(end));
                start = end;
            }
        }
        ranges
    }

    /// The trees of `nodes`, which is one of the [`Trees::independent_ranges`].
    pub fn cut(&self, nodes: &Range<Node>) -> Self {
        let first = nodes.start.0;
        let shifted = |node: &Node| node.some().map_or(Node::NONE, |node| Node(node.0 - first));
        let rows = self.rotation_row(nodes.start)..self.rotation_row(nodes.end);
        Self {
            parents: self.parents.range(nodes).iter().map(shifted).collect(),
            references: self.references.range(nodes).iter().map(shifted).collect(),
            jumps: self.jumps.range(&rows).iter().map(shifted).collect(),
            in_plane: self
                .in_plane
                .iter()
                .filter(|node| nodes.contains(node))
                .map(shifted)
                .collect(),
            bonded: self.bonded.range(nodes).to_vec().into(),
            sizes: self.sizes.range(nodes).to_vec().into(),
        }
    }
}

pub(in crate::kinematics) fn check_node_count(count: usize) -> Result<()> {
    if count <= MAX_NODES {
        return Ok(());
    }
    Err(Error::InvalidInput(format!(
        "a forest or batch holds at most {MAX_NODES} nodes, not {count}"
    )))
}

fn refuse(mut faults: Vec<String>) -> Result<()> {
    if faults.len() > MAX_LISTED_FAULTS {
        let rest = faults.split_off(MAX_LISTED_FAULTS).len();
        faults.push(format!("and {rest} more"));
    }
    if faults.is_empty() { Ok(()) } else { Err(Error::InvalidTree(faults)) }
}

/// Removes the leaves again and again, and adds each one's size to its parent's. A node that is
/// never removed lies on a cycle, which is reported in `faults`.
fn subtree_sizes(parents: &By<Node, Node>, faults: &mut Vec<String>) -> By<Node, u32> {
    const PEELED: u32 = u32::MAX;
    let mut sizes = By::from(vec![1; parents.len()]);
    let mut waiting = By::from(vec![0_u32; parents.len()]);
    for parent in parents.iter().filter_map(|parent| parent.some()) {
        waiting[parent] += 1;
    }
    for start in (0..parents.len()).rev().map(Node::new) {
        // A parent that comes before `start` has its own turn later.
        let mut node = start;
        while node >= start && waiting[node] == 0 {
            waiting[node] = PEELED;
            let Some(parent) = parents[node].some() else { break };
            sizes[parent] += sizes[node];
            waiting[parent] -= 1;
            node = parent;
        }
    }
    for start in 0..parents.len() {
        let (mut node, mut length) = (Node::new(start), 0);
        while waiting[node] != PEELED {
            waiting[node] = PEELED;
            (node, length) = (parents[node], length + 1);
        }
        match length {
            0 => {}
            1 => faults.push(format!("node {start} is its own parent, which is a cycle")),
            _ => faults.push(format!("node {start} lies on a cycle of {length} nodes")),
        }
    }
    sizes
}
