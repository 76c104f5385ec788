//! The passes on a GPU. The kernels are in `kernels/residues`.

mod layout;
mod source;

pub(super) use layout::Layout;
use source::{CHUNK, Stage, Variant};

use super::call::{Arrays, Call, Pass};
use super::{Chains, Residues};
use crate::cuda::arrays::{address, download, room_for, upload};
use crate::cuda::{Gpu, Input, Launch, Output, Stream, ViewMut, twin};
use crate::kinematics::Real;
use crate::scan::TileScratch;
use crate::{Error, Result};

twin! {
    struct Addresses as "kinscan::residues::Arrays" {
        torsions: u64,
        positions: u64,
        frames: u64,
        bond_lengths: u64,
        bond_angles: u64,
        groups: u64,
    }

    struct Arguments as "kinscan::residues::Arguments" {
        inputs: Addresses,
        outputs: Addresses,
        kinds: u64,
        offsets: u64,
        mask: u64,
        defined: u64,
        entries: u64,
        fault: u64,
        rotations: u64,
        longest_peptide_bond: f64,
        residue_count: u32,
        chain_count: u32,
        length: u32,
        warp_count: u32,
        slots_per_chain: u32,
        slot_shift: u32,
        trims: u32,
        spare_warps: u32,
    }
}

/// Queues a checked call on arrays in the card's memory.
pub(super) fn queue<T: Real>(
    stream: &Stream,
    scratch: ViewMut<'_, u8>,
    call: &Call<'_, T>,
    outputs: Arrays<Output<'_, T>>,
    defined: Option<Output<'_, u8>>,
) -> Result<()> {
    let (layout, residues, inputs) = (Layout::new(call), &call.residues, &call.inputs);
    let variant = Variant {
        stage: Stage::Build,
        width: residues.width,
        convention: residues.convention,
        angles: residues.angles,
        chained: layout.scans,
        geometry: inputs.bond_lengths.is_some() || inputs.bond_angles.is_some(),
        groups: inputs.groups.is_some() || outputs.groups.is_some(),
    };
    let output_address =
        |array: Option<Output<'_, T>>| address(array.as_ref().map(Output::as_input));
    let [fault, entries, rotations] = layout.starts().map(|start| scratch.address() + start as u64);
    let arguments = Arguments {
        inputs: bytemuck::cast(inputs.into_list().map(address)),
        outputs: bytemuck::cast(outputs.into_list().map(output_address)),
        kinds: address(Some(residues.kinds)),
        offsets: address(offsets_of(residues)),
        mask: address(call.mask),
        defined: address(defined.as_ref().map(Output::as_input)),
        entries: if layout.cuts { entries } else { 0 },
        fault,
        rotations,
        longest_peptide_bond: call.longest_peptide_bond,
        residue_count: residues.count() as u32,
        chain_count: layout.chains as u32,
        length: layout.length as u32,
        warp_count: layout.warps as u32,
        slots_per_chain: layout.rule.per_chain as u32,
        slot_shift: layout.rule.shift,
        trims: layout.trims.into(),
        spare_warps: layout.spare_warps as u32,
    };
    if !(arguments.outputs.frames | arguments.outputs.groups).is_multiple_of(16) {
        let cause = "frames that are written on a GPU must be aligned to 16 bytes";
        return Err(Error::InvalidInput(cause.into()));
    }
    let tiles = match layout.bytes() {
        0 => bytemuck::Zeroable::zeroed(),
        bytes if scratch.len() < bytes => {
            let cause = format!("the scratch has {} bytes, but {bytes} are needed", scratch.len());
            return Err(Error::InvalidInput(cause));
        }
        _ => TileScratch::borrowed(stream, layout.zeroed_words(), scratch)?.argument(),
    };

    let launch = |stage: Stage, warps: usize| {
        let variant = variant.for_stage(stage);
        let (kernel, per_block) = (variant.kernel::<T>(stream.gpu())?, variant.warps::<T>());
        let shape = Launch::new(warps.div_ceil(per_block), per_block * CHUNK);
        // SAFETY: the source checks the arguments' layout. The call's checks have shown that each
        // array is on this card and has a row for every residue, and the scratch is this call's alone.
        unsafe { kernel.launch(stream, shape, &[&arguments, &tiles]) }
    };
    if layout.cuts {
        launch(Stage::CutChains, layout.chains)?;
    }
    if layout.scans && call.pass == Pass::BuildGradient {
        launch(Stage::FindRotations, layout.warps)?;
    }
    let stage = match call.pass {
        Pass::Build => Stage::Build,
        Pass::BuildGradient => Stage::BuildGradient,
        Pass::Measure => Stage::Measure,
        Pass::MeasureGradient => Stage::MeasureGradient,
    };
    launch(stage, layout.warps)
}

fn offsets_of<'a>(residues: &Residues<'a>) -> Option<Input<'a, i64>> {
    match residues.chains {
        Chains::Padded(_) => None,
        Chains::Packed(offsets) => Some(offsets),
    }
}

/// Runs a checked call on arrays in host memory, through copies on the card.
pub(super) fn run<T: Real>(
    gpu: &Gpu,
    call: &Call<'_, T>,
    outputs: Arrays<Output<'_, T>>,
    defined: Option<Output<'_, u8>>,
) -> Result<()> {
    let stream = &gpu.stream()?;
    let kinds = upload(stream, Some(call.residues.kinds))?;
    let (offsets, mask) = (upload(stream, offsets_of(&call.residues))?, upload(stream, call.mask)?);
    let (mut inputs, mut results) = ([const { None }; 6], [const { None }; 6]);
    let outputs = outputs.into_list();
    for (at, input) in call.inputs.into_list().into_iter().enumerate() {
        (inputs[at], results[at]) = (upload(stream, input)?, room_for(stream, &outputs[at])?);
    }
    let mut flags = room_for(stream, &defined)?;

    let resident = Call {
        residues: Residues {
            kinds: kinds.as_ref().map_or(call.residues.kinds, Input::from),
            chains: offsets.as_ref().map_or(call.residues.chains, |own| Chains::Packed(own.into())),
            ..call.residues
        },
        inputs: Arrays::from_list(inputs.each_ref().map(|own| own.as_ref().map(Input::from))),
        mask: mask.as_ref().map(Input::from),
        ..*call
    };
    let mut scratch = stream.zeros(Layout::new(call).bytes())?;
    let lent = Arrays::from_list(results.each_mut().map(|own| own.as_mut().map(Output::from)));
    queue(stream, scratch.view_mut(), &resident, lent, flags.as_mut().map(Output::from))?;
    download(stream, flags, defined)?;
    results.into_iter().zip(outputs).try_for_each(|(own, output)| download(stream, own, output))
}
