//! A [`Gather`](crate::kinematics::gather::Gather) on one card.

use std::sync::Arc;

use bytemuck::Zeroable;

use crate::Result;
use crate::cuda::{Gpu, Kernel, Launch, Memo, Setup, Stream, View, ViewMut, Workspace, twin};
use crate::kinematics::gather::{Items, Run};

const THREADS: usize = 256;

twin! {
    /// `gather.cuh` explains the fields of these two.
    struct Entry as "kinscan::kinematics::Run" {
        map: u64,
        first: u32,
        source: u32,
        map_length: u32,
        padding: u32,
    }

    struct Gathering as "kinscan::kinematics::Gathering" {
        runs: u64,
        input: u64,
        output: u64,
        run_count: u32,
        input_items: u32,
        output_items: u32,
        word_bytes: u32,
        words_per_item: u32,
        blocks_per_repeat: u32,
    }
}

fn source() -> String {
    let checks = Entry::twin_checks() + &Gathering::twin_checks();
    format!("#include <kinscan/kinematics/gather.cuh>\n{checks}")
}

pub(in crate::kinematics) struct CudaGather {
    pub ordinal: usize,
    kernel: Arc<Kernel>,
    /// For each way, all but the buffers and their items' size.
    ways: [Gathering; 2],
    workspace: Workspace,
}

impl CudaGather {
    /// No run is empty, and `lengths` fit in 32 bits.
    pub fn new(gpu: &Gpu, runs: &[Vec<Run>; 2], lengths: [usize; 2]) -> Result<Self> {
        static KERNELS: Memo<usize, Kernel> = Memo::new();
        let kernel = KERNELS.get(gpu.ordinal(), || gpu.compile(&source())?.kernel("gather"))?;
        let mut setup = Setup::new(gpu)?;
        let maps: Vec<_> = runs.iter().flatten().filter_map(|run| run.map.clone()).collect();
        let mut addresses =
            setup.place(&Vec::from_iter(maps.iter().map(|map| &map.mirror)))?.into_iter();
        let mut entries = Vec::with_capacity(runs[0].len() + runs[1].len() + 2);
        for way in runs {
            let mut first = 0;
            for run in way {
                let map_length =
                    run.map.as_ref().map_or(run.len, |map| map.entries().len().min(run.len));
                entries.push(Entry {
                    map: run.map.as_ref().and_then(|_| addresses.next()).unwrap_or(0),
                    first,
                    source: run.source as u32,
                    map_length: map_length as u32,
                    padding: 0,
                });
                first += run.len as u32;
            }
            entries.push(Entry { first, ..Entry::zeroed() });
        }
        let table = setup.allocate(0, &entries)?;
        let ways = [0, 1].map(|way| Gathering {
            runs: table.address() + (way * (runs[0].len() + 1) * size_of::<Entry>()) as u64,
            run_count: runs[way].len() as u32,
            input_items: lengths[1 - way] as u32,
            output_items: lengths[way] as u32,
            blocks_per_repeat: lengths[way].div_ceil(THREADS) as u32,
            ..Gathering::zeroed()
        });
        let workspace = Workspace::new(setup, (table, maps), 0)?;
        Ok(Self { ordinal: gpu.ordinal(), kernel, ways, workspace })
    }

    /// # Safety
    ///
    /// The buffers must hold `count` times the gather's items, of `item_bytes` bytes, which is not 0.
    pub unsafe fn queue(
        &mut self,
        stream: &Stream,
        Items { back, count, item_bytes }: Items,
        input: View<u8>,
        output: ViewMut<u8>,
    ) -> Result<()> {
        stream.gpu().check_same("the input", input.ordinal())?;
        stream.gpu().check_same("the output", output.ordinal())?;
        let (input, output) = (input.address(), output.address());
        let word_bytes = 1 << (input | output | item_bytes as u64 | 16).trailing_zeros();
        let words_per_item = item_bytes as u32 / word_bytes;
        let gathering =
            Gathering { input, output, word_bytes, words_per_item, ..self.ways[usize::from(back)] };
        let launch = Launch::new(count * gathering.blocks_per_repeat as usize, THREADS);
        // SAFETY: the runs stay within the input, and the caller vouches for the buffers.
        self.workspace
            .queue(stream, |_| unsafe { self.kernel.launch(stream, launch, &[&gathering]) })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_gather() -> crate::Result<()> {
        for architecture in [75, 90, 100] {
            assert!(!crate::cuda::compile_for(&super::source(), architecture)?.is_empty());
        }
        Ok(())
    }
}
