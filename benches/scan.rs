//! The CPU scan on the standard shapes, on one thread and on all, with data that fits in cache.

mod scan_workloads;

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use kinscan::scan::{MatrixProduct, Operator, Scan, Segments, Sum, Value};
use scan_workloads::{SHAPES, integers, matrices, offsets};

fn shapes<T: Value>(
    criterion: &mut Criterion,
    name: &str,
    operator: impl Operator<T>,
    input: &[T],
) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(input.len() as u64));
    let mut output = input.to_vec();
    for shape in SHAPES {
        let offsets = offsets(shape, input.len());
        group.bench_function(BenchmarkId::new(shape, "plain loop"), |bencher| {
            bencher.iter(|| plain_loop(&operator, &offsets, input, black_box(&mut output)));
        });
        let segments = Segments::new(&offsets).unwrap();
        // With 0, rayon takes every core.
        for (label, threads) in [("one thread", 1), ("all threads", 0)] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let scan = Scan::inclusive(&operator);
            group.bench_function(BenchmarkId::new(shape, label), |bencher| {
                bencher
                    .iter(|| pool.install(|| scan.run(&segments, input, black_box(&mut output))));
            });
        }
    }
    group.finish();
}

fn plain_loop<T: Value>(
    operator: &impl Operator<T>,
    offsets: &[u32],
    input: &[T],
    output: &mut [T],
) {
    for ends in offsets.windows(2) {
        let range = ends[0] as usize..ends[1] as usize;
        let mut pairs = input[range.clone()].iter().zip(&mut output[range]);
        let Some((&(mut running), first)) = pairs.next() else { continue };
        *first = running;
        for (&item, result) in pairs {
            running = operator.combine(running, item);
            *result = running;
        }
    }
}

fn scan(criterion: &mut Criterion) {
    shapes(criterion, "scan u32", Sum, &integers::<u32>(1 << 22));
    shapes(criterion, "scan mat4", MatrixProduct, &matrices(1 << 18));
}

criterion_group!(benches, scan);
criterion_main!(benches);
