//! The topology of a kinematic forest.

use std::ops::Range;

use crate::{Error, Result};

/// Stands for "no node" in arrays of node indices.
pub(super) const NONE: u32 = u32::MAX;

/// A node can own two rows, and the kernels number rows with 31 bits.
const MAX_NODES: usize = 1 << 30;

/// An error lists this many faults and counts the rest.
const MAX_LISTED_FAULTS: usize = 50;

/// How a node hangs from its parent.
///
/// The enum is complete on purpose: a jump holds any rigid transform, so a `match` needs no wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Joint {
    /// A jump from the origin.
    Root,
    /// A bond from this parent: a length, an angle, a torsion and an offset.
    Bond(usize),
    /// A rigid transform from this parent's frame: a translation and a rotation.
    Jump(usize),
}

impl Joint {
    /// The parent, unless this is a root.
    pub fn parent(self) -> Option<usize> {
        match self {
            Self::Root => None,
            Self::Bond(parent) | Self::Jump(parent) => Some(parent),
        }
    }
}

/// One degree of freedom of a node. Lengths are in ångströms and angles in radians.
///
/// The enum is complete on purpose: these are all the numbers of every [`Joint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dof {
    /// The length of the bond from the parent.
    Length,
    /// The angle grandparent–parent–node.
    Angle,
    /// The dihedral grandparent–parent–node–reference child. It turns all that is beyond the node.
    Torsion,
    /// Where the node stands about its parent's axis, from the parent's reference child.
    Offset,
    /// A jump's translation along the x axis of its parent's frame.
    TranslationX,
    /// A jump's translation along the y axis of its parent's frame.
    TranslationY,
    /// A jump's translation along the z axis of its parent's frame.
    TranslationZ,
    /// The x component of a jump's rotation vector (axis times angle).
    RotationX,
    /// The y component of a jump's rotation vector.
    RotationY,
    /// The z component of a jump's rotation vector.
    RotationZ,
}

impl Dof {
    /// The degrees of freedom of a bonded node, in the order of its row.
    pub const BOND: [Self; 4] = [Self::Length, Self::Angle, Self::Torsion, Self::Offset];

    /// The degrees of freedom of a root or jump.
    pub const JUMP: [Self; 6] = [
        Self::TranslationX,
        Self::TranslationY,
        Self::TranslationZ,
        Self::RotationX,
        Self::RotationY,
        Self::RotationZ,
    ];
}

/// Trees of nodes joined by bonds and jumps. Nodes may come in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Forest {
    pub(super) parents: Vec<u32>,
    pub(super) bonded: Vec<bool>,
    /// Each node's reference child. `NONE` only where it has no bonded child.
    pub(super) references: Vec<u32>,
    /// The number of nodes in each node's subtree, itself included.
    pub(super) sizes: Vec<u32>,
    /// Roots and jumps, ascending. Entry `k` has its rotation in row `node_count + k`.
    pub(super) jumps: Vec<u32>,
}

impl Forest {
    /// Makes a forest from each node's joint. A node's reference child is the bonded child with
    /// the largest subtree, or the first of several such.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidTree`] lists the parents that are out of range and the cycles.
    /// [`Error::InvalidInput`] if there are more than 2³⁰ nodes.
    pub fn new(joints: impl IntoIterator<Item = Joint>) -> Result<Self> {
        Self::checked(joints.into_iter().collect(), Vec::new())
    }

    /// Makes a forest of bonds from each node's parent, with −1 at a root.
    ///
    /// # Errors
    ///
    /// As [`Forest::new`].
    pub fn from_parents(parents: impl IntoIterator<Item = impl Into<i64>>) -> Result<Self> {
        let mut faults = Vec::new();
        let joints = parents.into_iter().map(Into::into).enumerate().map(|(node, parent)| {
            if parent < -1 {
                faults.push(format!("node {node} has parent {parent}, but a root has -1"));
            }
            usize::try_from(parent).map_or(Joint::Root, Joint::Bond)
        });
        Self::checked(joints.collect(), faults)
    }

    /// Makes each of `children` the reference child of its parent: the one that the parent's
    /// torsion is measured to, and whose offset is zero. Of two siblings the later one wins.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidTree`] lists the entries that are not bonded nodes.
    pub fn with_reference_children(
        mut self,
        children: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let mut faults = Vec::new();
        for child in children {
            if self.bonded.get(child) == Some(&true) {
                self.references[self.parents[child] as usize] = child as u32;
            } else {
                faults.push(format!("reference child {child} is not a bonded node"));
            }
        }
        refuse(faults).map(|()| self)
    }

    /// The number of nodes, and so of positions.
    pub fn node_count(&self) -> usize {
        self.parents.len()
    }

    /// The number of rows of internal coordinates: one a node, and one more a root or jump.
    pub fn row_count(&self) -> usize {
        self.parents.len() + self.jumps.len()
    }

    /// How `node` hangs from its parent.
    ///
    /// # Panics
    ///
    /// If there is no such node.
    pub fn joint(&self, node: usize) -> Joint {
        match self.parents[node] {
            NONE => Joint::Root,
            parent if self.bonded[node] => Joint::Bond(parent as usize),
            parent => Joint::Jump(parent as usize),
        }
    }

    /// Every node's joint.
    pub fn joints(&self) -> impl ExactSizeIterator<Item = Joint> + '_ {
        (0..self.node_count()).map(|node| self.joint(node))
    }

    /// The child that `node`'s torsion is measured to, if it has a bonded child.
    pub fn reference_child(&self, node: usize) -> Option<usize> {
        self.references.get(node).filter(|&&child| child != NONE).map(|&child| child as usize)
    }

    /// Where `node`'s `dof` stands in the flattened rows, if the node has that degree of freedom.
    pub fn index(&self, node: usize, dof: Dof) -> Option<usize> {
        if *self.bonded.get(node)? {
            return Dof::BOND.iter().position(|&own| own == dof).map(|column| 4 * node + column);
        }
        let rank = Dof::JUMP.iter().position(|&own| own == dof)?;
        let row = if rank < 3 { node } else { self.rotation_row(node as u32) as usize };
        Some(4 * row + rank % 3)
    }

    /// The row that holds the rotation of a root or jump.
    pub(super) fn rotation_row(&self, jump: u32) -> u32 {
        (self.node_count() + self.jumps.partition_point(|&other| other < jump)) as u32
    }

    /// Adds `other`'s nodes after this forest's.
    pub(super) fn append(&mut self, other: &Self) -> Result<()> {
        check_node_count(self.node_count() + other.node_count())?;
        let first = self.node_count() as u32;
        let shifted = |&node: &u32| if node == NONE { NONE } else { node + first };
        self.parents.extend(other.parents.iter().map(shifted));
        self.references.extend(other.references.iter().map(shifted));
        self.jumps.extend(other.jumps.iter().map(shifted));
        self.bonded.extend_from_slice(&other.bonded);
        self.sizes.extend_from_slice(&other.sizes);
        Ok(())
    }

    /// Cuts the forest into runs of whole trees, each of at least `least` nodes but for the last.
    pub(super) fn independent_ranges(&self, least: usize) -> Vec<Range<usize>> {
        // A run of nodes is closed when its roots' trees have as many nodes as it has, and no
        // parent lies beyond it.
        let (mut ranges, mut start, mut rooted, mut farthest) = (Vec::new(), 0, 0, 0);
        for (node, &parent) in self.parents.iter().enumerate() {
            match parent {
                NONE => rooted += self.sizes[node] as usize,
                parent => farthest = farthest.max(parent as usize),
            }
            let end = node + 1;
            if rooted == end && farthest < end && (end - start >= least || end == self.node_count())
            {
                ranges.push(start..end);
                start = end;
            }
        }
        ranges
    }

    /// The rotation rows of the roots and jumps among `nodes`.
    pub(super) fn rotation_rows(&self, nodes: &Range<usize>) -> Range<usize> {
        let [start, end] = [nodes.start, nodes.end].map(|node| self.rotation_row(node as u32));
        start as usize..end as usize
    }

    /// The forest of `nodes`, which is one of the [`Forest::independent_ranges`].
    pub(super) fn part(&self, nodes: Range<usize>) -> Self {
        let shifted = |&node: &u32| if node == NONE { NONE } else { node - nodes.start as u32 };
        let rows = self.rotation_rows(&nodes);
        let jumps = &self.jumps[rows.start - self.node_count()..rows.end - self.node_count()];
        Self {
            parents: self.parents[nodes.clone()].iter().map(shifted).collect(),
            references: self.references[nodes.clone()].iter().map(shifted).collect(),
            jumps: jumps.iter().map(shifted).collect(),
            bonded: self.bonded[nodes.clone()].to_vec(),
            sizes: self.sizes[nodes].to_vec(),
        }
    }

    fn checked(joints: Vec<Joint>, mut faults: Vec<String>) -> Result<Self> {
        let count = joints.len();
        check_node_count(count)?;
        let parent_of = |(node, joint): (usize, &Joint)| match joint.parent() {
            Some(parent) if parent < count => parent as u32,
            Some(parent) => {
                faults
                    .push(format!("node {node} has parent {parent}, but there are {count} nodes"));
                NONE
            }
            None => NONE,
        };
        let parents: Vec<u32> = joints.iter().enumerate().map(parent_of).collect();
        let sizes = subtree_sizes(&parents, &mut faults);
        refuse(faults)?;

        let bonded: Vec<bool> =
            joints.iter().map(|joint| matches!(joint, Joint::Bond(_))).collect();
        let mut references = vec![NONE; count];
        let mut jumps = Vec::new();
        for node in 0..count {
            if bonded[node] {
                let reference = &mut references[parents[node] as usize];
                if *reference == NONE || sizes[node] > sizes[*reference as usize] {
                    *reference = node as u32;
                }
            } else {
                jumps.push(node as u32);
            }
        }
        Ok(Self { parents, bonded, references, sizes, jumps })
    }
}

fn check_node_count(count: usize) -> Result<()> {
    if count <= MAX_NODES {
        return Ok(());
    }
    Err(Error::InvalidInput(format!("a forest holds at most {MAX_NODES} nodes, not {count}")))
}

fn refuse(mut faults: Vec<String>) -> Result<()> {
    if faults.len() > MAX_LISTED_FAULTS {
        let rest = faults.split_off(MAX_LISTED_FAULTS).len();
        faults.push(format!("and {rest} more"));
    }
    if faults.is_empty() { Ok(()) } else { Err(Error::InvalidTree(faults)) }
}

/// Peels the forest from its leaves. What is never peeled lies on a cycle, which is a fault.
fn subtree_sizes(parents: &[u32], faults: &mut Vec<String>) -> Vec<u32> {
    const PEELED: u32 = u32::MAX;
    let mut sizes = vec![1; parents.len()];
    let mut waiting = vec![0_u32; parents.len()];
    for &parent in parents.iter().filter(|&&parent| parent != NONE) {
        waiting[parent as usize] += 1;
    }
    for start in (0..parents.len()).rev() {
        // A parent that comes before `start` has its own turn later.
        let mut node = start;
        while node >= start && waiting[node] == 0 {
            waiting[node] = PEELED;
            if parents[node] == NONE {
                break;
            }
            let parent = parents[node] as usize;
            sizes[parent] += sizes[node];
            waiting[parent] -= 1;
            node = parent;
        }
    }
    for start in 0..parents.len() {
        let (mut node, mut length) = (start, 0);
        while waiting[node] != PEELED {
            waiting[node] = PEELED;
            (node, length) = (parents[node] as usize, length + 1);
        }
        match length {
            0 => {}
            1 => faults.push(format!("node {start} is its own parent, which is a cycle")),
            _ => faults.push(format!("node {start} lies on a cycle of {length} nodes")),
        }
    }
    sizes
}
