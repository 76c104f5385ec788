//! Any bytes, gzipped or not, as lines.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = kinscan::text::read_lines(bytes, |line| {
        assert!(!line.iter().any(|byte| b"\n\r\0".contains(byte)));
        Ok(())
    });
});
