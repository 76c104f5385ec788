//! Several forests side by side.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use once_cell::race::OnceBox;

use super::topology::trees::{Trees, check_node_count};
use super::{Forest, Real};
use crate::error::check_length;
use crate::{Error, Result};

/// Several forests that a single pass serves together.
///
/// A batch shares its members, and all that has been planned for them. So the time to make a batch,
/// or a plan for it, grows with the number of members and not with the number of nodes. Cloning is
/// cheap.
///
/// The members' positions simply follow one another. Their internal coordinates do not, since
/// all rotation rows come last: [`Batch::join`], [`Batch::split`] and [`Batch::indices`] convert.
#[derive(Clone)]
pub struct Batch(Arc<Shared>);

struct Shared {
    members: Vec<Forest>,
    /// The nodes and the rotation rows before each member, and the totals last.
    starts: Vec<(usize, usize)>,
    joined: OnceBox<Forest>,
}

/// What a plan can be made for: a [`Forest`], a [`Batch`], or a reference or smart pointer to one.
pub trait Forests {
    /// These forests as a batch. A single forest is its only member.
    fn to_batch(&self) -> Batch;
}

impl Forests for Batch {
    fn to_batch(&self) -> Batch {
        self.clone()
    }
}

impl Forests for Forest {
    fn to_batch(&self) -> Batch {
        Batch::new([self]).expect("a batch holds as many nodes as a forest")
    }
}

impl<P: Deref<Target: Forests>> Forests for P {
    fn to_batch(&self) -> Batch {
        (**self).to_batch()
    }
}

impl Batch {
    /// Joins `members`, in order. A forest may come any number of times.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidInput`] if there are more than 2³⁰ nodes in all.
    pub fn new<'a>(members: impl IntoIterator<Item = &'a Forest>) -> Result<Self> {
        let (mut forests, mut starts, mut end) = (Vec::new(), vec![(0, 0)], (0, 0));
        for member in members {
            end = (end.0 + member.node_count(), end.1 + member.row_count() - member.node_count());
            check_node_count(end.0)?;
            starts.push(end);
            forests.push(member.clone());
        }
        Ok(Self(Arc::new(Shared { members: forests, starts, joined: OnceBox::new() })))
    }

    /// The members, in order.
    pub fn members(&self) -> &[Forest] {
        &self.0.members
    }

    /// The members as one forest, with the batch's own nodes and rows. The first call makes it.
    ///
    /// A plan for this forest is made from scratch, and packs small members into shared tiles.
    /// On a GPU that is faster for a batch of peptides that is kept for long. A member's last bits
    /// then depend on its neighbours, which in a plan for the batch itself they do not.
    pub fn forest(&self) -> &Forest {
        if let [only] = self.members() {
            return only;
        }
        let join = || Trees::joined(self.members().iter().map(Forest::trees), self.node_count());
        self.0.joined.get_or_init(|| Box::new(Forest::from_trees(join())))
    }

    /// [`Batch::forest`], unless it would not fit in memory.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`] in that case.
    #[doc(hidden)]
    pub fn try_forest(&self) -> Result<&Forest> {
        if self.len() > 1 && self.0.joined.get().is_none() {
            let bytes = Trees::BYTES_PER_NODE as u64 * self.node_count() as u64;
            crate::check_memory(format_args!("a forest of {} nodes", self.node_count()), bytes)?;
        }
        Ok(self.forest())
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.members().len()
    }

    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of nodes of all members, and so of positions.
    pub fn node_count(&self) -> usize {
        self.0.starts[self.len()].0
    }

    /// The number of rows of internal coordinates of all members.
    pub fn row_count(&self) -> usize {
        self.node_count() + self.0.starts[self.len()].1
    }

    /// The nodes of `member` among the batch's, which are also the rows of those nodes.
    ///
    /// # Panics
    ///
    /// If there is no such member.
    pub fn nodes(&self, member: usize) -> Range<usize> {
        self.0.starts[member].0..self.0.starts[member + 1].0
    }

    /// The rotation rows of `member` among the batch's rows.
    ///
    /// # Panics
    ///
    /// If there is no such member.
    pub fn rotation_rows(&self, member: usize) -> Range<usize> {
        let first = self.node_count();
        first + self.0.starts[member].1..first + self.0.starts[member + 1].1
    }

    /// The batch's internal coordinates, from each member's.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidInput`] if the number of members, or of a member's rows, is wrong.
    pub fn join<T: Real>(
        &self,
        members: impl IntoIterator<Item = impl AsRef<[[T; 4]]>>,
    ) -> Result<Vec<[T; 4]>> {
        let members: Vec<_> = members.into_iter().collect();
        check_length("the list of members", members.len(), self.len())?;
        let pairs = || members.iter().map(AsRef::as_ref).zip(self.members());
        for (member, (rows, forest)) in pairs().enumerate() {
            let (found, expected) = (rows.len(), forest.row_count());
            if found != expected {
                let cause = format!("member {member} has {found} rows, but {expected} are needed");
                return Err(Error::InvalidInput(cause));
            }
        }
        let mut joined = Vec::with_capacity(self.row_count());
        pairs().for_each(|(rows, forest)| joined.extend_from_slice(&rows[..forest.node_count()]));
        pairs().for_each(|(rows, forest)| joined.extend_from_slice(&rows[forest.node_count()..]));
        Ok(joined)
    }

    /// Each member's internal coordinates (or their gradient), from the batch's.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidInput`] if the number of rows is wrong.
    pub fn split<T: Real>(&self, internal: &[[T; 4]]) -> Result<Vec<Vec<[T; 4]>>> {
        check_length("internal", internal.len(), self.row_count())?;
        let rows = |member| [&internal[self.nodes(member)], &internal[self.rotation_rows(member)]];
        Ok((0..self.len()).map(|member| rows(member).concat()).collect())
    }

    /// Indices into the batch's flattened rows, from a list for each member of indices into its own,
    /// such as [`Forest::index`] gives. They keep their order.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidInput`] if the number of members is wrong, or an index is past its member's rows.
    pub fn indices(
        &self,
        members: impl IntoIterator<Item = impl AsRef<[usize]>>,
    ) -> Result<Vec<usize>> {
        let members: Vec<_> = members.into_iter().collect();
        check_length("the list of members", members.len(), self.len())?;
        let mut all = Vec::with_capacity(members.iter().map(|own| own.as_ref().len()).sum());
        for (member, indices) in members.iter().enumerate() {
            let (nodes, rotations) = (self.nodes(member), self.rotation_rows(member));
            for &index in indices.as_ref() {
                all.push(match index.checked_sub(4 * nodes.len()) {
                    None => 4 * nodes.start + index,
                    Some(rest) if rest < 4 * rotations.len() => 4 * rotations.start + rest,
                    Some(_) => {
                        let numbers = 4 * (nodes.len() + rotations.len());
                        return Err(Error::InvalidInput(format!(
                            "member {member} has {numbers} internal coordinates, so no index {index}"
                        )));
                    }
                });
            }
        }
        Ok(all)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Batch").field(&self.members()).finish()
    }
}
