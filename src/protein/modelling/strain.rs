//! What moving atoms does to the bonds that the tree leaves out, and to the links that the file declares.

use std::collections::{BTreeMap, HashSet};
use std::f64::consts::PI;
use std::fmt;

use glam::DVec3;
use rayon::prelude::*;

use crate::error::check_length;
use crate::kinematics::Real;
use crate::protein::geometry::{LONGEST_LINK, angle, between_neighbours};
use crate::protein::periodic::Lattice;
use crate::protein::{BondKind, Closure, ClosureKind, Protein};
use crate::{Error, Result};

/// How much a closure bond may change, in ångströms, before it is reported.
const STRETCH: f64 = 0.1;
/// How much an angle at its end may. Proline's phi bends its ring bond and leaves the length alone.
const BEND: f64 = 15.0 * PI / 180.0;

/// A closure bond or declared link that was stretched by over 0.1 Å or bent by over 15°. It displays as
/// a warning.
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
            write!(formatter, "bends by {:.0}°", bend.to_degrees())?;
        } else {
            write!(formatter, "goes from {before:.2} Å to {after:.2} Å")?;
        }
        if closure.kind == ClosureKind::Altloc {
            write!(
                formatter,
                ", as shared atoms follow the first altloc; select one to avoid this"
            )?;
        }
        Ok(())
    }
}

/// A bond's length and the angles at its ends, as the protein has them.
#[derive(Clone, Debug)]
struct Gauge<'a> {
    closure: Closure,
    lattice: Option<&'a Lattice>,
    length: f64,
    /// The far end, the corner and its other neighbour, with their angle.
    corners: Vec<([usize; 3], f64)>,
}

/// A bond's length at other positions, and the largest change of an angle at either end.
#[derive(Clone, Copy, Debug)]
struct Reading {
    length: f64,
    bend: f64,
}

impl<'a> Gauge<'a> {
    fn new(protein: &'a Protein, closure: Closure) -> Self {
        let [first, second] = closure.atoms;
        let atoms = protein.structure().atoms();
        let ends = [[first, second], [second, first]]
            .into_iter()
            .filter(|_| closure.kind != ClosureKind::Contact);
        let corners = ends.flat_map(|[end, corner]| {
            let others = protein.graph().neighbours(corner as u32).map(|other| other as usize);
            let others =
                others.filter(move |&it| it != end && atoms[it].coexists_with(&atoms[end]));
            others.map(move |other| ([end, corner, other], protein.angle([end, corner, other])))
        });
        let lattice = protein.space(first as u32).lattice;
        Self { closure, lattice, length: protein.length(closure.atoms), corners: corners.collect() }
    }

    /// The reading, if it is one of strain.
    fn read<T: Real>(&self, positions: &[[T; 3]]) -> Option<Reading> {
        let at = |atom: usize| DVec3::from(positions[atom].map(T::to_f64));
        let vector = |from, to| between_neighbours(at(to) - at(from), self.lattice);
        let bend = |&([end, corner, other], own): &([usize; 3], f64)| {
            (angle(vector(corner, end), vector(corner, other)) - own).abs()
        };
        let length = vector(self.closure.atoms[0], self.closure.atoms[1]).length();
        let reading = Reading { length, bend: self.corners.iter().map(bend).fold(0.0, f64::max) };
        (self.severity(reading) > 1.0).then_some(reading)
    }

    /// The strain as a multiple of the least that is reported.
    fn severity(&self, reading: Reading) -> f64 {
        ((reading.length - self.length).abs() / STRETCH).max(reading.bend / BEND)
    }

    fn strain(&self, protein: &Protein, Reading { length, bend }: Reading) -> Strain {
        let names = self.closure.atoms.map(|atom| protein.structure().describe_atom(atom));
        Strain { closure: self.closure, before: self.length, after: length, bend, names }
    }
}

impl Protein {
    /// The closure bonds and declared links that moving the atoms to `positions` would strain. A link to
    /// another copy in the crystal is not measured.
    ///
    /// # Errors
    /// Unless there is one position for each atom.
    pub fn strains(&self, positions: &[[f64; 3]]) -> Result<Vec<Strain>> {
        check_length("positions", positions.len(), self.positions().len())?;
        Ok(self.gauges().filter_map(|it| Some(it.strain(self, it.read(positions)?))).collect())
    }

    /// Warnings for `strains`: one each or, if they are in several models, one for all, which gives each
    /// bond where it is worst.
    #[doc(hidden)]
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

    /// The bonds of metals, and the links that the file declares within one copy and that are no bonds.
    pub(crate) fn tethers(&self) -> Vec<Closure> {
        let metals = self.graph().edges().filter(|edge| edge.1 == BondKind::Metal);
        let links = self.structure.links().iter().filter(|link| link.symmetry.is_none());
        let whole = links.filter(|link| self.length(link.atoms) <= LONGEST_LINK);
        let pairs = whole
            .map(|link| link.atoms.map(|atom| atom as u32))
            .filter(|&it| !self.graph().has(it));
        let mut tethers: Vec<_> = (metals.map(|edge| Closure::new(edge.0, ClosureKind::Metal)))
            .chain(pairs.map(|pair| Closure::new(pair, ClosureKind::Contact)))
            .collect();
        tethers.sort_unstable();
        tethers.dedup();
        tethers
    }

    fn gauges(&self) -> impl Iterator<Item = Gauge<'_>> {
        self.closures().iter().copied().chain(self.tethers()).map(|it| Gauge::new(self, it))
    }
}

/// Counts the strained bonds of any number of conformers, a batch at a time.
///
/// ```
/// use kinscan::protein::{Edit, Protein, StrainTally};
///
/// let crambin = Protein::read("data/1crn.cif.gz")?;
/// let psi = "A:20:psi".parse()?;
/// let mut bent = crambin.clone();
/// bent.edit(&[Edit::TurnTorsion(psi, 1.0)])?;
///
/// let mut tally = StrainTally::new(&crambin, crambin.torsion(psi)?.index.as_slice());
/// tally.add(&[crambin.positions(), bent.positions()].concat())?;
/// assert!(tally.warning().unwrap().starts_with("1 of 2 conformers"));
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StrainTally<'a> {
    protein: &'a Protein,
    gauges: Vec<Gauge<'a>>,
    /// For each gauge, how many conformers strain it, and its worst reading.
    counts: Vec<(usize, Option<Reading>)>,
    conformers: usize,
    strained: usize,
}

impl<'a> StrainTally<'a> {
    /// A tally for conformers of `protein` that differ from it only in the internal coordinates at the
    /// flat indices `free`. Bonds that those cannot strain cost nothing.
    pub fn new(protein: &'a Protein, free: &[usize]) -> Self {
        let nodes = protein.forest().node_count();
        let mut is_free = vec![false; nodes];
        free.iter()
            .filter(|&&index| index / 4 < nodes)
            .for_each(|&index| is_free[index / 4] = true);
        let rotates = free.iter().any(|&index| index / 4 >= nodes);
        // The nearest node above each atom that has a free number, if any, names a rigid body.
        let bodies = protein.tree().inherit(|atom, above: Option<Option<u32>>| {
            let is_jump = protein.tree().bonded_parent(atom).is_none();
            if is_free[atom as usize] || (rotates && is_jump) {
                Some(atom)
            } else {
                above.flatten()
            }
        });
        let can_change = |gauge: &Gauge| {
            let mut atoms = gauge.corners.iter().map(|it| it.0[2]).chain(gauge.closure.atoms);
            atoms.any(|atom| bodies[atom] != bodies[gauge.closure.atoms[0]])
        };
        let gauges: Vec<_> = protein.gauges().filter(can_change).collect();
        Self { protein, counts: vec![(0, None); gauges.len()], gauges, conformers: 0, strained: 0 }
    }

    /// Adds conformers, whose positions follow one another.
    ///
    /// # Errors
    /// Unless the positions are whole conformers.
    pub fn add<T: Real>(&mut self, positions: &[[T; 3]]) -> Result<()> {
        let atoms = self.protein.positions().len();
        if !positions.len().is_multiple_of(atoms) {
            let count = positions.len();
            return Err(Error::InvalidInput(format!(
                "{count} positions are not whole conformers of {atoms} atoms"
            )));
        }
        let read = |conformer| {
            Vec::from_iter(
                (0..)
                    .zip(&self.gauges)
                    .filter_map(|(index, it)| Some((index, it.read(conformer)?))),
            )
        };
        for readings in
            positions.par_chunks(atoms).map(read).collect::<Vec<Vec<(usize, Reading)>>>()
        {
            self.conformers += 1;
            self.strained += usize::from(!readings.is_empty());
            for (index, reading) in readings {
                let (gauge, (count, worst)) = (&self.gauges[index], &mut self.counts[index]);
                *count += 1;
                *worst = worst
                    .filter(|&it| gauge.severity(it) >= gauge.severity(reading))
                    .or(Some(reading));
            }
        }
        Ok(())
    }

    /// Each bond that was strained, at its worst, with the number of conformers that strain it. The most
    /// stretched comes first.
    pub fn strains(&self) -> Vec<(Strain, usize)> {
        let counted = self.gauges.iter().zip(&self.counts);
        let mut strains: Vec<_> = counted
            .filter_map(|(gauge, &(count, worst))| {
                Some((gauge.strain(self.protein, worst?), count))
            })
            .collect();
        let stretch = |strain: &Strain| (strain.after - strain.before).abs();
        strains.sort_by(|one, other| stretch(&other.0).total_cmp(&stretch(&one.0)));
        strains
    }

    /// One warning for all the conformers, if any strains a bond.
    pub fn warning(&self) -> Option<String> {
        const MOST_LISTED: usize = 5;
        let strains = self.strains();
        let mut text = format!(
            "{} of {} conformers strain a bond; at their worst:",
            self.strained, self.conformers
        );
        for (strain, count) in strains.iter().take(MOST_LISTED) {
            text += &format!("\n  {strain} (strained in {count})");
        }
        if let more @ 1.. = strains.len().saturating_sub(MOST_LISTED) {
            text += &format!("\n  and {more} more");
        }
        (!strains.is_empty()).then_some(text)
    }
}
