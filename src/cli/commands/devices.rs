//! `kinscan devices`.

use std::io::Write;

use anyhow::Result;

use crate::Error;
use crate::cli::messages::count;
use crate::cli::options::Machine;
use crate::cli::output::Output;
use crate::cuda::{Nvrtc, survey};

pub fn run(machine: &Machine) -> Result<()> {
    let mut output = Output::standard();
    let mut line = |label: &str, text: String| writeln!(output, "{label:14}{text}");
    let threads = count(rayon::current_num_threads(), "thread");
    line("CPU", format!("{}, {threads}; {}", std::env::consts::ARCH, cpu_features().join(", ")))?;

    let found = survey();
    let driver = found.driver.as_ref().map(|version| format!("supports CUDA {version}"));
    line("CUDA driver", driver.unwrap_or_else(|error| format!("none: {}", reason(error))))?;
    let nvrtc = found.nvrtc.as_ref().map(describe);
    line("NVRTC", nvrtc.unwrap_or_else(|error| format!("none: {}", reason(error))))?;
    for card in &found.cards {
        let properties = &card.properties;
        let state = match &card.nvrtc {
            Ok(nvrtc) => format!("usable, with NVRTC {}", nvrtc.version()),
            Err(error) => format!("not usable: {}", reason(error)),
        };
        let text = format!(
            "{}, compute capability {}, {:.0} GiB; {state}",
            properties.name,
            properties.compute_capability,
            properties.memory as f64 / f64::from(1 << 30),
        );
        line(&format!("GPU {}", card.ordinal), text)?;
    }
    if found.cards.is_empty() {
        line("GPU", "none; every command works on the CPU".into())?;
    }
    line("Kernel cache", found.cache.map_or("none".into(), |it| it.display().to_string()))?;
    output.commit()?;
    // With `--device cuda`, the exit status tells a script whether there is a usable card.
    machine.device(0.0).map(drop)
}

fn describe(nvrtc: &Nvrtc) -> String {
    format!("{}, {}", nvrtc.version(), nvrtc.path().display())
}

fn reason(error: &Error) -> String {
    match error {
        Error::CudaUnavailable(reason) => reason.clone(),
        other => other.to_string(),
    }
}

/// The vector instructions that this processor has, of those that the passes can use.
fn cpu_features() -> Vec<&'static str> {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let features = [
        ("SSE2", is_x86_feature_detected!("sse2")),
        ("SSE4.2", is_x86_feature_detected!("sse4.2")),
        ("AVX2", is_x86_feature_detected!("avx2")),
        ("FMA", is_x86_feature_detected!("fma")),
        ("AVX-512", is_x86_feature_detected!("avx512f")),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let features = [("NEON", cfg!(target_feature = "neon")), ("scalar", true)];
    features.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()
}
