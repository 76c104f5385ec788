//! Minimising an energy of one's own: close a loop at random, then push its near atoms apart.
//!
//! The energy repels atoms that overlap. The tree is cut inside the loop, so that only the loop
//! moves, and the minimiser's restraint on the cut bond keeps it closed.

use anyhow::{Result, ensure};
use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::protein::{FoldTree, Freedom, MoveMask, Protein};
use kinscan::solve::{CloseOptions, Loop, MinimiseOptions, minimise};
use kinscan::structure::{Selection, Structure};

/// In ångströms.
const CONTACT: f64 = 3.0;

/// The sum of each pair's squared overlap, with its gradient added to `gradient`.
fn repulsion(pairs: &[[usize; 2]], positions: &[[f64; 3]], gradient: &mut [[f64; 3]]) -> f64 {
    let mut energy = 0.0;
    for &[one, other] in pairs {
        let apart = DVec3::from(positions[one]) - DVec3::from(positions[other]);
        if apart.length_squared() < CONTACT * CONTACT {
            let overlap = CONTACT - apart.length();
            let push = apart.normalize_or_zero() * (2.0 * overlap);
            energy += overlap * overlap;
            gradient[one] = (DVec3::from(gradient[one]) - push).into();
            gradient[other] = (DVec3::from(gradient[other]) + push).into();
        }
    }
    energy
}

fn main() -> Result<()> {
    let mut dry = Selection::default();
    dry.waters = false;
    let structure = Structure::read("data/1ubq.pdb.gz")?.select(&dry)?;
    let tree = FoldTree::new().cut("A:9".parse()?).jump("A:4".parse()?, "A:15".parse()?);
    let crystal = Protein::new(structure).with_tree(&tree)?;

    let residues = "A:6-13".parse()?;
    let hairpin = Loop::new(&crystal, residues)?;
    let mut search = CloseOptions::default();
    search.effort = 0.0;
    let found = hairpin.close::<f64>(4, &search, &Device::Cpu)?;
    let best: Vec<_> = found.closed().collect();
    let mut batch = vec![crystal.clone(); best.len()];
    for (protein, conformation) in batch.iter_mut().zip(best) {
        hairpin.place(conformation.torsions, protein.positions_mut())?;
    }

    // Each pair with an atom in the loop, but for those in one residue or in neighbouring ones.
    let (moving, residue_of) = (hairpin.atoms(), |atom| crystal.structure().residue_of(atom));
    let mut pairs = Vec::new();
    for &one in moving {
        let others = (0..crystal.positions().len()).filter(|&it| it < one || !moving.contains(&it));
        let distant = others.filter(|&other| residue_of(other).abs_diff(residue_of(one)) > 1);
        pairs.extend(distant.map(|other| [one, other]));
    }

    let mut options = MinimiseOptions::default();
    options.mask = MoveMask::new()
        .free_in(Freedom::Torsions, residues)
        .fix(Freedom::Torsion("omega".parse()?));
    let energy = |_, positions: &[[f64; 3]], gradient: &mut [[f64; 3]]| {
        Ok(repulsion(&pairs, positions, gradient))
    };
    for report in minimise::<f64>(&mut batch, energy, &options, &Device::Cpu)? {
        println!(
            "Overlap {:.2} Å² to {:.4} Å² in {} steps; the cut bond is within {:.4} Å of its length.",
            report.energy_before, report.energy_after, report.iterations, report.closure_stretch
        );
        ensure!(report.energy_after < report.energy_before && report.closure_stretch < 0.05);
    }
    Ok(())
}
