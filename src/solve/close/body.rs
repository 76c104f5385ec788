//! A loop's atoms as riders on its backbone's frames, in `f64`: from numbers to positions.
//!
//! The backbone atoms are counted from the N of the anchor before the loop, three to a residue. Atom `k`
//! has the [`frame`] of itself and its neighbours. Number `2k` is the *bend* at it, which is π less the bond
//! angle, and number `2k + 1` the torsion about the bond after it. Four chis for each residue follow.

use std::f64::consts::PI;

use glam::{DAffine3, DVec3};
use nalgebra::{Matrix6, Vector6};

use super::stretch::Stretch;
use crate::protein::Protein;
use crate::protein::chemistry::templates::amino;
use crate::protein::geometry::{angle, dihedral, rotation_vector};
use crate::protein::modelling::residue::frame;
use crate::protein::modelling::side_chain::SideChain;

/// The places of a residue's numbers among its six.
pub(super) const PHI: usize = 1;
pub(super) const PSI: usize = 3;
pub(super) const OMEGA: usize = 5;

#[derive(Clone, Debug)]
pub(super) struct Body {
    /// The atoms that move, rising.
    pub atoms: Vec<usize>,
    /// The numbers as the structure has them.
    pub own: Vec<f64>,
    /// The length of the bond after each backbone atom.
    pub lengths: Vec<f64>,
    /// The frames at the CAs of the anchors.
    pub ends: [Option<DAffine3>; 2],
    /// N, CA and C of the anchor after the loop, in its frame.
    target: [DVec3; 3],
    /// What rides on N and on C: the atom, the backbone atom, and its place in that one's frame.
    pub riders: Vec<(usize, usize, DVec3)>,
    /// What rides on each member's CA.
    pub sides: Vec<SideChain>,
    /// Further altlocs in residues whose backbone has several, each with the atom whose position it takes.
    pub twins: Vec<[usize; 2]>,
}

impl Body {
    /// Only atoms that `is_solid` accepts are scored. An anchor's O rides too, if it `is_new`.
    pub fn new(
        protein: &Protein,
        stretch: &Stretch,
        is_solid: impl Fn(usize) -> bool,
        is_new: impl Fn(usize) -> bool,
    ) -> Self {
        let (main_chain, count) = (&stretch.main_chain, stretch.main_chain.len());
        let (mut own, mut lengths) = (vec![0.0; 2 * count + 4 * count / 3], vec![0.0; count]);
        let mut measure = |main_chain: &[DVec3], start: usize| {
            let bonds: Vec<_> = main_chain.windows(2).map(|ends| ends[1] - ends[0]).collect();
            for (index, bond) in bonds.iter().enumerate() {
                let atom = start + index;
                lengths[atom] = bond.length();
                if let Some(&before) = bonds.get(index.wrapping_sub(1)) {
                    own[2 * atom] = angle(before, *bond);
                    if let Some(&after) = bonds.get(index + 1) {
                        own[2 * atom + 1] = dihedral([before, *bond, after]);
                    }
                }
            }
        };
        measure(main_chain, 0);
        for (anchor, start) in stretch.anchors.iter().zip([0, count - 3]) {
            anchor.iter().for_each(|anchor| measure(&anchor.backbone, start));
        }
        let ends = stretch.anchors.map(|anchor| anchor.map(|anchor| frame(anchor.backbone)));
        let target = (stretch.anchors[1].zip(ends[1]))
            .map(|(anchor, end)| anchor.backbone.map(|at| end.inverse().transform_point3(at)));
        let mut body = Self {
            atoms: Vec::new(),
            own,
            lengths,
            ends,
            target: target.unwrap_or_default(),
            riders: Vec::new(),
            sides: Vec::new(),
            twins: Vec::new(),
        };
        if let Some(before) = stretch.amino(0)
            && let Some(oxygen) = before.oxygen.filter(|&atom| is_new(atom))
        {
            let ideal = &before.template.atoms[usize::from(amino::O)];
            let turn = 2.0 * PI - ideal.angle - (PI - body.own[4]);
            body.riders.push((oxygen, 2, ideal.length * DVec3::new(turn.cos(), -turn.sin(), 0.0)));
        }
        let labels = protein.structure().atoms();
        for (member, own) in stretch.members.iter().enumerate() {
            let parts = protein.parts_of(own);
            for end in [0, 2] {
                let carrier = 3 * member + 3 + end;
                let to_local = frame([0, 1, 2].map(|it| main_chain[carrier - 1 + it])).inverse();
                body.riders.extend(
                    parts[end]
                        .iter()
                        .map(|&it| (it, carrier, to_local.transform_point3(protein.at(it)))),
                );
            }
            let is_probe =
                |atom| is_solid(atom) && atom != own.backbone[1] && Some(atom) != own.beta;
            let side = SideChain::new(protein, own, &parts[1], |_| true, is_probe);
            for (index, chi) in side.chis.iter().enumerate() {
                body.own[2 * count + 4 * (member + 1) + index] = chi.value;
            }
            body.sides.push(side);
            let all = || parts.iter().flatten().copied();
            let first =
                |atom: usize| all().filter(|&it| labels[it].name == labels[atom].name).min();
            let twins: Vec<_> = all()
                .filter_map(|it| Some([it, first(it).filter(|&first| first != it)?]))
                .collect();
            if twins.iter().any(|twin| [own.backbone[0], own.backbone[2]].contains(&twin[1])) {
                body.twins.extend(twins);
            }
        }
        let sides = body.sides.iter().flat_map(|side| side.atoms.iter().map(|it| it.0));
        body.atoms = body.riders.iter().map(|it| it.0).chain(sides).collect();
        body.atoms.sort_unstable();
        body
    }

    /// The number of residues, the anchors included.
    pub fn len(&self) -> usize {
        self.lengths.len() / 3
    }

    /// Where a residue's chis start among the numbers.
    pub fn chis(&self, residue: usize) -> usize {
        6 * self.len() + 4 * residue
    }

    /// Each backbone atom's frame, from the first anchor's CA to the last one's.
    fn frames(&self, numbers: &[f64]) -> Vec<DAffine3> {
        let step = |atom: usize| {
            let ((twist, turn), (sine, cosine)) =
                (numbers[2 * atom + 1].sin_cos(), numbers[2 * atom + 2].sin_cos());
            let y = DVec3::new(0.0, turn, twist);
            let (x, z) = (DVec3::X, DVec3::new(0.0, -twist, turn));
            DAffine3::from_cols(
                cosine * x + sine * y,
                cosine * y - sine * x,
                z,
                self.lengths[atom] * x,
            )
        };
        let last = self.lengths.len() - 2;
        let mut frames = vec![self.ends[0].unwrap_or_default(); last + 1];
        (1..last).for_each(|atom| frames[atom + 1] = frames[atom] * step(atom));
        if let [None, Some(end)] = self.ends {
            let shift = end * frames[last].inverse();
            frames.iter_mut().for_each(|frame| *frame = shift * *frame);
        }
        frames
    }

    /// Writes the positions of [`atoms`](Self::atoms).
    pub fn place(&self, numbers: &[f64], positions: &mut [[f64; 3]]) {
        let (frames, place) = (self.frames(numbers), |atom| self.atoms.binary_search(&atom));
        let riders =
            self.riders.iter().map(|&(atom, on, at)| (atom, frames[on].transform_point3(at)));
        let sides = (1..).zip(&self.sides);
        let sides =
            sides.flat_map(|(it, side)| side.place(&numbers[self.chis(it)..], frames[3 * it + 1]));
        for (atom, position) in riders.chain(sides) {
            place(atom).into_iter().for_each(|place| positions[place] = position.into());
        }
        for twin in &self.twins {
            if let [Ok(own), Ok(first)] = twin.map(place) {
                positions[own] = positions[first];
            }
        }
    }

    /// The RMS distance between N, CA and C of the anchor after the loop and where the loop puts them.
    fn miss(&self, frames: &[DAffine3]) -> f64 {
        let [Some(_), Some(end)] = self.ends else { return 0.0 };
        let each = self.target.iter().map(|&atom| {
            frames[frames.len() - 1]
                .transform_point3(atom)
                .distance_squared(end.transform_point3(atom))
        });
        (each.sum::<f64>() / 3.0).sqrt()
    }

    /// Takes up to `steps` of Newton's method towards a closure error of `goal`, changing each number by its
    /// `mobility`. Returns the error.
    pub fn polish(
        &self,
        numbers: &mut [f64],
        mobility: impl Fn(usize) -> f64,
        steps: usize,
        goal: f64,
    ) -> f64 {
        /// In radians. A larger step would need the search's checks.
        const LONGEST: f64 = 0.01;
        let mut frames = self.frames(numbers);
        let mut error = self.miss(&frames);
        let Some(end) = self.ends[1] else { return error };
        for _ in 0..steps {
            if error <= goal {
                break;
            }
            let tip = frames[frames.len() - 1];
            let vector = |turn: DVec3, shift: DVec3| {
                Vector6::new(turn.x, turn.y, turn.z, shift.x, shift.y, shift.z)
            };
            let screw = |number: usize| {
                let frame = &frames[number / 2];
                let axis = [frame.z_axis, frame.x_axis][number % 2];
                vector(axis, axis.cross(tip.translation - frame.translation))
            };
            let free = || (3..2 * frames.len() - 2).filter(|&number| mobility(number) > 0.0);
            let squares = free().map(|it| screw(it) * screw(it).transpose() * mobility(it));
            let matrix = squares.sum::<Matrix6<f64>>() + Matrix6::identity() * 0.01 * error;
            let turn =
                rotation_vector(glam::DQuat::from_mat3(&(end.matrix3 * tip.matrix3.transpose())));
            let Some(factors) = matrix.cholesky() else { break };
            let pull = factors.solve(&vector(turn, end.translation - tip.translation));
            let mut moved = numbers.to_vec();
            free().for_each(|it| {
                moved[it] += (mobility(it) * screw(it).dot(&pull)).clamp(-LONGEST, LONGEST)
            });
            frames = self.frames(&moved);
            if self.miss(&frames) >= error {
                break;
            }
            error = self.miss(&frames);
            numbers.copy_from_slice(&moved);
        }
        error
    }
}
