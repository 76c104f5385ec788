//! The driver's library, and the functions of `cuda.h` that kinscan calls.
//!
//! The types are cudarc's, but its functions are not used. They take the first `libcuda.so` on the
//! loader's path, which may be the stub that a toolkit provides for linking, and they panic if a
//! library or a symbol is missing. Every function here is in CUDA 12.0.

#![allow(non_snake_case, clippy::too_many_arguments)]
// The scan alone needs only some of them.
#![cfg_attr(not(feature = "kinematics"), allow(dead_code, unused_imports))]

use std::ffi::{c_char, c_int, c_uchar, c_uint, c_ulonglong, c_void};
use std::sync::LazyLock;

pub(super) use cudarc::driver::sys::{
    CU_MEMHOSTALLOC_PORTABLE, CUcontext, CUctx_st, CUdevice, CUdevice_attribute, CUdeviceptr,
    CUevent, CUevent_flags, CUevent_record_flags, CUevent_st, CUevent_wait_flags, CUfunc_st,
    CUfunction, CUfunction_attribute, CUgraph, CUgraphExec, CUgraphExec_st, CUgraphNode, CUhostFn,
    CUmemAllocationType, CUmemLocationType, CUmemPool_attribute, CUmemPoolHandle_st,
    CUmemPoolProps, CUmemoryPool, CUmod_st, CUmodule, CUpointer_attribute, CUresult, CUstream,
    CUstream_flags, CUstream_st, CUstreamCaptureMode, CUstreamCaptureStatus, CUuserObject,
    CUuserObject_flags, CUuserObjectRetain_flags,
};
use libloading::Library;

/// The name by which the CUDA runtime, and so PyTorch, loads the driver. No stub has it.
pub(super) const FILE_NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub(super) static DRIVER: LazyLock<Result<Library, libloading::Error>> =
    // SAFETY: loading the driver runs only its own initialisers.
    LazyLock::new(|| unsafe { Library::new(FILE_NAME) });

/// Defines functions that call the driver's, or return `CUDA_ERROR_NOT_FOUND` if it lacks them.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[inline]
        pub(super) unsafe fn $name($($argument: $type),*) -> CUresult {
            type Function = unsafe extern "C" fn($($type),*) -> CUresult;
            static FUNCTION: LazyLock<Option<Function>> = LazyLock::new(|| {
                // SAFETY: the signature is cuda.h's, and the library is never unloaded.
                unsafe { DRIVER.as_ref().ok()?.get(stringify!($name)) }.ok().map(|found| *found)
            });
            // SAFETY: the caller keeps to the function's contract in cuda.h.
            FUNCTION.map_or(CUresult::CUDA_ERROR_NOT_FOUND, |call| unsafe { call($($argument),*) })
        }
    )*};
}

functions! {
    cuCtxGetCurrent(pctx: *mut CUcontext);
    cuCtxPopCurrent_v2(pctx: *mut CUcontext);
    cuCtxPushCurrent_v2(ctx: CUcontext);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetAttribute(pi: *mut c_int, attrib: CUdevice_attribute, dev: CUdevice);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGetName(name: *mut c_char, len: c_int, dev: CUdevice);
    cuDevicePrimaryCtxRetain(pctx: *mut CUcontext, dev: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, dev: CUdevice);
    cuDriverGetVersion(driver_version: *mut c_int);
    cuEventCreate(ph_event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(h_event: CUevent);
    cuEventElapsedTime(p_milliseconds: *mut f32, h_start: CUevent, h_end: CUevent);
    cuEventRecord(h_event: CUevent, h_stream: CUstream);
    cuEventRecordWithFlags(h_event: CUevent, h_stream: CUstream, flags: c_uint);
    cuEventSynchronize(h_event: CUevent);
    cuFuncGetAttribute(pi: *mut c_int, attrib: CUfunction_attribute, hfunc: CUfunction);
    cuFuncSetAttribute(hfunc: CUfunction, attrib: CUfunction_attribute, value: c_int);
    cuGetErrorString(error: CUresult, p_str: *mut *const c_char);
    cuGraphDestroy(h_graph: CUgraph);
    cuGraphExecDestroy(h_graph_exec: CUgraphExec);
    cuGraphInstantiateWithFlags(
        ph_graph_exec: *mut CUgraphExec, h_graph: CUgraph, flags: c_ulonglong
    );
    cuGraphLaunch(h_graph_exec: CUgraphExec, h_stream: CUstream);
    cuGraphRetainUserObject(graph: CUgraph, object: CUuserObject, count: c_uint, flags: c_uint);
    cuInit(flags: c_uint);
    cuLaunchCooperativeKernel(
        f: CUfunction, grid_dim_x: c_uint, grid_dim_y: c_uint, grid_dim_z: c_uint,
        block_dim_x: c_uint, block_dim_y: c_uint, block_dim_z: c_uint, shared_mem_bytes: c_uint,
        h_stream: CUstream, kernel_params: *mut *mut c_void
    );
    cuLaunchKernel(
        f: CUfunction, grid_dim_x: c_uint, grid_dim_y: c_uint, grid_dim_z: c_uint,
        block_dim_x: c_uint, block_dim_y: c_uint, block_dim_z: c_uint, shared_mem_bytes: c_uint,
        h_stream: CUstream, kernel_params: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuMemAllocFromPoolAsync(
        dptr: *mut CUdeviceptr, bytesize: usize, pool: CUmemoryPool, h_stream: CUstream
    );
    cuMemAlloc_v2(dptr: *mut CUdeviceptr, bytesize: usize);
    cuMemFreeAsync(dptr: CUdeviceptr, h_stream: CUstream);
    cuMemFreeHost(p: *mut c_void);
    cuMemFree_v2(dptr: CUdeviceptr);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemHostAlloc(pp: *mut *mut c_void, bytesize: usize, flags: c_uint);
    cuMemPoolCreate(pool: *mut CUmemoryPool, pool_props: *const CUmemPoolProps);
    cuMemPoolSetAttribute(pool: CUmemoryPool, attr: CUmemPool_attribute, value: *mut c_void);
    cuMemcpyDtoDAsync_v2(
        dst_device: CUdeviceptr, src_device: CUdeviceptr, byte_count: usize, h_stream: CUstream
    );
    cuMemcpyDtoHAsync_v2(
        dst_host: *mut c_void, src_device: CUdeviceptr, byte_count: usize, h_stream: CUstream
    );
    cuMemcpyHtoDAsync_v2(
        dst_device: CUdeviceptr, src_host: *const c_void, byte_count: usize, h_stream: CUstream
    );
    cuMemsetD8Async(dst_device: CUdeviceptr, uc: c_uchar, n: usize, h_stream: CUstream);
    cuModuleGetFunction(hfunc: *mut CUfunction, hmod: CUmodule, name: *const c_char);
    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(
        num_blocks: *mut c_int, func: CUfunction, block_size: c_int, dynamic_smem_size: usize
    );
    cuPointerGetAttributes(
        num_attributes: c_uint, attributes: *mut CUpointer_attribute, data: *mut *mut c_void,
        ptr: CUdeviceptr
    );
    cuStreamBeginCapture_v2(h_stream: CUstream, mode: CUstreamCaptureMode);
    cuStreamCreate(ph_stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(h_stream: CUstream);
    cuStreamEndCapture(h_stream: CUstream, ph_graph: *mut CUgraph);
    cuStreamGetCaptureInfo_v2(
        h_stream: CUstream, capture_status_out: *mut CUstreamCaptureStatus, id_out: *mut u64,
        graph_out: *mut CUgraph, dependencies_out: *mut *const CUgraphNode,
        num_dependencies_out: *mut usize
    );
    cuStreamIsCapturing(h_stream: CUstream, capture_status: *mut CUstreamCaptureStatus);
    cuStreamSynchronize(h_stream: CUstream);
    cuStreamWaitEvent(h_stream: CUstream, h_event: CUevent, flags: c_uint);
    cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode);
    cuUserObjectCreate(
        object_out: *mut CUuserObject, ptr: *mut c_void, destroy: CUhostFn,
        initial_refcount: c_uint, flags: c_uint
    );
}
