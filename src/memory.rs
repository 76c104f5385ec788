//! Asking whether there is memory for a job before it starts. A failed allocation aborts the process,
//! and one that the system cannot back gets it killed, so neither can be reported afterwards.

use std::fmt::Display;

use crate::{Error, Result};

/// Bytes. A smaller need is not worth the system calls.
const SMALL: u64 = 16 << 20;

/// Checks that this process could take `bytes` more of host memory for `what`, and takes none.
///
/// It heeds a limit on address space (`ulimit -v`) and, on Linux, the machine's memory and the limit
/// of a container or Slurm job. It reserves nothing, so it catches a size that is far too large, and
/// does not promise that a tight fit succeeds.
///
/// ```
/// assert!(kinscan::check_memory("a small job", 1 << 20).is_ok());
/// assert!(kinscan::check_memory("a huge job", u64::MAX).is_err());
/// ```
///
/// # Errors
/// [`Error::OutOfMemory`], which names `what` and its size.
pub fn check_memory(what: impl Display, bytes: u64) -> Result<()> {
    if bytes <= SMALL || (can_reserve(bytes) && ceilings().all(|ceiling| bytes <= ceiling)) {
        return Ok(());
    }
    let gigabytes = bytes as f64 / 1e9;
    Err(Error::OutOfMemory(format!(
        "{what} would take about {gigabytes:.2} GB, which is more than this process can have"
    )))
}

/// Pages that are never touched cost nothing but address space.
fn can_reserve(bytes: u64) -> bool {
    let mut probe = Vec::<u8>::new();
    let reserved = usize::try_from(bytes).is_ok_and(|bytes| probe.try_reserve_exact(bytes).is_ok());
    // The optimiser may otherwise leave out an allocation that nothing uses.
    std::hint::black_box(&probe);
    reserved
}

/// The limits of this process's control groups, in either version of their layout. The kernel itself
/// refuses to reserve more than the machine has.
fn ceilings() -> impl Iterator<Item = u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let mut files = Vec::new();
    for line in groups.lines() {
        let (root, name, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let folders = std::path::Path::new(group).ancestors();
        files.extend(folders.map(|folder| format!("{root}{}/{name}", folder.display())));
    }
    files.into_iter().filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok())
}
