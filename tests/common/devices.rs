//! Running one list of checks on both devices.

/// Makes a CPU test and a GPU test of each check, which is a function of the device.
macro_rules! on_both_devices {
    ($($check:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $check() -> anyhow::Result<()> {
                super::$check(&kinscan::cuda::Device::Cpu)
            })*
        }

        mod cuda {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $check() -> anyhow::Result<()> {
                super::$check(&kinscan::cuda::Device::Cuda(kinscan::cuda::Gpu::new(0)?))
            })*
        }
    };
}
