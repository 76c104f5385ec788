//! Which of a loop's values may change, and how far.

use std::f64::consts::PI;

use bytemuck::{Pod, Zeroable};

use super::body::{Body, OMEGA, PHI, PSI};
use super::chain::Chain;
use super::frame::remainder;
use super::maps::FLAT;
use super::stretch::{STRAINED, Stretch};
use crate::protein::chemistry::templates::amino;
use crate::protein::geometry::wrap;
use crate::protein::modelling::residue::Amino;
use crate::protein::{Protein, TorsionName};

/// How a value may change. Angles are in radians.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Hinge {
    pub mean: f32,
    /// One over the variance, or 0 if the value is drawn.
    pub stiffness: f32,
    /// How far it may be from the mean, or from half a turn beyond that, as a cis peptide is.
    pub limit: f32,
    /// Its share of each step: 0 if it is fixed, and 1 for phi and psi.
    pub mobility: f32,
}

impl Hinge {
    pub fn fixed(value: f64) -> Self {
        Self { mean: value as f32, stiffness: 0.0, limit: 0.0, mobility: 0.0 }
    }

    /// The nearest to a phi or psi that it allows.
    #[inline(always)]
    pub fn confine(&self, value: f32) -> f32 {
        let off = remainder(value - self.mean, std::f32::consts::TAU);
        self.mean + off.max(-self.limit).min(self.limit)
    }

    /// How far a bend or an omega is from its mean, or from half a turn beyond.
    #[inline(always)]
    pub fn deviation(&self, value: f32) -> f32 {
        remainder(value - self.mean, PI as f32)
    }

    /// One that is drawn, within so many degrees of `mean`.
    pub fn drawn(mean: f64, limit: f64) -> Self {
        Self { limit: limit.to_radians() as f32, mobility: 1.0, ..Self::fixed(mean) }
    }

    /// One on a spring, with its standard deviation and its limit in degrees.
    fn sprung(mean: f64, deviation: f64, limit: f64) -> Self {
        let (stiffness, mobility) = (deviation.to_radians().powi(-2), (deviation / 11.0).powi(2));
        Self { stiffness: stiffness as f32, mobility: mobility as f32, ..Self::drawn(mean, limit) }
    }
}

impl Chain {
    pub(super) fn free_hinges(&mut self, protein: &Protein, stretch: &Stretch, body: &Body) {
        let (give, last) = (stretch.give, body.len() - 1);
        let is_rigid = |own: &Amino, name| {
            protein
                .torsion_altlocs(own.residue, name)
                .next()
                .is_some_and(|it| protein.is_in_ring(&it))
        };
        for place in 0..=last {
            let (own, at) = (stretch.amino(place), 6 * place);
            let is_member = (1..last).contains(&place);
            let is_proline = own.is_some_and(|own| own.kind == "PRO");
            let has_peptide = own.is_some() && place < last && stretch.amino(place + 1).is_some();
            if has_peptide {
                let flat = PI * (body.own[at + OMEGA] / PI).round();
                self.hinges[at + OMEGA] = if give < STRAINED {
                    Hinge::sprung(flat, 6.0, 18.0)
                } else {
                    Hinge::sprung(flat, 6.0 * STRAINED, 75.0)
                };
            }
            let mut bend = |number: usize, deviation: f64, limit: f64| {
                self.hinges[number] =
                    Hinge::sprung(body.own[number], deviation * give.min(STRAINED), limit * give);
            };
            if give > 0.0 && is_member && !is_proline {
                bend(at + 2, 2.5, 6.0);
            }
            // A short loop has too few torsions to close with, so its peptides bend too.
            if give > 0.0 && has_peptide && (last <= 6 || give > 1.0) {
                bend(at + 4, 1.6, 3.5);
                bend(at + 6, 1.6, 3.5);
            }
            if let Some(own) = own.filter(|_| is_member) {
                if !is_proline || give > 0.0 {
                    self.hinges[at + PHI] = Hinge::drawn(
                        body.own[at + PHI],
                        if is_proline { 18.0 } else { f64::INFINITY },
                    );
                }
                if !is_rigid(&own, TorsionName::Psi) {
                    self.hinges[at + PSI] = Hinge::drawn(0.0, f64::INFINITY);
                }
            }
        }
        if give > 0.0 {
            self.free_anchors(protein, stretch);
        }
        // A torsion that is held may leave the other no allowed value.
        for (residue, hinges) in self.residues.iter_mut().zip(self.hinges.chunks(6)) {
            let values = |hinge: Hinge| {
                let steps = if hinge.limit.is_infinite() { 72 } else { 1 };
                (0..steps).map(move |step| hinge.mean + step as f32 * 5_f32.to_radians())
            };
            let pairs = || {
                values(hinges[PHI]).flat_map(|phi| values(hinges[PSI]).map(move |psi| [phi, psi]))
            };
            let possible = residue
                .maps
                .map(|map| pairs().any(|pair| self.maps.allows(map, pair)).then_some(map));
            residue.maps = [possible[0].or(possible[1]), possible[1].or(possible[0])]
                .map(|it| it.unwrap_or(FLAT));
        }
    }

    /// Frees the torsions of the anchors that lead into a gap, as far as their own atoms leave them open.
    fn free_anchors(&mut self, protein: &Protein, stretch: &Stretch) {
        let (give, last) = (stretch.give, self.residues.len() - 1);
        let judge = |chain: &mut Self,
                     place: usize,
                     own: &Amino,
                     held: usize,
                     value: Option<f64>| {
            if let Some(value) = value.filter(|_| give <= 1.0) {
                chain.hinges[6 * place + held] = Hinge::fixed(value);
                let class = |is_cis| protein.class_if(own, is_cis);
                let classes =
                    if place == 0 { [protein.class_of(own); 2] } else { [false, true].map(class) };
                chain.residues[place].maps =
                    classes.map(|class| chain.maps.index(class, own.kind, own.hand));
            }
        };
        if let Some(own @ Amino { backbone: [n, ca, c], oxygen, .. }) = stretch.amino(0) {
            match oxygen.filter(|_| self.residues[0].placed == 0) {
                Some(oxygen) => {
                    self.hinges[PSI] = Hinge::sprung(
                        protein.dihedral([n, ca, c, oxygen]) + PI,
                        3.0 * give.min(STRAINED),
                        7.0 * give,
                    );
                    // The two angles at C that are new share whatever is amiss with the one that is there.
                    let ideal = own.template.atoms[usize::from(amino::O)].angle;
                    self.hinges[4].mean +=
                        (protein.angle([ca, c, oxygen]) - ideal).clamp(-0.2, 0.2) as f32 * 0.55;
                }
                None => {
                    self.hinges[PSI] = Hinge::drawn(0.0, f64::INFINITY);
                    judge(self, 0, &own, PHI, protein.torsion_value(own.residue, TorsionName::Phi));
                }
            }
        }
        if let Some(own @ Amino { backbone: [n, ca, c], .. }) = stretch.amino(last) {
            let is_own = |&atom: &usize| atom != ca && protein.residue_of(atom) == own.residue;
            self.hinges[6 * last + PHI] = match protein.heavy_partners(n).into_iter().find(is_own) {
                Some(other) => Hinge::drawn(
                    wrap(protein.dihedral([other, n, ca, c]) + PI),
                    18.0 * give.min(STRAINED),
                ),
                None => Hinge::drawn(0.0, f64::INFINITY),
            };
            judge(self, last, &own, PSI, protein.torsion_value(own.residue, TorsionName::Psi));
        }
    }
}
