//! What has become of a structure since it was read, and so which of its file's records are still true.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use nalgebra::{Isometry3, Matrix3x4, Matrix4};

use crate::structure::{Name, Structure, Superposition};

/// Ångströms. An atom that is nearer than this to where it was may only have been rounded.
const STILL: f64 = 0.002;

/// The RMSD, in ångströms, within which a helix, strand or binding site is still the same one.
const SAME_SHAPE: f64 = 1.0;

/// The same for two neighbouring CA atoms, which come 0.9 Å nearer from trans to cis.
const SAME_PEPTIDE: f64 = 0.05;

/// A residue's chain, number and insertion code.
pub type Site = (Name, i32, Option<char>);

/// What a record says of the residues that it names.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    /// That they are there, which no move makes false.
    Presence,
    /// The shape of the chain from the first to the second, from the third to the fourth, and so on.
    Fold,
    /// That their backbones, or all of a ligand, are about so placed to each other.
    Contact,
    /// Whether the peptide between them is cis.
    Peptide,
    /// A length, angle or torsion among their atoms.
    Measurement,
    /// Where they are in the crystal.
    Place,
    /// Something that depends on every atom, such as a surface or an energy.
    Whole,
}

pub struct Changes<'a> {
    pub now: &'a Structure,
    /// The structure as it was read. Residues and atoms are counted in this one.
    pub was: &'a Structure,
    /// The positions that are being written, of the atoms of `now`.
    pub positions: &'a [[f64; 3]],
    pub is_selection: bool,
    pub has_moved: bool,
    /// How the structure has moved as a whole, if no part of it has stayed.
    pub frame: Option<Isometry3<f64>>,
    /// Whether `positions` is the first of many conformers. The others will move the same parts, but
    /// perhaps much further, so a part that has changed at all is taken to have lost its shape.
    pub is_ensemble: bool,
    /// The index in `was` of the first model that is written.
    first_model: usize,
    index: OnceCell<Index>,
}

struct Index {
    /// Each atom's index in `now`.
    kept: Vec<Option<u32>>,
    /// The residues at each site of each model's number.
    residues: HashMap<(i32, Site), Vec<usize>>,
    lost_chains: HashSet<Name>,
    lost_models: HashSet<i32>,
}

impl<'a> Changes<'a> {
    pub fn new(now: &'a Structure, positions: &'a [[f64; 3]], is_ensemble: bool) -> Self {
        let was = now.as_read();
        let mut changes = Self {
            now,
            was,
            positions,
            is_selection: was.atoms().len() != now.atoms().len(),
            has_moved: is_ensemble,
            frame: None,
            is_ensemble,
            first_model: 0,
            index: OnceCell::new(),
        };
        changes.first_model = was.model_of(changes.old_index(0));
        changes.has_moved |= !(0..positions.len()).all(|atom| changes.is_still(atom));
        changes.frame = changes.has_moved.then(|| changes.find_frame()).flatten();
        changes
    }

    pub fn are_none(&self) -> bool {
        !self.is_selection && !self.has_moved
    }

    /// The index in `was` of an atom of `now`.
    pub fn old_index(&self, atom: usize) -> usize {
        if std::ptr::eq(self.now, self.was) { atom } else { self.now.index_in_file(atom) }
    }

    /// Where an atom of `now` was.
    pub fn old_position(&self, atom: usize) -> [f64; 3] {
        self.was.positions()[self.old_index(atom)]
    }

    /// Whether an atom of `now` is where it was.
    pub fn is_still(&self, atom: usize) -> bool {
        self.old_position(atom).iter().zip(self.positions[atom]).all(|(a, b)| (a - b).abs() < STILL)
    }

    /// The distance between two atoms of `now`.
    pub fn length(&self, atoms: [usize; 2]) -> f64 {
        let [one, other] = atoms.map(|atom| nalgebra::Vector3::from(self.positions[atom]));
        (other - one).norm()
    }

    fn find_frame(&self) -> Option<Isometry3<f64>> {
        let atoms = self.now.models()[0].atoms();
        let still = atoms.clone().filter(|&atom| self.is_still(atom)).count();
        let old: Vec<_> = atoms.clone().map(|atom| self.old_position(atom)).collect();
        let fit = Superposition::new(&old, &self.positions[atoms]).ok()?;
        // A rigid turn may leave an atom on its axis.
        (still == 0 || (still < old.len() && fit.rmsd() < STILL)).then(|| fit.isometry())
    }

    /// The operator that does in the new frame what `operator` did in the old one.
    pub fn reframe(&self, operator: Matrix3x4<f64>) -> Matrix3x4<f64> {
        let frame = self.frame.unwrap_or_default();
        let mut whole = Matrix4::identity();
        whole.fixed_rows_mut::<3>(0).copy_from(&operator);
        (frame.to_homogeneous() * whole * frame.inverse().to_homogeneous())
            .fixed_rows::<3>(0)
            .into()
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let (was, now) = (self.was, self.now);
            let mut kept = vec![None; was.atoms().len()];
            (0..now.atoms().len()).for_each(|atom| kept[self.old_index(atom)] = Some(atom as u32));
            let models =
                |it: &Structure| HashSet::from_iter(it.models().iter().map(|it| it.number));
            let chains = |it: &Structure| HashSet::from_iter(it.chains().iter().map(|it| it.id));
            let lost_models: HashSet<_> = &models(was) - &models(now);
            let mut residues = HashMap::<_, Vec<_>>::new();
            for model in was.models().iter().filter(|it| !lost_models.contains(&it.number)) {
                for chain in &was.chains()[model.chains()] {
                    for (run, residue) in chain.residues().zip(&was.residues()[chain.residues()]) {
                        let site = (chain.id, residue.number, residue.insertion_code);
                        residues.entry((model.number, site)).or_default().push(run);
                    }
                }
            }
            Index { kept, residues, lost_chains: &chains(was) - &chains(now), lost_models }
        })
    }

    pub fn lacks_chain(&self, id: Name) -> bool {
        self.is_selection && self.index().lost_chains.contains(&id)
    }

    pub fn lacks_model(&self, number: i32) -> bool {
        self.is_selection && self.index().lost_models.contains(&number)
    }

    /// The index in `now` of an atom that was read.
    pub fn kept(&self, atom: usize) -> Option<usize> {
        self.index().kept[atom].map(|atom| atom as usize)
    }

    /// The residue that was at a site, in the model of that number or else in the first that is
    /// written. Of several, it is the one called `name`.
    pub fn residue(&self, model: Option<i32>, site: Site, name: Option<Name>) -> Option<usize> {
        let at = |model| self.index().residues.get(&(model, site));
        let found =
            model.and_then(at).or_else(|| at(self.was.models()[self.first_model].number))?;
        let named = found.iter().find(|&&run| Some(self.was.residues()[run].name) == name);
        named.or(found.first()).copied()
    }

    /// Whether all of a residue's atoms were left out, or all of those with that name and altloc.
    pub fn lacks(&self, residue: usize, name: Option<Name>, altloc: Option<char>) -> bool {
        let mut named = self.was.residues()[residue].atoms().filter(|&atom| {
            let atom = &self.was.atoms()[atom];
            name.is_none_or(|name| atom.name == name)
                && altloc.is_none_or(|it| atom.altloc == Some(it))
        });
        self.is_selection
            && named.clone().next().is_some()
            && named.all(|it| self.kept(it).is_none())
    }

    /// Whether no move has made this claim about these residues false.
    pub fn holds(&self, claim: Claim, residues: &[usize]) -> bool {
        const TRACE: &[&str] = &["CA", "P"];
        const BACKBONE: &[&str] = &["N", "CA", "C", "O"];
        let all = |residue: usize| self.was.residues()[residue].atoms();
        let named = |residue: usize, names: &'static [&str]| {
            all(residue).filter(move |&atom| names.contains(&self.was.atoms()[atom].name.as_str()))
        };
        let each = residues.iter().copied();
        match claim {
            _ if !self.has_moved => true,
            Claim::Presence => true,
            Claim::Whole => false,
            Claim::Place => {
                each.flat_map(all).flat_map(|it| self.kept(it)).all(|it| self.is_still(it))
            }
            Claim::Peptide => self.is_rigid(each.flat_map(|it| named(it, TRACE)), SAME_PEPTIDE),
            Claim::Fold => {
                let ranges = residues.chunks(2).flat_map(|ends| ends[0]..=ends[ends.len() - 1]);
                self.is_rigid(ranges.flat_map(|it| named(it, TRACE)), SAME_SHAPE)
            }
            Claim::Contact => {
                let body = |residue| match Vec::from_iter(named(residue, BACKBONE)) {
                    backbone if backbone.len() >= BACKBONE.len() => backbone,
                    _ => all(residue).collect(),
                };
                self.is_rigid(each.flat_map(body), SAME_SHAPE)
            }
            Claim::Measurement => {
                // One residue's phi and psi reach into its neighbours.
                let mut beside = Vec::new();
                if let [residue] = *residues {
                    beside.extend(
                        residue.checked_sub(1).into_iter().flat_map(|it| named(it, &["C"])),
                    );
                    let next = Some(residue + 1).filter(|&it| it < self.was.residues().len());
                    beside.extend(next.into_iter().flat_map(|it| named(it, &["N"])));
                }
                self.is_rigid(each.flat_map(all).chain(beside), STILL)
            }
        }
    }

    /// Whether those of these atoms that are kept have moved as one body, to within an RMSD.
    fn is_rigid(&self, atoms: impl Iterator<Item = usize>, rmsd: f64) -> bool {
        let atoms: Vec<usize> = atoms.filter_map(|atom| self.kept(atom)).collect();
        if atoms.iter().all(|&atom| self.is_still(atom)) {
            return true;
        }
        let (old, new): (Vec<_>, Vec<_>) =
            atoms.iter().map(|&atom| (self.old_position(atom), self.positions[atom])).unzip();
        let rmsd = if self.is_ensemble { STILL } else { rmsd };
        Superposition::new(&old, &new).is_ok_and(|fit| fit.rmsd() <= rmsd)
    }
}
