//! Removing unfinished outputs when a signal ends the run.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError, RwLock};

use crate::structure::OutputFile;

/// The temporary files that are being written.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Shared while a temporary file is made and listed, so that a signal cannot come between the two.
static RUNNING: RwLock<()> = RwLock::new(());

/// Keeps a temporary file on the list until dropped.
pub struct Listed(Option<PathBuf>);

/// Starts an output whose temporary file a signal will remove.
pub fn create(path: &Path) -> crate::Result<(OutputFile, Listed)> {
    // Opening a named pipe waits for its reader, and must not hold up a signal.
    let is_special = path.metadata().is_ok_and(|found| !found.is_file());
    let _running = (!is_special).then(|| RUNNING.read());
    let file = OutputFile::create(path)?;
    let temporary = file.temporary_path().map(Path::to_owned);
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner).extend(temporary.clone());
    Ok((file, Listed(temporary)))
}

impl Drop for Listed {
    fn drop(&mut self) {
        let mut unfinished = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
        unfinished.retain(|path| Some(path) != self.0.as_ref());
    }
}

/// Makes Ctrl-C, `kill` and a closed terminal clean up before they end the process.
#[cfg(unix)]
pub fn install() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

    // What the caller ignores, as `nohup` does, stays ignored.
    let wanted = [SIGINT, SIGTERM, SIGHUP, SIGXFSZ].into_iter().filter(|&it| !is_ignored(it));
    let mut signals = signal_hook::iterator::Signals::new(wanted)?;
    std::thread::Builder::new().spawn(move || {
        // A write past `ulimit -f` then fails like one to a full disk.
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            let _stopped = RUNNING.write();
            let unfinished = UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner);
            for path in unfinished.iter() {
                let _ = std::fs::remove_file(path);
            }
            // Dying of the signal, unlike exiting, also stops a shell loop around us.
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

#[cfg(not(unix))]
pub fn install() -> io::Result<()> {
    Ok(())
}

#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
