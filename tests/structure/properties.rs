//! Seeded random structures through the writers, and seeded damage through the readers.

use kinscan::structure::{Atom, Cell, Format, Link, LinkKind, Name, Structure, StructureBuilder};

use crate::support::*;

const AWKWARD: [&str; 14] =
    ["'", "\"", "a' b", "'\" '", "#", "_x", "$x", ";", ".", "?", "[", "1e3", "loop_", "data_x"];

/// A name that is not empty, and at most `width` long.
fn name(random: &mut Random, width: usize) -> Name {
    let awkward = random.one_of(&AWKWARD);
    if random.below(4) == 0 && awkward.len() <= width {
        return Name::new(awkward).unwrap();
    }
    let letters = (0..=random.below(width)).map(|_| char::from(random.between(33, 96) as u8));
    Name::new(&letters.collect::<String>()).unwrap()
}

/// A structure with anything that `format` can hold. No two atoms of a model share all labels.
fn structure(random: &mut Random, format: Format) -> Structure {
    let width = |in_pdb| if format == Format::Pdb { in_pdb } else { 16 };
    let codes = [None, None, None, Some('A'), Some('b'), Some('?'), Some('\''), Some('#')];
    let mut builder = StructureBuilder::new();
    let (mut number, mut count) = (random.one_of(&[-999, -3, 9990, 1_223_050]), 0);
    for model in 0..=random.below(3) {
        builder.begin_model(3 * model as i32 + random.between(0, 2));
        let start = count;
        for _ in 0..=random.below(3) {
            let [id, segment] = [1, 4].map(|it| name(random, width(it)));
            let [id, segment] = [id, segment].map(|it| random.one_of(&[it, Name::default()]));
            builder.begin_chain(id, segment);
            for _ in 0..=random.below(4) {
                number += random.between(1, 3);
                let residue = name(random, width(4));
                let residue = random.one_of(&[residue, Name::literal("ALA"), Name::literal("HOH")]);
                builder.begin_residue(residue, number, random.one_of(&codes));
                let mut names: Vec<_> =
                    (0..4).map(|_| name(random, width(4)).to_uppercase()).collect();
                names.sort();
                names.dedup();
                for name in names {
                    let element = random.one_of(&["C", "D", "X", "Se"]).parse().unwrap();
                    let mut atom = Atom::new(Name::new(&name).unwrap(), element);
                    atom.altloc = random.one_of(&codes);
                    atom.occupancy = random.between(-100, 100) as f32 / 100.0;
                    let unit = if format == Format::Pdb { 100.0 } else { 7.0 };
                    atom.b_factor = random.between(0, 99_999) as f32 / unit;
                    (atom.charge, atom.hetero) =
                        (random.between(-9, 9) as i8, random.below(2) == 0);
                    let position =
                        [0; 3].map(|_| f64::from(random.between(-999_999, 9_999_999)) / 1e3);
                    count = builder.add_atom(atom, position) + 1;
                }
            }
            if random.below(2) == 0 {
                builder.terminate_chain();
            }
        }
        if count - start > 1 {
            let mut link =
                Link::new([start + random.below(count - start - 1), count - 1], LinkKind::Covalent);
            link.symmetry = random.one_of(&[None, Some(["1_555", "2_565"].map(Name::literal))]);
            builder.add_link(link);
        }
    }
    builder.set_cell(Cell::new([1.5, 20.25, 9999.125], [60.0, 90.5, 120.25]));
    builder.build().unwrap()
}

#[test]
fn random_structures_come_back_unchanged() {
    for seed in 0..1500 {
        for format in [Format::Pdb, Format::Mmcif] {
            println!("seed {seed}, {format:?}");
            let structure = structure(&mut Random(seed), format);
            assert_same_but_for_runs(&read(written(&structure, format)), &structure);
        }
    }
}

#[test]
fn damaged_files_are_refused_or_read_as_something_that_can_be_written() {
    let mut accepted = 0;
    for seed in 0..20_000 {
        let mut random = Random(seed);
        let mut text = random.one_of(&[CLEAN_PDB, CLEAN_MMCIF]).as_bytes().to_vec();
        for _ in 0..=random.below(4) {
            let [start, from] = [0; 2].map(|_| random.below(text.len()));
            let length = random.one_of(&[1, 1, 5, 90]).min(text.len() - start.max(from));
            match random.below(4) {
                0 => text[start] = random.one_of(b" \n\t;'\"_#.?-*09Aa\xff"),
                1 => drop(text.drain(start..start + length)),
                2 => text.copy_within(from..from + length, start),
                _ => drop(text.splice(start..start, text[from..from + length].to_vec())),
            }
        }
        if let Ok(structure) = Structure::from_bytes(&text) {
            let mut text = Vec::new();
            structure.write_to(&mut text, Format::Mmcif).unwrap();
            let again = read(text);
            assert_eq!(again.atoms(), structure.atoms(), "seed {seed}");
            accepted += 1;
        }
    }
    assert!((2000..18_000).contains(&accepted), "{accepted}");
}
