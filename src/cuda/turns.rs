//! Keeps work that shares scratch memory from overlapping, on whichever streams it is queued.

use super::capture::{Capture, PerCapture};
use super::{Event, Gpu, Stream};
use crate::Result;

/// Every plan queues its kernels through one of these. Two launches that ran at once would draw
/// from one ticket counter, and give wrong results or wait for each other for ever.
#[derive(Debug)]
pub(crate) struct Turns {
    /// Follows the last turn that was not captured.
    pub(super) last: Event,
    /// A graph cannot wait for work outside it, so each capture has a last turn of its own.
    captured: PerCapture<Event>,
}

impl Turns {
    fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { last: Event::untimed(gpu)?, captured: PerCapture::new() })
    }

    /// The first turn comes after what has been queued on `stream`.
    pub fn after(stream: &Stream) -> Result<Self> {
        let turns = Self::new(stream.gpu())?;
        turns.last.record(stream).map(|()| turns)
    }

    /// Lets `work` queue on `stream` after all earlier turns, or in a capture after that capture's.
    /// The host does not wait.
    pub fn take(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(Option<Capture>) -> Result<()>,
    ) -> Result<()> {
        stream.gpu().check_same("the plan", self.last.gpu().ordinal())?;
        let _entered = stream.gpu().enter()?;
        let (capture, in_capture) = (stream.current_capture()?, &mut None);
        let last = match capture.map(|capture| (capture, self.captured.get(capture))) {
            None => stream.wait(&self.last).map(|()| &self.last)?,
            Some((_, Some(last))) => stream.wait(&last).map(|()| &**in_capture.insert(last))?,
            Some((capture, None)) => {
                &**in_capture.insert(self.captured.insert(capture, Event::untimed(stream.gpu())?)?)
            }
        };
        // Work that fails may still have queued something.
        let queued = work(capture);
        queued.and(last.record(stream))
    }
}

#[cfg(feature = "kinematics")]
impl Stream {
    /// Lets `work` queue after all other work on this card that was queued in this way, whatever its
    /// plan. That holds among graphs too: one takes its turn each time that it is launched.
    pub(crate) fn take_cards_turn(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        use super::driver::check;
        use super::sys;
        const DOING: &str = "ordering a graph among other work";
        let turns = self.gpu().context.turns.lock();
        let mut turns = turns.unwrap_or_else(std::sync::PoisonError::into_inner);
        let turns = match &mut *turns {
            Some(turns) => turns,
            none => none.insert(Turns::new(self.gpu())?),
        };
        let (stream, last) = (self.handle.0, turns.last.handle.0);
        turns.take(self, |capture| {
            if capture.is_none() {
                return work();
            }
            // An external event becomes a node of the graph, and acts when the graph runs.
            let wait = sys::CUevent_wait_flags::CU_EVENT_WAIT_EXTERNAL as u32;
            let record = sys::CUevent_record_flags::CU_EVENT_RECORD_EXTERNAL as u32;
            // SAFETY: the stream is live, and the event lasts as long as the process.
            check(unsafe { sys::cuStreamWaitEvent(stream, last, wait) }, DOING)?;
            work()?;
            // SAFETY: as above.
            check(unsafe { sys::cuEventRecordWithFlags(last, stream, record) }, DOING)
        })
    }
}
