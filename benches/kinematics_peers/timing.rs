//! Times calls as `tmol_peer.py` does, and prints rows of results.

use std::time::Instant;

use anyhow::Result;

/// Microseconds of the forward, inverse and gradient passes.
pub type Times = [f64; 3];

pub const PASSES: [&str; 3] = ["forward", "inverse", "gradient"];

/// The most calls that [`median`] makes.
pub const RUNS: usize = 35;

/// The median wall time of one call in microseconds, of 30 after 5 to warm up. Slow calls stop
/// after two seconds, but not before 5 after 1.
pub fn median(mut call: impl FnMut() -> kinscan::Result<()>) -> Result<f64> {
    let mut times: Vec<f64> = Vec::new();
    while times.len() < 6 || times.len() < RUNS && times.iter().sum::<f64>() < 2e6 {
        let start = Instant::now();
        call()?;
        times.push(start.elapsed().as_secs_f64() * 1e6);
    }
    let mut times = times.split_off(times.len().div_ceil(7));
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// Prints each pass's time, and its ratio to `others`, which `relation` names.
pub fn print_row(label: &str, times: Times, others: Option<(&str, Times)>) {
    print!("  {label:30}");
    for (pass, (name, time)) in PASSES.iter().zip(times).enumerate() {
        print!("  {name} {time:8.1}");
        if let Some((relation, others)) = others {
            print!(" ({:6.2} times {relation} {:7.1})", others[pass] / time, others[pass]);
        }
    }
    println!();
}
