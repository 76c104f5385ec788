//! The rotamer packer, which gives side chains the poses that fit.
//!
//! Each side chain in turn takes its best pose among the others as they stand, for a few sweeps.

use glam::{Affine3A, DAffine3, DVec3, Vec3A};
use rayon::prelude::*;

use super::balls::{Ball, Balls, CLASH};
use super::contacts::{Cells, Kind, RANGE};
use super::residue::{Amino, frame};
use super::side_chain::SideChain;
use crate::Result;
use crate::protein::Protein;

/// How much a pose can gain from the other side chains, in a quick packing.
const HOPE: f32 = 1.5;

/// A side chain on its backbone.
pub(crate) struct Site<'a> {
    pub side: &'a SideChain,
    pub frame: Affine3A,
    /// As [`SideChain::well_surprises`].
    pub wells: [f32; 3],
    /// The [`Ball::owner`]s that it is too closely bonded to for a score.
    pub ignores: [u32; 2],
}

pub(crate) struct Packer<'a, F> {
    pub sites: &'a [Site<'a>],
    pub balls: &'a [Ball],
    /// The score of an atom of a site with everything else.
    pub outside: F,
    /// Whether to try every variant of every rotamer, and to sweep until nothing changes.
    pub is_thorough: bool,
}

impl<F: Fn(usize, Vec3A, Kind) -> f32> Packer<'_, F> {
    /// Each site's pose and its score, which has half of what it shares with another site.
    /// It stops if `check` fails.
    pub fn pack(&self, check: impl Fn() -> Result<()>) -> Result<Vec<(usize, f32)>> {
        let orders = (0..self.sites.len()).map(|site| check().map(|()| self.order(site)));
        let orders = orders.collect::<Result<Vec<_>>>()?;
        let mut poses: Vec<usize> = orders.iter().map(|order| order[0].1).collect();
        let (mut near, mut scores): ([Balls; 2], _) = (Default::default(), vec![0.0; poses.len()]);
        for sweep in 0..if self.is_thorough { 8 } else { 2 } {
            let mut has_changed = false;
            for (site, order) in orders.iter().enumerate() {
                check()?;
                self.gather(site, &poses, &mut near);
                let (alone, pose) = self.choose(site, order, &near, self.is_thorough || sweep > 0);
                has_changed |= std::mem::replace(&mut poses[site], pose) != pose;
                scores[site] = alone
                    + 0.5 * self.among(site, pose, &near[..1])
                    + self.among(site, pose, &near[1..]);
            }
            if self.is_thorough && !has_changed {
                break;
            }
        }
        Ok(poses.into_iter().zip(scores).collect())
    }

    /// The score and the pose of each rotamer's best variant, with the other sites in `poses`.
    pub fn rank(&self, site: usize, poses: &[usize]) -> Vec<(f32, usize)> {
        let mut near: [Balls; 2] = Default::default();
        self.gather(site, poses, &mut near);
        let best = self.order(site).into_iter().map(|rotamer| {
            let (alone, pose) = self.choose(site, &[rotamer], &near, true);
            (alone + self.among(site, pose, &near), pose)
        });
        let mut ranked: Vec<_> = best.collect();
        ranked.sort_by(|one, other| one.0.total_cmp(&other.0));
        ranked
    }

    /// Each rotamer's score without the balls and the other sites, and its pose, the best first.
    fn order(&self, site: usize) -> Vec<(f32, usize)> {
        let side = self.sites[site].side;
        let rotamers = (0..side.poses.len()).step_by(side.variants);
        let mut order: Vec<_> = rotamers.map(|pose| (self.alone(site, pose), pose)).collect();
        order.sort_unstable_by(|one, other| one.0.total_cmp(&other.0));
        order
    }

    /// The best pose among `near`, after its score without them.
    fn choose(
        &self,
        site: usize,
        order: &[(f32, usize)],
        near: &[Balls; 2],
        varies: bool,
    ) -> (f32, usize) {
        let (mut least, mut best) = (f32::INFINITY, order[0]);
        let mut consider = |least: &mut f32, (alone, pose): (f32, usize)| {
            if self.is_thorough || alone < *least + HOPE {
                let score = alone + self.among(site, pose, near);
                if score < *least {
                    (*least, best) = (score, (alone, pose));
                }
                return score;
            }
            f32::INFINITY
        };
        let mut leaders = [(f32::INFINITY, 0); 2];
        for &rotamer in order {
            let score = consider(&mut least, rotamer).min(rotamer.0 + CLASH);
            if score < leaders[1].0 {
                leaders[1] = (score, rotamer.1);
                leaders.sort_by(|one, other| one.0.total_cmp(&other.0));
            }
        }
        let tried = if self.is_thorough { order } else { &leaders[..order.len().min(2)] };
        for &(_, first) in tried.iter().filter(|_| varies) {
            for pose in first + 1..first + self.sites[site].side.variants {
                consider(&mut least, (self.alone(site, pose), pose));
            }
        }
        best
    }

    #[inline]
    fn probes(&self, site: usize, pose: usize) -> impl Iterator<Item = (Vec3A, Kind)> {
        let Site { side, frame, .. } = &self.sites[site];
        side.probes_of(pose).map(|(point, kind)| (frame.transform_point3a(point), kind))
    }

    fn alone(&self, site: usize, pose: usize) -> f32 {
        let (Site { side, wells, .. }, outside) = (&self.sites[site], &self.outside);
        let contacts: f32 = self.probes(site, pose).map(|(at, kind)| outside(site, at, kind)).sum();
        side.poses[pose].surprise + wells[side.poses[pose].well] + contacts
    }

    fn among(&self, site: usize, pose: usize, near: &[Balls]) -> f32 {
        let score = |(point, kind)| near.iter().map(|balls| balls.score(point, kind)).sum::<f32>();
        self.probes(site, pose).map(score).sum()
    }

    /// Lists the atoms of other sites that a site can reach, and then the balls.
    fn gather(&self, site: usize, poses: &[usize], [sides, balls]: &mut [Balls; 2]) {
        let own = &self.sites[site];
        // A quick packing does without the faint end of the range.
        let reach = own.side.reach + if self.is_thorough { RANGE } else { 4.0 };
        let is_within = |point: Vec3A, more: f32| {
            point.distance_squared(own.frame.translation) < (reach + more) * (reach + more)
        };
        sides.clear();
        for (index, other) in self.sites.iter().enumerate() {
            if index != site && is_within(other.frame.translation, other.side.reach) {
                let probes = self.probes(index, poses[index]).filter(|it| is_within(it.0, 0.0));
                probes.for_each(|(position, kind)| sides.push(position, kind));
            }
        }
        balls.clear();
        for ball in self.balls {
            if !own.ignores.contains(&ball.owner) && is_within(ball.position, 0.0) {
                balls.push(ball.position, ball.kind);
            }
        }
    }
}

/// Side chains of one model of a protein, with all that stands around each.
pub(crate) struct Packing {
    pub sides: Vec<SideChain>,
    frames: Vec<DAffine3>,
    wells: Vec<[f32; 3]>,
    /// Positions are relative to this, so that they are accurate in `f32`.
    origin: DVec3,
    around: Vec<Balls>,
}

impl Packing {
    /// The side chains of `aminos`, which must be some. Only atoms that `is_free` accepts may move.
    pub fn new(
        protein: &Protein,
        aminos: &[Amino],
        is_free: impl Fn(usize) -> bool + Sync,
    ) -> Self {
        Self::among(protein, aminos, is_free, |_| true)
    }

    /// As [`new`](Self::new), where only the atoms that `is_there` accepts are in the way.
    pub fn among(
        protein: &Protein,
        aminos: &[Amino],
        is_free: impl Fn(usize) -> bool + Sync,
        is_there: impl Fn(usize) -> bool,
    ) -> Self {
        /// From CA to the tip of an arginine, in ångströms.
        const LONGEST: f64 = 7.5;
        let solid = protein.solid_atoms(aminos[0].backbone[1]);
        let side = |own: &Amino| {
            let atoms = protein.parts_of(own)[1].clone();
            let is_probe = |atom| {
                is_free(atom) && Some(atom) != own.beta && solid.binary_search(&atom).is_ok()
            };
            SideChain::new(protein, own, &atoms, &is_free, is_probe)
        };
        let sides: Vec<_> = aminos.par_iter().map(side).collect();
        let probes = sides.iter().flat_map(|side| side.probes.iter().map(|it| side.atoms[it.0].0));
        let probes: foldhash::HashSet<usize> = probes.collect();
        let centres = aminos.iter().map(|own| (protein.at(own.backbone[1]), ()));
        let centres = Cells::new(LONGEST + f64::from(RANGE), centres);
        let is_near = |&atom: &usize| {
            is_there(atom) && centres.has_near(protein.at(atom)) && !probes.contains(&atom)
        };
        let obstacles = protein.obstacles(solid.iter().copied().filter(is_near), |it| {
            is_there(it) && !probes.contains(&it)
        });
        let cells =
            Cells::new(LONGEST + f64::from(RANGE), obstacles.iter().map(|it| (it.position, it)));
        let origin = protein.at(aminos[0].backbone[1]);
        let around = aminos.par_iter().zip(&sides).map(|(own, side)| {
            let (mut balls, centre) = (Balls::default(), protein.at(own.backbone[1]));
            // A proline's ring is within three bonds of the peptide before it.
            let bonded = protein.graph().within(own.backbone[0] as u32, 2);
            cells.near(centre, |position, obstacle| {
                let is_own = protein.residue_of(obstacle.atom) == own.residue
                    && Some(obstacle.atom) != own.oxygen
                    && obstacle.kind != Kind::Socket;
                let is_bonded = own.kind == "PRO" && bonded.contains(&(obstacle.atom as u32));
                if !is_own
                    && !is_bonded
                    && position.distance(centre) < f64::from(side.reach + RANGE)
                {
                    balls.push((position - origin).as_vec3a(), obstacle.kind);
                }
            });
            balls
        });
        let wells = aminos.iter().zip(&sides);
        Self {
            around: around.collect(),
            frames: aminos.iter().map(|own| frame(own.backbone.map(|it| protein.at(it)))).collect(),
            wells: wells
                .map(|(own, side)| side.well_surprises(protein.phi_psi(own.residue)))
                .collect(),
            origin,
            sides,
        }
    }

    fn with_packer<R>(
        &self,
        work: impl FnOnce(Packer<&dyn Fn(usize, Vec3A, Kind) -> f32>) -> R,
    ) -> R {
        let site = |index: usize| Site {
            side: &self.sides[index],
            frame: (DAffine3::from_translation(-self.origin) * self.frames[index]).as_affine3a(),
            wells: self.wells[index],
            ignores: [u32::MAX; 2],
        };
        let sites = Vec::from_iter((0..self.sides.len()).map(site));
        let outside = |site: usize, point, kind| self.around[site].score(point, kind);
        work(Packer { sites: &sites, balls: &[], outside: &outside, is_thorough: true })
    }

    /// Each side chain's best pose.
    pub fn pack(&self, check: impl Fn() -> Result<()>) -> Result<Vec<usize>> {
        Ok(self
            .with_packer(|packer| packer.pack(check))?
            .into_iter()
            .map(|(pose, _)| pose)
            .collect())
    }

    /// As [`Packer::rank`].
    pub fn rank(&self, site: usize, poses: &[usize]) -> Vec<(f32, usize)> {
        self.with_packer(|packer| packer.rank(site, poses))
    }

    /// The atoms that a pose turns, with their positions.
    pub fn place(&self, site: usize, pose: usize) -> impl Iterator<Item = (usize, DVec3)> {
        let side = &self.sides[site];
        let placed = side.place(&side.poses[pose].chis, self.frames[site]).zip(&side.atoms);
        placed.filter(|(_, atom)| atom.2 > side.held).map(|(placed, _)| placed)
    }
}
