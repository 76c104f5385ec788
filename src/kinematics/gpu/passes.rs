//! Any pass over any subject, on buffers that stay on a GPU. Plans and ensembles are its typed faces.

use std::marker::PhantomData;
use std::sync::Arc;

use super::ensemble::Group;
use super::kernels::{Kernels, Variant};
use super::launch::{Buffers, Launcher};
use super::members::Members;
use super::part::Part;
use crate::cuda::{Gpu, Setup, Stream, View, ViewMut, Workspace};
use crate::kinematics::pass::{Operand, Pass, Sizes, Subject};
use crate::kinematics::{Batch, Real};
use crate::{Error, Result};

/// A launch *repeats* one member table. A repeat of a batch is one conformer. In an ensemble it
/// is a group of them, which fills its tiles better.
pub struct CudaPasses<T: Real> {
    gpu: Gpu,
    sizes: Sizes,
    conformers_per_repeat: usize,
    /// The addresses of an ensemble's rows and of its shifts, or zero for none.
    base: u64,
    shifts: u64,
    free_columns: u32,
    launcher: Launcher,
    workspace: Workspace,
    /// The device memory of the parts, counting a shared one each time, and of the rows.
    shared_bytes: usize,
    precision: PhantomData<T>,
}

impl<T: Real> CudaPasses<T> {
    /// A call with more than `most` conformers takes several launches. This does not wait for the card.
    ///
    /// # Errors
    ///
    /// If the kernels cannot be compiled, or the plan does not fit in the card's memory.
    pub fn new(subject: &Subject<T>, gpu: &Gpu, most: usize) -> Result<Self> {
        match subject {
            Subject::Batch(batch) => {
                let kernels = Kernels::shared::<T>(gpu, Variant::Plain)?;
                Self::join(gpu, parts(batch, &kernels), kernels, None, most)
            }
            Subject::Ensemble(variation) => {
                let kernels = Kernels::shared::<T>(gpu, Variant::Ensemble)?;
                let group = variation.group(kernels.tile())?;
                let parts = group.forest.gpu_parts(kernels.tile()).to_vec();
                Self::join(gpu, parts, kernels, Some(group), most)
            }
        }
    }

    pub(super) fn join(
        gpu: &Gpu,
        parts: Vec<Arc<Part>>,
        kernels: Arc<Kernels>,
        group: Option<Arc<Group>>,
        most: usize,
    ) -> Result<Self> {
        let mirrors =
            parts.iter().map(|part| &part.mirror).chain(group.as_ref().map(|own| &own.rows));
        let shared_bytes = mirrors.map(|mirror| mirror.bytes().len()).sum();
        let mut setup = Setup::new(gpu)?;
        let values = group.as_ref().and_then(|own| Some(own.conformers * own.conformer.values?));
        let repeats = most.div_ceil(group.as_ref().map_or(1, |own| own.conformers));
        let (members, tables) = Members::new(&mut setup, &kernels, parts, values, repeats)?;
        let (sizes, conformers_per_repeat, base) = match &group {
            None => {
                (Sizes { nodes: members.node_count, rows: members.row_count, values: None }, 1, 0)
            }
            Some(group) => (group.conformer, group.conformers, setup.place(&[&group.rows])?[0]),
        };
        let base_bytes = members.row_count * size_of::<[T; 4]>();
        let has_shifts = group.as_ref().is_some_and(|own| own.rows.bytes().len() > base_bytes);
        let shifts = if has_shifts { base + base_bytes as u64 } else { 0 };
        let free_columns = group.as_ref().map_or(0, |own| own.free_columns);
        let launcher = Launcher::new(kernels, members);
        let workspace = Workspace::new(setup, (tables, group), launcher.scratch_bytes())?;
        let precision = PhantomData;
        Ok(Self {
            gpu: gpu.clone(),
            sizes,
            conformers_per_repeat,
            base,
            shifts,
            free_columns,
            launcher,
            workspace,
            shared_bytes,
            precision,
        })
    }

    pub(super) fn sizes(&self) -> Sizes {
        self.sizes
    }

    pub(super) fn conformers_per_repeat(&self) -> usize {
        self.conformers_per_repeat
    }

    pub(super) fn device_bytes(&self) -> usize {
        self.shared_bytes + self.launcher.members.bytes + self.launcher.scratch_bytes()
    }

    /// Queues `pass` on `count` conformers, or with `None` on as many as an ensemble's buffers hold.
    ///
    /// # Errors
    ///
    /// If a buffer has the wrong length or alignment, a buffer or the stream is on another card,
    /// or a launch fails.
    pub fn queue(
        &mut self,
        stream: &Stream,
        pass: Pass,
        count: Option<usize>,
        inputs: &[View<T>],
        output: ViewMut<T>,
    ) -> Result<()> {
        let Self { sizes, conformers_per_repeat, base, shifts, free_columns, ref launcher, .. } =
            *self;
        let [input, second, direction] = pass.all_inputs(inputs, output.view().slice(..0)?)?;
        let views = [input, second, direction, output.view()];
        let count = sizes.check(pass, count, views.map(|view| view.len()))?;
        for (buffer, (operand, view)) in pass.operands().into_iter().zip(views).enumerate() {
            let name = pass.name_of(buffer, sizes.values.is_some());
            stream.gpu().check_same(name, view.ordinal())?;
            // The kernels move a row, or a column of a frame, as one vector.
            let has_rows = operand == Operand::Frames
                || operand == Operand::Internal && sizes.values.is_none();
            let alignment = if has_rows { 16 } else { align_of::<T>() };
            if !view.is_empty() && !view.address().is_multiple_of(alignment as u64) {
                return Err(Error::InvalidInput(format!(
                    "{name} is not aligned to {alignment} bytes"
                )));
            }
        }
        if output.is_empty() {
            return Ok(());
        }

        stream.gpu().check_same("the plan", self.gpu.ordinal())?;
        let (numbers, program) = (sizes.numbers(pass), launcher.kernels.program(&self.gpu, pass)?);
        let per_launch = conformers_per_repeat * launcher.members.table.repeats as usize;
        self.workspace.queue(stream, |scratch| {
            (0..count).step_by(per_launch).try_for_each(|first| {
                let [input, second, direction, output] =
                    std::array::from_fn(|i| match numbers[i] {
                        0 => 0,
                        numbers => views[i].address() + (first * numbers * size_of::<T>()) as u64,
                    });
                let count = per_launch.min(count - first);
                let [node_count, value_count] =
                    [sizes.nodes, sizes.values.unwrap_or(0)].map(|each| (count * each) as u32);
                let buffers = Buffers {
                    input,
                    second,
                    direction,
                    base,
                    shifts,
                    output,
                    node_count,
                    value_count,
                    free_columns,
                    padding: 0,
                };
                let repeats = count.div_ceil(conformers_per_repeat);
                // SAFETY: the buffers were checked against `count` conformers, of which the launch
                // takes no more than it has scratch for.
                unsafe { launcher.queue(stream, scratch, program, repeats, buffers) }
            })
        })
    }
}

/// The parts of all members, in order. Those that are new are planned first.
pub(super) fn parts(batch: &Batch, kernels: &Kernels) -> Vec<Arc<Part>> {
    batch.plan_for_gpu(kernels.tile());
    let mut parts = Vec::with_capacity(batch.len());
    batch
        .members()
        .iter()
        .for_each(|member| parts.extend_from_slice(member.gpu_parts(kernels.tile())));
    parts
}
