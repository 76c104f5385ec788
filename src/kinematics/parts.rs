//! What has been planned for a forest. It is made once, and every plan and batch then shares it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use once_cell::race::OnceBox;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use super::gpu::TileSize;
use super::{Batch, Forest, cpu, gpu};

/// Parts pass only between builds that plan alike. `build.rs` takes this from the source.
const FINGERPRINT: &str = env!("KINSCAN_PARTS_FINGERPRINT");

/// The CPU's part, and then the GPU's for each size of tile.
const KINDS: usize = 1 + TileSize::ALL.len();

/// No cell here takes a lock: threads that race both do the work. Planning waits for the thread
/// pool, whose threads may want the same part, and a forked child must not inherit a lock.
#[derive(Default)]
pub(super) struct Parts {
    cpu: OnceBox<cpu::Part>,
    gpu: [OnceBox<Vec<Arc<gpu::Part>>>; TileSize::ALL.len()],
    /// What another process has planned. A part is read only if it is needed.
    received: OnceBox<[Option<(u128, Bytes)>; KINDS]>,
    /// Whether the parts are to go along to other processes.
    is_prepared: AtomicBool,
}

/// One kind of part of one forest, on its way to another process.
#[derive(Serialize, Deserialize)]
struct Parcel<'a> {
    checksum: u128,
    #[serde(with = "serde_bytes")]
    bytes: &'a [u8],
}

impl Forest {
    pub(super) fn cpu_part(&self) -> &cpu::Part {
        let plan = || self.received(0).unwrap_or_else(|| cpu::Part::new(self.trees()));
        self.parts().cpu.get_or_init(|| Box::new(plan()))
    }

    pub(super) fn gpu_parts(&self, tile: TileSize) -> &[Arc<gpu::Part>] {
        let plan = || {
            self.received(1 + tile as usize).unwrap_or_else(|| gpu::Part::all(self.trees(), tile))
        };
        self.parts().gpu[tile as usize].get_or_init(|| Box::new(plan()))
    }

    fn received<P: DeserializeOwned>(&self, kind: usize) -> Option<P> {
        let (checksum, bytes) = self.parts().received.get()?[kind].as_ref()?;
        (*checksum == self.checksum(bytes)).then(|| postcard::from_bytes(bytes).ok())?
    }

    /// It fails for damaged bytes, and for another forest's.
    fn checksum(&self, bytes: &[u8]) -> u128 {
        XxHash3_128::oneshot(bytes) ^ self.digest()
    }
}

impl Batch {
    /// Plans for the CPU those members that are not yet planned for it, in parallel.
    pub(super) fn plan_for_cpu(&self) {
        self.plan_missing(|parts| parts.cpu.get().is_none(), |forest| _ = forest.cpu_part());
    }

    /// Likewise for cards with this size of tile.
    pub(super) fn plan_for_gpu(&self, tile: TileSize) {
        let is_missing = |parts: &Parts| parts.gpu[tile as usize].get().is_none();
        self.plan_missing(is_missing, |forest| _ = forest.gpu_parts(tile));
    }

    fn plan_missing(&self, is_missing: impl Fn(&Parts) -> bool, plan: impl Fn(&Forest) + Sync) {
        let mut missing: Vec<_> =
            self.members().iter().filter(|it| is_missing(it.parts())).collect();
        missing.sort_unstable_by_key(|forest| std::ptr::from_ref(forest.parts()));
        missing.dedup_by_key(|forest| std::ptr::from_ref(forest.parts()));
        match missing[..] {
            [] => {}
            [only] => plan(only),
            _ => missing.into_par_iter().for_each(&plan),
        }
    }

    /// Plans every member for the CPU, or for any card in either precision. It needs no card.
    #[doc(hidden)]
    pub fn prepare(&self, cpu: bool, gpu: bool) {
        if cpu {
            self.plan_for_cpu();
        }
        TileSize::ALL.into_iter().filter(|_| gpu).for_each(|tile| self.plan_for_gpu(tile));
        self.members().iter().for_each(|member| member.parts().is_prepared.store(true, Relaxed));
    }

    /// Whether every member has been prepared, here or in the process that it came from.
    #[doc(hidden)]
    pub fn is_prepared(&self) -> bool {
        self.members().iter().all(|member| member.parts().is_prepared.load(Relaxed))
    }

    /// All that has been planned for the members, for [`Batch::adopt_parts`] in another process.
    /// There is nothing unless some member has been prepared.
    #[doc(hidden)]
    pub fn encode_parts(&self) -> Option<Vec<u8>> {
        self.members().iter().find(|member| member.parts().is_prepared.load(Relaxed))?;
        fn encoded(value: &impl Serialize) -> Bytes {
            postcard::to_stdvec(value).expect("a vector has room").into()
        }
        let of_forest = |forest: &&Forest| -> [Option<(u128, Bytes)>; KINDS] {
            let Parts { cpu, gpu, received, .. } = forest.parts();
            std::array::from_fn(|kind| {
                let own = if kind == 0 {
                    cpu.get().map(encoded)
                } else {
                    gpu[kind - 1].get().map(encoded)
                };
                let own = own.map(|bytes| (forest.checksum(&bytes), bytes));
                own.or_else(|| received.get()?[kind].clone())
            })
        };
        let all: Vec<_> = self.distinct().0.par_iter().map(of_forest).collect();
        let parcels = all.iter().map(|kinds| {
            kinds.each_ref().map(|own| {
                own.as_ref().map(|(checksum, bytes)| Parcel { checksum: *checksum, bytes })
            })
        });
        Some(encoded(&(FINGERPRINT, parcels.collect::<Vec<_>>())).into())
    }

    /// Spares the members their planning. Parts that are damaged, or from another build of
    /// kinscan, are ignored: the members are then planned on first use.
    ///
    /// # Safety
    ///
    /// The passes trust a part's indices, so `encoded` must not have been forged.
    #[doc(hidden)]
    pub unsafe fn adopt_parts(&self, encoded: impl AsRef<[u8]> + Send + 'static) {
        let encoded = Bytes::from_owner(encoded);
        let Ok((FINGERPRINT, all)) =
            postcard::from_bytes::<(&str, Vec<[Option<Parcel>; KINDS]>)>(&encoded)
        else {
            return;
        };
        for (forest, kinds) in self.distinct().0.into_iter().zip(all) {
            let own = |parcel: Parcel| (parcel.checksum, encoded.slice_ref(parcel.bytes));
            forest.parts().received.get_or_init(|| Box::new(kinds.map(|parcel| parcel.map(own))));
            forest.parts().is_prepared.store(true, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_received(forest: &Forest) -> [bool; 2] {
        [forest.received::<cpu::Part>(0).is_some(), forest.received::<Vec<gpu::Part>>(1).is_some()]
    }

    #[test]
    fn only_whole_parts_of_the_same_forest_and_build_are_taken() -> crate::Result<()> {
        let path = |count: i32| Forest::from_parents(-1..count - 1);
        let sent = Batch::new([&path(3000)?])?;
        assert_eq!(sent.encode_parts(), None);
        sent.prepare(true, true);
        let encoded = sent.encode_parts().expect("it is prepared");
        let arrival = |count, encoded: Vec<u8>| {
            let batch = Batch::new([&path(count)?])?;
            // SAFETY: the parts are our own, damaged at most.
            unsafe { batch.adopt_parts(encoded) };
            crate::Result::Ok(batch)
        };
        let whole = arrival(3000, encoded.clone())?;
        assert_eq!(is_received(&whole.members()[0]), [true, true]);
        assert_eq!(whole.encode_parts().as_ref(), Some(&encoded));
        assert_eq!(is_received(&arrival(3001, encoded.clone())?.members()[0]), [false, false]);
        for (place, expected) in [(1, [false, false]), (1000, [false, true])] {
            let mut damaged = encoded.clone();
            damaged[place] ^= 1;
            assert_eq!(is_received(&arrival(3000, damaged)?.members()[0]), expected);
        }
        Ok(())
    }
}
