//! The numbers that a mask frees, with each named torsion as its own value in any tree.

use glam::{DQuat, DVec3};

use crate::Result;
use crate::cuda::Device;
use crate::kinematics::{Dof, Ensemble, Forest, Joint, Real};
use crate::protein::geometry::{rotation_vector, wrap};
use crate::protein::{MoveMask, Protein, Torsion};

/// The numbers that a mask frees in a protein, and all that an ensemble of its conformers is made from.
///
/// A conformer is one value for each free number. A named torsion's value is the torsion itself, as
/// [`Protein::torsion`] measures it, whichever way the tree runs. Each altloc has a value of its own.
///
/// ```
/// use kinscan::cuda::Device;
/// use kinscan::protein::{FoldTree, MoveMask, Protein};
///
/// let mut protein = Protein::read("data/1ubq.pdb.gz")?.with_tree(&FoldTree::new().root("A:40".parse()?))?;
/// let chi1 = "A:11:chi1".parse()?;
/// let free = protein.free_coordinates(&MoveMask::new().free_torsion(chi1))?;
/// assert_eq!(free.names(), ["A:11:chi1"]);
///
/// free.ensemble::<f64>(&Device::Cpu)?.forward(&[1.0], protein.positions_mut())?;
/// assert!((protein.torsion(chi1)?.value - 1.0).abs() < 1e-9);
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FreeCoordinates {
    protein: Protein,
    base: Vec<[f64; 4]>,
    indices: Vec<usize>,
    torsions: Vec<Option<Torsion>>,
}

impl Protein {
    /// The numbers that `mask` frees, in the order of [`free_indices`](Self::free_indices).
    ///
    /// # Errors
    /// As `free_indices`.
    pub fn free_coordinates(&self, mask: &MoveMask) -> Result<FreeCoordinates> {
        let indices = self.free_indices(mask)?;
        let torsions = self.free_torsions(mask, &indices)?;
        // A node's torsion turns all its children. So it can be given any value if they are turned back.
        let (forest, mut base) = (self.forest(), self.internal());
        let mut turns = vec![0.0; forest.node_count()];
        for (torsion, &index) in torsions.iter().zip(&indices) {
            if let Some(torsion) = torsion.filter(|it| self.torsion_place(it).is_none()) {
                let own = std::mem::replace(&mut base.as_flattened_mut()[index], torsion.value);
                turns[index / 4] = own - torsion.value;
            }
        }
        for (node, joint) in forest.joints().enumerate() {
            if let Some(turn) = joint.parent().map(|parent| turns[parent]).filter(|&it| it != 0.0) {
                turn_about_parent(forest, node, turn, base.as_flattened_mut());
            }
        }
        Ok(FreeCoordinates { protein: self.clone(), base, indices, torsions })
    }
}

fn turn_about_parent(forest: &Forest, node: usize, turn: f64, numbers: &mut [f64]) {
    let place = |dof| forest.index(node, dof).expect("the joint has this number");
    if let Joint::Bond(_) = forest.joint(node) {
        numbers[place(Dof::Offset)] = wrap(numbers[place(Dof::Offset)] + turn);
        return;
    }
    let rotation = DQuat::from_rotation_x(turn);
    let translation = &mut numbers[place(Dof::TranslationX)..];
    (rotation * DVec3::from_slice(translation)).write_to_slice(translation);
    let own = &mut numbers[place(Dof::RotationX)..];
    rotation_vector(rotation * DQuat::from_scaled_axis(DVec3::from_slice(own))).write_to_slice(own);
}

impl FreeCoordinates {
    /// An ensemble that takes these numbers, and gives gradients with respect to them.
    ///
    /// # Errors
    /// As [`Ensemble::new`].
    pub fn ensemble<T: Real>(&self, device: &Device) -> Result<Ensemble<T>> {
        let base: Vec<_> = self.base.iter().map(|row| row.map(T::from_f64)).collect();
        Ensemble::new(self.protein.forest(), &base, &self.indices, device)
    }

    /// The protein's own values, which give its own positions back.
    pub fn values(&self) -> Vec<f64> {
        self.indices.iter().map(|&index| self.base.as_flattened()[index]).collect()
    }

    /// For each number, the named torsion that it is, if any.
    pub fn torsions(&self) -> &[Option<Torsion>] {
        &self.torsions
    }

    /// Each number's name: `A:30:psi` or `B:902:C1-C2-C3-C4` for a torsion, and `A:30:ILE:CA:length` for any other.
    /// A torsion's further altlocs add their letter, as in `A:30:chi1.B`. If there are several models,
    /// ` of model 2` follows the torsion or the atom.
    pub fn names(&self) -> Vec<String> {
        let (protein, structure, forest) =
            (&self.protein, self.protein.structure(), self.protein.forest());
        let jumps = forest.joints().enumerate().filter(|it| !matches!(it.1, Joint::Bond(_)));
        let jumps: Vec<usize> = jumps.map(|it| it.0).collect();
        let name = |(torsion, &index): (&Option<Torsion>, &usize)| {
            let Some(torsion) = torsion else {
                let (row, column) = (index / 4, index % 4);
                let (node, what) = match row.checked_sub(forest.node_count()) {
                    Some(jump) => (jumps[jump], ["rotation_x", "rotation_y", "rotation_z"][column]),
                    None if jumps.binary_search(&row).is_ok() => (row, ["x", "y", "z"][column]),
                    None => (row, ["length", "angle", "torsion", "offset"][column]),
                };
                return format!("{}:{what}", structure.describe_atom(node));
            };
            let mut name = protein.torsion_id(torsion).to_string();
            let first_type = protein.chemistry().roles[torsion.residue].first_type as usize;
            if protein.conformers(first_type, torsion.name).next().map(|it| it.atoms)
                != Some(torsion.atoms)
            {
                let altloc =
                    torsion.atoms[1..3].iter().find_map(|&it| structure.atoms()[it].altloc);
                name.extend(altloc.map(|altloc| format!(".{altloc}")));
            }
            if let models @ [_, _, ..] = structure.models() {
                name += &format!(" of model {}", models[protein.model_of(torsion.residue)].number);
            }
            name
        };
        self.torsions.iter().zip(&self.indices).map(name).collect()
    }

    /// Internal coordinates that give the protein's positions, and hold the [`values`](Self::values) at
    /// the [`indices`](Self::indices). A [`CudaEnsemble`](crate::kinematics::CudaEnsemble) takes these two.
    pub fn base(&self) -> &[[f64; 4]] {
        &self.base
    }

    /// The flat indices of the free numbers, in rising order.
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }
}
