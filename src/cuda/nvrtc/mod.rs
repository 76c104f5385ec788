//! Choosing an NVRTC and compiling with it, through the cache.

mod library;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use super::headers::HEADERS;
use super::{Version, cache, locate};
use crate::{Error, Result};
use library::Library;

/// A copy of NVIDIA's run-time compiler that was found on this machine.
#[derive(Clone, Debug)]
pub struct Nvrtc {
    path: PathBuf,
    /// Stands for the file's contents in cache keys.
    identity: u128,
    version: Version,
    architectures: Vec<u32>,
}

/// What an NVRTC has to suit, where known.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub driver: Option<Version>,
    pub architecture: Option<u32>,
}

impl Nvrtc {
    /// The library's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The CUDA release that it belongs to.
    pub fn version(&self) -> Version {
        self.version
    }

    pub(super) fn find(target: Target) -> Result<Self> {
        let mut faults = Vec::new();
        for path in locate::candidates() {
            match Self::probe(&path).and_then(|nvrtc| nvrtc.suiting(target)) {
                Ok(nvrtc) => return Ok(nvrtc),
                Err(Error::CudaUnavailable(fault)) => faults.push(fault),
                Err(other) => faults.push(other.to_string()),
            }
        }
        let variable = locate::VARIABLE;
        let found = match locate::path_variable(variable) {
            _ if !faults.is_empty() => faults.join("; "),
            Some(path) => format!("{variable} is {}, where there is no NVRTC", path.display()),
            None => "NVRTC (libnvrtc), which compiles the kernels, was not found".into(),
        };
        let package = match target.driver {
            Some(Version { major: 12, .. }) => "nvidia-cuda-nvrtc-cu12",
            _ => "\"nvidia-cuda-nvrtc==13.*\"",
        };
        Err(Error::CudaUnavailable(format!(
            "{found}; run `pip install --upgrade {package}` in an active virtual environment, \
             install the CUDA toolkit, or set {variable} to the library's path"
        )))
    }

    /// What the file says of itself is cached too, so that a warm start never loads it.
    fn probe(path: &Path) -> Result<Self> {
        let metadata =
            fs::metadata(path).map_err(|cause| Error::Io { path: Some(path.into()), cause })?;
        let identity = cache::digest((path, metadata.len(), metadata.modified().ok()));
        let bytes = cache::get_or_make(identity, || {
            let library = Library::shared(path)?;
            let Version { major, minor } = library.version;
            Ok(bytemuck::cast_slice(&[vec![major, minor], library.architectures()?].concat())
                .into())
        })?;
        let mut words = bytemuck::pod_collect_to_vec::<u8, u32>(&bytes).into_iter();
        let version =
            Version { major: words.next().unwrap_or(0), minor: words.next().unwrap_or(0) };
        Ok(Self { path: path.into(), identity, version, architectures: words.collect() })
    }

    fn suiting(self, target: Target) -> Result<Self> {
        let fault = match (target.driver, target.architecture) {
            _ if self.version.major < 12 => "is older than 12.0".into(),
            // A CUBIN loads on any driver of its own major version or a later one.
            (Some(driver), _) if self.version.major > driver.major => {
                format!("is newer than the driver, which supports CUDA {driver}")
            }
            (_, Some(architecture)) if self.code_for(architecture).is_none() => {
                format!("cannot compile for sm_{architecture}")
            }
            _ => return Ok(self),
        };
        let Self { version, path, .. } = self;
        Err(Error::CudaUnavailable(format!("NVRTC {version} ({}) {fault}", path.display())))
    }

    /// The architecture to compile for, so that the code runs on a card of `architecture`. If the
    /// card is newer than this NVRTC, that is the first of its major version, whose code runs on all.
    fn code_for(&self, architecture: u32) -> Option<u32> {
        [architecture, architecture / 10 * 10]
            .into_iter()
            .find(|it| self.architectures.contains(it))
    }

    pub(super) fn compile(&self, source: &str, architecture: u32) -> Result<Vec<u8>> {
        static HEADERS_DIGEST: LazyLock<u128> = LazyLock::new(|| cache::digest(HEADERS));
        let architecture = self.code_for(architecture).unwrap_or(architecture);
        let target = format!("--gpu-architecture=sm_{architecture}");
        let extra = env::var("KINSCAN_NVRTC_OPTIONS").unwrap_or_default();
        // Without `-default-device`, NVRTC takes a generic lambda for host code and refuses it.
        let mut options = vec![target.as_str(), "--std=c++17", "-default-device"];
        options.extend(extra.split_whitespace());
        let key = cache::digest((self.identity, *HEADERS_DIGEST, &options, source));
        cache::get_or_make(key, || Library::shared(&self.path)?.compile(source, HEADERS, &options))
    }
}

/// Compiles CUDA C++17 to a CUBIN for an architecture (90 for `sm_90`). It needs NVRTC but no
/// driver or card, so it can check kernels anywhere. The result is cached on disk.
///
/// An NVRTC that is older than the architecture gives the code of its major version: `sm_100` for 103.
///
/// # Errors
/// [`Error::CudaUnavailable`] if no NVRTC that can compile for the architecture is found, and
/// [`Error::Compile`] with the compiler's log if the source is wrong.
pub fn compile_for(source: &str, architecture: u32) -> Result<Vec<u8>> {
    Nvrtc::find(Target { driver: None, architecture: Some(architecture) })?
        .compile(source, architecture)
}
