//! Setting aside the springs that stay open across a long stretch of chain.
//!
//! However many springs are open at a body, all that comes before it in the tree feels only the one
//! wrench that their tensions add up to. So the six numbers of that wrench can stand in for them, as six
//! springs of their own, until one of them meets its other end. Bundles nest as the springs do, which
//! makes the work linear in the rungs of a ladder. It is no approximation.

use glam::DVec3;
use nalgebra::DMatrix;

use super::front::{Front, Open, Pivot, Spatial};

/// A front with more open springs than this is bundled.
const MOST_OPEN: usize = 18;

struct Bundle {
    open: Vec<Open>,
    compliance: DMatrix<f64>,
}

/// The bundles of one step. The stand-ins of bundle `b` are the six springs from `springs + 6 b`.
pub(super) struct Bundles {
    springs: usize,
    /// `None` once it has been undone.
    all: Vec<Option<Bundle>>,
    /// For each end of a spring or a stand-in, the bundle that holds it.
    holders: Vec<Option<usize>>,
}

impl Spatial {
    fn unit(axis: usize) -> Self {
        let part =
            |start: usize| DVec3::AXES.get(axis.wrapping_sub(start)).copied().unwrap_or_default();
        Self { angular: part(0), linear: part(3) }
    }

    fn numbers(self) -> [f64; 6] {
        let Self { angular: a, linear: l } = self;
        [a.x, a.y, a.z, l.x, l.y, l.z]
    }
}

impl Bundles {
    pub fn new(springs: usize) -> Self {
        Self { springs, all: Vec::new(), holders: vec![None; 2 * springs] }
    }

    /// How many springs and stand-ins there are.
    pub fn tension_count(&self) -> usize {
        self.holders.len() / 2
    }

    fn stand_in(&self, bundle: usize, axis: usize) -> usize {
        self.springs + 6 * bundle + axis
    }

    /// Replaces the front's springs with stand-ins, if it has many. None may have both its ends there.
    pub fn gather(&mut self, front: &mut Front) {
        if front.open.len() <= MOST_OPEN {
            return;
        }
        let bundle = self.all.len();
        let stand_in = |axis| Open::new(2 * self.stand_in(bundle, axis), Spatial::unit(axis), 0.0);
        let open = std::mem::replace(&mut front.open, Vec::from_iter((0..6).map(stand_in)));
        let compliance = std::mem::replace(&mut front.compliance, DMatrix::zeros(6, 6));
        open.iter().for_each(|own| self.holders[own.end] = Some(bundle));
        self.holders.resize(self.holders.len() + 12, None);
        self.all.push(Some(Bundle { open, compliance }));
    }

    /// Brings `end` back into the front, if it is in a bundle there. `record` gets each stand-in that
    /// goes, with the equation that gives its tension.
    pub fn fetch(
        &mut self,
        end: usize,
        front: &mut Front,
        ties: &mut Vec<(usize, f64)>,
        mut record: impl FnMut(usize, Pivot),
    ) {
        let outer = |&bundle: &usize| self.holders[2 * self.stand_in(bundle, 0)];
        let nest = Vec::from_iter(std::iter::successors(self.holders[end], outer));
        for index in nest.into_iter().rev() {
            let bundle = self.all[index].take().expect("a bundle that holds an end is whole");
            bundle.open.iter().for_each(|own| self.holders[own.end] = None);
            let stand_ins: [usize; 6] = std::array::from_fn(|axis| self.stand_in(index, axis));
            for (axis, stand_in) in stand_ins.into_iter().enumerate() {
                let shares =
                    bundle.open.iter().map(|it| (it.spring(), it.coupling.numbers()[axis]));
                record(stand_in, Pivot::sum(shares, ties));
            }
            bundle.undo(stand_ins, front);
        }
    }
}

impl Bundle {
    /// Substitutes the springs' own tensions for the wrench of the `stand_ins`.
    fn undo(self, stand_ins: [usize; 6], front: &mut Front) {
        let places = stand_ins.map(|spring| {
            front.open.iter().position(|it| it.spring() == spring).expect("its stand-ins are open")
        });
        let shares = DMatrix::from_fn(6, self.open.len(), |axis, own| {
            self.open[own].coupling.numbers()[axis]
        });
        // Between each spring of the front and each of the bundle, and then among the bundle's.
        let across = front.compliance.select_columns(&places) * &shares;
        let within = self.compliance + shares.transpose() * across.select_rows(&places);
        let ends = self.open.iter().map(|own| {
            let mut end = Open { coupling: Spatial::default(), ..*own };
            for (&place, share) in places.iter().zip(own.coupling.numbers()) {
                end.coupling.add(front.open[place].coupling, share);
                end.slope += front.open[place].slope * share;
            }
            end
        });
        let new_places = front.include(Vec::from_iter(ends), &within);
        for (column, &new) in across.column_iter().zip(&new_places) {
            for (old, value) in column.iter().enumerate() {
                front.compliance[(old, new)] += value;
                front.compliance[(new, old)] += value;
            }
        }
        let kept = Vec::from_iter((0..front.open.len()).filter(|place| !places.contains(place)));
        front.compliance = front.compliance.select_rows(&kept).select_columns(&kept);
        front.open = kept.into_iter().map(|place| front.open[place]).collect();
    }
}
