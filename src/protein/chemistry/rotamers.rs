//! The rotamer library in `data/rotamers.tsv`.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::structure::Name;

/// One usual conformation of an L-residue's side chain. Angles are in radians.
#[derive(Debug)]
pub(crate) struct LibraryRotamer {
    pub name: Name,
    /// The share of its kind of residue that has it, from 0 to 1.
    pub share: f64,
    pub chis: Vec<f64>,
    /// The standard deviation of each chi.
    pub deviations: Vec<f64>,
}

static LIBRARY: LazyLock<HashMap<&str, Vec<LibraryRotamer>>> = LazyLock::new(|| {
    let mut library = HashMap::<_, Vec<_>>::new();
    let table = include_str!("../../../data/rotamers.tsv");
    for line in table.lines().filter(|line| !line.starts_with('#')).skip(1) {
        let [residue, name, percent, chis, deviations] = line.split('\t').collect::<Vec<_>>()[..]
        else {
            unreachable!("the rotamer table has five columns");
        };
        let angles =
            |text: &str| text.split(' ').flat_map(str::parse).map(f64::to_radians).collect();
        library.entry(residue).or_default().push(LibraryRotamer {
            name: Name::literal(name),
            share: percent.parse().unwrap_or(0.0) / 100.0,
            chis: angles(chis),
            deviations: angles(deviations),
        });
    }
    library
});

/// The rotamers of a standard residue, the commonest first. Glycine and alanine have none.
pub(crate) fn rotamers_of(residue: &str) -> &'static [LibraryRotamer] {
    LIBRARY.get(residue).map_or(&[], Vec::as_slice)
}
