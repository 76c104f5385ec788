//! Moving a ligand or a chain as one body, about its centroid.

use glam::{DMat4, DQuat, DVec3};
use nalgebra::Isometry3;

use crate::cuda::Device;
use crate::kinematics::{Dof, Frame, Plan};
use crate::protein::geometry::rotation_vector;
use crate::protein::{Protein, ResidueId};
use crate::{Error, Result};

impl Protein {
    /// The mean position of the heavy atoms of the molecule that has a residue, in the first model with
    /// that residue. [`Edit::Pose`](crate::protein::Edit::Pose) turns the molecule about this point.
    ///
    /// # Errors
    /// If there is no such residue, or it is a ligand that is bonded to a chain.
    pub fn centroid(&self, residue: ResidueId) -> Result<[f64; 3]> {
        let top = self.top_of_molecule(self.find_residue(residue)?[0])?;
        Ok(self.centroids(&[top], |atom| self.positions()[atom].into())[0].into())
    }

    /// The root or jump that places the molecule that has `residue`.
    fn top_of_molecule(&self, residue: usize) -> Result<usize> {
        let (chemistry, tree) = (self.chemistry(), self.tree());
        let mut top = self.structure.residues()[residue].atoms().start as u32;
        while let Some(parent) = self.forest().joint(top as usize).parent().map(|it| it as u32) {
            // A molecule goes on across its own jumps: to a counter-ion, or over a chain's gap.
            let is_gap = self.topology.usual_tree.parents[top as usize] == parent;
            if tree.bonded_parent(top).is_none() && !is_gap {
                break;
            }
            top = parent;
        }
        if chemistry.role_of(top).polymer && !chemistry.roles[residue].polymer {
            return Err(Error::InvalidInput(format!(
                "{} is bonded to a chain, so it has no pose of its own; turn its torsions",
                self.describe_residue(residue)
            )));
        }
        Ok(top as usize)
    }

    /// The centroid of what hangs from each of the rising atoms `tops`.
    fn centroids(&self, tops: &[usize], position: impl Fn(usize) -> DVec3) -> Vec<DVec3> {
        let owners = self.tree().inherit(|atom, above: Option<Option<usize>>| {
            let is_own = self.tree().bonded_parent(atom).is_some()
                || self.topology.usual_tree.parents[atom as usize]
                    == self.tree().parents[atom as usize];
            tops.binary_search(&(atom as usize)).ok().or(above.flatten().filter(|_| is_own))
        });
        let mut sums = vec![(DVec3::ZERO, 0.0); tops.len()];
        for (atom, owner) in owners.into_iter().enumerate() {
            let counts =
                |&owner: &usize| tops[owner] == atom || !self.chemistry().is_hydrogen(atom as u32);
            if let Some((sum, count)) = owner.filter(counts).map(|owner| &mut sums[owner]) {
                (*sum, *count) = (*sum + position(atom), *count + 1.0);
            }
        }
        sums.into_iter().map(|(sum, count)| sum / count).collect()
    }

    /// Changes `internal` so that the molecule makes `motion` about its centroid there, in every model.
    pub(super) fn pose(
        &self,
        residue: ResidueId,
        motion: &Isometry3<f64>,
        internal: &mut [[f64; 4]],
    ) -> Result<()> {
        let shift = DVec3::from_slice(motion.translation.vector.as_slice());
        let rotation = DQuat::from_slice(motion.rotation.coords.as_slice());
        if !(shift.is_finite() && rotation.is_finite()) {
            return Err(Error::InvalidInput("a pose must be finite".into()));
        }
        let residues = self.find_residue(residue)?;
        let tops =
            residues.into_iter().map(|it| self.top_of_molecule(it)).collect::<Result<Vec<_>>>()?;
        let (forest, mut frames) = (self.forest(), vec![Frame::default(); self.positions().len()]);
        Plan::new(forest, &Device::Cpu)?.frames(internal, &mut frames)?;
        let frame = |atom: usize| DMat4::from_cols_array_2d(&frames[atom].columns);
        for (&top, centroid) in
            tops.iter().zip(self.centroids(&tops, |it| frames[it].position().into()))
        {
            let motion =
                DMat4::from_rotation_translation(rotation, centroid + shift - rotation * centroid);
            let parent = forest.joint(top).parent().map_or(DMat4::IDENTITY, frame);
            let jump = parent.inverse() * motion * frame(top);
            let row = forest.index(top, Dof::RotationX).expect("a root or jump has a rotation") / 4;
            jump.w_axis.truncate().write_to_slice(&mut internal[top]);
            rotation_vector(DQuat::from_mat4(&jump).normalize()).write_to_slice(&mut internal[row]);
        }
        Ok(())
    }
}
