//! Random conformers.

use kinscan::cuda::Device;
use kinscan::kinematics::Ensemble;
use kinscan::protein::{Freedom, MoveMask, Sampler, StrainTally};

use crate::support::*;

#[test]
fn a_seed_repeats_exactly_and_the_noise_is_normal() {
    let (protein, mask) = (ubiquitin(), MoveMask::new().free(Freedom::Torsions));
    let draw = |seed, sigma| {
        let sampler = Sampler::new(&protein, &mask, sigma, seed).unwrap();
        (0..100).flat_map(|number| sampler.conformer(number)).collect::<Vec<f64>>()
    };
    assert_eq!(draw(7, 0.2), draw(7, 0.2));
    assert!(draw(7, 0.2).iter().zip(draw(8, 0.2)).all(|(one, other)| *one != other));
    let noise = |(value, base): (&f64, f64)| crate::angles::difference(*value, base) / 0.2;
    let noise: Vec<f64> = draw(7, 0.2).iter().zip(draw(7, 0.0)).map(noise).collect();
    // Four standard errors of each moment of a standard normal.
    for (power, expected, variance) in [(1, 0.0, 1.0), (2, 1.0, 2.0), (4, 3.0, 96.0)] {
        let moment = noise.iter().map(|value| value.powi(power)).sum::<f64>() / noise.len() as f64;
        assert!(
            (moment - expected).abs() < 4.0 * (variance / noise.len() as f64).sqrt(),
            "{moment}"
        );
    }
}

#[test]
fn only_masked_torsions_vary_and_altlocs_stay_together() {
    let protein = assemble(&with_altlocs(&records(&ubiquitin()), |own| own.number == 20));
    let mask =
        MoveMask::new().free_in(Freedom::Torsions, "A:18-21".parse().unwrap()).fix(Freedom::Rings);
    let sampler = Sampler::new(&protein, &mask, 0.5, 1).unwrap();
    let mut ensemble =
        Ensemble::new(protein.forest(), sampler.internal(), sampler.free_indices(), &Device::Cpu)
            .unwrap();
    let mut conformer = protein.clone();
    ensemble.forward(&sampler.conformer(3).collect::<Vec<_>>(), conformer.positions_mut()).unwrap();
    assert_same_bonds_and_angles(&protein, &conformer);
    assert_eq!(protein.strains(conformer.positions()).unwrap(), []);
    for (old, new) in protein.torsions().zip(conformer.torsions()) {
        let free = (17..21).contains(&old.residue) && !protein.is_in_ring(&old);
        assert_eq!(apart(old.value, new.value) > 1e-9, free, "{old:?}");
    }
    assert_fails(Sampler::new(&protein, &mask, -1.0, 1), &["sigma"]);
    assert_fails(Sampler::new(&protein, &MoveMask::new(), 1.0, 1), &["no torsion"]);
}

#[test]
fn a_tally_finds_every_strain_of_every_conformer() {
    let protein = read("5hh6.cif.gz");
    let mask = MoveMask::new().free_in(Freedom::Torsions, "A:84-120".parse().unwrap());
    let (sampler, atoms) =
        (Sampler::new(&protein, &mask, 0.004, 1).unwrap(), protein.positions().len());
    let values: Vec<f64> = (0..20).flat_map(|number| sampler.conformer(number)).collect();
    let mut positions = vec![[0.0; 3]; 20 * atoms];
    let ensemble =
        Ensemble::new(protein.forest(), sampler.internal(), sampler.free_indices(), &Device::Cpu);
    ensemble.unwrap().forward(&values, &mut positions).unwrap();

    let mut tally = StrainTally::new(&protein, sampler.free_indices());
    positions.chunks(7 * atoms).for_each(|batch| tally.add(batch).unwrap());
    let each: Vec<_> =
        positions.chunks(atoms).flat_map(|own| protein.strains(own).unwrap()).collect();
    assert!(each.len() > 20 && tally.strains().iter().any(|own| own.1 < 20));
    assert_eq!(tally.strains().iter().map(|own| own.1).sum::<usize>(), each.len());
    assert!(tally.strains().iter().all(|own| each.contains(&own.0)));
    assert_fails(tally.add(&positions[1..]), &["whole conformers"]);
}
