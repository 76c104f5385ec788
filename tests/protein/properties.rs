//! Seeded tests of what must hold for any structure, however damaged.

use kinscan::kinematics::Joint;
use kinscan::protein::{
    BuildOptions, Edit, FoldTree, Freedom, InternalCoordinates, MoveMask, Protein, Sequence,
    TorsionId, TorsionTable,
};

use crate::internal_file::{assert_file_round_trip, to_json};
use crate::support::*;

/// A stretch of `source` with atoms deleted, repeated, moved, renamed and relabelled.
fn damaged(source: &[Record], random: &mut Random) -> Vec<Record> {
    let start = random.below(source.len() - 120);
    let mut atoms = source[start..start + 120].to_vec();
    for _ in 0..random.below(25) {
        let (place, other) = (random.below(atoms.len()), random.pick(&atoms));
        let residue = atoms[place].number;
        match random.below(11) {
            0 => drop(atoms.remove(place)),
            1 => atoms.insert(place, other),
            2 => atoms[place].position = other.position,
            3 => atoms[place].position += 3.0 * random.vector(),
            4 => atoms[place].atom.name = other.atom.name,
            5 => atoms[place].atom.altloc = Some(random.pick(&['A', 'B', 'C'])),
            6 => atoms[place].atom.element = random.pick(&["H", "S", "Zn", "X"]).parse().unwrap(),
            7 => atoms = with_altlocs(&atoms, |own| own.number == residue),
            8 => atoms[place..].iter_mut().for_each(|own| own.chain = name("B")),
            9 => atoms.swap(place, 0),
            _ => {
                let label = name(random.pick(&["LIG", "HOH", "PRO", "DA", "HSD"]));
                atoms
                    .iter_mut()
                    .filter(|own| own.number == residue)
                    .for_each(|own| own.residue = label);
            }
        }
    }
    atoms
}

fn assert_sound(protein: &Protein) {
    let atoms = protein.structure().atoms();
    let joints = protein.forest().joints().enumerate();
    let mut bonds: Vec<[usize; 2]> =
        protein.closures().iter().map(|closure| closure.atoms).collect();
    for (atom, joint) in joints {
        if let Joint::Bond(parent) = joint {
            bonds.push([atom.min(parent), atom.max(parent)]);
        }
    }
    bonds.sort_unstable();
    assert!(bonds.windows(2).all(|pair| pair[0] != pair[1]), "a bond is listed twice");
    assert!(
        bonds.iter().all(|&[one, other]| one != other && atoms[one].coexists_with(&atoms[other]))
    );
    assert_round_trip(protein);
}

#[test]
fn any_damaged_structure_has_a_sound_forest() {
    let sources = ["1ubq.pdb.gz", "1l2y.pdb.gz", "1crn.cif.gz"].map(|file| records(&read(file)));
    for seed in 0..600 {
        println!("seed {seed}");
        let mut random = Random(seed);
        let protein = assemble(&damaged(&sources[seed as usize % 3], &mut random));
        assert_sound(&protein);
        assert_file_round_trip(&protein);
        protein.free_indices(&MoveMask::new().free(Freedom::Torsions).fix(Freedom::Rings)).unwrap();
        protein.atom14();
        if protein.monomers().next().is_some() {
            let table = TorsionTable::from_csv(&crate::tables::table("x", &protein)).unwrap();
            assert_eq!(table.edits(&protein).unwrap(), []);
        }
        let mut residue = || protein.residue_id(random.below(protein.structure().residues().len()));
        let tree = FoldTree::new().cut(residue()).jump(residue(), residue()).root(residue());
        protein.with_tree(&tree).iter().for_each(assert_sound);
    }
}

#[test]
fn any_torsion_of_any_tree_takes_the_value_that_it_is_set_to() {
    let source = with_altlocs(&records(&read("1crn.cif.gz")), |own| own.number % 7 < 2);
    let usual = assemble(&source);
    for seed in 0..100 {
        let mut random = Random(seed);
        let (first, last) = (random.below(20), 25 + random.below(20));
        let [first, cut, last] = [first, 22, last].map(|residue| usual.residue_id(residue));
        let tree = FoldTree::new().root(first).cut(cut).jump(first, last);
        let mut protein = usual.with_tree(&tree).unwrap();
        let torsion = random.pick(&protein.torsions().collect::<Vec<_>>());
        let id = TorsionId::new(protein.residue_id(torsion.residue), torsion.name);
        let (before, value) = (protein.clone(), 3.0 * random.vector().x);
        match protein.edit(&[Edit::SetTorsion(id, value)]) {
            Ok(_) => assert!(apart(protein.torsion(id).unwrap().value, value) < 1e-9, "{id}"),
            Err(_) => assert!(matches!(torsion.residue, 22 | 23), "{id}"),
        }
        assert_same_bonds_and_angles(&before, &protein);
    }
}

#[test]
fn crowds_of_atoms_get_a_bounded_number_of_bonds() {
    let mut random = Random(1);
    for spread in [0.0, 2.0] {
        let crowd = (0..5000).map(|_| Record::hetero("A", "LIG", 1, "C", spread * random.vector()));
        let protein = assemble(&crowd.collect::<Vec<_>>());
        assert!(protein.closures().len() <= 12 * 5000);
        assert_eq!(roots(&protein), 1);
        assert_sound(&protein);
    }
}

/// `text` with a few pieces deleted, repeated or replaced.
fn garbled(text: &str, random: &mut Random) -> String {
    const PIECES: [&str; 22] = [
        "",
        "\n",
        "\r",
        ",",
        ";",
        "\"",
        "'",
        ":",
        ">",
        "(",
        "]",
        "}",
        "-",
        "0",
        "7",
        "é",
        "−",
        "A",
        "1e308",
        "NaN",
        "99999999999",
        "null",
    ];
    let mut text: Vec<char> = text.chars().collect();
    for _ in 0..=random.below(3) {
        let start = random.below(text.len() + 1);
        let span = start..text.len().min(start + random.pick(&[0, 1, 1, 3, 40]));
        let piece = match random.below(4) {
            0 => text[span.clone()].repeat(2),
            _ => random.pick(&PIECES).chars().collect(),
        };
        text.splice(span, piece);
    }
    String::from_iter(text)
}

#[test]
fn garbled_text_gives_an_error_or_finite_positions() {
    let protein = build("SPK");
    let (json, table) = (to_json(&protein), crate::tables::table("x", &protein));
    let mut accepted = [0; 3];
    for seed in 0..3000 {
        println!("seed {seed}");
        let mut random = Random(seed);
        let texts =
            [&*json, &table, ">a\nSP(DAL)\nK*\n>b\nGG:W"].map(|own| garbled(own, &mut random));
        let edit = |table: TorsionTable| {
            let mut edited = protein.clone();
            edited.edit(&table.for_file("x")?.edits(&protein)?).map(|_| edited.into_structure())
        };
        let build = |chains: Vec<Sequence>| Protein::build(&chains, &BuildOptions::default());
        let results = [
            InternalCoordinates::from_json(&texts[0]).and_then(|file| file.to_structure()),
            TorsionTable::from_csv(&texts[1]).and_then(edit),
            Sequence::from_fasta(&texts[2]).and_then(build).map(Protein::into_structure),
        ];
        for (count, result) in accepted.iter_mut().zip(results) {
            let Ok(structure) = result else { continue };
            assert!(structure.positions().as_flattened().iter().all(|own| own.is_finite()));
            *count += 1;
        }
    }
    assert!(accepted.iter().all(|count| (30..2900).contains(count)), "{accepted:?}");
}
