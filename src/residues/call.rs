//! The one form that all four passes take, and its checks. Both back ends trust a checked call.

use super::batch::TORSIONS;
use super::kinds::{BONDS, GROUPS};
use super::{Chains, Residues, cpu, gpu};
use crate::cuda::arrays::check_array;
use crate::cuda::{Destination, Device, Input, Output, Place, Stream};
use crate::kinematics::Real;
use crate::scan::Segments;
use crate::{Error, Result};

/// The kernels number residues, and the warps that take them, with 32 bits.
const MOST_RESIDUES: usize = 1 << 30;
const MOST_CHAINS: usize = 1 << 29;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    Build,
    BuildGradient,
    Measure,
    MeasureGradient,
}

impl Pass {
    pub fn builds(self) -> bool {
        matches!(self, Self::Build | Self::BuildGradient)
    }
}

/// The arrays of floating-point numbers that a pass reads, or those that it writes. A gradient goes by
/// the name of the array that it is taken with respect to.
#[derive(Clone, Copy)]
pub(super) struct Arrays<A> {
    pub torsions: Option<A>,
    pub positions: Option<A>,
    pub frames: Option<A>,
    pub bond_lengths: Option<A>,
    pub bond_angles: Option<A>,
    pub groups: Option<A>,
}

/// The names of the [`Arrays`], in the order of their lists.
const NAMES: [&str; 6] =
    ["torsions", "positions", "frames", "bond_lengths", "bond_angles", "groups"];

impl<A> Arrays<A> {
    pub const NONE: Self = Self {
        torsions: None,
        positions: None,
        frames: None,
        bond_lengths: None,
        bond_angles: None,
        groups: None,
    };

    pub fn from_list(list: [Option<A>; 6]) -> Self {
        let [torsions, positions, frames, bond_lengths, bond_angles, groups] = list;
        Self { torsions, positions, frames, bond_lengths, bond_angles, groups }
    }

    pub fn into_list(self) -> [Option<A>; 6] {
        let Self { torsions, positions, frames, bond_lengths, bond_angles, groups } = self;
        [torsions, positions, frames, bond_lengths, bond_angles, groups]
    }
}

/// The numbers that a residue takes in each of the [`Arrays`].
pub(super) fn row_lengths(residues: &Residues<'_>) -> [usize; 6] {
    let (torsions, atoms) = (TORSIONS * residues.angles.numbers(), 3 * residues.width.places());
    [torsions, atoms, 16, BONDS, BONDS, 16 * GROUPS]
}

pub(super) struct Call<'a, T: Real> {
    pub pass: Pass,
    pub residues: Residues<'a>,
    pub inputs: Arrays<Input<'a, T>>,
    pub mask: Option<Input<'a, u8>>,
    pub longest_peptide_bond: f64,
}

impl<T: Real> Call<'_, T> {
    /// Whether it joins residues into chains, which takes a scan.
    pub fn is_chained(&self) -> bool {
        self.pass.builds() && self.inputs.frames.is_none()
    }

    pub fn run(
        &self,
        Place(destination): Place<'_>,
        outputs: Arrays<Output<'_, T>>,
        defined: Option<Output<'_, u8>>,
    ) -> Result<()> {
        let stream = match destination {
            Destination::Device(_) => None,
            Destination::Stream(stream, _) | Destination::WithMemory(stream, _) => Some(stream),
        };
        let outputs = outputs.into_list();
        self.check(stream, &outputs, defined.as_ref())?;
        let outputs = Arrays::from_list(outputs);
        match destination {
            _ if self.residues.count() == 0 => Ok(()),
            Destination::Device(Device::Cpu) => {
                cpu::run(self, outputs, defined);
                Ok(())
            }
            Destination::Device(Device::Cuda(gpu)) => gpu::run(gpu, self, outputs, defined),
            Destination::Stream(stream, scratch) => {
                scratch.lend(stream, |memory| gpu::queue(stream, memory, self, outputs, defined))
            }
            Destination::WithMemory(stream, scratch) => {
                gpu::queue(stream, scratch, self, outputs, defined)
            }
        }
    }

    fn check(
        &self,
        stream: Option<&Stream>,
        outputs: &[Option<Output<'_, T>>; 6],
        defined: Option<&Output<'_, u8>>,
    ) -> Result<()> {
        let (residues, count) = (&self.residues, self.residues.count());
        check_array(stream, "kinds", Some(residues.kinds), count)?;
        self.check_chains(stream)?;
        let mask_row = if self.pass.builds() { 1 } else { residues.width.places() };
        check_array(stream, "mask", self.mask, count * mask_row)?;
        check_array(stream, "defined", defined.map(Output::as_input), count * TORSIONS)?;
        let arrays = self.inputs.into_list().into_iter().zip(outputs);
        for ((input, output), (name, row)) in arrays.zip(NAMES.iter().zip(row_lengths(residues))) {
            check_array(stream, name, input, count * row)?;
            check_array(stream, name, output.as_ref().map(Output::as_input), count * row)?;
            if self.pass == Pass::BuildGradient && input.is_none() && output.is_some() {
                let cause = format!("there is no gradient for {name}, as none were given");
                return Err(Error::InvalidInput(cause));
            }
        }
        if self.longest_peptide_bond > 0.0 {
            return Ok(());
        }
        Err(Error::InvalidInput(format!(
            "the longest peptide bond must be positive, not {}",
            self.longest_peptide_bond
        )))
    }

    fn check_chains(&self, stream: Option<&Stream>) -> Result<()> {
        let (count, chains) = (self.residues.count(), self.residues.chain_count());
        if count > MOST_RESIDUES || chains > MOST_CHAINS {
            return Err(Error::InvalidInput(format!(
                "a batch holds at most {MOST_RESIDUES} residues and {MOST_CHAINS} chains, and this \
                 has {count} and {chains}"
            )));
        }
        let covered = match self.residues.chains {
            Chains::Padded(length) => chains * length,
            Chains::Packed(offsets) => {
                check_array(stream, "offsets", Some(offsets), chains + 1)?;
                match offsets {
                    Input::Host(offsets) => Segments::new(offsets)?.item_count(),
                    Input::Cuda(_) if chains == 0 => 0,
                    Input::Cuda(_) => count,
                }
            }
        };
        if covered == count {
            return Ok(());
        }
        Err(Error::InvalidInput(format!(
            "the chains hold {covered} residues in all, but there are {count} kinds"
        )))
    }
}
