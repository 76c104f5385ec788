//! The way down a forest, whose own arrays lead only up.

use super::trees::Trees;
use crate::kinematics::index::{By, Node};

/// Each node's children, ascending.
pub(in crate::kinematics) struct Children<'a> {
    parents: &'a By<Node, Node>,
    first: By<Node, Node>,
    /// Each node's next sibling.
    next: By<Node, Node>,
}

impl<'a> Children<'a> {
    pub fn new(trees: &'a Trees) -> Self {
        let [mut first, mut next] =
            [(); 2].map(|()| By::from(vec![Node::NONE; trees.node_count()]));
        for node in trees.nodes().rev() {
            if let Some(parent) = trees.parents[node].some() {
                next[node] = std::mem::replace(&mut first[parent], node);
            }
        }
        Self { parents: &trees.parents, first, next }
    }

    pub fn of(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(self.first[node].some(), |&child| self.next[child].some())
    }

    /// Calls `visit` for `top` and for all its descendants, depth first.
    pub fn visit_subtree(&self, top: Node, mut visit: impl FnMut(Node)) {
        let mut node = top;
        loop {
            visit(node);
            let mut next = self.first[node];
            while next == Node::NONE {
                if node == top {
                    return;
                }
                (next, node) = (self.next[node], self.parents[node]);
            }
            node = next;
        }
    }
}
