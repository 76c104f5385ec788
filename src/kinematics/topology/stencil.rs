//! The neighbours that the inverse pass measures each node against.
//!
//! Two nodes that share a bond or a plane name it by the same points. So where the plane is
//! undefined (collinear or coincident points) both pick the same stand-in, and the round trip holds.

use serde::{Deserialize, Serialize};

use super::trees::Trees;
use crate::cuda::twin;
use crate::kinematics::index::{By, Node, Numbered};

twin! {
    /// The five points that fix a node's row and frame. A point that does not exist is the node itself.
    ///
    /// A root or jump has no bond to point its x axis along. The axis points from its reference child
    /// to it instead, so that child stands in for a grandparent, and its siblings' angles are real
    /// bond angles. The stencil of a root or jump has itself as `parent`.
    #[derive(Serialize, Deserialize)]
    pub(in crate::kinematics) struct Stencil as "kinscan::kinematics::Stencil" {
        pub node: Node,
        pub parent: Node,
        /// The parent's x axis points from here to the parent.
        pub grandparent: Node,
        /// Lies in the parent's xy plane: where the offset is measured from.
        pub sibling: Node,
        /// Lies in the node's xy plane: where the torsion is measured to.
        pub child: Node,
    }

    /// A root or jump.
    #[derive(Serialize, Deserialize)]
    pub(in crate::kinematics) struct JumpStencil as "kinscan::kinematics::JumpStencil" {
        pub node: Node,
        pub grandparent: Node,
        pub sibling: Node,
        /// The parent's entry in [`Stencils::jump_parents`], or [`JumpStencil::ROOT`].
        pub parent_entry: u32,
    }
}

impl Stencil {
    /// The stencil that `steps` stand for, unless the node is listed elsewhere.
    pub fn near(node: Node, steps: NearStencil) -> Option<Self> {
        let [parent, grandparent, sibling, child] =
            steps.map(|step| Node(node.0.wrapping_add_signed(step.into())));
        (parent != node).then_some(Self { node, parent, grandparent, sibling, child })
    }

    /// Whether it is the reference child of a root or jump.
    pub fn is_on_axis(self) -> bool {
        self.grandparent == self.node
    }

    /// Whether the torsion depends on the positions. On an axis it is measured from the sibling's plane.
    pub fn has_torsion(self) -> bool {
        self.child != self.node && self.child != self.sibling
    }

    pub fn points(self) -> [Node; 5] {
        [self.node, self.parent, self.grandparent, self.sibling, self.child]
    }
}

/// Which bonded nodes fix the frame of a root or jump. The twin of the kinds in `stencils.cuh`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::kinematics) enum JumpShape {
    /// It has no bonded child.
    Alone,
    /// One child, which has none of its own.
    Pair,
    /// The reference child has none of its own, but there is a second child.
    Fork,
    /// The reference child, and its own.
    Chain,
}

impl JumpStencil {
    pub const ROOT: u32 = u32::MAX;
}

/// How many nodes after its own node a stencil's `parent`, `grandparent`, `sibling` and `child`
/// come. All are zero for a root or jump, and for a node that is in [`Stencils::far`].
pub(in crate::kinematics) type NearStencil = [i8; 4];

/// How far a near stencil can reach either way.
pub(in crate::kinematics) const REACH: usize = 128;

/// Every node's stencil, most of them in four bytes.
#[derive(Serialize, Deserialize)]
pub(in crate::kinematics) struct Stencils {
    pub near: Vec<NearStencil>,
    /// Bonded nodes with a neighbour too far away for `near`, or on an axis and with a torsion. Ascending.
    pub far: Vec<Stencil>,
    /// In the order of the rotation rows.
    pub jumps: Vec<JumpStencil>,
    /// That of each of `jumps`.
    pub shapes: Vec<JumpShape>,
    pub jump_parents: Vec<Stencil>,
}

impl Stencils {
    pub fn new(trees: &Trees) -> Self {
        let in_plane = points_in_plane(trees);
        let stencil = |node: Node| {
            let parent = if trees.bonded[node] { trees.parents[node] } else { node };
            let axis = if trees.bonded[parent] { &trees.parents } else { &trees.references };
            Stencil {
                node,
                parent,
                grandparent: axis[parent].some().unwrap_or(node),
                sibling: in_plane[parent].some().unwrap_or(parent),
                child: trees.references[node].some().unwrap_or(node),
            }
        };

        let mut stencils = Self {
            near: vec![[0; 4]; trees.node_count()],
            far: Vec::new(),
            jumps: Vec::with_capacity(trees.jumps.len()),
            shapes: Vec::with_capacity(trees.jumps.len()),
            jump_parents: Vec::new(),
        };
        for node in trees.nodes() {
            let own = stencil(node);
            let Stencil { parent, grandparent, sibling, child, .. } = own;
            let steps =
                [parent, grandparent, sibling, child].map(|to| to.0.wrapping_sub(node.0) as i32);
            if !trees.bonded[node] {
                let parent_entry = trees.parents[node].some().map_or(JumpStencil::ROOT, |parent| {
                    stencils.jump_parents.push(stencil(parent));
                    stencils.jump_parents.len() as u32 - 1
                });
                stencils.jumps.push(JumpStencil { node, grandparent, sibling, parent_entry });
                stencils.shapes.push(match () {
                    () if grandparent == node => JumpShape::Alone,
                    () if trees.references[grandparent] != Node::NONE => JumpShape::Chain,
                    () if sibling == node => JumpShape::Pair,
                    () => JumpShape::Fork,
                });
            } else if steps.iter().all(|&step| i8::try_from(step).is_ok())
                && !(own.is_on_axis() && own.has_torsion())
            {
                stencils.near[node.index()] = steps.map(|step| step as i8);
            } else {
                stencils.far.push(own);
            }
        }
        stencils
    }

    /// The stencils that give the frames of a jump and of its parent. A root's second one is the root
    /// five times, whose frame is the identity.
    pub fn of_jump(&self, entry: usize) -> [Stencil; 2] {
        let JumpStencil { node, grandparent, sibling, parent_entry } = self.jumps[entry];
        let alone = Stencil { node, parent: node, grandparent: node, sibling: node, child: node };
        let parent = self.jump_parents.get(parent_entry as usize).copied().unwrap_or(alone);
        [Stencil { grandparent, sibling, ..alone }, parent]
    }

    /// How many entries of `far` and of `jumps` belong to nodes before `node`.
    pub fn listed_before(&self, node: Node) -> [usize; 2] {
        [
            self.far.partition_point(|far| far.node < node),
            self.jumps.partition_point(|jump| jump.node < node),
        ]
    }
}

/// The node that lies in each node's xy plane. For a bonded node that is its reference child. A
/// root's or jump's reference child is on its axis, so it takes that child's own, or a second child.
fn points_in_plane(trees: &Trees) -> By<Node, Node> {
    let mut points = trees.references.clone();
    for &jump in trees.jumps.iter() {
        points[jump] =
            trees.references[jump].some().map_or(Node::NONE, |on_axis| trees.references[on_axis]);
    }
    trees.in_plane.iter().for_each(|&node| points[trees.parents[node]] = node);
    for node in trees.nodes().filter(|&node| trees.bonded[node]) {
        let parent = trees.parents[node];
        if points[parent] == Node::NONE && trees.references[parent] != node {
            points[parent] = node;
        }
    }
    points
}
