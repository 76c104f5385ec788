//! The disulfides that cysteines should make once their sulfurs are built.

use std::f64::consts::TAU;

use glam::DVec3;

use super::build::place;
use super::contacts::{CLASH_DISTANCE, Cells};
use super::residue::Amino;
use crate::protein::chemistry::templates::amino;
use crate::protein::geometry::{angle, dihedral};
use crate::protein::{Protein, ResidueId};

const SG: u8 = amino::CB + 1;
/// The mean and the standard deviation of the bond in ångströms, and of the angles at its ends and the size of
/// the torsion about it in degrees. They are wide, since only chi1 can make up for the backbone's errors.
const LENGTH: [f64; 2] = [2.04, 0.04];
const ANGLE: [f64; 2] = [104.0, 5.0];
const TORSION: [f64; 2] = [90.0, 18.0];
/// The cost of an eclipsed chi1, and of a clash.
const ECLIPSE: f64 = 6.0;
const CLASH: f64 = 15.0;
/// The most that a disulfide may cost if only the geometry speaks for it, and if the file states it.
const MOST_COST: [f64; 2] = [12.0, 60.0];
/// In ångströms: the furthest apart that its CBs can be, and how near to CB a metal that holds the sulfur is.
const REACH: f64 = 4.8;
const METAL: f64 = 4.2;

/// A cysteine whose sulfur has no other bond.
#[derive(Clone, Copy)]
pub(crate) struct Thiol {
    pub own: Amino,
    pub beta: usize,
    pub sulfur: usize,
}

impl Protein {
    pub(crate) fn thiol(&self, residue: usize) -> Option<Thiol> {
        let own = self.amino(residue).filter(|own| own.kind == "CYS")?;
        let (beta, sulfur) = (own.beta?, self.atom_in_slot(residue, SG)?);
        let is_own = |atom: u32| self.chemistry().slot(atom) == amino::CB;
        let is_free = self.graph().partners(sulfur as u32).all(|partner| is_own(partner.0));
        is_free.then_some(Thiol { own, beta, sulfur })
    }

    /// The two cysteines of a disulfide that a file states, if both are there and free.
    pub(crate) fn thiols(&self, ids: [ResidueId; 2]) -> Option<[Thiol; 2]> {
        let [one, other] = ids.map(|id| self.thiol(*self.find_residue(id).ok()?.first()?));
        Some([one?, other?]).filter(|[one, other]| one.sulfur != other.sulfur)
    }

    /// Disulfides between cysteines whose backbones stay, with the places of their sulfurs, of which those
    /// that are `new` may turn. They are those of `stated` that can close, and then those that the `others`
    /// plainly make. `solid` are the atoms to keep clear of.
    pub(crate) fn bridges(
        &self,
        stated: &[[Thiol; 2]],
        others: &[Thiol],
        is_new: impl Fn(usize) -> bool,
        solid: &[usize],
    ) -> Vec<[(usize, DVec3); 2]> {
        if !stated.iter().flatten().chain(others).any(|it| is_new(it.sulfur)) {
            return Vec::new();
        }
        let is_metal = |&&atom: &&usize| self.structure.atoms()[atom].element.is_metal();
        let metals = Cells::new(METAL, solid.iter().filter(is_metal).map(|&it| (self.at(it), ())));
        let others = others.iter().filter(|it| !metals.has_near(self.at(it.beta)));
        let cells = Cells::new(REACH, others.clone().map(|&it| (self.at(it.beta), it)));
        let mut pairs = Vec::from_iter(stated.iter().map(|&pair| (pair, true)));
        for &one in others {
            cells.near(self.at(one.beta), |_, other| {
                let is_wanted =
                    one.sulfur < other.sulfur && (is_new(one.sulfur) || is_new(other.sulfur));
                pairs.extend(is_wanted.then_some(([one, other], false)));
            });
        }
        let solid = Cells::new(CLASH_DISTANCE, solid.iter().map(|&it| (self.at(it), it)));
        let mut found = Vec::from_iter(pairs.into_iter().filter_map(|(pair, is_stated)| {
            let (cost, places) = self.best_bridge(pair, &is_new, &solid)?;
            let bridge = [0, 1].map(|end| (pair[end].sulfur, places[end]));
            (cost < MOST_COST[usize::from(is_stated)]).then_some((!is_stated, cost, bridge))
        }));
        found.sort_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1)));
        let mut taken = foldhash::HashSet::default();
        let bridges = found.into_iter().map(|it| it.2).filter(|bridge| {
            let is_free = bridge.iter().all(|end| !taken.contains(&end.0));
            is_free && bridge.iter().all(|end| taken.insert(end.0))
        });
        bridges.collect()
    }

    /// The least cost of a disulfide over the values of chi1, and the places of its sulfurs.
    fn best_bridge(
        &self,
        pair: [Thiol; 2],
        is_new: impl Fn(usize) -> bool,
        solid: &Cells<usize>,
    ) -> Option<(f64, [DVec3; 2])> {
        let [firsts, seconds] = pair.map(|Thiol { own, beta, sulfur }| {
            if !is_new(sulfur) {
                return vec![(0.0, self.at(sulfur))];
            }
            let ideal = &own.template.atoms[usize::from(SG)];
            let base = [own.backbone[0], own.backbone[1], beta].map(|atom| self.at(atom));
            let chis = (0..360).map(|step| TAU * f64::from(step) / 360.0);
            Vec::from_iter(chis.map(|chi| {
                let at = place(base, ideal.length, ideal.angle, chi);
                let mut cost = ECLIPSE * 0.5 * (1.0 + (3.0 * chi).cos());
                solid.near(at, |_, atom| {
                    let is_own = pair.iter().any(|it| it.own.residue == self.residue_of(atom));
                    cost += if is_own { 0.0 } else { CLASH };
                });
                (cost, at)
            }))
        });
        let [start, end] = pair.map(|it| self.at(it.beta));
        let miss = |value: f64, [mean, deviation]: [f64; 2]| ((value - mean) / deviation).powi(2);
        let both = firsts.iter().flat_map(|one| seconds.iter().map(move |other| (one, other)));
        let near = both.filter(|(one, other)| miss(one.1.distance(other.1), LENGTH) < MOST_COST[1]);
        let costs = near.map(|(&(own, one), &(its, other))| {
            let bonds = [one - start, other - one, end - other];
            let bends = [angle(-bonds[0], bonds[1]), angle(-bonds[1], bonds[2])];
            let shape = miss(bonds[1].length(), LENGTH)
                + bends.iter().map(|it| miss(it.to_degrees(), ANGLE)).sum::<f64>()
                + miss(dihedral(bonds).abs().to_degrees(), TORSION);
            (own + its + shape, [one, other])
        });
        costs.min_by(|one, other| one.0.total_cmp(&other.0))
    }
}
