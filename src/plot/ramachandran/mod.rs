//! The Ramachandran plot: phi against psi, for a few residues or for millions.

mod axes;
mod contours;
mod density;
mod outliers;
mod scatter;

use std::io::Write;

use crate::protein::chemistry::priors;
use crate::protein::{Protein, TorsionName};
use crate::{Error, Result};
use density::Histogram;
use outliers::Outlier;

/// Past this many residues, markers would hide one another.
const MOST_MARKERS: usize = 3000;

/// Gathers phi and psi from any number of proteins, in bounded memory, and draws them as SVG.
///
/// Up to 3,000 residues get a marker each. More become maps of counts on a logarithmic scale, with
/// glycine and proline in panels of their own. Contours show the favoured and the allowed regions. Outliers
/// are counted, and among markers they are ringed and named.
///
/// ```
/// use kinscan::protein::{Protein, Ramachandran};
///
/// let mut plot = Ramachandran::new();
/// plot.add(&Protein::read("data/1ubq.pdb.gz")?);
/// assert_eq!(plot.residue_count(), 74); // The first residue has no phi, and the last no psi.
/// let mut svg = Vec::new();
/// plot.write_svg(&mut svg)?;
/// # Ok::<(), kinscan::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Ramachandran {
    /// Empty once there is a histogram.
    points: Vec<Point>,
    histogram: Option<Histogram>,
    /// The first few, and how many there are in all.
    outliers: Vec<Outlier>,
    outlier_count: u64,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    /// In degrees.
    phi: f64,
    psi: f64,
    class: Class,
}

/// Glycine and proline have distributions of their own.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    General,
    Glycine,
    Proline,
}

impl Class {
    const ALL: [Self; 3] = [Self::General, Self::Glycine, Self::Proline];

    fn of(residue_name: &str) -> Self {
        match residue_name {
            "GLY" => Self::Glycine,
            "PRO" | "DPR" | "HYP" => Self::Proline,
            _ => Self::General,
        }
    }

    /// The class whose contours are drawn for it.
    fn prior(self) -> priors::Class {
        match self {
            Self::General => priors::Class::General,
            Self::Glycine => priors::Class::Glycine,
            Self::Proline => priors::Class::TransProline,
        }
    }

    /// The class with its number of residues, as in `General (1,234)`.
    fn caption(self, count: u64) -> String {
        format!("{self:?} ({})", grouped(count))
    }
}

impl Ramachandran {
    /// A plot with no residues.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds each residue that has both a phi and a psi, in every model, at its first altloc.
    pub fn add(&mut self, protein: &Protein) {
        for residue in protein.monomers() {
            let mut torsions = protein.torsions_of(residue);
            let mut degrees =
                |name| torsions.next().filter(|it| it.name == name).map(|it| it.value.to_degrees());
            if let (Some(phi), Some(psi)) = (degrees(TorsionName::Phi), degrees(TorsionName::Psi)) {
                let class = Class::of(&protein.structure().residues()[residue].name);
                let point = Point { phi, psi, class };
                self.push(point);
                if let Some(outlier) = Outlier::of(protein, residue, point) {
                    self.outlier_count += 1;
                    self.outliers.extend((self.outliers.len() < MOST_MARKERS).then_some(outlier));
                }
            }
        }
    }

    /// Adds frames of a protein. For each frame, `angles` has the phi and psi of each of its
    /// [`monomers`](Protein::monomers), in radians, and NaN where undefined.
    pub fn add_frames(&mut self, protein: &Protein, angles: &[[f32; 2]]) {
        let residues = protein.structure().residues();
        let classes = Vec::from_iter(protein.monomers().map(|it| Class::of(&residues[it].name)));
        for (pair, &class) in angles.iter().zip(classes.iter().cycle()) {
            let [phi, psi] = pair.map(|angle| f64::from(angle.to_degrees()));
            if phi.is_finite() && psi.is_finite() {
                self.push(Point { phi, psi, class });
            }
        }
    }

    /// Adds the residues of another plot, such as one that another thread gathered.
    pub fn merge(&mut self, other: &Self) {
        other.points.iter().for_each(|&point| self.push(point));
        self.outlier_count += other.outlier_count;
        self.outliers
            .extend(other.outliers.iter().take(MOST_MARKERS - self.outliers.len()).cloned());
        if let Some(histogram) = &other.histogram {
            self.histogram().merge(histogram);
        }
    }

    /// How many residues the plot shows.
    pub fn residue_count(&self) -> u64 {
        self.histogram.as_ref().map_or(self.points.len() as u64, Histogram::total)
    }

    /// How many residues lie outside the allowed region of their class, which is one of MolProbity's six.
    /// A D-residue's is mirrored.
    pub fn outlier_count(&self) -> u64 {
        self.outlier_count
    }

    /// Writes the picture. It is all vectors and text, and at most about 2 MB.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write_svg(&self, mut output: impl Write) -> Result<()> {
        match &self.histogram {
            None => scatter::draw(&mut output, &self.points, &self.outliers),
            Some(histogram) => density::draw(&mut output, histogram, self.outlier_count),
        }
        .map_err(|cause| Error::Io { path: None, cause })
    }

    fn push(&mut self, point: Point) {
        if self.histogram.is_none() && self.points.len() < MOST_MARKERS {
            self.points.push(point);
        } else {
            self.histogram().add(point);
        }
    }

    fn histogram(&mut self) -> &mut Histogram {
        self.histogram.get_or_insert_with(|| Histogram::of(&std::mem::take(&mut self.points)))
    }
}

/// `1,234,567`.
fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
