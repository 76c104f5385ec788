//! A side chain as atoms on chi hinges, and the poses that the rotamer library gives it.
//!
//! Its bonds and angles are the structure's own. Positions are in the [`frame`] of N, CA and C.

use std::f64::consts::TAU;

use glam::{DAffine3, DVec3, Vec3A};

use super::contacts::{Kind, SCORES};
use super::residue::{Amino, frame};
use crate::protein::chemistry::priors::Grid;
use crate::protein::chemistry::rotamers::{LibraryRotamer, rotamers_of};
use crate::protein::geometry::wrap;
use crate::protein::{Protein, Torsion, TorsionName};

const CHIS: [TorsionName; 4] =
    [TorsionName::Chi1, TorsionName::Chi2, TorsionName::Chi3, TorsionName::Chi4];

/// A rotamer's variants have chi1, chi2 or both this many standard deviations from its own.
const VARIATION: f64 = 1.3;
/// What that adds to the surprise, for each of the two.
const VARIATION_SURPRISE: f64 = 0.5;
/// What a rotamer's standard deviation is widened by, in radians, to judge a chi that may not turn.
const LEEWAY: f64 = 0.25;

/// One way for a side chain to lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pose {
    /// The values of [`SideChain::chis`].
    pub chis: [f64; 4],
    /// How rare it is whatever the backbone, with its overlap with its own N and C.
    pub surprise: f32,
    /// Whether an L-residue's chi1 would be near 60°, 180° or −60°.
    pub well: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct SideChain {
    /// What it carries, hydrogens and further altlocs included, with its place and how many chis turn it.
    pub atoms: Vec<(usize, DVec3, usize)>,
    pub chis: Vec<Torsion>,
    /// How many of the first chis keep their values.
    pub held: usize,
    /// A point on each chi's axis, and its direction.
    axes: Vec<(DVec3, DVec3)>,
    /// The atoms that are scored, as places in `atoms`, and their kinds.
    pub probes: Vec<(usize, Kind)>,
    /// Empty if it cannot turn. It then has one pose.
    pub rotamers: &'static [LibraryRotamer],
    /// Each rotamer's variants in turn, the rotamer itself first.
    pub poses: Vec<Pose>,
    pub variants: usize,
    /// The probes of each pose in turn.
    pub points: Vec<Vec3A>,
    /// No probe is further from CA.
    pub reach: f32,
    wells: Option<[&'static Grid; 3]>,
    hand: f64,
}

impl SideChain {
    /// `atoms` ride on CA. A chi may turn if `is_free` accepts each atom that it moves. Those that
    /// `is_probe` accepts are scored.
    pub fn new(
        protein: &Protein,
        own: &Amino,
        atoms: &[usize],
        is_free: impl Fn(usize) -> bool,
        is_probe: impl Fn(usize) -> bool,
    ) -> Self {
        let to_local = frame(own.backbone.map(|atom| protein.at(atom))).inverse();
        let local = |atom: usize| to_local.transform_point3(protein.at(atom));
        let turns = !own.template.generic && own.kind != "PRO";
        let chis = CHIS.iter().map_while(|&name| protein.torsion_altlocs(own.residue, name).next());
        let mut side = Self {
            atoms: atoms.iter().map(|&atom| (atom, local(atom), 0)).collect(),
            chis: chis.filter(|_| turns).collect(),
            held: 0,
            axes: Vec::new(),
            probes: Vec::new(),
            rotamers: &[],
            poses: Vec::new(),
            variants: 1,
            points: Vec::new(),
            reach: 0.0,
            wells: Grid::of_chi1(own.kind),
            hand: own.hand,
        };
        for (depth, chi) in side.chis.iter().enumerate() {
            let [_, near, far, _] = chi.atoms;
            side.axes.push((local(far), (local(far) - local(near)).normalize_or(DVec3::X)));
            let mut pending = vec![far];
            while let Some(atom) = pending.pop() {
                for other in protein.graph().neighbours(atom as u32).map(|it| it as usize) {
                    let entry = side.atoms.iter_mut().find(|it| it.0 == other && it.2 == depth);
                    if let Some(entry) = entry.filter(|_| other != near && other != far) {
                        entry.2 += 1;
                        pending.push(other);
                    }
                }
            }
        }
        let probes = (0..).zip(atoms).filter(|&(_, &atom)| is_probe(atom));
        side.probes = probes.map(|(place, &atom)| (place, protein.kind_of(atom))).collect();
        side.held = side.atoms.iter().filter(|it| !is_free(it.0)).map(|it| it.2).max().unwrap_or(0);
        if side.held < side.chis.len() {
            side.rotamers = rotamers_of(own.kind);
        }
        side.add_poses([0, 2].map(|end| local(own.backbone[end]).as_vec3a()));
        side
    }

    /// `ends` are N and C.
    fn add_poses(&mut self, ends: [Vec3A; 2]) {
        let held = self.held;
        let mut own = Pose { chis: [0.0; 4], surprise: 0.0, well: 0 };
        own.chis.iter_mut().zip(&self.chis).for_each(|(value, chi)| *value = chi.value);
        let varied = self.chis.len().saturating_sub(held).min(2);
        if self.rotamers.is_empty() {
            self.wells = None;
            self.poses.push(own);
        } else {
            self.variants = 3_usize.pow(varied as u32);
        }
        for rotamer in self.rotamers {
            for variant in 0..self.variants {
                let (mut chis, mut surprise) =
                    (own.chis, (self.rotamers[0].share / rotamer.share).ln());
                for (index, value) in chis.iter_mut().enumerate().take(self.chis.len()) {
                    let (mean, deviation) =
                        (self.hand * rotamer.chis[index], rotamer.deviations[index]);
                    if index < held {
                        surprise += 0.5 * (wrap(*value - mean) / (deviation + LEEWAY)).powi(2);
                    } else {
                        let step =
                            [0.0, 1.0, -1.0][variant / 3_usize.pow((index - held) as u32) % 3];
                        *value = wrap(mean + step * VARIATION * deviation);
                        surprise += step.abs() * VARIATION_SURPRISE;
                    }
                }
                let well = ((self.hand * chis[0]).rem_euclid(TAU) * 3.0 / TAU) as usize % 3;
                self.poses.push(Pose { chis, surprise: surprise as f32, well });
            }
        }
        for index in 0..self.poses.len() {
            let turns = self.turns(&self.poses[index].chis);
            for &(place, kind) in &self.probes {
                let (_, position, depth) = self.atoms[place];
                let point = turns[depth].transform_point3(position).as_vec3a();
                self.points.push(point);
                self.reach = self.reach.max(point.length());
                // The library knows about all that is three bonds from N and C.
                for end in ends.iter().filter(|_| depth > 1) {
                    let score =
                        SCORES.with(Kind::Donor, point.distance_squared(*end))[kind as usize];
                    self.poses[index].surprise += (score - 1.0).max(0.0);
                }
            }
        }
    }

    /// Leaves it only one of its rotamers.
    pub fn keep_only(&mut self, rotamer: usize) {
        let points = self.variants * self.probes.len();
        self.rotamers = &self.rotamers[rotamer..=rotamer];
        self.poses = self.poses[rotamer * self.variants..][..self.variants].to_vec();
        self.points = self.points[rotamer * points..][..points].to_vec();
    }

    /// The motion of the atoms that no chi, one chi, two chis and so on turn.
    fn turns(&self, chis: &[f64]) -> [DAffine3; 5] {
        let mut turns = [DAffine3::IDENTITY; 5];
        for (index, (&(point, axis), chi)) in self.axes.iter().zip(&self.chis).enumerate() {
            let mut turn = DAffine3::from_axis_angle(axis, chis[index] - chi.value);
            turn.translation = point - turn.matrix3 * point;
            turns[index + 1] = turns[index] * turn;
        }
        turns
    }

    /// Each atom and its position, with these chis and the backbone's frame at `base`.
    pub fn place(&self, chis: &[f64], base: DAffine3) -> impl Iterator<Item = (usize, DVec3)> {
        let turns = self.turns(chis).map(|turn| base * turn);
        self.atoms.iter().map(move |&(atom, at, depth)| (atom, turns[depth].transform_point3(at)))
    }

    /// The probes of one pose, with their kinds.
    #[inline]
    pub fn probes_of(&self, pose: usize) -> impl Iterator<Item = (Vec3A, Kind)> {
        let points = self.points[pose * self.probes.len()..].iter();
        points.zip(&self.probes).map(|(&point, probe)| (point, probe.1))
    }

    /// What phi and psi add to the surprise of each [`Pose::well`].
    pub fn well_surprises(&self, phi_psi: Option<[f64; 2]>) -> [f32; 3] {
        let Some((wells, phi_psi)) = self.wells.zip(phi_psi) else { return [0.0; 3] };
        wells.map(|grid| grid.at(phi_psi.map(|angle| self.hand * angle)) as f32)
    }
}
