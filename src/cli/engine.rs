//! Choosing the device, and running batches that fit it.

use std::sync::RwLock;

use anyhow::{Result, anyhow};

use crate::Error;
use crate::cli::messages::say;
use crate::cli::options::{DeviceChoice, Machine, Precision};
use crate::cli::passes::Pass;
use crate::cuda::{Device, Gpu};

/// About how long it takes to start the driver, make a context and load the kernels.
const GPU_START_SECONDS: f64 = 0.5;

/// About how long one CPU thread takes over one atom in one pass.
pub const CPU_SECONDS_PER_ATOM: f64 = 10e-9;

impl Machine {
    /// The device for work that would take one CPU thread this long.
    pub fn device(&self, cpu_seconds: f64) -> Result<Device> {
        let repays = cpu_seconds / rayon::current_num_threads() as f64 > GPU_START_SECONDS;
        Ok(match self.device {
            DeviceChoice::Auto if repays => Device::auto(),
            DeviceChoice::Auto | DeviceChoice::Cpu => Device::Cpu,
            DeviceChoice::Cuda => match Device::auto() {
                // Opening the first card tells why none is usable.
                Device::Cpu => Device::Cuda(Gpu::new(0)?),
                card => card,
            },
        })
    }

    /// For a command with no batched pass: holds `--device cuda` to its word, and says what runs.
    pub fn runs_on_the_cpu(&self, command: &str) -> Result<()> {
        if matches!(self.device(0.0)?, Device::Cuda(_)) || self.precision == Precision::F32 {
            say("note", format_args!("{command} always computes on the CPU, in f64"));
        }
        Ok(())
    }

    pub fn engine(&self, cpu_seconds: f64) -> Result<Engine> {
        Ok(Engine {
            device: self.device(cpu_seconds)?,
            precision: self.precision,
            may_fall_back: self.device == DeviceChoice::Auto,
            card: RwLock::new(()),
        })
    }
}

/// `cpu` or `cuda`, as `--device` takes them.
pub fn device_name(device: &Device) -> &'static str {
    if device.gpu().is_some() { "cuda" } else { "cpu" }
}

/// Runs passes for any number of threads.
pub struct Engine {
    pub device: Device,
    precision: Precision,
    may_fall_back: bool,
    /// Shared by the batches on the card, and held alone by a file that needs all of its memory.
    card: RwLock<()>,
}

impl Engine {
    /// Each member's result, and the name of the device that gave it.
    pub fn run<P: Pass>(&self, members: &[&P::Input]) -> Vec<Result<(P::Output, &'static str)>> {
        let on = |members: &[&P::Input], device: &Device| {
            let outputs = match self.precision {
                Precision::F64 => P::run::<f64>(members, device)?,
                Precision::F32 => P::run::<f32>(members, device)?,
            };
            Ok(outputs.into_iter().map(|output| (output, device_name(device))).collect())
        };
        in_pieces(members, &|members| {
            if let Device::Cpu = self.device {
                return on(members, &Device::Cpu);
            }
            let mut outcome = {
                let _shared = self.card.read();
                on(members, &self.device)
            };
            if members.len() == 1 && matches!(outcome, Err(Error::OutOfDeviceMemory(_))) {
                let _alone = self.card.write();
                outcome = on(members, &self.device);
            }
            match outcome {
                Err(_) if members.len() == 1 && self.may_fall_back => on(members, &Device::Cpu),
                outcome => outcome,
            }
        })
    }
}

/// Halves a batch that fails until its pieces pass, so that a full card gives smaller batches and
/// a member that fails alone costs only itself.
fn in_pieces<M, O>(members: &[M], run: &dyn Fn(&[M]) -> crate::Result<Vec<O>>) -> Vec<Result<O>> {
    if members.is_empty() {
        return Vec::new();
    }
    match run(members) {
        Ok(outputs) => outputs.into_iter().map(Ok).collect(),
        Err(error @ Error::OutOfDeviceMemory(_)) if members.len() == 1 => {
            vec![Err(anyhow!("{error}; this file alone does not fit, so use --device cpu"))]
        }
        Err(error) if members.len() == 1 => vec![Err(error.into())],
        Err(_) => {
            let halves = members.chunks(members.len().div_ceil(2));
            halves.flat_map(|half| in_pieces(half, run)).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_card_gives_smaller_batches_and_fails_only_what_cannot_fit() {
        let card_of_ten = |sizes: &[u32]| match sizes.iter().sum::<u32>() {
            ..=10 => Ok(sizes.iter().map(|&size| (size, sizes.len())).collect()),
            total => Err(Error::OutOfDeviceMemory(format!("{total} are needed"))),
        };
        let results = in_pieces(&[1, 2, 3, 4, 11, 5, 4, 6], &card_of_ten);
        let done: Vec<_> = results.iter().flatten().copied().collect();
        assert_eq!(done, [(1, 4), (2, 4), (3, 4), (4, 4), (5, 1), (4, 2), (6, 2)]);
        let message = results[4].as_ref().unwrap_err().to_string();
        assert!(message.contains("11 are needed") && message.contains("--device cpu"), "{message}");
    }
}
