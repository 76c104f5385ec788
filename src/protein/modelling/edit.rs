//! Changing torsions, lengths, angles and jumps, and reporting the closure bonds that this strains.

use std::collections::{BTreeMap, HashSet};
use std::f64::consts::PI;
use std::fmt;

use nalgebra::{Isometry3, Vector3};

use crate::cuda::Device;
use crate::kinematics::{Dof, Plan};
use crate::protein::geometry::{Space, wrap};
use crate::protein::{Closure, ClosureKind, Protein, Torsion, TorsionId, TorsionName};
use crate::{Error, Result};

/// The columns of a bonded node's row.
const LENGTH: usize = 0;
const ANGLE: usize = 1;
const TORSION: usize = 2;
const OFFSET: usize = 3;

/// How much a closure bond may change, in ångströms, before it is reported.
const STRETCH: f64 = 0.1;
/// How much an angle at its end may. Proline's phi bends its ring bond and leaves the length alone.
const BEND: f64 = 15.0 * PI / 180.0;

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
}

/// A closure bond that an edit stretched by over 0.1 Å or bent by over 15°. It displays as a warning.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Strain {
    /// The bond.
    pub closure: Closure,
    /// Its length before the edit, in ångströms.
    pub before: f64,
    /// Its length after.
    pub after: f64,
    /// The largest change of a bond angle at either end, in radians.
    pub bend: f64,
    names: [String; 2],
}

impl fmt::Display for Strain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { closure, before, after, bend, names: [first, second] } = self;
        write!(formatter, "the {} {first} to {second} ", closure.kind)?;
        if (after - before).abs() <= STRETCH {
            write!(formatter, "bends by {:.0}° and ", bend.to_degrees())?;
        }
        write!(formatter, "goes from {before:.2} Å to {after:.2} Å")?;
        if closure.kind == ClosureKind::Altloc {
            write!(
                formatter,
                ", as shared atoms follow the first altloc; select one to avoid this"
            )?;
        }
        Ok(())
    }
}

impl Protein {
    /// Makes the edits in order. What lies beyond each in the tree follows, and every other atom keeps
    /// its exact position. Returns the closure bonds that were strained.
    ///
    /// Where a further altloc would miss the chain that it rejoins by over 0.1 Å, its own torsions
    /// beyond the edited one give way to keep it attached.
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
        let positions = self.edited(edits)?;
        let strains = self.strains(&positions)?;
        self.positions_mut().copy_from_slice(&positions);
        Ok(strains)
    }

    /// As [`edit`](Self::edit), but refuses to strain a closure bond.
    ///
    /// # Errors
    /// As `edit`, and with a list of the bonds that would be strained.
    pub fn edit_strictly(&mut self, edits: &[Edit]) -> Result<()> {
        let positions = self.edited(edits)?;
        let strains = self.strains(&positions)?;
        if let count @ 1.. = strains.len() {
            let bonds = if count == 1 { "bond" } else { "bonds" };
            let list: String =
                self.describe_strains(&strains).iter().map(|text| format!("\n  {text}")).collect();
            return Err(Error::InvalidInput(format!(
                "a strict edit may strain no bond, and this one strains {count} {bonds}:{list}"
            )));
        }
        self.positions_mut().copy_from_slice(&positions);
        Ok(())
    }

    /// Warnings for `strains`: one each or, if they are in several models, one for all, which gives each
    /// bond where it is worst.
    pub fn describe_strains(&self, strains: &[Strain]) -> Vec<String> {
        let structure = self.structure();
        let models = strains.iter().map(|strain| structure.model_of(strain.closure.atoms[0]));
        let models = models.collect::<HashSet<_>>().len();
        if models < 2 {
            return strains.iter().map(Strain::to_string).collect();
        }
        let label = |atom: usize| {
            let own = structure.atoms()[atom];
            (self.residue_id(structure.residue_of(atom)), own.name, own.altloc)
        };
        let size = |strain: &Strain| (strain.after - strain.before).abs();
        let mut worst = BTreeMap::new();
        for strain in strains {
            let known = worst.entry(strain.closure.atoms.map(label)).or_insert(strain);
            *known = if size(strain) > size(known) { strain } else { known };
        }
        let list: String = worst.values().map(|strain| format!("\n  {strain}")).collect();
        vec![format!("bonds are strained in {models} models; at their worst:{list}")]
    }

    /// The closure bonds that moving the atoms to `positions` would strain.
    ///
    /// # Errors
    /// Unless there is one position for each atom.
    pub fn strains(&self, positions: &[[f64; 3]]) -> Result<Vec<Strain>> {
        crate::error::check_length("positions", positions.len(), self.positions().len())?;
        let (old, new) = (self.space(), Space { positions, ..self.space() });
        let strain = |&closure: &Closure| {
            let [first, second] = closure.ends();
            let corners =
                [[first, second], [second, first]].into_iter().flat_map(|[end, corner]| {
                    let atom = |index: u32| &self.structure.atoms()[index as usize];
                    let others = self.graph().neighbours(corner);
                    others
                        .filter(move |&other| other != end && atom(other).coexists_with(atom(end)))
                        .map(move |other| [end, corner, other])
                });
            let bend = corners.map(|atoms| (new.angle(atoms) - old.angle(atoms)).abs());
            let bend = bend.fold(0.0, f64::max);
            let [before, after] = [old, new].map(|space| space.distance(first, second));
            ((after - before).abs() > STRETCH || bend > BEND).then(|| {
                let names = closure.atoms.map(|atom| self.structure.describe_atom(atom));
                Strain { closure, before, after, bend, names }
            })
        };
        Ok(self.closures.iter().filter_map(strain).collect())
    }

    /// The transform from the frame of a jump's parent, or from the origin for a root, to the atom's.
    ///
    /// # Errors
    /// Unless the atom is a root or the end of a jump.
    pub fn jump(&self, atom: usize) -> Result<Isometry3<f64>> {
        let rows = [atom, self.jump_row(atom)?];
        let internal = self.inverse(&self.whole_positions());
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

    fn edited(&self, edits: &[Edit]) -> Result<Vec<[f64; 3]>> {
        let whole = self.whole_positions();
        let before = self.inverse(&whole);
        let mut editor = Editor { protein: self, internal: before.clone(), before: &before };
        edits.iter().try_for_each(|edit| editor.apply(edit))?;
        let mut after = editor.internal;
        // Whether each atom moves, and whether its children do: a torsion leaves its own atom be.
        let motion = self.tree.inherit(|atom, parent: Option<[bool; 2]>| {
            let atom = atom as usize;
            let changed = |column: usize| before[atom][column] != after[atom][column];
            let (shifted, turned) = match self.rotation_row(atom) {
                Some(row) => ((0..3).any(changed), before[row] != after[row]),
                None => ([LENGTH, ANGLE, OFFSET].into_iter().any(changed), changed(TORSION)),
            };
            let moves = shifted || parent.is_some_and(|[_, carries]| carries);
            [moves, moves || turned]
        });
        let mut positions = vec![[0.0; 3]; whole.len()];
        let mut plan = Plan::new(&self.forest, &Device::Cpu)?;
        plan.forward(&after, &mut positions)?;
        let spaces = [&*whole, &positions].map(|positions| Space { positions, lattice: None });
        // A torsion that was edited keeps what it was given.
        let is_free =
            |atom: usize| motion[atom][1] && before[atom][TORSION] == after[atom][TORSION];
        let turns = self.rejoin_altlocs(spaces, STRETCH, |atom| is_free(atom as usize));
        if !turns.is_empty() {
            turns.iter().for_each(|&(atom, turn)| after[atom as usize][TORSION] += turn);
            plan.forward(&after, &mut positions)?;
        }
        for (atom, position) in positions.iter_mut().enumerate() {
            let listed = self.positions()[atom];
            // An atom that was wrapped into a box is shifted as it was.
            let moved = |axis: usize| position[axis] + (listed[axis] - whole[atom][axis]);
            *position = if motion[atom][0] { std::array::from_fn(moved) } else { listed };
        }
        Ok(positions)
    }

    fn rotation_row(&self, atom: usize) -> Option<usize> {
        self.forest.index(atom, Dof::RotationX).map(|index| index / 4)
    }

    /// As `rotation_row`, for an atom that a caller has named.
    fn jump_row(&self, atom: usize) -> Result<usize> {
        self.check_atoms(&[atom])?;
        self.rotation_row(atom).ok_or_else(|| {
            let name = self.structure.describe_atom(atom);
            Error::InvalidInput(format!("{name} hangs from a bond, and is no root or jump"))
        })
    }

    fn check_atoms(&self, atoms: &[usize]) -> Result<()> {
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
        let child = self.tree.child_of_bond(first as u32, second as u32);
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
            if protein.closures.binary_search(&Closure::new(atoms, ClosureKind::Cut)).is_ok() {
                return Err(protein.cut_error(&first, "is measured across", bond));
            }
        }
        let numbers = self.internal.as_flattened_mut();
        let turned_so_far = numbers[index] - self.before.as_flattened()[index];
        let turn = wrap(if relative { value } else { value - first.value - turned_so_far });
        for index in protein.torsion_altlocs(residue, name).filter_map(|torsion| torsion.index) {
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
        let swap = self.protein.forest.reference_child(corner) == Some(other);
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
