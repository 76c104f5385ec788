//! Changing torsions, lengths, angles and jumps.

use std::f64::consts::PI;

use nalgebra::{Isometry3, Vector3};

use crate::cuda::Device;
use crate::kinematics::{Dof, Plan};
use crate::protein::geometry::{Space, wrap};
use crate::protein::{
    Closure, ClosureKind, Protein, ResidueId, Strain, Torsion, TorsionId, TorsionName,
};
use crate::{Error, Result};

/// The columns of a bonded node's row.
const LENGTH: usize = 0;
const ANGLE: usize = 1;
const TORSION: usize = 2;
const OFFSET: usize = 3;

/// One change to a protein. Angles are in radians, and atoms are indices into the structure's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Edit {
    /// Gives a torsion this value, in every model. That is its first altloc's value; the others turn
    /// by as much, and so stay distinct.
    SetTorsion(TorsionId, f64),
    /// Turns a torsion by this much, in every model and altloc.
    TurnTorsion(TorsionId, f64),
    /// As `SetTorsion`, for the one residue with this index.
    SetResidueTorsion(usize, TorsionName, f64),
    /// Gives a bond of the tree this length.
    SetLength([usize; 2], f64),
    /// Gives the angle between two bonds of the tree this value.
    SetAngle([usize; 3], f64),
    /// Gives a root or a jump's end this transform from its parent's frame: see [`Protein::jump`].
    SetJump(usize, Isometry3<f64>),
    /// Moves the molecule that has this residue as one body, in every model. It turns about its
    /// [centroid](Protein::centroid) by the transform's rotation, and then shifts by its translation.
    Pose(ResidueId, Isometry3<f64>),
}

impl Protein {
    /// Makes the edits in order. What lies beyond each in the tree follows, and every other atom keeps
    /// its exact position. Returns the closure bonds and declared links that were strained.
    ///
    /// No number changes but those that are named, so the opposite edits give the positions back.
    ///
    /// ```
    /// use kinscan::protein::{Edit, Protein};
    ///
    /// let mut protein = Protein::read("data/1crn.cif.gz")?;
    /// let strains = protein.edit(&[Edit::TurnTorsion("A:20:psi".parse()?, 1.0)])?;
    /// assert_eq!(strains.len(), 3); // The disulfides.
    /// # Ok::<(), kinscan::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a value is out of range, or an edit names something that is undefined or that the tree cannot
    /// change. The protein is then as it was.
    pub fn edit(&mut self, edits: &[Edit]) -> Result<Vec<Strain>> {
        let (positions, strains) = self.edited(edits)?;
        self.move_to(&positions);
        Ok(strains)
    }

    /// As [`edit`](Self::edit), but refuses to strain a closure bond or a declared link.
    ///
    /// # Errors
    /// As `edit`, and with a list of the bonds that would be strained.
    pub fn edit_strictly(&mut self, edits: &[Edit]) -> Result<()> {
        let (positions, strains) = self.edited(edits)?;
        self.refuse_strains("edit", &strains)?;
        self.move_to(&positions);
        Ok(())
    }

    pub(super) fn refuse_strains(&self, action: &str, strains: &[Strain]) -> Result<()> {
        let count @ 1.. = strains.len() else { return Ok(()) };
        let bonds = if count == 1 { "bond" } else { "bonds" };
        let list: String =
            self.describe_strains(strains).iter().map(|text| format!("\n  {text}")).collect();
        Err(Error::InvalidInput(format!(
            "a strict {action} may strain no bond, and this one strains {count} {bonds}:{list}"
        )))
    }

    /// Takes new `positions` of whole molecules. An atom that a box had wrapped is shifted as it was.
    fn move_to(&mut self, positions: &[[f64; 3]]) {
        let old = self.positions().to_vec();
        for ((listed, old), new) in self.listed_mut().iter_mut().zip(old).zip(positions) {
            if old != *new {
                *listed = std::array::from_fn(|axis| new[axis] + (listed[axis] - old[axis]));
            }
        }
        self.topology.declare(&mut self.structure);
    }

    /// The transform from the frame of a jump's parent, or from the origin for a root, to the atom's.
    ///
    /// # Errors
    /// Unless the atom is a root or the end of a jump.
    pub fn jump(&self, atom: usize) -> Result<Isometry3<f64>> {
        let rows = [atom, self.jump_row(atom)?];
        let internal = self.internal();
        let [translation, rotation] = rows.map(|row| Vector3::from_row_slice(&internal[row][..3]));
        Ok(Isometry3::new(translation, rotation))
    }

    /// The flat index of the number that turns a torsion.
    pub(in crate::protein) fn turning_index(&self, torsion: &Torsion) -> Result<usize> {
        torsion.index.ok_or_else(|| self.cut_error(torsion, "is about", 1))
    }

    fn cut_error(&self, torsion: &Torsion, relation: &str, bond: usize) -> Error {
        let [first, second] =
            [bond, bond + 1].map(|place| self.structure.describe_atom(torsion.atoms[place]));
        Error::InvalidInput(format!(
            "{} of {} {relation} the bond {first} to {second}, where the tree is cut, so no \
             internal coordinate sets it",
            torsion.name,
            self.describe_residue(torsion.residue),
        ))
    }

    /// The positions after the edits, and what they strain.
    fn edited(&self, edits: &[Edit]) -> Result<(Vec<[f64; 3]>, Vec<Strain>)> {
        let before = self.internal();
        let mut editor = Editor {
            protein: self,
            internal: before.clone(),
            before: &before,
            across_links: Vec::new(),
        };
        edits.iter().try_for_each(|edit| editor.apply(edit))?;
        let Editor { internal: after, across_links, .. } = editor;
        // Whether each atom moves, and whether its children do: a torsion leaves its own atom be.
        let motion = self.tree().inherit(|atom, parent: Option<[bool; 2]>| {
            let atom = atom as usize;
            let changed = |column: usize| before[atom][column] != after[atom][column];
            let (shifted, turned) = match self.rotation_row(atom) {
                Some(row) => ((0..3).any(changed), before[row] != after[row]),
                None => ([LENGTH, ANGLE, OFFSET].into_iter().any(changed), changed(TORSION)),
            };
            let moves = shifted || parent.is_some_and(|[_, carries]| carries);
            [moves, moves || turned]
        });
        let mut positions = vec![[0.0; 3]; motion.len()];
        Plan::new(self.forest(), &Device::Cpu)?.forward(&after, &mut positions)?;
        for ((position, own), [moves, _]) in positions.iter_mut().zip(self.positions()).zip(motion)
        {
            *position = if moves { *position } else { *own };
        }
        // A torsion across a head-to-tail bond changes only if other edits carry the far atom round.
        for (torsion, bond, index) in across_links {
            let atoms = torsion.atoms.map(|atom| atom as u32);
            let value = Space { positions: &positions, ..self.space(atoms[0]) }.dihedral(atoms);
            let turn = after.as_flattened()[index] - before.as_flattened()[index];
            if wrap(value - torsion.value).abs() < 1e-3 * wrap(turn).abs() - 1e-9 {
                return Err(self.cut_error(&torsion, "is measured across", bond));
            }
        }
        let strains = self.strains(&positions)?;
        Ok((positions, strains))
    }

    fn rotation_row(&self, atom: usize) -> Option<usize> {
        self.forest().index(atom, Dof::RotationX).map(|index| index / 4)
    }

    /// As `rotation_row`, for an atom that a caller has named.
    fn jump_row(&self, atom: usize) -> Result<usize> {
        self.check_atoms(&[atom])?;
        self.rotation_row(atom).ok_or_else(|| {
            let name = self.structure.describe_atom(atom);
            Error::InvalidInput(format!("{name} hangs from a bond, and is no root or jump"))
        })
    }

    pub(in crate::protein) fn check_atoms(&self, atoms: &[usize]) -> Result<()> {
        let count = self.positions().len();
        match atoms.iter().find(|&&atom| atom >= count) {
            Some(atom) => {
                Err(Error::InvalidInput(format!("there is no atom {atom} among {count}")))
            }
            None => Ok(()),
        }
    }

    /// Whichever of two atoms hangs from the other.
    fn tree_bond(&self, [first, second]: [usize; 2]) -> Result<usize> {
        self.check_atoms(&[first, second])?;
        let child = self.tree().child_of_bond(first as u32, second as u32);
        child.map(|child| child as usize).ok_or_else(|| {
            let [first, second] = [first, second].map(|atom| self.structure.describe_atom(atom));
            Error::InvalidInput(format!("{first} to {second} is not a bond of the tree"))
        })
    }
}

/// Internal coordinates under edit.
struct Editor<'a> {
    protein: &'a Protein,
    before: &'a [[f64; 4]],
    internal: Vec<[f64; 4]>,
    /// Each edited torsion that has an outer bond which closes a link, that bond's place, and its index.
    across_links: Vec<(Torsion, usize, usize)>,
}

fn require(holds: bool, what: &str, value: f64) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::InvalidInput(format!("{what}, and {value} is not"))) }
}

impl Editor<'_> {
    fn apply(&mut self, edit: &Edit) -> Result<()> {
        let protein = self.protein;
        match *edit {
            Edit::SetTorsion(id, value) | Edit::TurnTorsion(id, value) => {
                let relative = matches!(edit, Edit::TurnTorsion(..));
                for residue in protein.find_residue(id.residue)? {
                    self.turn(residue, id.name, value, relative)?;
                }
            }
            Edit::SetResidueTorsion(residue, name, value) => {
                if residue >= protein.structure.residues().len() {
                    return Err(Error::InvalidInput(format!("no residue has the index {residue}")));
                }
                self.turn(residue, name, value, false)?;
            }
            Edit::SetLength(atoms, length) => {
                require(length > 0.0 && length.is_finite(), "a length must be positive", length)?;
                self.internal[protein.tree_bond(atoms)?][LENGTH] = length;
            }
            Edit::SetAngle(atoms, angle) => self.set_angle(atoms, angle)?,
            Edit::Pose(id, motion) => protein.pose(id, &motion, &mut self.internal)?,
            Edit::SetJump(atom, transform) => {
                let rows = [atom, protein.jump_row(atom)?];
                let vectors = [transform.translation.vector, transform.rotation.scaled_axis()];
                for (row, vector) in rows.into_iter().zip(vectors) {
                    require(vector.sum().is_finite(), "a jump must be finite", vector.sum())?;
                    self.internal[row] = [vector.x, vector.y, vector.z, 0.0];
                }
            }
        }
        Ok(())
    }

    fn turn(
        &mut self,
        residue: usize,
        name: TorsionName,
        value: f64,
        relative: bool,
    ) -> Result<()> {
        require(value.is_finite(), "a torsion must be finite", value)?;
        let protein = self.protein;
        let first = protein.first_conformer(residue, name)?;
        let index = protein.turning_index(&first)?;
        // An outer atom across a cut would not follow. One that closes a ring or an altloc does.
        for bond in [0, 2] {
            let atoms = [bond, bond + 1].map(|place| first.atoms[place] as u32);
            let is = |kind| protein.closures().binary_search(&Closure::new(atoms, kind)).is_ok();
            if is(ClosureKind::Cut) {
                return Err(protein.cut_error(&first, "is measured across", bond));
            }
            // Four atoms may also run across a disulfide, or round a ring the other way than the tree.
            let is_any =
                name.column().is_none() && (is(ClosureKind::Disulfide) || is(ClosureKind::Ring));
            self.across_links
                .extend((is(ClosureKind::Link) || is_any).then_some((first, bond, index)));
        }
        let is_straight =
            |atoms: &[usize]| protein.angle([atoms[0], atoms[1], atoms[2]]).sin() < 1e-6;
        if !relative && name.column().is_none() && first.atoms.windows(3).any(is_straight) {
            let id = protein.torsion_id(&first);
            return Err(Error::InvalidInput(format!(
                "{id} has no value, since three of its atoms are in line"
            )));
        }
        let numbers = self.internal.as_flattened_mut();
        let turned_so_far = numbers[index] - self.before.as_flattened()[index];
        let turn = wrap(if relative { value } else { value - first.value - turned_so_far });
        for index in protein.conformers(residue, name).filter_map(|torsion| torsion.index) {
            numbers[index] += turn;
        }
        Ok(())
    }

    fn set_angle(&mut self, [first, corner, last]: [usize; 3], angle: f64) -> Result<()> {
        require((0.0..=PI).contains(&angle), "an angle must be from 0 to π", angle)?;
        let [one, other] =
            [self.protein.tree_bond([first, corner])?, self.protein.tree_bond([corner, last])?];
        if first == last {
            return Err(Error::InvalidInput("an angle needs three different atoms".into()));
        }
        if one == corner || other == corner {
            self.internal[if one == corner { other } else { one }][ANGLE] = angle;
            return Ok(());
        }
        // Both hang from the corner. One swings about the corner's axis, which keeps the other angles
        // there; the reference child stays, since torsions are measured to it.
        let swap = self.protein.forest().reference_child(corner) == Some(other);
        let [fixed, swung] = if swap { [other, one] } else { [one, other] };
        let [a, b] = [fixed, swung].map(|atom| self.internal[atom][ANGLE]);
        let apart = wrap(self.internal[swung][OFFSET] - self.internal[fixed][OFFSET]);
        if self.protein.rotation_row(corner).is_some() && a.sin().abs() < 1e-9 {
            // A root's or jump's axis is the bond to its reference child.
            self.internal[swung][ANGLE] = if a.cos() > 0.0 { angle } else { PI - angle };
            return Ok(());
        }
        let cosine = (angle.cos() - a.cos() * b.cos()) / (a.sin() * b.sin());
        let reachable =
            "an angle between two branches must be reachable with their other angles kept";
        require(cosine.abs() <= 1.0, reachable, angle)?;
        self.internal[swung][OFFSET] += cosine.acos().copysign(apart) - apart;
        Ok(())
    }
}
