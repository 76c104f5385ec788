//! Any bytes, as a trajectory that is written back as XTC.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    kinscan_fuzz::check_trajectory(bytes, kinscan::trajectory::FrameFormat::Xtc)
});
