//! Cards, their properties and their contexts.

use std::ffi::CStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, ptr};

use super::driver::{self, Entered, Handle, check};
use super::kernel::Modules;
use super::nvrtc::Target;
use super::{Nvrtc, Version, sys};
use crate::{Error, Result};

/// Turing, the oldest architecture that NVRTC 13 compiles for.
const OLDEST_CARD: Version = Version { major: 7, minor: 5 };

/// Where a computation on host slices runs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Device {
    /// On the threads of the current rayon pool.
    #[default]
    Cpu,
    /// On a CUDA card.
    Cuda(Gpu),
}

impl Device {
    /// The first usable card, or the CPU if there is none. [`Gpu::new`] tells why there is none.
    pub fn auto() -> Self {
        (0..card_count().unwrap_or(0))
            .find_map(|ordinal| Gpu::new(ordinal).ok())
            .map_or(Self::Cpu, Self::Cuda)
    }

    /// The card, if this is a CUDA device.
    pub fn gpu(&self) -> Option<&Gpu> {
        match self {
            Self::Cpu => None,
            Self::Cuda(gpu) => Some(gpu),
        }
    }
}

/// `cpu`, or `cuda:N` with the card's ordinal.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(gpu) => write!(f, "cuda:{}", gpu.ordinal()),
        }
    }
}

/// What a card is and what it offers a kernel. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// The product name.
    pub name: String,
    /// The compute capability: 9.0 for an H100.
    pub compute_capability: Version,
    /// The number of multiprocessors.
    pub multiprocessors: usize,
    /// The most threads resident on one multiprocessor.
    pub threads_per_multiprocessor: usize,
    /// The most shared memory, static and dynamic together, that one block can have.
    pub shared_memory_per_block: usize,
    /// The shared memory of one multiprocessor.
    pub shared_memory_per_multiprocessor: usize,
    /// The size of the L2 cache.
    pub l2_cache: usize,
    /// The total device memory.
    pub memory: usize,
}

impl Properties {
    /// The number in `sm_90`, as [`compile_for`](super::compile_for) takes it.
    pub fn architecture(&self) -> u32 {
        self.compute_capability.major * 10 + self.compute_capability.minor
    }

    pub(super) fn read(ordinal: usize) -> Result<Self> {
        use sys::CUdevice_attribute::*;
        const DOING: &str = "reading a card's properties";
        let card = card(ordinal)?;
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: `value` is writable and `card` came from the driver.
            check(unsafe { sys::cuDeviceGetAttribute(&mut value, which, card) }, DOING)
                .map(|()| value as usize)
        };
        let mut name = [0u8; 256];
        let mut memory = 0;
        // SAFETY: both are writable, and `name` is longer than stated.
        unsafe {
            check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, card), DOING)?;
            check(sys::cuDeviceTotalMem_v2(&mut memory, card), DOING)?;
        }
        Ok(Self {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            compute_capability: Version {
                major: attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? as u32,
                minor: attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)? as u32,
            },
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            threads_per_multiprocessor: attribute(
                CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            )?,
            shared_memory_per_block: attribute(
                CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
            shared_memory_per_multiprocessor: attribute(
                CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            )?,
            l2_cache: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            memory,
        })
    }

    /// The NVRTC that serves this card, or why the card cannot be used.
    pub(super) fn choose_nvrtc(&self) -> Result<Nvrtc> {
        if self.compute_capability < OLDEST_CARD {
            return Err(Error::CudaUnavailable(format!(
                "the {} has compute capability {}, but {OLDEST_CARD} (Turing) or later is \
                 needed; use a newer card or the CPU",
                self.name, self.compute_capability
            )));
        }
        Nvrtc::find(Target {
            driver: Some(driver::start()?),
            architecture: Some(self.architecture()),
        })
    }
}

pub(super) fn card_count() -> Result<usize> {
    driver::start()?;
    let mut count = 0;
    // SAFETY: the driver has started and `count` is writable.
    check(unsafe { sys::cuDeviceGetCount(&mut count) }, "counting cards")?;
    Ok(count as usize)
}

fn card(ordinal: usize) -> Result<sys::CUdevice> {
    let count = card_count()?;
    if ordinal >= count {
        return Err(Error::CudaUnavailable(format!(
            "there is no card {ordinal}: the driver sees {count}, numbered from 0; check \
             `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        )));
    }
    let mut card = 0;
    // SAFETY: the driver has started and `card` is writable.
    check(unsafe { sys::cuDeviceGet(&mut card, ordinal as i32) }, "opening a card")?;
    Ok(card)
}

/// A card's primary context and the modules loaded into it. It lasts as long as the process:
/// making it takes tenths of a second, and a graph may replay its kernels at any later time.
pub(super) struct Context {
    ordinal: usize,
    handle: Handle<sys::CUctx_st>,
    pub properties: Properties,
    pub nvrtc: Nvrtc,
    pub modules: Modules,
    pub pool: Mutex<Option<&'static super::pool::Pool>>,
    #[cfg(feature = "kinematics")]
    pub turns: Mutex<Option<super::Turns>>,
}

impl Context {
    fn shared(ordinal: usize) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<Arc<Context>>> = Mutex::new(Vec::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(context) = open.iter().find(|context| context.ordinal == ordinal) {
            return Ok(context.clone());
        }
        let properties = Properties::read(ordinal)?;
        let nvrtc = properties.choose_nvrtc()?;
        let mut handle = ptr::null_mut();
        // SAFETY: `handle` is writable and the card came from the driver.
        let status = unsafe { sys::cuDevicePrimaryCtxRetain(&mut handle, card(ordinal)?) };
        check(status, &format!("making a context on card {ordinal}"))?;
        let context = Arc::new(Self {
            ordinal,
            handle: Handle(handle),
            properties,
            nvrtc,
            modules: Modules::default(),
            pool: Mutex::default(),
            #[cfg(feature = "kinematics")]
            turns: Mutex::default(),
        });
        open.push(context.clone());
        Ok(context)
    }
}

/// A CUDA card, through its primary context: the one that PyTorch and the CUDA runtime use.
///
/// Cloning is cheap, and so is opening the same card again.
#[derive(Clone)]
pub struct Gpu {
    pub(super) context: Arc<Context>,
    properties: Arc<Properties>,
}

impl Gpu {
    /// Opens the card with this number, counted from 0 among those in `CUDA_VISIBLE_DEVICES`.
    ///
    /// # Errors
    /// [`Error::CudaUnavailable`], saying what to install, if there is no driver, no such card,
    /// no NVRTC that suits both, or the card is too old. [`Error::OutOfDeviceMemory`] or
    /// [`Error::Driver`] if the card is full or taken.
    pub fn new(ordinal: usize) -> Result<Self> {
        let context = Context::shared(ordinal)?;
        Ok(Self { properties: Arc::new(context.properties.clone()), context })
    }

    /// The card's number, as given to [`Gpu::new`].
    pub fn ordinal(&self) -> usize {
        self.context.ordinal
    }

    /// The card's name and limits.
    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    /// The same card, reporting and enforcing at most `bytes` of shared memory a block, to test
    /// what happens on a smaller card. Buffers are interchangeable between the two.
    #[doc(hidden)]
    #[must_use]
    pub fn with_shared_memory_limit(&self, bytes: usize) -> Self {
        let mut properties = self.properties().clone();
        let removed = properties.shared_memory_per_block.saturating_sub(bytes);
        properties.shared_memory_per_block -= removed;
        properties.shared_memory_per_multiprocessor -= removed;
        Self { context: self.context.clone(), properties: Arc::new(properties) }
    }

    /// The bytes of device memory that no process has allocated.
    ///
    /// # Errors
    /// [`Error::Driver`] if an earlier kernel faulted.
    pub fn free_memory(&self) -> Result<usize> {
        let _entered = self.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the context is current and both are writable.
        check(unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) }, "measuring free memory")?;
        Ok(free)
    }

    #[inline]
    pub(super) fn enter(&self) -> Result<Entered> {
        Entered::new(self.context.handle)
    }

    /// Checks that `what`, which lives on the card `ordinal`, can be used on this one.
    #[inline]
    pub(crate) fn check_same(&self, what: &str, ordinal: usize) -> Result<()> {
        if ordinal == self.ordinal() {
            return Ok(());
        }
        Err(Error::InvalidInput(format!(
            "{what} is on GPU {ordinal}, but the work is on GPU {}",
            self.ordinal()
        )))
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.ordinal()).field(&self.properties.name).finish()
    }
}
