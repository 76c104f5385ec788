//! Where NVRTC may be. Files are found without being loaded, which a cache hit never needs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

pub(super) const VARIABLE: &str = "KINSCAN_NVRTC";

/// Newest first. A plain `libnvrtc.so` is either another name for one of these or a toolkit's stub.
const FILE_NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12"]
};

/// Where toolkits, conda and wheels keep their libraries, below their prefix.
const LIBRARY_FOLDERS: &[&str] = if cfg!(windows) {
    &["", "bin", "bin/x64", "bin/x86_64", "Library/bin"]
} else {
    &["", "lib64", "lib"]
};

static ADDED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Has NVRTC looked for at `path` before the usual places.
///
/// `path` is the library, its folder, a toolkit's prefix or a Python `site-packages` folder.
/// Paths are tried in the order added, and passed over if they hold no suitable NVRTC. A card
/// that is already open keeps the NVRTC it has, and `KINSCAN_NVRTC` overrides all of them.
pub fn add_nvrtc_path(path: impl Into<PathBuf>) {
    ADDED.lock().unwrap_or_else(PoisonError::into_inner).push(path.into());
}

/// The path in an environment variable; an empty one counts as unset.
pub(super) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The NVRTC files that exist, best first, with symbolic links resolved. Later places are read only if
/// the earlier ones do not do.
pub(super) fn candidates() -> impl Iterator<Item = PathBuf> {
    let sources: &[fn() -> Vec<PathBuf>] = match path_variable(VARIABLE) {
        Some(_) => &[chosen],
        None => &[added, loader_path, loader_cache, toolkits, python_environments],
    };
    let mut seen = HashSet::new();
    sources
        .iter()
        .flat_map(|source| source())
        .flat_map(files_at)
        .filter_map(|file| file.canonicalize().ok())
        .filter(move |file| seen.insert(file.clone()))
}

fn files_at(place: PathBuf) -> Vec<PathBuf> {
    if place.is_file() {
        return vec![place];
    }
    // The wheels for CUDA 13 and 12 install to these folders of site-packages.
    [place.join("nvidia/cu13"), place.join("nvidia/cuda_nvrtc"), place]
        .iter()
        .filter(|prefix| prefix.is_dir())
        .flat_map(|prefix| LIBRARY_FOLDERS.iter().map(|folder| prefix.join(folder)))
        .flat_map(|folder| FILE_NAMES.iter().map(move |name| folder.join(name)))
        .collect()
}

fn chosen() -> Vec<PathBuf> {
    path_variable(VARIABLE).into_iter().collect()
}

fn added() -> Vec<PathBuf> {
    ADDED.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

fn loader_path() -> Vec<PathBuf> {
    let list = env::var_os(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" });
    env::split_paths(&list.unwrap_or_default()).filter(|path| *path != Path::new("")).collect()
}

/// What `ldconfig` has registered: its file ends in a table of NUL-terminated full paths.
fn loader_cache() -> Vec<PathBuf> {
    fs::read("/etc/ld.so.cache")
        .unwrap_or_default()
        .split(|&byte| byte == 0)
        .filter_map(|text| str::from_utf8(text).ok())
        .filter(|text| text.starts_with('/') && FILE_NAMES.iter().any(|name| text.ends_with(name)))
        .map(PathBuf::from)
        .collect()
}

fn toolkits() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(path_variable);
    named.chain(["/usr/local/cuda".into()]).collect()
}

fn python_environments() -> Vec<PathBuf> {
    let mut places = Vec::new();
    for prefix in ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(path_variable) {
        let mut pythons: Vec<_> = (fs::read_dir(prefix.join("lib")).into_iter().flatten())
            .flatten()
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python"))
            .map(|entry| entry.path().join("site-packages"))
            .collect();
        pythons.sort();
        places.extend(pythons);
        places.extend([prefix.join("Lib/site-packages"), prefix]);
    }
    places
}
