//! Anisotropic displacements, which turn with their atoms.

use nalgebra::{Matrix3, Vector3};

use super::{Changes, Records};

/// U11, U22, U33, U12, U13 and U23, in square ångströms.
pub type Tensor = [f64; 6];

/// How many atoms before and after an atom, in the file, are searched for its neighbours.
const WINDOW: usize = 40;

/// Ångströms: as far as the atoms two bonds away.
const REACH: f64 = 3.0;

/// Ångströms. Two atoms whose distance changes by less are parts of one rigid body.
const RIGID: f64 = 0.01;

impl Changes<'_> {
    /// The tensors of the atoms that are written, by their indices, rising. Conformers have none.
    pub fn tensors(&self) -> Vec<(usize, Tensor)> {
        let read = match self.now.records() {
            Records::Pdb(carried) if !self.is_ensemble => carried.tensors(),
            Records::Mmcif(carried) if !self.is_ensemble => carried.tensors(self.was.atoms().len()),
            _ => Vec::new(),
        };
        let kept = read.into_iter().filter_map(|(atom, tensor)| Some((self.kept(atom)?, tensor)));
        let mut tensors: Vec<_> =
            kept.map(|(atom, tensor)| (atom, self.turned(atom, tensor))).collect();
        tensors.sort_by_key(|own| own.0);
        tensors.dedup_by_key(|own| own.0);
        tensors
    }

    fn turned(&self, atom: usize, tensor @ [u11, u22, u33, u12, u13, u23]: Tensor) -> Tensor {
        if self.is_still(atom) && self.frame.is_none() {
            return tensor;
        }
        // A water or ion has no axes of its own.
        let whole = || self.frame.map(|frame| frame.rotation.to_rotation_matrix().into_inner());
        let Some(rotation) = self.rotation(atom).or_else(whole) else { return tensor };
        let old = Matrix3::new(u11, u12, u13, u12, u22, u23, u13, u23, u33);
        let new = rotation * old * rotation.transpose();
        [new.m11, new.m22, new.m33, new.m12, new.m13, new.m23].map(|it| (it * 1e4).round() / 1e4)
    }

    /// How an atom has turned, by the two nearest atoms that have moved as one body with it.
    fn rotation(&self, atom: usize) -> Option<Matrix3<f64>> {
        let arms = |from: usize, to: usize| {
            let old = [from, to].map(|it| Vector3::from(self.old_position(it)));
            let new = [from, to].map(|it| Vector3::from(self.positions[it]));
            [old[1] - old[0], new[1] - new[0]]
        };
        let is_rigid = |[old, new]: [Vector3<f64>; 2]| (old.norm() - new.norm()).abs() < RIGID;
        let (atoms, model) = (self.now.atoms(), self.now.models()[self.now.model_of(atom)].atoms());
        let window = atom.saturating_sub(WINDOW).max(model.start)..(atom + WINDOW).min(model.end);
        let mut near: Vec<_> = (window.filter(|&other| atoms[other].coexists_with(&atoms[atom])))
            .map(|other| (other, arms(atom, other)))
            .filter(|&(_, arms)| (0.5..REACH).contains(&arms[0].norm()) && is_rigid(arms))
            .collect();
        near.sort_by(|one, other| one.1[0].norm_squared().total_cmp(&other.1[0].norm_squared()));
        let (&(nearest, first), others) = near.split_first()?;
        let &(_, second) = others.iter().find(|&&(other, second)| {
            is_rigid(arms(nearest, other)) && first[0].cross(&second[0]).norm() > 0.2
        })?;
        let [old, new] = [0, 1].map(|time| {
            let (x, z) = (first[time].normalize(), first[time].cross(&second[time]).normalize());
            Matrix3::from_columns(&[x, z.cross(&x), z])
        });
        Some(new * old.transpose())
    }
}
