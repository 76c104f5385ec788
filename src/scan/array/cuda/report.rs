//! Where a card reports bad offsets, so that the host learns of them without waiting.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::cuda::{Gpu, PinnedBuffer};
use crate::{Error, Result};

/// A word of page-locked memory: zero, or one more than the number of a bad offset.
#[derive(Clone, Copy)]
pub(super) struct Report(&'static AtomicU64);

impl Report {
    /// The card's word. It lasts as long as the process, since a graph may be replayed at any time.
    pub fn of(gpu: &Gpu) -> Result<Self> {
        static KNOWN: Mutex<Vec<(usize, Report)>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, report)) = known.iter().find(|(ordinal, _)| *ordinal == gpu.ordinal()) {
            return Ok(report);
        }
        let word = Box::leak(Box::new(PinnedBuffer::<u64>::zeros(gpu, 1)?));
        // SAFETY: the word is aligned and never freed, and the host uses it only as this atomic.
        let report = Self(unsafe { AtomicU64::from_ptr(word.as_mut_ptr()) });
        known.push((gpu.ordinal(), report));
        Ok(report)
    }

    /// Page-locked memory has the same address on the card.
    pub fn address(self) -> u64 {
        self.0.as_ptr() as u64
    }

    /// Fails if bad offsets have been reported, and clears the report.
    pub fn check(self) -> Result<()> {
        match self.0.swap(0, Ordering::Relaxed).checked_sub(1) {
            None => Ok(()),
            Some(number) => Err(Error::InvalidInput(format!(
                "an earlier kinscan scan on this card had bad offsets, at or just after number \
                 {number}, so its results are NaN; offsets must start at 0, never fall, and end at \
                 the number of items"
            ))),
        }
    }
}
