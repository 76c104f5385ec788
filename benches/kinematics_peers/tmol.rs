//! Times tmol's operators on the same atoms, through `benches/peers/tmol_peer.py`.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::timing::Times;
use crate::workloads::Workload;

pub struct Tmol {
    peers: Option<PathBuf>,
    batch: TempDir,
}

impl Tmol {
    pub fn new(peers: Option<PathBuf>, workload: &Workload) -> Result<Self> {
        let batch = TempDir::new()?;
        let parents = workload
            .batch
            .forest()
            .joints()
            .map(|joint| joint.parent().map_or(-1, |own| own as i64));
        let parents: Vec<_> = parents.collect();
        std::fs::write(batch.path().join("parents.i64"), bytemuck::cast_slice(&parents))?;
        std::fs::write(
            batch.path().join("positions.f64"),
            bytemuck::cast_slice(&workload.positions),
        )?;
        Ok(Self { peers, batch })
    }

    /// The times in `f32` and then in `f64`, for each number of copies. None without the peers.
    pub fn time(&self, device: &str, copies: &[usize]) -> Result<Vec<Times>> {
        let Some(peers) = &self.peers else { return Ok(Vec::new()) };
        let output = Command::new("python3")
            .arg("benches/peers/tmol_peer.py")
            .args([peers, self.batch.path()])
            .arg(device)
            .args(copies.iter().map(usize::to_string))
            .stderr(Stdio::inherit())
            .output()
            .context("running python3")?;
        ensure!(output.status.success(), "tmol_peer.py failed");
        let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        Ok(lines.collect::<Result<_, _>>()?)
    }
}
