//! A cache for compiled kernels, where even writing their source would take longer than a launch.

use std::sync::{Arc, Mutex, PoisonError};

use crate::Result;

/// A few values that last as long as the process. No lock is held while one is made.
pub(crate) struct Memo<K, V>(Mutex<Vec<(K, Arc<V>)>>);

impl<K: PartialEq, V> Memo<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, value)) = entries().iter().find(|(own, _)| *own == key) {
            return Ok(value.clone());
        }
        let value = Arc::new(make()?);
        entries().push((key, value.clone()));
        Ok(value)
    }
}
