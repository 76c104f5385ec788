//! The published workload: gap-free chains, spliced by a seeded rule from the proteins in `data`.
//!
//! Each chain is made of fragments of real chains, with their heavy atoms as they were deposited. A
//! fragment is set down so that the peptide bond before it has the geometry that it had at home.

use std::path::Path;

use anyhow::{Context, Result};
use glam::DVec3;
use kinscan::structure::{Atom, Name, Structure, StructureBuilder, Superposition};

use crate::random::Random;

const SOURCES: [&str; 6] =
    ["1crn.cif.gz", "1hsg.pdb.gz", "1l2y.pdb.gz", "1tii.pdb.gz", "1ubq.pdb.gz", "5hh6.cif.gz"];
const SEED: u64 = 1;
/// The chains' sizes are evenly spaced quantiles of an exponential distribution, which fits the
/// sizes of the chains in tmol's test data. This scale gives about 100,000 atoms in all.
const CHAINS: usize = 68;
const SCALE_IN_ATOMS: f64 = 1520.0;
const LONGEST_FRAGMENT: usize = 16;
/// Of this many fragments, the one that ends nearest to the chain's start and does not clash is
/// taken, so that the chain stays compact.
const CANDIDATES: usize = 8;
/// Atoms of residues that are not neighbours stay this many ångströms apart.
const CLEARANCE: f64 = 2.5;
const LONGEST_PEPTIDE_BOND: f64 = 1.5;

/// An amino acid's heavy atoms without OXT. The first four are N, CA, C and O.
#[derive(Clone)]
struct Residue {
    name: Name,
    atoms: Vec<Atom>,
    positions: Vec<[f64; 3]>,
}

impl Residue {
    fn position(&self, atom: usize) -> DVec3 {
        self.positions[atom].into()
    }

    fn precedes(&self, next: &Self) -> bool {
        self.position(2).distance(next.position(0)) < LONGEST_PEPTIDE_BOND
    }

    /// CA, C and O, which fix where the next residue goes.
    fn carbonyl(&self) -> &[[f64; 3]] {
        &self.positions[1..4]
    }

    fn touches(&self, other: &Self) -> bool {
        /// No heavy atom is farther from its CA, in ångströms.
        const REACH: f64 = 7.5;
        let near = |&own: &[f64; 3]| {
            other.positions.iter().any(|&it| DVec3::from(own).distance(it.into()) < CLEARANCE)
        };
        self.position(1).distance(other.position(1)) < 2.0 * REACH + CLEARANCE
            && self.positions.iter().any(near)
    }
}

/// Writes the chains into `folder`, a PDB file each.
pub fn write(folder: &Path) -> Result<()> {
    let mut sources = Vec::new();
    for name in SOURCES {
        sources.extend(amino_acids(&Structure::read(Path::new("data").join(name))?));
    }
    let mut random = Random(SEED);
    let mut ranks: Vec<usize> = (1..=CHAINS).collect();
    std::fs::create_dir_all(folder)?;
    for number in 1..=CHAINS {
        let quantile = ranks.swap_remove(random.below(ranks.len())) as f64 / (CHAINS + 1) as f64;
        let atoms = (-SCALE_IN_ATOMS * (1.0 - quantile).ln()) as usize;
        structure(&grow(&sources, atoms, &mut random)?)?
            .write(folder.join(format!("{number:02}.pdb")))?;
    }
    Ok(())
}

/// The amino acids of the first model, but for those with alternate locations.
fn amino_acids(structure: &Structure) -> impl Iterator<Item = Residue> {
    structure.residues()[structure.models()[0].residues()].iter().filter_map(|residue| {
        let heavy = |atom: &Atom| atom.element.symbol() != "H" && atom.name.as_str() != "OXT";
        let (atoms, positions): (Vec<Atom>, Vec<_>) = (residue.atoms())
            .map(|atom| (structure.atoms()[atom], structure.positions()[atom]))
            .filter(|(atom, _)| heavy(atom))
            .unzip();
        let backbone = atoms.iter().take(4).map(|atom| atom.name.as_str());
        let plain = atoms.iter().all(|atom| !atom.hetero && atom.altloc.is_none());
        (plain && backbone.eq(["N", "CA", "C", "O"])).then_some(Residue {
            name: residue.name,
            atoms,
            positions,
        })
    })
}

/// A chain of as many whole residues as have at most `atoms` atoms.
fn grow(sources: &[Residue], atoms: usize, random: &mut Random) -> Result<Vec<Residue>> {
    let size = |chain: &[Residue]| chain.iter().map(|residue| residue.atoms.len()).sum::<usize>();
    let mut chain = vec![sources[random.below(sources.len())].clone()];
    while size(&chain) <= atoms {
        let last = chain.last().context("a chain keeps its first residue")?;
        let candidates = (0..CANDIDATES).map(|_| fragment(sources, last, random));
        let mut candidates = candidates.collect::<Result<Vec<_>>>()?;
        let start = chain[0].position(1);
        let distance =
            |fragment: &[Residue]| fragment[fragment.len() - 1].position(1).distance(start);
        candidates.sort_by(|one, other| distance(one).total_cmp(&distance(other)));
        let fits = |fragment: &Vec<Residue>| {
            fragment.iter().enumerate().all(|(index, residue)| {
                let bonded = usize::from(index == 0);
                !chain[..chain.len() - bonded].iter().any(|earlier| earlier.touches(residue))
            })
        };
        match candidates.into_iter().find(fits) {
            Some(fragment) => chain.extend(fragment),
            // The chain has grown into a dead end, and backs out.
            None => chain.truncate(chain.len().saturating_sub(LONGEST_FRAGMENT).max(1)),
        }
    }
    while size(&chain) > atoms {
        chain.pop();
    }
    Ok(chain)
}

/// A few consecutive residues of `sources`, moved so that they follow `last`.
fn fragment(sources: &[Residue], last: &Residue, random: &mut Random) -> Result<Vec<Residue>> {
    loop {
        let pairs = sources[random.below(sources.len())..].windows(2);
        let bonded = pairs.take_while(|pair| pair[0].precedes(&pair[1]));
        let bonded: Vec<_> = bonded.take(1 + random.below(LONGEST_FRAGMENT)).collect();
        let Some(first) = bonded.first() else { continue };
        let motion = Superposition::new(first[0].carbonyl(), last.carbonyl())?;
        let mut residues: Vec<_> = bonded.iter().map(|pair| pair[1].clone()).collect();
        residues.iter_mut().for_each(|residue| motion.apply(&mut residue.positions));
        return Ok(residues);
    }
}

fn structure(chain: &[Residue]) -> Result<Structure> {
    let mut builder = StructureBuilder::new();
    builder.begin_chain("A".parse()?, Name::default());
    for (number, residue) in (1..).zip(chain) {
        builder.begin_residue(residue.name, number, None);
        for (&atom, &position) in residue.atoms.iter().zip(&residue.positions) {
            builder.add_atom(atom, position);
        }
    }
    builder.terminate_chain();
    Ok(builder.build()?)
}
