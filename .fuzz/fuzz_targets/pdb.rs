//! Any bytes, which are PDB or gzip unless they look like another format.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kinscan_fuzz::check_structure(bytes));
