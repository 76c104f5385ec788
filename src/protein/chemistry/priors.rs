//! How likely a residue's phi and psi are, from the grids in `data/priors.txt`.
//!
//! Every value is a *surprise*: −ln of a probability, up to a constant.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::LazyLock;

/// The surprise that one step of the file's characters stands for.
const STEP: f64 = 0.2;

/// Surprises at evenly spaced values of phi and psi from −π, with psi varying fastest.
#[derive(Debug)]
pub(crate) struct Grid {
    pub side: usize,
    pub values: Vec<f64>,
    /// For a class: the most surprise that is favoured, that is allowed, and that leaves a square
    /// between four nodes wholly allowed.
    levels: Vec<f64>,
}

static GRIDS: LazyLock<HashMap<&str, Grid>> = LazyLock::new(|| {
    let blocks = include_str!("../../../data/priors.txt").split("\n> ").skip(1);
    let grids = blocks.filter_map(|block| {
        let (title, rows) = block.split_once('\n')?;
        let mut words = title.split_whitespace();
        let name = words.next()?;
        let levels: Vec<f64> = words.flat_map(str::parse).collect();
        let zero = f64::from(if levels.is_empty() { b'O' } else { b'$' });
        let values = rows.lines().flat_map(str::bytes).map(|code| (f64::from(code) - zero) * STEP);
        Some((name, Grid { side: rows.lines().count(), values: values.collect(), levels }))
    });
    grids.collect()
});

impl Grid {
    /// What sets a standard residue in a loop apart from the rest of its class.
    pub fn in_loops(residue: &str) -> Option<&'static Self> {
        GRIDS.get(&*format!("loop-{residue}"))
    }

    /// How the backbone changes the surprise of a chi1 near 60°, 180° and −60°.
    pub fn of_chi1(residue: &str) -> Option<[&'static Self; 3]> {
        let [plus, trans, minus] =
            ['p', 't', 'm'].map(|well| GRIDS.get(&*format!("chi1-{residue}-{well}")));
        Some([plus?, trans?, minus?])
    }

    /// Interpolates at any phi and psi, in radians.
    pub fn at(&self, torsions: [f64; 2]) -> f64 {
        let [(row, down), (column, across)] = torsions.map(|angle| {
            let place = (angle / TAU + 0.5).rem_euclid(1.0) * self.side as f64;
            (place as usize, place.fract())
        });
        let along = |row: usize| {
            let [left, right] = [column, column + 1]
                .map(|column| self.values[row % self.side * self.side + column % self.side]);
            left + across * (right - left)
        };
        along(row) + down * (along(row + 1) - along(row))
    }

    /// The most surprise within the contour that holds 98% of a class.
    pub fn favoured(&self) -> f64 {
        self.levels[0]
    }

    /// The most surprise of a residue that is no outlier.
    pub fn allowed(&self) -> f64 {
        self.levels[1]
    }

    /// A square with no more surprise than this at its corners is allowed, with 2° to spare.
    pub fn safe(&self) -> f64 {
        self.levels[2] + STEP / 2.0
    }
}

/// MolProbity's six classes of residue, each with a Ramachandran distribution of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    General,
    Glycine,
    /// Isoleucine and valine.
    Branched,
    BeforeProline,
    TransProline,
    CisProline,
}

impl Class {
    /// The class of an L-residue by its standard name, and by whether the peptide before it is cis.
    pub fn of(name: &str, is_cis: bool, precedes_proline: bool) -> Self {
        match name {
            "GLY" => Self::Glycine,
            "PRO" if is_cis => Self::CisProline,
            "PRO" => Self::TransProline,
            _ if precedes_proline => Self::BeforeProline,
            "ILE" | "VAL" => Self::Branched,
            _ => Self::General,
        }
    }

    pub fn grid(self) -> &'static Grid {
        &GRIDS[match self {
            Self::General => "general",
            Self::Glycine => "glycine",
            Self::Branched => "branched",
            Self::BeforeProline => "before-proline",
            Self::TransProline => "trans-proline",
            Self::CisProline => "cis-proline",
        }]
    }
}
