//! The files of a set: named, found in folders, or listed in a file.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;

use crate::cli::messages::usage;
use crate::cli::search::Search;
use crate::structure::Format;

/// The most bytes in a path on Linux, and more than macOS takes.
const LONGEST_PATH: usize = 4096;

/// About how much memory a run takes for each file, apart from the copies of its path.
const BYTES_PER_INPUT: usize = 200;

/// How many files' sizes stand for a whole set's.
const SIZES_SAMPLED: usize = 256;

#[derive(Args)]
pub struct Paths {
    /// Files, gzipped or not, or folders to search
    #[arg(value_name = "PATH", required_unless_present = "files_from")]
    paths: Vec<PathBuf>,
    /// Also take the paths in this file, one a line; `-` is standard input
    #[arg(long, value_name = "LIST")]
    files_from: Option<PathBuf>,
}

/// What a command reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Structure,
    InternalCoordinates,
}

impl Kind {
    /// Whether a file of this kind would have that name.
    pub fn fits(self, path: &Path) -> bool {
        match self {
            Self::Structure => Format::of_path(path).is_some(),
            Self::InternalCoordinates => has_extension(&without(path, "gz"), "json"),
        }
    }

    pub fn extensions(self) -> &'static str {
        match self {
            Self::Structure => ".pdb, .ent, .cif, .mmcif, .gro, .pqr, .sdf or .mol",
            Self::InternalCoordinates => ".json",
        }
    }
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// `path` without that extension, if it has it.
pub fn without(path: &Path, extension: &str) -> PathBuf {
    if has_extension(path, extension) { path.with_extension("") } else { path.into() }
}

/// One file of a set.
pub struct Input {
    pub index: usize,
    pub path: PathBuf,
    /// How many folders lie between the one that was searched and the file.
    depth: usize,
    /// Why the search failed here.
    fault: Option<String>,
}

impl Input {
    /// The path, unless the search has already failed there.
    pub fn file(&self) -> Result<&Path> {
        self.fault.as_ref().map_or(Ok(&self.path), |fault| Err(anyhow!("{fault}")))
    }

    /// The path below the folder that was searched, or the name of a file that was given.
    pub fn path_in_set(&self) -> PathBuf {
        let above = self.path.iter().count().saturating_sub(self.depth + 1);
        self.path.iter().skip(above).collect()
    }
}

/// Every input, in order. There is at least one.
pub struct Inputs {
    pub kind: Kind,
    /// Whether the arguments could have named any number of files.
    pub is_set: bool,
    list: Option<PathBuf>,
    files: Vec<Input>,
}

impl Paths {
    /// Lists the files. Those of a folder are in the order of their paths.
    pub fn find(&self, kind: Kind) -> Result<Inputs> {
        if self.paths.iter().any(|path| path == Path::new("-")) {
            return Err(usage(
                "standard input is `--files-from -` for a list of paths, and /dev/stdin for a file",
            ));
        }
        let listed = match self.files_from.as_deref() {
            None => Vec::new(),
            Some(list) if list == Path::new("-") => {
                read_list(io::stdin().lock()).context("standard input")?
            }
            Some(list) => (File::open(list).map_err(Into::into))
                .and_then(read_list)
                .with_context(|| list.display().to_string())?,
        };
        let paths = self.paths.iter().cloned().chain(listed);
        let paths: Vec<_> = paths.map(|path| (path.is_dir(), path)).collect();
        let folders = || paths.iter().filter(|it| it.0).map(|it| it.1.as_path());
        let is_set = paths.len() > 1 || self.files_from.is_some() || folders().next().is_some();
        let mut search = Search::new(kind, folders());
        let mut files = Vec::with_capacity(paths.len());
        for (is_folder, path) in paths {
            let above = path.iter().count() + 1;
            for (path, fault) in if is_folder { search.below(&path) } else { vec![(path, None)] } {
                let depth = path.iter().count().saturating_sub(above);
                files.push(Input { index: files.len(), path, depth, fault });
            }
        }
        if files.is_empty() {
            bail!("no file in these folders ends in {}", kind.extensions());
        }
        Ok(Inputs { kind, is_set, list: self.files_from.clone(), files })
    }
}

impl Inputs {
    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn files(&self) -> &[Input] {
        &self.files
    }

    /// Every file that the command reads.
    pub fn all_read(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|input| input.path.as_path()).chain(self.list.as_deref())
    }

    /// About how many atoms a file has, from its size.
    pub fn guess_atoms(&self, path: &Path) -> u64 {
        let bytes_per_atom = match (self.kind, has_extension(path, "gz")) {
            (Kind::Structure, false) => 85,
            (Kind::Structure, true) => 20,
            (Kind::InternalCoordinates, false) => 180,
            (Kind::InternalCoordinates, true) => 45,
        };
        path.metadata().map_or(0, |found| found.len() / bytes_per_atom)
    }

    /// About how many atoms all have.
    pub fn guess_all_atoms(&self) -> f64 {
        let step = self.len().div_ceil(SIZES_SAMPLED);
        let sample = self.files.iter().step_by(step);
        step as f64 * sample.map(|input| self.guess_atoms(&input.path) as f64).sum::<f64>()
    }
}

/// The paths in a list. An empty one is refused, since it usually comes of a `find` that failed.
fn read_list(list: impl Read) -> Result<Vec<PathBuf>> {
    let (mut paths, mut bytes, mut allowed) = (Vec::new(), 0, 0);
    crate::text::read_lines(list, |line| {
        let Some(text) = str::from_utf8(line).ok().filter(|text| text.len() <= LONGEST_PATH) else {
            return Err("not UTF-8 text, or too long for a path; a list has one path a line".into());
        };
        if text.starts_with("ATOM  ") || text.starts_with("_atom_site.") {
            return Err("this is a structure, not a list of paths".into());
        }
        // Windows and spreadsheets put quotes around a path.
        let path = text.trim();
        let path = path.strip_prefix('"').and_then(|path| path.strip_suffix('"')).unwrap_or(path);
        if !path.is_empty() && (!path.starts_with('#') || Path::new(path).exists()) {
            bytes += (BYTES_PER_INPUT + 3 * path.len()) as u64;
            if bytes > allowed {
                allowed = bytes + bytes / 8;
                crate::check_memory("so many paths", allowed).map_err(|it| it.to_string())?;
            }
            paths.push(path.into());
        }
        Ok(())
    })?;
    if paths.is_empty() {
        bail!("the list names no files");
    }
    Ok(paths)
}
