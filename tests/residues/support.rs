//! Seeded batches, and the calls as functions of `f64` data.

use std::f64::consts::PI;
use std::ops::Range;

use anyhow::Result;
use glam::{DMat4, DQuat, DVec3};
use kinscan::cuda::{Device, Input, Output};
use kinscan::kinematics::Real;
use kinscan::residues::{
    Angles, AtomsFromTorsions, Chains, Convention, Gradients, Residues, TorsionsFromAtoms, Width,
};

pub const LETTERS: &[u8] = b"ARNDCQEGHILKMFPSTWYV";
pub const CHI_COUNTS: [usize; 21] = [0, 4, 2, 2, 1, 3, 3, 0, 2, 2, 2, 4, 3, 2, 2, 1, 1, 2, 2, 1, 0];

/// `count` seeded numbers that `f32` holds exactly, so that both precisions get the same input.
pub fn numbers(seed: u64, count: usize, range: Range<f64>) -> Vec<f64> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let next = || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let share = (state >> 32) as f64 / 2f64.powi(32);
        f64::from((range.start + (range.end - range.start) * share) as f32)
    };
    std::iter::repeat_with(next).take(count).collect()
}

#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub width: Width,
    pub convention: Convention,
    pub angles: Angles,
}

pub const PLAIN: Form =
    Form { width: Width::Atom14, convention: Convention::Iupac, angles: Angles::Radians };
pub const OPPOSITE: Form =
    Form { width: Width::Atom37, convention: Convention::AlphaFold, angles: Angles::Pairs };

/// Any two settings meet in every combination.
pub const FORMS: [Form; 4] = [
    PLAIN,
    Form { convention: Convention::Iupac, ..OPPOSITE },
    Form { width: Width::Atom14, ..OPPOSITE },
    Form { angles: Angles::Radians, ..OPPOSITE },
];

impl Form {
    pub fn places(self) -> usize {
        if self.width == Width::Atom14 { 14 } else { 37 }
    }

    pub fn torsion_numbers(self) -> usize {
        if self.angles == Angles::Radians { 7 } else { 14 }
    }

    /// One chain's torsions in this form, from rows of phi, psi, omega and the chi angles.
    pub fn encode(self, rows: &[[f64; 7]]) -> Vec<f64> {
        let row = |index: usize| {
            let mut row = rows[index];
            if self.convention == Convention::AlphaFold {
                row[..3].rotate_right(1);
                row[0] = rows[index.saturating_sub(1)][2];
            }
            row
        };
        let angles = (0..rows.len()).flat_map(row);
        match self.angles {
            Angles::Radians => angles.collect(),
            _ => angles.flat_map(|angle| [2.5 * angle.sin(), 2.5 * angle.cos()]).collect(),
        }
    }

    pub fn radians(self, torsions: &[f64]) -> Vec<f64> {
        match self.angles {
            Angles::Radians => torsions.to_vec(),
            _ => torsions.chunks(2).map(|pair| pair[0].atan2(pair[1])).collect(),
        }
    }
}

/// The torsions, frames, bond lengths and bond angles, or their gradients. Those not given are empty.
pub type Ingredients = [Vec<f64>; 4];

#[derive(Clone, Debug)]
pub struct Batch {
    pub form: Form,
    pub kinds: Vec<i64>,
    /// If there are none, chains have `length` rows.
    pub offsets: Vec<i64>,
    pub length: usize,
    /// Empty for none.
    pub mask: Vec<u8>,
    pub inputs: Ingredients,
}

/// What building gives, or a function's gradient with respect to that. The groups may be empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Built {
    pub positions: Vec<f64>,
    pub groups: Vec<f64>,
}

impl Batch {
    /// Packed chains of random kinds and torsions.
    pub fn random(form: Form, lengths: &[usize], seed: u64) -> Self {
        let ends = lengths.iter().scan(0, |end, &length| {
            *end += length as i64;
            Some(*end)
        });
        let count = lengths.iter().sum();
        let mut torsions = numbers(seed + 1, count * form.torsion_numbers(), -PI..PI);
        if form.angles == Angles::Pairs {
            // A pair near zero would make finite differences useless.
            torsions.iter_mut().for_each(|number| *number += number.signum() / 4.0);
        }
        Self {
            form,
            kinds: numbers(seed, count, 0.0..20.99).into_iter().map(|kind| kind as i64).collect(),
            offsets: [0].into_iter().chain(ends).collect(),
            length: count,
            mask: Vec::new(),
            inputs: [torsions, Vec::new(), Vec::new(), Vec::new()],
        }
    }

    pub fn with_frames(mut self) -> Self {
        let frame = |numbers: &[f64]| {
            let rotation = DQuat::from_scaled_axis(DVec3::from_slice(numbers));
            let matrix =
                DMat4::from_rotation_translation(rotation, 9.0 * DVec3::from_slice(&numbers[3..]));
            matrix.transpose().as_mat4().as_dmat4().to_cols_array()
        };
        self.inputs[1] =
            numbers(3, 6 * self.count(), -2.0..2.0).chunks(6).flat_map(frame).collect();
        self
    }

    pub fn with_geometry(mut self) -> Self {
        self.inputs[2] = numbers(4, 3 * self.count(), 1.2..1.7);
        self.inputs[3] = numbers(5, 3 * self.count(), 1.7..2.3);
        self
    }

    /// Masks about one residue in twenty.
    pub fn with_holes(mut self) -> Self {
        self.mask =
            numbers(6, self.count(), 0.0..20.0).into_iter().map(|draw| draw as u8).collect();
        self
    }

    pub fn count(&self) -> usize {
        self.kinds.len()
    }

    pub fn residues(&self) -> Residues<'_> {
        let mut residues = Residues::new(&self.kinds);
        residues.chains = given(&self.offsets).map_or(Chains::Padded(self.length), Chains::Packed);
        Form { width: residues.width, convention: residues.convention, angles: residues.angles } =
            self.form;
        residues
    }

    fn building<'a, T: Real>(&'a self, inputs: &'a [Vec<T>; 4]) -> AtomsFromTorsions<'a, T> {
        let mut call = AtomsFromTorsions::new(self.residues(), &inputs[0]);
        [call.frames, call.bond_lengths, call.bond_angles] = [1, 2, 3].map(|at| given(&inputs[at]));
        call.mask = given(&self.mask);
        call
    }

    pub fn build<T: Real>(&self, device: &Device, groups: bool) -> Result<Built> {
        let inputs = self.inputs.each_ref().map(|own| narrow::<T>(own));
        let mut positions = poisoned(self.count() * self.form.places() * 3);
        let mut groups = poisoned(if groups { self.count() * 128 } else { 0 });
        self.building(&inputs).run(device, &mut positions, wanted(&mut groups))?;
        Ok(Built { positions: widen(&positions), groups: widen(&groups) })
    }

    /// A random gradient with respect to what `build` gives.
    pub fn pull(&self, groups: bool) -> Built {
        Built {
            positions: numbers(7, self.count() * self.form.places() * 3, -1.0..1.0),
            groups: numbers(8, if groups { self.count() * 128 } else { 0 }, -1.0..1.0),
        }
    }

    pub fn gradient<T: Real>(&self, device: &Device, pull: &Built) -> Result<Ingredients> {
        let inputs = self.inputs.each_ref().map(|own| narrow::<T>(own));
        let (forces, groups) = (narrow(&pull.positions), narrow(&pull.groups));
        let mut results = self.inputs.each_ref().map(|own| poisoned::<T>(own.len()));
        let [torsions, frames, lengths, angles] = &mut results;
        let mut gradients = Gradients::new(torsions);
        [gradients.frames, gradients.bond_lengths, gradients.bond_angles] =
            [frames, lengths, angles].map(wanted);
        self.building(&inputs).gradient(device, &forces, given(&groups), gradients)?;
        Ok(results.map(|own| widen(&own)))
    }

    /// `mask` has a byte for each place, or is empty.
    pub fn measure<T: Real>(
        &self,
        device: &Device,
        positions: &[f64],
        mask: &[u8],
    ) -> Result<(Vec<f64>, Vec<u8>)> {
        let positions = narrow::<T>(positions);
        let mut call = TorsionsFromAtoms::new(self.residues(), &positions);
        call.mask = given(mask);
        let mut torsions = poisoned(self.count() * self.form.torsion_numbers());
        let mut defined = vec![9; self.count() * 7];
        call.run(device, &mut torsions, &mut defined)?;
        Ok((widen(&torsions), defined))
    }

    pub fn measure_gradient<T: Real>(
        &self,
        device: &Device,
        positions: &[f64],
        mask: &[u8],
        pull: &[f64],
    ) -> Result<Vec<f64>> {
        let (positions, pull) = (narrow::<T>(positions), narrow::<T>(pull));
        let mut call = TorsionsFromAtoms::new(self.residues(), &positions);
        call.mask = given(mask);
        let mut gradient = poisoned(positions.len());
        call.gradient(device, &pull, &mut gradient)?;
        Ok(widen(&gradient))
    }
}

fn given<V: bytemuck::Pod>(values: &[V]) -> Option<Input<'_, V>> {
    (!values.is_empty()).then(|| values.into())
}

fn wanted<T: Real>(values: &mut Vec<T>) -> Option<Output<'_, T>> {
    (!values.is_empty()).then(|| values.into())
}

fn poisoned<T: Real>(count: usize) -> Vec<T> {
    vec![T::from_f64(f64::NAN); count]
}

pub fn narrow<T: Real>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::from_f64(value)).collect()
}

pub fn widen<T: Real>(values: &[T]) -> Vec<f64> {
    values.iter().map(|value| value.to_f64()).collect()
}

pub fn point(positions: &[f64], place: usize) -> DVec3 {
    DVec3::from_slice(&positions[3 * place..])
}

/// Matrix `number`, of some that are stored row by row.
pub fn matrix(matrices: &[f64], number: usize) -> DMat4 {
    DMat4::from_cols_slice(&matrices[16 * number..]).transpose()
}

/// The largest difference, or NaN if any is.
pub fn difference(one: &[f64], other: &[f64]) -> f64 {
    assert_eq!(one.len(), other.len());
    one.iter().zip(other).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

pub fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

pub fn angle_between(one: f64, other: f64) -> f64 {
    crate::angles::difference(one, other).abs()
}
