//! The batches that are timed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use kinscan::cuda::Device;
use kinscan::kinematics::{Batch, Forests, Plan, Real};
use kinscan::protein::{BuildOptions, Protein, Sequence};

/// Ubiquitin's sequence, for chains of any length with a natural mix of residues.
const SEQUENCE: &str =
    "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG";

pub struct Workload {
    pub batch: Batch,
    pub positions: Vec<[f64; 3]>,
}

impl From<Protein> for Workload {
    fn from(protein: Protein) -> Self {
        Self { batch: protein.forest().to_batch(), positions: protein.positions().to_vec() }
    }
}

impl Workload {
    /// The structure files among `paths` and under them, as one batch.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let is_structure = |path: &Path| {
            let name = path.to_string_lossy();
            [".pdb", ".cif", ".ent"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end))
        };
        let mut members = Vec::new();
        for entry in paths.iter().flat_map(|path| walkdir::WalkDir::new(path).sort_by_file_name()) {
            let path = entry?.into_path();
            if is_structure(&path) {
                members.push(Self::from(Protein::read(path)?));
            }
        }
        anyhow::ensure!(!members.is_empty(), "there is no structure file in {paths:?}");
        Self::join(&members.iter().collect::<Vec<_>>())
    }

    pub fn build(sequence: &str, options: &BuildOptions) -> Result<Self> {
        let chains: [Sequence; 1] = [sequence.parse()?];
        Ok(Protein::build(&chains, options)?.into())
    }

    /// One chain of a protein.
    pub fn chain(residues: usize, options: &BuildOptions) -> Result<Self> {
        Self::build(&SEQUENCE.chars().cycle().take(residues).collect::<String>(), options)
    }

    pub fn join(members: &[&Self]) -> Result<Self> {
        let batch = Batch::new(members.iter().flat_map(|member| member.batch.members()))?;
        let positions = members.iter().flat_map(|member| &member.positions).copied().collect();
        Ok(Self { batch, positions })
    }

    /// The copies share their plans in `batch`, but not in its joined forest.
    pub fn repeated(&self, copies: usize) -> Result<Self> {
        Self::join(&vec![self; copies])
    }

    /// The batch with a separate, unplanned forest for each member.
    pub fn unshared(&self) -> Result<Batch> {
        let copies = self.batch.members().iter().map(|own| own.clone().with_reference_children([]));
        Ok(Batch::new(&copies.collect::<Result<Vec<_>, _>>()?)?)
    }

    pub fn atoms(&self) -> usize {
        self.positions.len()
    }

    pub fn positions<T: Real>(&self) -> Vec<[T; 3]> {
        self.positions.iter().map(|position| position.map(T::from_f64)).collect()
    }

    pub fn internal<T: Real>(&self) -> Result<Vec<[T; 4]>> {
        let mut internal = vec![[T::from_f64(0.0); 4]; self.batch.row_count()];
        Plan::new(&self.batch, &Device::Cpu)?.inverse(&self.positions(), &mut internal)?;
        Ok(internal)
    }
}

/// The largest distance between corresponding points.
pub fn deviation<T: Real>(found: &[[T; 3]], expected: &[[f64; 3]]) -> f64 {
    let distance = |(found, &expected): (&[T; 3], &[f64; 3])| {
        glam::DVec3::from(found.map(T::to_f64)).distance(expected.into())
    };
    found.iter().zip(expected).map(distance).max_by(f64::total_cmp).unwrap_or(0.0)
}
