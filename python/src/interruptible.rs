//! Long calls, which must answer Ctrl-C.
//!
//! Python handles a signal only on its main thread, and only when asked to. So the work runs on a
//! thread of its own, while the calling thread waits and asks.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{panic, thread};

use kinscan::solve::Interrupt;
use kinscan::{Error, Result};
use pyo3::prelude::*;

use crate::call::{exception, is_forked, new_pool};

const BETWEEN_CHECKS: Duration = Duration::from_millis(20);

type Errand = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

/// The work's link to the thread that waits for it.
pub struct Caller {
    /// Requested when that thread has left with an exception.
    pub interrupt: Interrupt,
    errands: Sender<Errand>,
}

impl Caller {
    /// Runs Python code on the calling thread, whose thread-local state it may need. If it raises,
    /// so does the whole call.
    pub fn run<R: Send + 'static>(
        &self,
        errand: impl FnOnce(Python<'_>) -> PyResult<R> + Send + 'static,
    ) -> Result<R> {
        let (sender, answer) = mpsc::channel();
        self.errands.send(Box::new(move |py| errand(py).map(|own| _ = sender.send(own)))).ok();
        answer.recv().map_err(|_| Error::Interrupted)
    }
}

/// As `detached`, but a signal handler's exception ends the call at once. `work` owns what it uses,
/// so it is left to notice the interrupt in its own time.
pub fn interruptible<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce(&Caller) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    // The work holds a thread of its pool during an errand, whose own calls need the shared one.
    let pool = is_forked().then(new_pool).transpose()?;
    let (interrupt, (errands, waiting)) = (Interrupt::default(), mpsc::channel());
    let caller = Caller { interrupt: interrupt.clone(), errands };
    let worker = thread::Builder::new().spawn(move || match pool {
        None => work(&caller),
        Some(pool) => pool.install(|| work(&caller)),
    })?;
    // Only a `Sync` value can be used without the GIL.
    let waiting = Mutex::new(waiting);
    loop {
        let next = py.detach(|| waiting.lock().expect("it is ours").recv_timeout(BETWEEN_CHECKS));
        match next {
            Ok(errand) => errand(py),
            Err(RecvTimeoutError::Timeout) => Ok(()),
            Err(RecvTimeoutError::Disconnected) => break,
        }
        .and_then(|()| py.check_signals())
        .inspect_err(|_| interrupt.request())?;
    }
    worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)).map_err(exception)
}
