//! Counting the pairs of heavy atoms that a conformation brings too close.

use glam::DVec3;

use super::contacts::{BONDED, Cells};
use crate::protein::Protein;

/// Up to this many moving atoms are compared pair by pair.
const FEW: usize = 400;

/// The atoms that can clash, of which some move. Waters, hydrogens and further altlocs do not count.
#[derive(Clone, Debug)]
pub(crate) struct Clashes {
    /// For each moving atom that counts: its place among those that move, and the atoms within three bonds.
    moving: Vec<(usize, Vec<u32>)>,
    atoms: Vec<usize>,
    fixed: Vec<(DVec3, usize)>,
}

/// [`Clashes`] for one distance.
pub(crate) struct ClashCounter<'a> {
    clashes: &'a Clashes,
    distance: f64,
    fixed: Cells<usize>,
}

impl Clashes {
    /// `atoms` move, and rise. `solid` are those that count, and rise too.
    pub fn new(protein: &Protein, atoms: &[usize], solid: &[usize]) -> Self {
        let counted = (0..atoms.len()).filter(|&place| solid.binary_search(&atoms[place]).is_ok());
        let fixed = solid.iter().filter(|atom| atoms.binary_search(atom).is_err());
        Self {
            moving: counted
                .map(|it| (it, protein.graph().within(atoms[it] as u32, BONDED)))
                .collect(),
            atoms: atoms.to_vec(),
            fixed: fixed.map(|&atom| (protein.at(atom), atom)).collect(),
        }
    }

    pub fn counter(&self, distance: f64) -> ClashCounter<'_> {
        let fixed = Cells::new(distance, self.fixed.iter().copied());
        ClashCounter { clashes: self, distance, fixed }
    }
}

impl ClashCounter<'_> {
    /// The pairs over three bonds apart that are too near, with the moving atoms at `positions`.
    pub fn count(&self, positions: &[[f64; 3]]) -> u32 {
        let Clashes { moving, atoms, .. } = self.clashes;
        let points = moving.iter().map(|&(place, _)| (DVec3::from(positions[place]), atoms[place]));
        let points: Vec<_> = points.collect();
        let cells = (points.len() > FEW).then(|| Cells::new(self.distance, points.iter().copied()));
        let mut count = 0;
        for (rank, (&(point, atom), (_, bonded))) in points.iter().zip(moving).enumerate() {
            let mut meet = |other: usize| count += u32::from(!bonded.contains(&(other as u32)));
            self.fixed.near(point, |_, other| meet(other));
            match &cells {
                Some(cells) => {
                    cells.near(point, |_, other| _ = (other < atom).then(|| meet(other)))
                }
                None => (points[..rank].iter())
                    .filter(|other| other.0.distance_squared(point) < self.distance * self.distance)
                    .for_each(|other| meet(other.1)),
            }
        }
        count
    }
}
