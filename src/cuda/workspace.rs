//! A plan's device memory: the tables that its kernels read, and the scratch that they write.

use std::sync::Arc;

use super::capture::PerCapture;
use super::pool::{Pool, Pooled, Setup};
use super::{Stream, Turns, ViewMut};
use crate::Result;

type Tables = Arc<dyn Send + Sync>;

/// Neither making nor dropping one waits for the card, and any stream may use it at any time.
///
/// Calls take turns with one scratch. A captured graph can be replayed at any moment, so it gets a
/// scratch of its own, and it keeps the tables for as long as it lives.
pub(crate) struct Workspace {
    pool: &'static Pool,
    turns: Turns,
    tables: Tables,
    scratch: Option<Arc<Pooled>>,
    scratch_bytes: usize,
    captured: PerCapture<(Option<Arc<Pooled>>, Tables)>,
}

impl Workspace {
    /// `tables` owns all that `setup` has allocated or placed for the kernels to read.
    pub fn new(
        mut setup: Setup,
        tables: impl Send + Sync + 'static,
        scratch_bytes: usize,
    ) -> Result<Self> {
        let scratch = zeros(&mut setup, scratch_bytes)?;
        let turns = Turns::after(setup.stream())?;
        let (pool, tables, captured) = (setup.pool, Arc::new(tables), PerCapture::new());
        // A copy that lost a race to place a mirror has no owner but `setup`.
        if setup.pending.iter().all(|memory| Arc::strong_count(memory) > 1) {
            setup.pending.clear();
        }
        Ok(Self { pool, turns, tables, scratch, scratch_bytes, captured })
    }

    /// Lets `work` queue on `stream`, given the address of scratch that no other work is using.
    /// The scratch was all zeros when it was new.
    pub fn queue(&mut self, stream: &Stream, work: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        let address =
            |scratch: &Option<Arc<Pooled>>| scratch.as_ref().map_or(0, |own| own.address());
        self.turns.take(stream, |capture| {
            let Some(capture) = capture else { return work(address(&self.scratch)) };
            if let Some(own) = self.captured.get(capture) {
                return work(address(&own.0));
            }
            let mut setup = Setup::new(stream.gpu())?;
            let scratch = zeros(&mut setup, self.scratch_bytes)?;
            // The graph cannot wait for the set-up stream, so the host does.
            setup.stream().synchronize()?;
            drop(setup);
            work(address(&self.captured.insert(capture, (scratch, self.tables.clone()))?.0))
        })
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.pool.release_after(&self.turns.last);
    }
}

fn zeros(setup: &mut Setup, bytes: usize) -> Result<Option<Arc<Pooled>>> {
    if bytes == 0 {
        return Ok(None);
    }
    let memory = setup.allocate::<u8>(bytes, &[])?;
    // SAFETY: the allocation is new, and has that many bytes.
    let all = unsafe { ViewMut::<u8>::from_raw(setup.stream().gpu(), memory.address(), bytes) };
    setup.stream().fill_zero(all)?;
    Ok(Some(memory))
}
