//! Times the GPU scan on the standard shapes, beside a plain copy. `benches/peers/scan.sh` runs it
//! with the peers.
//!
//! *Copy* moves as many bytes as the scan reads and writes: the items, the results and the offsets.
//! *No offsets* is the scan's share of the speed of a copy that leaves the offsets out.
//!
//! Arguments: `--peers PROGRAM` adds the times of a built `peers/scan_peers.cu`, and `--strategies`
//! a table of every strategy.

mod scan_workloads;

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kinscan::cuda::{Buffer, Gpu, Stream};
use kinscan::scan::{CudaSegments, MatrixProduct, Operator, Scan, Segments, Strategy, Sum, Value};
use scan_workloads::{SHAPES, integers, matrices, offsets};

/// As many of the first results as the peers have checked.
const CHECKED: usize = 100_000;

/// Microseconds by device events: the median of 3 to 51 runs, as for the peers.
fn time(stream: &Stream, mut work: impl FnMut() -> kinscan::Result<()>) -> Result<f64> {
    work()?;
    let mut times = Vec::new();
    while times.len() < 3 || times.len() < 51 && times.iter().sum::<Duration>().as_millis() < 300 {
        times.push(stream.time(&mut work)?);
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e6)
}

/// Microseconds for a copy that reads and writes `bytes` in all.
fn time_copy(stream: &Stream, bytes: usize) -> Result<f64> {
    let half = (bytes / 2).next_multiple_of(256);
    let (from, mut to) = (stream.zeros::<u8>(half)?, stream.zeros(half)?);
    time(stream, || stream.copy(from.view(), to.view_mut()))
}

struct Workload<'a, T: Value, O> {
    name: &'a str,
    operator: O,
    values: Vec<T>,
    close: fn(&T, &T) -> bool,
}

struct Report {
    stream: Stream,
    /// Lines of type, shape, items, segments, and the microseconds of a copy and of three peers.
    peers: String,
    strategies: Option<String>,
}

impl Report {
    fn rows<T: Value, O: Operator<T>>(
        &mut self,
        workload: Workload<'_, T, O>,
        shapes: &[&str],
    ) -> Result<()> {
        let Workload { name, operator, values, close } = workload;
        let (stream, items) = (&self.stream, values.len());
        let (input, mut output): (_, Buffer<T>) = (stream.upload(&values)?, stream.zeros(items)?);
        let scan = Scan::inclusive(&operator);
        for shape in shapes {
            let offsets = offsets(shape, items);
            let first: Vec<u32> = offsets
                .iter()
                .copied()
                .take_while(|&offset| offset < CHECKED as u32)
                .chain([CHECKED as u32])
                .collect();
            let mut expected = values[..CHECKED].to_vec();
            scan.run_in_place(&Segments::new(&first)?, &mut expected)?;

            let offsets = stream.upload(&offsets)?;
            let segments = CudaSegments::new(stream, offsets.view())?;
            let bare_copy = time(stream, || stream.copy(input.view(), output.view_mut()))?;
            let copy =
                time_copy(stream, 2 * size_of_val(&*values) + offsets.len() * size_of::<u32>())?;
            let mut measure = |strategy, partitions: bool| {
                let mut plan = scan.clone().strategy(strategy).plan(stream, &segments)?;
                stream.fill_zero(output.view_mut())?;
                let microseconds = time(stream, || {
                    if partitions {
                        plan.set_segments(stream, &segments)?;
                    }
                    plan.run(stream, input.view(), output.view_mut())
                })?;
                let found = stream.download(output.slice(..CHECKED)?)?;
                ensure!(
                    found.iter().zip(&expected).all(|(a, b)| close(a, b)),
                    "wrong results on {shape}"
                );
                Ok(microseconds)
            };
            let (whole, reused) =
                (measure(Strategy::default(), true)?, measure(Strategy::default(), false)?);
            let row = format!("{name:5} {shape:9} {items:10}");
            println!(
                "{row} {copy:7.1} {whole:8.1} {:7.0}% {:10.0}% {reused:8.1}{}",
                100.0 * copy / whole,
                100.0 * bare_copy / whole,
                peer_columns(&self.peers, &row, whole)
            );
            if let Some(table) = &mut self.strategies {
                *table += &row;
                for strategy in Strategy::all() {
                    *table += &format!(" {:8.1}", measure(strategy, true)?);
                }
                *table += "\n";
            }
        }
        Ok(())
    }
}

fn peer_columns(peers: &str, row: &str, ours: f64) -> String {
    let is_row = |line: &&str| line.split_whitespace().take(3).eq(row.split_whitespace());
    let Some(line) = peers.lines().find(is_row) else { return String::new() };
    let times = || line.split_whitespace().skip(5);
    // A wrong peer's time ends in `!`, and so does not count.
    let best = times().filter_map(|time| time.parse().ok()).fold(f64::INFINITY, f64::min);
    times().map(|time| format!(" {time:>13}")).collect::<String>()
        + &format!(" {:8.2}x", best / ours)
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let stream = match Gpu::new(0) {
        Ok(gpu) => gpu.stream()?,
        Err(error) => {
            eprintln!("not measured: {error}");
            return Ok(());
        }
    };
    let mut header =
        "type  shape          items    copy  kinscan  of copy  no offsets   reused".to_owned();
    let mut peers = String::new();
    if let Some([_, program]) = arguments.windows(2).find(|pair| pair[0] == "--peers") {
        let output =
            Command::new(program).output().with_context(|| format!("running {program}"))?;
        ensure!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        peers = String::from_utf8(output.stdout)?;
        println!("The peers:\n{peers}");
        header += " CUB segmented    CUB by key     moderngpu  speed-up";
    }
    println!(
        "{}; median microseconds, the partition included unless reused\n{header}",
        stream.gpu().properties().name
    );

    let strategies = arguments.iter().any(|argument| argument == "--strategies").then(String::new);
    let mut report = Report { stream, peers, strategies };
    let close = |a: &[f32; 16], b: &[f32; 16]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 0.5);
    for (items, shapes) in [(100_000, &SHAPES[..1]), (1 << 24, &SHAPES)] {
        report.rows(
            Workload { name: "mat4", operator: MatrixProduct, values: matrices(items), close },
            shapes,
        )?;
    }
    report.rows(
        Workload { name: "u32", operator: Sum, values: integers(1 << 28), close: u32::eq },
        &SHAPES,
    )?;
    report.rows(
        Workload { name: "u8", operator: Sum, values: integers(1 << 30), close: u8::eq },
        &SHAPES,
    )?;
    if let Some(table) = report.strategies {
        println!("\nEach strategy, in this order:");
        Strategy::all().for_each(|strategy| println!("  {strategy:?}"));
        print!("{table}");
    }
    Ok(())
}
