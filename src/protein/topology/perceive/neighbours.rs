//! Finds the atoms near a few chosen ones, in time linear in their number.

use foldhash::HashMap;
use glam::{DVec3, IVec3};

use crate::protein::geometry::Space;
use crate::protein::topology::tree::NONE;

/// The furthest that a neighbour can be, in ångströms: the bond of I₂, the longest between non-metals.
const REACH: f64 = 2.7;

/// The most atoms kept in a cube. Matter puts about 60 there, and twice that with hydrogens or
/// altlocs; the cap keeps the search linear when a file piles its atoms on one spot.
const CROWD: u32 = 384;

/// A sparse grid of cubes of edge `2 * REACH`. Each atom is entered in the eight cubes within its
/// reach, so that a look-up reads one cube. In a periodic box every atom is taken into the box, and one
/// near a face is also entered beyond the opposite face.
///
/// Cubes come in blocks of 4 × 4 × 4, stored in the order of their first use. Atoms that are close
/// in a file are close in space, so this spares a large grid most of its cache misses.
pub(super) struct Grid {
    places: HashMap<IVec3, u32>,
    /// For each block, the latest entry of each of its cubes.
    blocks: Vec<[u32; 64]>,
    entries: Vec<Entry>,
    bounds: [DVec3; 2],
}

struct Entry {
    atom: u32,
    /// The cube's entry before this one, and how many there are up to this one.
    previous: u32,
    count: u32,
}

fn cube(position: DVec3) -> IVec3 {
    // The bias makes truncation a floor without calling one, for any position that a file can hold.
    const BIAS: f64 = (1 << 30) as f64;
    (position * (0.5 / REACH) + BIAS).as_ivec3()
}

/// A cube's block, and its place there.
fn split(cube: IVec3) -> (IVec3, usize) {
    (cube >> 2, (cube.x & 3 | (cube.y & 3) << 2 | (cube.z & 3) << 4) as usize)
}

impl Grid {
    pub fn new(space: Space<'_>, atoms: &[u32]) -> Self {
        let (mut places, mut blocks) = (HashMap::default(), Vec::new());
        let mut entries = Vec::<Entry>::with_capacity(8 * atoms.len());
        let mut bounds = [DVec3::INFINITY, DVec3::NEG_INFINITY];
        let images = |&atom: &u32| {
            let own = space.at(atom);
            let boxed =
                space.lattice.into_iter().flat_map(move |it| it.images_near_box(own, REACH));
            boxed.chain(space.lattice.is_none().then_some(own)).map(move |image| (atom, image))
        };
        for (atom, position) in atoms.iter().flat_map(images) {
            bounds = [bounds[0].min(position - REACH), bounds[1].max(position + REACH)];
            let lowest = cube(position - REACH);
            for corner in 0..8 {
                let step = IVec3::new(corner & 1, corner >> 1 & 1, corner >> 2);
                let (block, within) = split(lowest.wrapping_add(step));
                let place = *places.entry(block).or_insert_with(|| {
                    blocks.push([NONE; 64]);
                    blocks.len() as u32 - 1
                });
                let latest = &mut blocks[place as usize][within];
                let count = entries.get(*latest as usize).map_or(0, |entry| entry.count) + 1;
                if count <= CROWD {
                    let previous = std::mem::replace(latest, entries.len() as u32);
                    entries.push(Entry { atom, previous, count });
                }
            }
        }
        Self { places, blocks, entries, bounds }
    }

    /// The grid's atoms within `REACH` of `atom`, without itself, each with its squared distance.
    #[inline]
    pub fn near(&self, space: Space<'_>, atom: u32) -> impl Iterator<Item = (u32, f64)> {
        let position = space.lattice.map_or(space.at(atom), |it| it.in_box(space.at(atom)));
        let inside = position.cmpge(self.bounds[0]).all() && position.cmple(self.bounds[1]).all();
        let (block, within) = split(cube(position));
        let place = if inside { self.places.get(&block) } else { None };
        let mut next = place.map_or(NONE, |&place| self.blocks[place as usize][within]);
        std::iter::from_fn(move || {
            while let Some(entry) = self.entries.get(next as usize) {
                next = entry.previous;
                let squared = space.distance_squared(atom, entry.atom);
                if squared <= REACH * REACH && entry.atom != atom {
                    return Some((entry.atom, squared));
                }
            }
            None
        })
    }
}
