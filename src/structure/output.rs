//! Output files that appear whole or not at all.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempPath;

use crate::{Error, Result};

/// A buffered file that gets its name only on [`commit`](Self::commit), and is gzipped if that name
/// ends in `.gz`.
///
/// Until then the bytes go to a hidden `.kinscan-*.tmp` file beside it, which dropping this value
/// removes. So an error, a full disk or a kill never leaves part of a file under the final name, nor
/// harms a file that is already there. A symbolic link is written through, also to a file that is not
/// there yet. A [stream](Self::is_stream) is written directly.
#[derive(Debug)]
pub struct OutputFile {
    sink: BufWriter<Sink>,
    temporary: Option<TempPath>,
    path: PathBuf,
}

#[derive(Debug)]
enum Sink {
    Plain(File),
    Gzip(Box<GzEncoder<File>>),
}

pub(super) fn is_gzip_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

impl OutputFile {
    /// Starts the file `path`.
    ///
    /// # Errors
    /// If its folder is missing or cannot be written to, or a file of that name is read-only.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::open(path).map_err(|cause| Error::Io { path: Some(path.to_owned()), cause })
    }

    /// Whether `path` is a device, a pipe or an open descriptor such as `/dev/fd/3`. These are appended
    /// to: a file that a shell has opened with `>>` keeps what it has.
    #[doc(hidden)]
    pub fn is_stream(path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
            || links_from(path).any(|hop| is_descriptor(&hop))
    }

    fn open(given: &Path) -> io::Result<Self> {
        let (file, temporary, path) = if Self::is_stream(given) {
            (File::options().append(true).open(given)?, None, given.to_owned())
        } else {
            let existing = replaceable(given)?;
            // Renaming onto a symbolic link would replace the link, not its file.
            let path = links_from(given).last().unwrap_or_default();
            let folder = path.parent().unwrap_or(Path::new(""));
            // `create_new`, unlike tempfile's own opening, gives the permissions of any new file.
            let mut names = tempfile::Builder::new();
            let made =
                names.prefix(".kinscan-").suffix(".tmp").make_in(folder, |it| File::create_new(it));
            let (file, temporary) = made?.into_parts();
            if let Some(existing) = existing {
                file.set_permissions(existing.permissions())?;
            }
            (file, Some(temporary), path)
        };
        let sink = match is_gzip_name(given) {
            true => Sink::Gzip(Box::new(GzEncoder::new(file, Compression::default()))),
            false => Sink::Plain(file),
        };
        Ok(Self { sink: BufWriter::with_capacity(32 << 10, sink), temporary, path })
    }

    /// The temporary file, for a signal handler to remove.
    pub fn temporary_path(&self) -> Option<&Path> {
        self.temporary.as_deref()
    }

    /// Finishes the file and gives it its name, replacing any file of that name.
    ///
    /// # Errors
    /// If the last bytes cannot be written, or the renaming fails. The temporary file is removed.
    pub fn commit(self) -> Result<()> {
        let Self { sink, temporary, path } = self;
        let finish = || -> io::Result<()> {
            match sink.into_inner().map_err(io::IntoInnerError::into_error)? {
                Sink::Plain(file) => close(file)?,
                Sink::Gzip(encoder) => close(encoder.finish()?)?,
            }
            temporary.map_or(Ok(()), |temporary| temporary.persist(&path).map_err(|it| it.error))
        };
        finish().map_err(|cause| Error::Io { path: Some(path), cause })
    }
}

/// `path`, and each place that its symbolic links lead to in turn.
fn links_from(path: &Path) -> impl Iterator<Item = PathBuf> {
    /// Linux follows no more, so a longer chain is a loop, which opening it reports.
    const MOST_LINKS: usize = 40;
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS + 1)
}

fn is_descriptor(path: &Path) -> bool {
    let folder = path.parent().filter(|folder| folder.ends_with("fd"));
    let folder = folder.and_then(|folder| folder.canonicalize().ok());
    folder.is_some_and(|folder| folder.starts_with("/proc") || folder == Path::new("/dev/fd"))
}

/// The file that is at `path`, if any. Renaming needs only the folder's permission, so this checks
/// the file's own.
fn replaceable(path: &Path) -> io::Result<Option<Metadata>> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(found) if found.is_file() && found.permissions().readonly() => {
            Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"))
        }
        found => File::options().write(true).open(path).and(found).map(Some),
    }
}

/// A network file system may report a full disk or quota only on closing, which `drop` would ignore.
#[cfg(unix)]
fn close(file: File) -> io::Result<()> {
    use std::os::fd::{IntoRawFd, RawFd};
    unsafe extern "C" {
        fn close(descriptor: RawFd) -> std::ffi::c_int;
    }
    // SAFETY: the descriptor is open, and `file` has given it up.
    match unsafe { close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(not(unix))]
fn close(_: File) -> io::Result<()> {
    Ok(())
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sink.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

/// Only a plain file can seek, and neither a gzipped one nor a stream.
impl Seek for OutputFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.sink.flush()?;
        match self.sink.get_mut() {
            Sink::Plain(file) if self.temporary.is_some() => file.seek(to),
            _ => Err(ErrorKind::NotSeekable.into()),
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(file) => file.write(bytes),
            Self::Gzip(encoder) => encoder.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(file) => file.flush(),
            Self::Gzip(encoder) => encoder.flush(),
        }
    }
}
