//! A batch's topology as bytes, for pickles and saved PyTorch graphs. Later releases must read them.
//!
//! The bytes are little-endian 32-bit words:
//!
//! 1. the version, the number of members and the number of distinct forests;
//! 2. for each member, which of those forests it is;
//! 3. for each forest, its number of nodes and then a word for each node. The low 30 bits are the
//!    parent, or the node itself at a root. Bit 30 marks a jump, and bit 31 a reference child.

use std::collections::HashMap;

use rayon::prelude::*;
use twox_hash::XxHash3_128;

use super::topology::trees::Trees;
use super::{Batch, Forest, Joint};
use crate::{Error, Result};

const VERSION: u32 = 1;
const JUMP: u32 = 1 << 30;
const REFERENCE: u32 = 1 << 31;

type Word = [u8; 4];

fn word(count: usize) -> Word {
    (count as u32).to_le_bytes()
}

fn node_words(trees: &Trees) -> impl Iterator<Item = Word> {
    trees.nodes().map(|node| {
        let word = match trees.parents[node].some() {
            None => node.0,
            Some(parent) if !trees.bonded[node] => parent.0 | JUMP,
            Some(parent) if trees.references[parent] == node => parent.0 | REFERENCE,
            Some(parent) => parent.0,
        };
        word.to_le_bytes()
    })
}

pub(super) fn digest(trees: &Trees) -> u128 {
    XxHash3_128::oneshot(Vec::from_iter(node_words(trees)).as_flattened())
}

/// Checks and reads the words of one forest's nodes.
pub(super) fn trees(words: &[u8]) -> Result<Trees> {
    let words = words.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).enumerate();
    let joints = words.clone().map(|(node, word)| match (word % JUMP) as usize {
        parent if parent == node => Joint::Root,
        parent if word & JUMP != 0 => Joint::Jump(parent),
        parent => Joint::Bond(parent),
    });
    let references = words.filter(|(_, word)| word & REFERENCE != 0).map(|(node, _)| node);
    let mut trees = Trees::new(&Vec::from_iter(joints), Vec::new())?;
    trees.refer_to(references).map(|()| trees)
}

impl Batch {
    /// The forests that differ, in order of first use, and each member's place among them.
    pub(super) fn distinct(&self) -> (Vec<&Forest>, Vec<usize>) {
        let (mut forests, mut known) = (Vec::new(), HashMap::new());
        let places = self.members().iter().map(|member| {
            *known.entry(member.digest()).or_insert_with(|| {
                forests.push(member);
                forests.len() - 1
            })
        });
        let places = places.collect();
        (forests, places)
    }

    /// A hash of the members' topology, the same in every process.
    #[doc(hidden)]
    pub fn digest(&self) -> u128 {
        let digests = self.members().iter().map(|member| member.digest().to_le_bytes());
        XxHash3_128::oneshot(Vec::from_iter(digests).as_flattened())
    }

    /// The members' topology.
    #[doc(hidden)]
    pub fn encode(&self) -> Vec<u8> {
        let (forests, places) = self.distinct();
        let mut words = vec![VERSION.to_le_bytes(), word(places.len()), word(forests.len())];
        words.extend(places.into_iter().map(word));
        for forest in forests {
            words.push(word(forest.node_count()));
            words.extend(node_words(forest.trees()));
        }
        words.into_flattened()
    }

    /// Reads what [`Batch::encode`] wrote, in this release or an earlier one.
    ///
    /// # Errors
    ///
    /// If the bytes are anything else.
    #[doc(hidden)]
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let Encoded { places, forests } = Encoded::new(bytes)?;
        let forests = forests.into_par_iter().map(|words| trees(words).map(Forest::from_trees));
        let forests: Vec<_> = forests.collect::<Result<_>>()?;
        Self::new(places.into_iter().map(|place| &forests[place]))
    }
}

/// The pieces of an encoded batch, whose nodes have not been looked at.
pub(super) struct Encoded<'a> {
    /// Each member's place among `forests`.
    pub places: Vec<usize>,
    /// The words of each one's nodes.
    pub forests: Vec<&'a [u8]>,
}

impl<'a> Encoded<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let damaged = || Error::InvalidInput("these stored forests are damaged".into());
        let number = |word: &Word| u32::from_le_bytes(*word) as usize;
        let (mut words, rest) = bytes.as_chunks();
        let mut take = |count: usize| words.split_off(..count).ok_or_else(damaged);
        let [version, members, distinct] =
            take(3).map(|head| [0, 1, 2].map(|i| number(&head[i])))?;
        if version > VERSION as usize {
            return Err(Error::InvalidInput(format!(
                "these forests were stored by a later kinscan, in version {version} of the \
                 format; upgrade kinscan to open them"
            )));
        }
        let places: Vec<_> = take(members)?.iter().map(number).collect();
        let forests = (0..distinct).map(|_| take(1).and_then(|count| take(number(&count[0]))));
        let forests = forests.map(|words| Ok(words?.as_flattened())).collect::<Result<_>>()?;
        if !words.is_empty() || !rest.is_empty() || places.iter().any(|&place| place >= distinct) {
            return Err(damaged());
        }
        Ok(Self { places, forests })
    }
}
