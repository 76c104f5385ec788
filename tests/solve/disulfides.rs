//! The disulfides of cysteines that `fill` builds.

use glam::DVec3;
use kinscan::protein::Protein;
use kinscan::structure::{Format, Structure};

use crate::filling::{bare, filled, gapped, written};
use crate::loop_support::*;
use crate::support::*;

/// The residues of each disulfide, which must have a sound length and sound angles.
fn disulfides(protein: &Protein) -> Vec<[i32; 2]> {
    let is_sulfur = |&atom: &usize| protein.structure().atoms()[atom].name == "SG";
    let bonds = protein.bonds().map(|bond| bond.atoms).filter(|it| it.iter().all(is_sulfur));
    Vec::from_iter(bonds.map(|atoms| {
        let ids = atoms.map(|atom| protein.residue_id(protein.structure().residue_of(atom)));
        let at = |name| {
            ids.map(|id| DVec3::from(protein.positions()[protein.find_atom(id, name).unwrap()]))
        };
        let (betas, sulfurs) = (at("CB"), at("SG"));
        assert!((sulfurs[0].distance(sulfurs[1]) - 2.04).abs() < 0.1, "{ids:?}");
        for end in [0, 1] {
            let angle = (betas[end] - sulfurs[end]).angle_between(sulfurs[1 - end] - sulfurs[end]);
            assert!((angle.to_degrees() - 104.0).abs() < 12.0, "{ids:?}");
        }
        ids.map(|id| id.number)
    }))
}

const CRAMBIN: [[i32; 2]; 3] = [[3, 40], [4, 32], [16, 26]];

fn parse(text: &str) -> Protein {
    Protein::new(Structure::from_bytes(text.as_bytes()).unwrap())
}

#[test]
fn missing_sulfurs_are_joined_whether_the_file_says_so_or_not() {
    let crambin = read("1crn.cif.gz");
    let open = without(&crambin, |atom, number| atom.ends_with(":SG") && number != 40);
    for (protein, unstated) in [(bare(&open), 3), (open, 0)] {
        let found = filled(&protein, |_| ());
        assert_eq!((disulfides(&found.protein), found.clashes[0]), (CRAMBIN.into(), 0));
        assert_eq!(written(&found.protein, Format::Pdb).matches("SSBOND").count(), 3);
        assert_eq!(
            found.warnings.iter().filter(|it| it.contains("does not state")).count(),
            unstated
        );
    }
}

#[test]
fn a_gap_closes_with_the_disulfide_that_the_file_states() {
    let crambin = read("1crn.cif.gz");
    for whole in [parse(&written(&crambin, Format::Pdb)), crambin] {
        let open = gapped(&whole, 38..=42);
        let loose = without(&open, |atom, _| atom == "A:3:CYS:SG");
        for protein in [open, loose, gapped(&whole, 15..=27)] {
            let found = filled(&protein, |it| it.count = 3);
            assert!(found.warnings.is_empty(), "{:?}", found.warnings);
            for index in 0..3 {
                let mut model = found.protein.clone();
                model.positions_mut().copy_from_slice(&found.conformation(index));
                assert_eq!(disulfides(&model), CRAMBIN);
            }
            assert_eq!(disulfides(&parse(&written(&found.protein, Format::Mmcif))), CRAMBIN);
        }
    }
}

#[test]
fn a_disulfide_that_cannot_be_made_is_named() {
    let text = written(&read("1crn.cif.gz"), Format::Pdb);
    let swapped =
        text.replacen("CYS A   40", "CYS A   xx", 1).replacen("CYS A   26", "CYS A   40", 1);
    let wrong = parse(&swapped.replacen("CYS A   xx", "CYS A   26", 1));
    let thiols =
        without(&wrong, |atom, number| atom.ends_with(":SG") && ![4, 32].contains(&number));
    for (protein, cause) in [
        (gapped(&thiols, 40..=41), "A:16 to A:40 is not made: the gap does not close"),
        (thiols, "A:3 to A:26 is not made: no chi1"),
        (
            gapped(&gapped(&parse(&text), 16..=17), 25..=26),
            "A:16 to A:26 is not made: it joins two",
        ),
    ] {
        let warnings = filled(&protein, |_| ()).warnings;
        assert!(warnings.iter().any(|it| it.contains(cause)), "{warnings:?}");
    }
}
