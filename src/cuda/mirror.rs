//! Bytes that are copied to a card once, and then shared by every plan that reads them.

use std::collections::HashSet;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::pool::{Pool, Pooled, Setup};
use crate::Result;

/// Small mirrors are copied together into allocations of about this size. That saves calls, but
/// the allocation lasts until the last of them is dropped.
const SHARED_BYTES: usize = 1 << 20;

/// Each mirror starts on a cache line.
const MIRROR_ALIGNMENT: usize = 128;

/// Bytes that never change, and their copy on each card that has asked for them.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mirror {
    #[serde(with = "serde_bytes")]
    bytes: Box<[u8]>,
    /// An address, and the allocation that it lies in.
    #[serde(skip)]
    copies: Mutex<Vec<(u64, Arc<Pooled>)>>,
}

impl Mirror {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes: bytes.into(), copies: Mutex::default() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The address of the copy in `pool`. If there is none yet, `new` becomes it.
    fn address(&self, pool: &Pool, new: Option<(u64, Arc<Pooled>)>) -> Option<u64> {
        let mut copies = self.copies.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((address, _)) = copies.iter().find(|(_, memory)| ptr::eq(memory.pool, pool)) {
            return Some(*address);
        }
        copies.push(new?);
        copies.last().map(|&(address, _)| address)
    }
}

impl Setup {
    /// The address of each mirror on this card. Only those that are new to it are copied.
    pub fn place(&mut self, mirrors: &[&Mirror]) -> Result<Vec<u64>> {
        let pool = self.pool;
        let known = || mirrors.iter().map(|mirror| mirror.address(pool, None)).collect();
        if let Some(addresses) = known() {
            return Ok(addresses);
        }
        let mut missing = mirrors.to_vec();
        missing.retain(|mirror| mirror.address(pool, None).is_none());
        let mut seen = HashSet::new();
        missing.retain(|&mirror| seen.insert(ptr::from_ref(mirror)));
        let (mut bytes, mut starts) = (Vec::new(), Vec::new());
        for (index, mirror) in missing.iter().enumerate() {
            bytes.resize(bytes.len().next_multiple_of(MIRROR_ALIGNMENT), 0);
            starts.push((mirror, bytes.len() as u64));
            bytes.extend_from_slice(&mirror.bytes);
            if bytes.len() >= SHARED_BYTES || index + 1 == missing.len() {
                let memory = self.allocate(0, &bytes)?;
                for (mirror, start) in starts.drain(..) {
                    // Another thread may have been first, and then its copy stands.
                    mirror.address(pool, Some((memory.address() + start, memory.clone())));
                }
                bytes.clear();
            }
        }
        Ok(known().expect("every mirror has just been copied"))
    }
}
