//! Installations that no test machine has, made of the mock libraries in `mocks/`.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use kinscan::cuda::Gpu;
use tempfile::tempdir;

use crate::discovery::{report, spawn};

/// In a child, compiles and loads a module. The mock driver reports what it loaded.
fn act_as_child() -> bool {
    let is_child = env::var_os("TEST_CHILD").is_some();
    if is_child && let Err(error) = Gpu::new(0).and_then(|gpu| gpu.compile("")) {
        println!("\u{1}{error}\u{1}");
    }
    is_child
}

/// Builds a mock with the C compiler, which Rust needs as its linker anyway.
fn build(mock: &str, file: &Path, soname: &str, architecture: u32) -> Result<()> {
    let status = Command::new("cc")
        .args(["-shared", "-fPIC", &format!("-Wl,-soname,{soname}")])
        .args([format!("-DMAJOR={}", architecture / 10), format!("-DMINOR={}", architecture % 10)])
        .arg(format!("tests/cuda/mocks/{mock}.c"))
        .arg("-o")
        .arg(file)
        .status()?;
    assert!(status.success());
    Ok(())
}

/// What happens with a card of this architecture and NVRTC 12.8, if `stubs` come first on the path.
/// Each stub is a file name and the soname within it.
fn outcome(architecture: u32, stubs: &[[&str; 2]], chosen_nvrtc: bool) -> Result<String> {
    let (first, second) = (tempdir()?, tempdir()?);
    for [name, soname] in stubs {
        build("stub", &first.path().join(name), soname, 0)?;
    }
    for (mock, name) in [("driver", "libcuda.so.1"), ("nvrtc", "libnvrtc.so.12")] {
        build(mock, &second.path().join(name), name, architecture)?;
    }
    let path = env::join_paths([first.path(), second.path()])?;
    let chosen = if chosen_nvrtc { second.path() } else { Path::new("") };
    let variables = [("LD_LIBRARY_PATH", Path::new(&path)), ("KINSCAN_NVRTC", chosen)];
    report(spawn(&first.path().join("cache"), &variables)?)
}

#[test]
fn a_toolkits_stubs_do_not_hide_the_real_libraries() -> Result<()> {
    if !act_as_child() {
        let stubs = [["libcuda.so", "libcuda.so.1"], ["libnvrtc.so", "libnvrtc.so.12"]];
        assert_eq!(outcome(90, &stubs, false)?, "loaded --gpu-architecture=sm_90");
    }
    Ok(())
}

#[test]
fn a_stub_under_the_drivers_own_name_is_called_one() -> Result<()> {
    if !act_as_child() {
        let message = outcome(90, &[["libcuda.so.1"; 2]], true)?;
        assert!(message.contains("stub") && message.contains("LD_LIBRARY_PATH"), "{message}");
    }
    Ok(())
}

#[test]
fn a_card_newer_than_the_compiler_gets_the_code_of_its_major_version() -> Result<()> {
    if !act_as_child() {
        // The code of sm_101 is nearer to sm_103, but is a Tegra's and runs on no other card.
        for (card, code) in [(89, 89), (103, 100), (121, 120)] {
            assert_eq!(outcome(card, &[], true)?, format!("loaded --gpu-architecture=sm_{code}"));
        }
        let message = outcome(110, &[], true)?;
        assert!(message.contains("cannot compile for sm_110"), "{message}");
    }
    Ok(())
}
