//! Finding NVRTC and caching its work. Both depend on the environment, so most cases run this
//! test binary again as a child process.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use anyhow::Result;
use kinscan::Error;
use kinscan::cuda::{Device, Gpu, add_nvrtc_path, compile_for, survey, write_headers};
use tempfile::tempdir;

use crate::STEP;

/// Starts the calling test again, with `TEST_CHILD` set.
pub fn spawn(cache: &Path, variables: &[(&str, &Path)]) -> Result<Child> {
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe()?);
    command.args([&test, "--exact", "--include-ignored", "--nocapture"]).stdout(Stdio::piped());
    command.env("TEST_CHILD", "1").env("KINSCAN_CACHE_DIR", cache);
    Ok(command.envs(variables.iter().copied()).spawn()?)
}

/// What the child printed.
pub fn report(child: Child) -> Result<String> {
    let output = child.wait_with_output()?;
    let text = String::from_utf8(output.stdout)?;
    assert!(output.status.success(), "{text}");
    Ok(text.split('\u{1}').nth(1).expect("the child reports").into())
}

/// In a child, compiles a kernel and prints the outcome.
fn act_as_child() -> bool {
    if env::var_os("TEST_CHILD").is_none() {
        return false;
    }
    env::var_os("TEST_ADDED").into_iter().for_each(add_nvrtc_path);
    match compile_for(STEP, 90) {
        Ok(cubin) => {
            let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
            let how = if maps.contains("libnvrtc") { "compiled" } else { "cached" };
            let path = survey().nvrtc.unwrap().path().to_owned();
            println!("\u{1}{how} by {}: {cubin:?}\u{1}", path.display());
        }
        Err(error) => println!("\u{1}{error}; auto is {}\u{1}", Device::auto()),
    }
    true
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

#[test]
fn a_missing_card_is_an_error_that_says_what_to_do() {
    let error = Gpu::new(usize::MAX).unwrap_err();
    assert!(matches!(error, Error::CudaUnavailable(_)), "{error:?}");
    let message = error.to_string();
    assert!(message.contains("install") || message.contains("nvidia-smi"), "{message}");
}

#[test]
fn a_missing_or_broken_compiler_is_named_and_auto_takes_the_cpu() -> Result<()> {
    if act_as_child() {
        return Ok(());
    }
    let folder = tempdir()?;
    let broken = folder.path().join("broken.so");
    fs::write(&broken, "not a library")?;
    let absent = folder.path().join("absent");
    for (path, cause) in [(&absent, "there is no NVRTC"), (&broken, "does not load as NVRTC")] {
        let message = report(spawn(folder.path(), &[("KINSCAN_NVRTC", path)])?)?;
        for part in [&path.display().to_string(), cause, "pip install", "auto is cpu"] {
            assert!(message.contains(part), "{message}");
        }
    }
    Ok(())
}

#[test]
fn written_headers_are_those_of_the_repository() -> Result<()> {
    let folder = tempdir()?;
    write_headers(folder.path())?;
    let root = folder.path().join("kinscan");
    let mut headers = [entries(&root.join("scan"))?, entries(&root.join("scan/array"))?].concat();
    headers.retain(|path| path.is_file());
    assert!(!headers.is_empty());
    for header in &headers {
        let original = Path::new("kernels").join(header.strip_prefix(&root)?);
        assert_eq!(fs::read(header)?, fs::read(original)?);
    }
    assert!(matches!(write_headers(&headers[0]), Err(Error::Io { .. })));
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_gives_a_cubin_for_each_architecture_or_the_reason_why_not() -> Result<()> {
    let (turing, hopper) = (compile_for(STEP, 75)?, compile_for(STEP, 90)?);
    assert!(turing.starts_with(b"\x7fELF") && turing != hopper);
    let error = compile_for("\n__device__ int f() { return misspelt; }", 90).unwrap_err();
    assert!(
        matches!(&error, Error::Compile(log) if log.contains("(2)") && log.contains("misspelt"))
    );
    assert!(compile_for(STEP, 12).unwrap_err().to_string().contains("cannot compile for sm_12"));
    assert!(matches!(compile_for("\0", 90), Err(Error::InvalidInput(_))));
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
#[cfg(target_os = "linux")]
fn nvrtc_is_not_loaded_on_a_cache_hit_and_a_bad_cache_costs_only_time() -> Result<()> {
    if act_as_child() {
        return Ok(());
    }
    let folder = tempdir()?;
    let cache = folder.path().join("made/on demand");
    let racers = (0..4).map(|_| spawn(&cache, &[])).collect::<Result<Vec<_>>>()?;
    let reports = racers.into_iter().map(report).collect::<Result<Vec<_>>>()?;
    let cached = report(spawn(&cache, &[])?)?;
    assert!(cached.starts_with("cached"), "{cached}");
    let compiled = cached.replacen("cached", "compiled", 1);
    assert!(reports.iter().all(|report| *report == cached || *report == compiled));
    // One for what NVRTC supports and one for the kernel; no temporary file is left.
    assert_eq!(entries(&cache)?.len(), 2);

    let damages: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes[1] ^= 1];
    for damage in damages {
        for entry in entries(&cache)? {
            let mut bytes = fs::read(&entry)?;
            damage(&mut bytes);
            fs::write(&entry, bytes)?;
        }
        assert_eq!(report(spawn(&cache, &[])?)?, compiled);
        assert_eq!(report(spawn(&cache, &[])?)?, cached);
    }
    let options = [("KINSCAN_NVRTC_OPTIONS", Path::new("-lineinfo"))];
    assert!(report(spawn(&cache, &options)?)?.starts_with("compiled"));
    // Below a file, nobody can make a folder.
    assert_eq!(report(spawn(&entries(&cache)?[0].join("cache"), &[])?)?, compiled);
    Ok(())
}

#[test]
#[ignore = "needs NVRTC"]
#[cfg(target_os = "linux")]
fn nvrtc_is_found_in_each_kind_of_installation() -> Result<()> {
    if act_as_child() {
        return Ok(());
    }
    let real = survey().nvrtc?;
    let name = format!("libnvrtc.so.{}", real.version().major);
    for (variable, below) in [
        ("KINSCAN_NVRTC", ""),
        ("TEST_ADDED", "nvidia/cuda_nvrtc/lib"),
        ("LD_LIBRARY_PATH", ""),
        ("CUDA_HOME", "lib64"),
        ("CUDA_PATH", "lib"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"),
        ("CONDA_PREFIX", "lib"),
    ] {
        let prefix = tempdir()?;
        let folder = prefix.path().join(below);
        fs::create_dir_all(&folder)?;
        std::os::unix::fs::symlink(real.path(), folder.join(&name))?;
        let variables = [("KINSCAN_NVRTC", Path::new("")), (variable, prefix.path())];
        let report = report(spawn(&prefix.path().join("cache"), &variables)?)?;
        assert!(report.starts_with("compiled"), "{variable}: {report}");
    }
    Ok(())
}
