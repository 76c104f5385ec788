//! Finding the files below folders, through symbolic links, with no folder searched twice.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::cli::inputs::Kind;

/// A file, or a place that could not be searched and why.
pub type Found = (PathBuf, Option<String>);

pub struct Search {
    kind: Kind,
    /// The real paths of the folders that were named, and of those that a link has led to.
    roots: HashSet<PathBuf>,
    /// How many folders were named.
    named: usize,
}

impl Search {
    /// Starts a search of all of `folders`, so that a link from one to another is not followed.
    pub fn new<'a>(kind: Kind, folders: impl Iterator<Item = &'a Path>) -> Self {
        let roots: HashSet<_> = folders.flat_map(Path::canonicalize).collect();
        Self { kind, named: roots.len(), roots }
    }

    /// What is below one of the folders, in the order of the paths' bytes. Links to folders are
    /// followed last, so that a file goes by the path with the fewest links.
    pub fn below(&mut self, folder: &Path) -> Vec<Found> {
        let (mut found, mut links) = (Vec::new(), VecDeque::new());
        self.walk(folder, &|_| true, &mut found, &mut links);
        let has_links = !links.is_empty();
        while let Some(link) = links.pop_front() {
            if let Some(real) = link.canonicalize().ok().filter(|real| !self.covers(real)) {
                let is_new = |path: &Path| path.canonicalize().is_ok_and(|it| !self.covers(&it));
                self.walk(&link, &is_new, &mut found, &mut links);
                self.roots.insert(real);
            }
        }
        // A link may lead to files that another of the named folders gives.
        if found.is_empty() && !(has_links && self.named > 1) {
            let fault = format!("no file in this folder ends in {}", self.kind.extensions());
            found.push((folder.into(), Some(fault)));
        }
        found.sort_unstable_by(|one, other| one.0.as_os_str().cmp(other.0.as_os_str()));
        found
    }

    /// Whether the walk of some root reaches this real path.
    fn covers(&self, real: &Path) -> bool {
        let is_hidden = |path: &Path| path.file_name().is_some_and(is_hidden);
        let mut ends = real.ancestors().filter(|it| self.roots.contains(*it) || is_hidden(it));
        ends.next().is_some_and(|end| self.roots.contains(end))
    }

    /// Goes through `folder` and the real folders below it that `enters` accepts.
    fn walk(
        &self,
        folder: &Path,
        enters: &dyn Fn(&Path) -> bool,
        found: &mut Vec<Found>,
        links: &mut VecDeque<PathBuf>,
    ) {
        let is_wanted = |entry: &DirEntry| {
            !is_hidden(entry.file_name()) && (!entry.file_type().is_dir() || enters(entry.path()))
        };
        for entry in WalkDir::new(folder)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted)
        {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let cause = error.io_error().map(ToString::to_string);
                    found.push((error.path().unwrap_or(folder).into(), cause));
                    continue;
                }
            };
            let (is_link, fits) = (entry.path_is_symlink(), self.kind.fits(entry.path()));
            let kind = match is_link {
                true => entry.path().metadata().map(|target| target.file_type()),
                false => Ok(entry.file_type()),
            };
            match kind {
                Ok(kind) if kind.is_dir() && is_link => links.push_back(entry.into_path()),
                Ok(kind) if kind.is_file() && fits => found.push((entry.into_path(), None)),
                // A broken link that is not named like an input hides none.
                Err(cause) if fits || cause.kind() != ErrorKind::NotFound => {
                    found.push((entry.into_path(), Some(cause.to_string())));
                }
                _ => {}
            }
        }
    }
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}
