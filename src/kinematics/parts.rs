//! What has been planned for a forest. It is made once, and every plan and batch then shares it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use once_cell::race::OnceBox;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::Bytes as Raw;
use twox_hash::XxHash3_128;

use super::encoding::Encoded;
use super::gpu::TileSize;
use super::{Batch, Forest, cpu, gpu};
use crate::Result;

/// A hash of the planners' source, from `build.rs`. A part from another process is used only if
/// that process has the same hash, and so would have planned the same.
const FINGERPRINT: &str = env!("KINSCAN_PARTS_FINGERPRINT");

/// The CPU's part, and then the GPU's for each size of tile.
const KINDS: usize = 1 + TileSize::ALL.len();

/// If two threads want a missing part at once, both plan it, and one result is dropped. A lock
/// would be unsafe for two reasons. Planning waits for the thread pool, whose threads may be
/// waiting for the same part. And a forked child could inherit the lock while it is held.
#[derive(Default)]
pub(super) struct Parts {
    cpu: OnceBox<cpu::Part>,
    gpu: [OnceBox<Vec<Arc<gpu::Part>>>; TileSize::ALL.len()],
    /// What another process has planned. A part is read only if it is needed.
    received: OnceBox<[Option<(u128, Bytes)>; KINDS]>,
    /// Whether the parts are to go along to other processes.
    is_prepared: AtomicBool,
}

/// What goes along with a forest to another process.
#[derive(Serialize, Deserialize)]
struct Parcel<'a> {
    digest: u128,
    rotation_count: usize,
    /// Each kind of part that has been planned, after its checksum.
    #[serde(borrow)]
    kinds: [Option<(u128, &'a Raw)>; KINDS],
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

    /// The checksum covers the forest too, so it matches neither damaged bytes nor another forest's
    /// part.
    fn checksum(&self, bytes: &[u8]) -> u128 {
        XxHash3_128::oneshot(bytes) ^ self.digest() ^ self.row_count() as u128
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

    /// The batch with all that has been planned for it, for [`Batch::receive`] in another process.
    /// There is nothing unless some member has been prepared.
    #[doc(hidden)]
    pub fn send(&self) -> Option<Vec<u8>> {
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
        let forests = self.distinct().0;
        let all: Vec<_> = forests.par_iter().map(of_forest).collect();
        let parcels = forests.iter().zip(&all).map(|(forest, kinds)| Parcel {
            digest: forest.digest(),
            rotation_count: forest.row_count() - forest.node_count(),
            kinds: kinds
                .each_ref()
                .map(|own| own.as_ref().map(|(sum, bytes)| (*sum, Raw::new(bytes)))),
        });
        Some(encoded(&(Raw::new(&self.encode()), FINGERPRINT, Vec::from_iter(parcels))).into())
    }

    /// Takes what [`Batch::send`] gave, and reads each piece only when it is needed. Parts that are
    /// damaged, or from another build of kinscan, are ignored: those members are planned anew.
    ///
    /// # Safety
    ///
    /// The passes trust a part's indices, so `message` must not have been forged.
    ///
    /// # Errors
    ///
    /// As [`Batch::decode`].
    #[doc(hidden)]
    pub unsafe fn receive(message: impl AsRef<[u8]> + Send + 'static) -> Result<Self> {
        let message = Bytes::from_owner(message);
        // An empty encoding is refused as damaged.
        let (encoded, rest) = postcard::take_from_bytes::<&[u8]>(&message).unwrap_or_default();
        let Ok((FINGERPRINT, parcels)) = postcard::from_bytes::<(&str, Vec<Parcel>)>(rest) else {
            return Self::decode(encoded);
        };
        let Encoded { places, forests } = Encoded::new(encoded)?;
        if !forests
            .iter()
            .map(|words| XxHash3_128::oneshot(words))
            .eq(parcels.iter().map(|it| it.digest))
        {
            return Self::decode(encoded);
        }
        let forests = forests.into_iter().zip(parcels).map(|(words, parcel)| {
            let forest =
                Forest::from_words(message.slice_ref(words), parcel.rotation_count, parcel.digest);
            let kinds =
                parcel.kinds.map(|own| own.map(|(sum, bytes)| (sum, message.slice_ref(bytes))));
            forest.parts().received.get_or_init(|| Box::new(kinds));
            forest.parts().is_prepared.store(true, Relaxed);
            forest
        });
        let forests: Vec<_> = forests.collect();
        Self::new(places.into_iter().map(|place| &forests[place]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_parts_of_the_same_build_are_taken() -> Result<()> {
        let forest = Forest::from_parents(-1..2999)?;
        let sent = Batch::new([&forest, &forest])?;
        assert_eq!(sent.send(), None);
        sent.prepare(true, true);
        let message = sent.send().expect("it is prepared");
        let mark = message.windows(FINGERPRINT.len()).position(|own| own == FINGERPRINT.as_bytes());
        let mark = mark.expect("the message has the fingerprint");
        for (damage, expected) in
            [(None, [true, true]), (Some(mark), [false, false]), (Some(mark + 1000), [false, true])]
        {
            let mut message = message.clone();
            damage.into_iter().for_each(|place| message[place] ^= 1);
            // SAFETY: the parts are our own, damaged at most.
            let batch = unsafe { Batch::receive(message) }?;
            assert_eq!((batch.row_count(), batch.members()), (sent.row_count(), sent.members()));
            let own = &batch.members()[0];
            let cpu = own.received::<cpu::Part>(0).is_some();
            assert_eq!([cpu, own.received::<Vec<gpu::Part>>(1).is_some()], expected);
        }
        Ok(())
    }
}
