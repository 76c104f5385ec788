//! The topology of a kinematic forest.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use once_cell::race::OnceBox;

use super::encoding;
use super::index::{Node, Numbered};
use super::parts::Parts;
use super::topology::stencil::Stencils;
use super::topology::trees::Trees;
#[cfg(doc)]
use crate::Error;
use crate::Result;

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
///
/// A forest keeps what is planned for it, on the host and on each card, until it and its plans
/// are dropped. Clones are cheap, and share all of that.
#[derive(Clone, Default)]
pub struct Forest(Arc<Shared>);

#[derive(Default)]
struct Shared {
    source: Source,
    parts: Parts,
    digest: OnceBox<u128>,
}

enum Source {
    Own(Trees),
    /// A forest that came from another process with its parts. The passes need only those parts and
    /// the numbers of nodes and rows, so its arrays are decoded only when something asks for them.
    Received {
        words: Bytes,
        rotation_count: usize,
        trees: OnceBox<Trees>,
    },
}

impl Default for Source {
    fn default() -> Self {
        Self::Own(Trees::default())
    }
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
        Trees::new(&Vec::from_iter(joints), Vec::new()).map(Self::from_trees)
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
        let joints: Vec<_> = joints.collect();
        Trees::new(&joints, faults).map(Self::from_trees)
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
        let mut trees = match Arc::get_mut(&mut self.0).map(|shared| &mut shared.source) {
            Some(Source::Own(trees)) => std::mem::take(trees),
            _ => self.trees().clone(),
        };
        trees.refer_to(children).map(|()| Self::from_trees(trees))
    }

    /// The number of nodes, and so of positions.
    pub fn node_count(&self) -> usize {
        match &self.0.source {
            Source::Own(trees) => trees.node_count(),
            Source::Received { words, .. } => words.len() / size_of::<u32>(),
        }
    }

    /// The number of rows of internal coordinates: one a node, and one more a root or jump.
    pub fn row_count(&self) -> usize {
        self.node_count()
            + match &self.0.source {
                Source::Own(trees) => trees.jumps.len(),
                Source::Received { rotation_count, .. } => *rotation_count,
            }
    }

    /// How `node` hangs from its parent.
    ///
    /// # Panics
    ///
    /// If there is no such node.
    pub fn joint(&self, node: usize) -> Joint {
        let trees = self.trees();
        match trees.parents.as_slice()[node].some() {
            None => Joint::Root,
            Some(parent) if trees.bonded[Node::new(node)] => Joint::Bond(parent.index()),
            Some(parent) => Joint::Jump(parent.index()),
        }
    }

    /// Every node's joint.
    pub fn joints(&self) -> impl ExactSizeIterator<Item = Joint> + '_ {
        (0..self.node_count()).map(|node| self.joint(node))
    }

    /// The child that `node`'s torsion is measured to, if it has a bonded child.
    pub fn reference_child(&self, node: usize) -> Option<usize> {
        self.trees().references.get(node)?.some().map(Node::index)
    }

    /// Where `node`'s `dof` stands in the flattened rows, if the node has that degree of freedom.
    pub fn index(&self, node: usize, dof: Dof) -> Option<usize> {
        if *self.trees().bonded.get(node)? {
            return Dof::BOND.iter().position(|&own| own == dof).map(|column| 4 * node + column);
        }
        let rank = Dof::JUMP.iter().position(|&own| own == dof)?;
        let rotation_row =
            || self.node_count() + self.trees().rotation_row(Node::new(node)).index();
        let row = if rank < 3 { node } else { rotation_row() };
        Some(4 * row + rank % 3)
    }

    /// Three indices into the flattened rows for each node, in order. They are the 3*N* numbers that
    /// fix the positions with none to spare, and that [`Plan::log_det`](super::Plan::log_det) is about.
    ///
    /// A bonded node has its length, its angle, and its offset or, if it is a reference child, its
    /// parent's torsion. A root or jump has its translation. Its rotation vector takes the places of
    /// the three angles that the inverse pass always gives the same value.
    pub fn independent_indices(&self) -> Vec<usize> {
        let (trees, stencils) = (self.trees(), Stencils::new(self.trees()));
        let own = |node: Node| {
            let (row, parent) = (4 * node.index(), trees.parents[node]);
            let last = match () {
                () if !trees.bonded[node] => row + 2,
                () if trees.references[parent] == node => 4 * parent.index() + 2,
                () => row + 3,
            };
            [row, row + 1, last]
        };
        let mut indices: Vec<_> = trees.nodes().map(own).collect();
        for (entry, jump) in stencils.jumps.iter().enumerate() {
            let turn = 4 * (self.node_count() + entry);
            if jump.grandparent != jump.node {
                indices[jump.grandparent.index()][1..].copy_from_slice(&[turn + 1, turn + 2]);
            }
            if jump.sibling != jump.node {
                indices[jump.sibling.index()][2] = turn;
            }
        }
        indices.into_flattened()
    }

    /// Every node, depth first. Roots and siblings ascend.
    #[cfg(feature = "protein")]
    pub(crate) fn depth_first(&self) -> Vec<usize> {
        let (trees, mut order) = (self.trees(), Vec::with_capacity(self.node_count()));
        let children = super::topology::children::Children::new(trees);
        for &root in trees.jumps.iter().filter(|&&node| trees.is_root(node)) {
            children.visit_subtree(root, |node| order.push(node.index()));
        }
        order
    }

    pub(super) fn from_trees(trees: Trees) -> Self {
        Self(Arc::new(Shared { source: Source::Own(trees), ..Shared::default() }))
    }

    /// `words` are those of a valid forest, as [`encoding`] has them, and `digest` is their hash.
    pub(super) fn from_words(words: Bytes, rotation_count: usize, digest: u128) -> Self {
        let source = Source::Received { words, rotation_count, trees: OnceBox::new() };
        let digest = OnceBox::with_value(Box::new(digest));
        Self(Arc::new(Shared { source, digest, parts: Parts::default() }))
    }

    pub(super) fn trees(&self) -> &Trees {
        match &self.0.source {
            Source::Own(trees) => trees,
            Source::Received { words, trees, .. } => trees
                .get_or_init(|| Box::new(encoding::trees(words).expect("the sender checked them"))),
        }
    }

    pub(super) fn parts(&self) -> &Parts {
        &self.0.parts
    }

    /// A hash of the topology, the same in every process.
    pub(super) fn digest(&self) -> u128 {
        *self.0.digest.get_or_init(|| Box::new(encoding::digest(self.trees())))
    }
}

impl PartialEq for Forest {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.trees() == other.trees()
    }
}

impl Eq for Forest {}

impl fmt::Debug for Forest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Forest").field(self.trees()).finish()
    }
}
