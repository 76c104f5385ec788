//! The four ways in which plans number things, as types that cannot be mixed up.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

pub(super) trait Numbered: Copy {
    fn index(self) -> usize;
}

macro_rules! index_types {
    ($($(#[$comment:meta])* $name:ident($integer:ty);)*) => {$(
        $(#[$comment])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(Pod, Zeroable, Serialize, Deserialize)]
        #[repr(transparent)]
        pub(super) struct $name(pub $integer);

        impl $name {
            #[inline(always)]
            pub const fn new(index: usize) -> Self {
                debug_assert!(index <= <$integer>::MAX as usize);
                Self(index as $integer)
            }
        }

        impl Numbered for $name {
            #[inline(always)]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

index_types! {
    /// A node of a forest, in the caller's order. A node's own row has the same number.
    Node(u32);
    /// A node's place in the order in which a partition visits the nodes.
    Rank(u32);
    /// A node's place in the working memory of its tile.
    Slot(u16);
    /// The row of a root's or jump's rotation, counted from the forest's first such row.
    RotationRow(u32);
}

impl Node {
    pub const NONE: Self = Self(u32::MAX);

    /// The node, unless it is [`Node::NONE`].
    #[inline(always)]
    pub fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

impl RotationRow {
    /// What a bonded node has.
    pub const NONE: Self = Self(u32::MAX);
}

/// A list that only an `I` can index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct By<I, T>(Vec<T>, PhantomData<I>);

impl<I, T> Default for By<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for By<I, T> {
    fn from(values: Vec<T>) -> Self {
        Self(values, PhantomData)
    }
}

impl<I, T> FromIterator<T> for By<I, T> {
    fn from_iter<V: IntoIterator<Item = T>>(values: V) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<I, T> Deref for By<I, T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<I, T> DerefMut for By<I, T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<I: Numbered, T> By<I, T> {
    pub fn range(&self, range: &std::ops::Range<I>) -> &[T] {
        &self.0[range.start.index()..range.end.index()]
    }
}

impl<I: Numbered, T> Index<I> for By<I, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: I) -> &T {
        &self.0[index.index()]
    }
}

impl<I: Numbered, T> IndexMut<I> for By<I, T> {
    #[inline(always)]
    fn index_mut(&mut self, index: I) -> &mut T {
        &mut self.0[index.index()]
    }
}
