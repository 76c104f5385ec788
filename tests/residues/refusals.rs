//! Calls that cannot be right are refused, with a message that names the cause.

use kinscan::cuda::Device;
use kinscan::residues::{AtomsFromTorsions, Chains, Gradients, Residues, TorsionsFromAtoms};

fn assert_refused(result: kinscan::Result<()>, words: &str) {
    let message = result.expect_err(words).to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn wrong_lengths_and_chains_are_refused() {
    let (kinds, torsions) = ([0; 4], [0.0_f32; 28]);
    let good = AtomsFromTorsions::new(Residues::new(&kinds), &torsions);
    let run = |change: &dyn Fn(&mut AtomsFromTorsions<'_, f32>)| {
        let mut call = good;
        change(&mut call);
        call.run(&Device::Cpu, &mut [0.0; 168], None)
    };
    assert!(run(&|_| ()).is_ok());
    assert_refused(run(&|call| call.torsions = (&[0.0; 27]).into()), "torsions has length 27");
    assert_refused(run(&|call| call.frames = Some((&[0.0; 48]).into())), "frames has length 48");
    assert_refused(run(&|call| call.mask = Some((&[1; 56]).into())), "mask has length 56");
    assert_refused(good.run(&Device::Cpu, &mut [0.0; 167], None), "positions has length 167");
    for length in [0, 3, 5] {
        assert_refused(run(&|call| call.residues.chains = Chains::Padded(length)), "4 kinds");
    }
    for (offsets, words) in
        [(&[0, 3][..], "4 kinds"), (&[1, 4], "offset"), (&[0, 5, 4], "offset"), (&[], "offset")]
    {
        assert_refused(run(&|call| call.residues.chains = Chains::Packed(offsets.into())), words);
    }
}

#[test]
fn a_gradient_needs_its_input() {
    let call = AtomsFromTorsions::new(Residues::new(&[0]), &[0.0; 7]);
    let (mut torsions, mut frames) = ([0.0; 7], [0.0; 16]);
    let mut gradients = Gradients::new(&mut torsions);
    gradients.frames = Some((&mut frames).into());
    assert_refused(
        call.gradient(&Device::Cpu, &[0.0; 42], None, gradients),
        "no gradient for frames",
    );
}

#[test]
fn the_longest_peptide_bond_is_positive() {
    let mut call = TorsionsFromAtoms::new(Residues::new(&[0]), &[0.0; 42]);
    for length in [0.0, f64::NAN] {
        call.longest_peptide_bond = length;
        assert_refused(call.run(&Device::Cpu, &mut [0.0; 7], &mut [0; 7]), "must be positive");
    }
}
