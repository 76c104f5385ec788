//! What belongs to a graph that is being captured, by kinscan or by another library.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::{mem, ptr};

use super::driver::{check, outside_capture};
use super::{Stream, sys};
use crate::{Error, Result};

type Kept = Arc<dyn Send + Sync>;

/// What destroyed graphs have let go of. The driver says so on a thread that must not call it, so
/// the values wait here for [`drop_released`].
static RELEASED: Mutex<Vec<Kept>> = Mutex::new(Vec::new());

pub(super) fn drop_released() {
    let released = mem::take(&mut *RELEASED.lock().unwrap_or_else(PoisonError::into_inner));
    drop(released);
}

/// The capture that a stream is part of. Streams that join a capture share its `id`.
#[derive(Clone, Copy)]
pub(crate) struct Capture {
    id: u64,
    graph: sys::CUgraph,
}

impl Stream {
    /// The capture under way on this stream, if there is one. It needs the context.
    pub(super) fn current_capture(&self) -> Result<Option<Capture>> {
        use sys::CUstreamCaptureStatus::{self as Status, CU_STREAM_CAPTURE_STATUS_ACTIVE};
        const DOING: &str = "asking whether a stream is being captured";
        if !self.is_capturing(DOING)? {
            return Ok(None);
        }
        let mut status = Status::CU_STREAM_CAPTURE_STATUS_NONE;
        let (mut id, mut graph) = (0, ptr::null_mut());
        // SAFETY: the stream is live, and each result has a place or is declined with null.
        let outcome = unsafe {
            sys::cuStreamGetCaptureInfo_v2(
                self.handle.0,
                &mut status,
                &mut id,
                &mut graph,
                ptr::null_mut(),
                ptr::null_mut(),
            )
        };
        check(outcome, DOING)?;
        if status != CU_STREAM_CAPTURE_STATUS_ACTIVE {
            return Err(Error::Driver("an earlier error has spoiled this stream's capture".into()));
        }
        Ok(Some(Capture { id, graph }))
    }
}

impl Capture {
    /// Keeps `value` until the graph and all made from it are destroyed, and have finished running.
    fn keep(self, value: Kept) -> Result<()> {
        unsafe extern "C" fn release(kept: *mut c_void) {
            // SAFETY: the driver gives back the box from below, once.
            let kept = unsafe { Box::from_raw(kept.cast::<Kept>()) };
            RELEASED.lock().unwrap_or_else(PoisonError::into_inner).push(*kept);
        }
        const DOING: &str = "tying memory to a graph";
        let (mut object, kept) = (ptr::null_mut(), Box::into_raw(Box::new(value)).cast());
        let no_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
        let take_ours = sys::CUuserObjectRetain_flags::CU_GRAPH_USER_OBJECT_MOVE as u32;
        // SAFETY: `object` is writable, `release` suits `kept`, and the graph lives while it is captured.
        unsafe {
            let create = || sys::cuUserObjectCreate(&mut object, kept, Some(release), 1, no_sync);
            check(outside_capture(create), DOING)?;
            let retain = || sys::cuGraphRetainUserObject(self.graph, object, 1, take_ours);
            check(outside_capture(retain), DOING)
        }
    }
}

/// A value for each capture, which that capture's graph owns.
#[derive(Debug)]
pub(super) struct PerCapture<T>(Vec<(u64, Weak<T>)>);

impl<T: Send + Sync + 'static> PerCapture<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn get(&self, capture: Capture) -> Option<Arc<T>> {
        self.0.iter().rfind(|(id, _)| *id == capture.id)?.1.upgrade()
    }

    pub fn insert(&mut self, capture: Capture, value: T) -> Result<Arc<T>> {
        drop_released();
        self.0.retain(|(_, value)| value.strong_count() > 0);
        let value = Arc::new(value);
        capture.keep(value.clone())?;
        self.0.push((capture.id, Arc::downgrade(&value)));
        Ok(value)
    }
}
