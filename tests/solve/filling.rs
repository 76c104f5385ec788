//! Filling gaps, tails and side chains.

use kinscan::cuda::Device;
use kinscan::protein::{Protein, Rebuilt};
use kinscan::solve::{FillOptions, fill};
use kinscan::structure::{Format, Structure};

use crate::loop_support::*;
use crate::support::*;

fn options(change: impl FnOnce(&mut FillOptions)) -> FillOptions {
    let mut options = FillOptions::default();
    options.search = effort(0.1);
    change(&mut options);
    options
}

pub fn filled(protein: &Protein, change: impl FnOnce(&mut FillOptions)) -> Rebuilt {
    let filled = fill(protein, &options(change), &Device::Cpu).unwrap();
    check_rebuilt(protein, &filled);
    filled
}

pub fn names(protein: &Protein) -> Vec<String> {
    let mut names = Vec::from_iter(
        (0..protein.positions().len()).map(|it| protein.structure().describe_atom(it)),
    );
    names.sort();
    names
}

pub fn gapped(protein: &Protein, numbers: std::ops::RangeInclusive<i32>) -> Protein {
    without(protein, |_, number| numbers.contains(&number))
}

/// The same atoms with no header, and so with no sequence.
pub fn bare(protein: &Protein) -> Protein {
    let text = written(protein, Format::Pdb);
    let atoms = text.lines().filter(|line| line.starts_with("ATOM")).flat_map(|line| [line, "\n"]);
    Protein::new(Structure::from_bytes(String::from_iter(atoms).as_bytes()).unwrap())
}

pub fn written(protein: &Protein, format: Format) -> String {
    let mut text = Vec::new();
    protein.structure().write_to(&mut text, format).unwrap();
    String::from_utf8(text).unwrap()
}

pub fn check_gaps(device: &Device) {
    let crystal = chain(&ubiquitin(), "A");
    // One residue, a proline on either side, and a loop with prolines in it.
    for numbers in [10..=10, 20..=22, 33..=36, 35..=41, 51..=58] {
        let open = gapped(&crystal, numbers.clone());
        let found =
            fill(&open, &options(|it| (it.count, it.search.effort) = (8, 0.3)), device).unwrap();
        check_rebuilt(&open, &found);
        assert_eq!(
            (names(&found.protein), found.protein.bonds().count()),
            (names(&crystal), crystal.bonds().count())
        );
        assert!(
            found.clashes == [0; 8] && found.scores.is_sorted() && found.warnings.is_empty(),
            "{numbers:?}"
        );
        let (range, mut best) = (format!("A:{}-{}", numbers.start(), numbers.end()), f64::MAX);
        for index in 0..8 {
            let mut model = found.protein.clone();
            model.positions_mut().copy_from_slice(&found.conformation(index));
            assert_allowed(&model, &found.new_atoms);
            assert_sound_geometry(&model, &found.new_atoms);
            best = best.min(
                kinscan::structure::rmsd(&backbone(&model, &range), &backbone(&crystal, &range))
                    .unwrap(),
            );
        }
        assert!(best < 1.2, "{range}: {best} Å");
    }
}

pub fn check_tails(device: &Device) {
    let crystal = chain(&ubiquitin(), "A");
    let core = without(&crystal, |_, number| !(4..=71).contains(&number));
    let with = |change: &dyn Fn(&mut FillOptions)| {
        let found = fill(&core, &options(change), device).unwrap();
        check_rebuilt(&core, &found);
        found
    };
    // A chain that is cut short has no terminus.
    assert!(with(&|_| ()).new_atoms.is_empty());
    let capped = with(&|it| it.termini = true);
    assert_eq!(
        Vec::from_iter(
            capped.new_atoms.iter().map(|&it| capped.protein.structure().describe_atom(it))
        ),
        ["A:71:LEU:OXT"]
    );
    let whole = with(&|it| it.tails = true);
    assert_eq!((names(&whole.protein), &whole.clashes[..]), (names(&crystal), &[0][..]));
    assert_allowed(&whole.protein, &whole.new_atoms);
    let some = with(&|it| it.residues = vec!["A:72-73".parse().unwrap()]).protein;
    assert!(
        some.find_atom("A:73".parse().unwrap(), "OXT").is_err() && some.monomers().count() == 70
    );
    let uncapped = without(&crystal, |atom, _| atom.ends_with("OXT"));
    for protein in [bare(&uncapped), uncapped] {
        assert_eq!(names(&filled(&protein, |_| ()).protein), names(&crystal));
    }
}

#[test]
fn gaps_are_filled_near_the_crystals_own() {
    check_gaps(&Device::Cpu);
}

#[test]
fn tails_are_built_only_on_request() {
    check_tails(&Device::Cpu);
}

#[test]
fn a_residue_of_which_only_one_end_was_seen_keeps_those_atoms() {
    let crystal = chain(&ubiquitin(), "A");
    let seen = ["A:1:MET:C", "A:1:MET:O", "A:7:THR:N", "A:7:THR:CA", "A:76:GLY:N"];
    let open = without(&crystal, |atom, number| {
        [1, 7, 8, 9, 10, 11, 76].contains(&number) && !seen.contains(&atom)
    });
    let found = filled(&open, |_| ());
    assert!(names(&found.protein) == names(&crystal) && found.map.iter().all(Option::is_some));
    assert_eq!(found.protein.bonds().count(), crystal.bonds().count());
}

#[test]
fn side_chains_come_back_whole_and_mostly_as_they_were() {
    let crystal = chain(&ubiquitin(), "A");
    let is_main = |atom: &str| [":N", ":CA", ":C", ":O"].iter().any(|end| atom.ends_with(end));
    let found = filled(&without(&crystal, |atom, _| !is_main(atom)), |_| ());
    assert_eq!((names(&found.protein), &found.clashes[..]), (names(&crystal), &[0][..]));
    let chis = |protein: &Protein| {
        Vec::from_iter(
            protein.torsions().filter(|it| it.name.to_string() == "chi1").map(|it| it.value),
        )
    };
    let (old, new) = (chis(&crystal), chis(&found.protein));
    let right =
        old.iter().zip(&new).filter(|(old, new)| (*old - *new).cos() > 40_f64.to_radians().cos());
    assert!(right.count() as f64 > 0.7 * old.len() as f64);

    // Atoms from the middle, one of two twins, a ring's end, a proline's ring and a carbonyl.
    let lost = [
        "6:LYS:CE",
        "6:LYS:NZ",
        "5:VAL:CG1",
        "21:ASP:OD1",
        "45:PHE:CZ",
        "19:PRO:CG",
        "19:PRO:CD",
        "30:ILE:O",
    ];
    let found = filled(&without(&crystal, |atom, _| lost.contains(&&atom[2..])), |_| ());
    assert_eq!((names(&found.protein), found.new_atoms.len()), (names(&crystal), lost.len()));
    for (residue, name) in
        [("A:5", "CG1"), ("A:21", "OD1"), ("A:45", "CZ"), ("A:19", "CD"), ("A:30", "O")]
    {
        let [old, new] = [&crystal, &found.protein]
            .map(|it| it.positions()[it.find_atom(residue.parse().unwrap(), name).unwrap()]);
        assert!(kinscan::structure::rmsd(&[old], &[new]).unwrap() < 0.35, "{residue} {name}");
    }
}

#[test]
fn a_given_sequence_is_a_chains_or_a_ranges() {
    const UBIQUITIN: &str =
        "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG";
    let crystal = chain(&ubiquitin(), "A");
    let open = bare(&gapped(&crystal, 8..=11));
    assert!(
        filled(&open, |_| ()).warnings[0].contains("between A:7 and A:12 stays open: no sequence")
    );
    let given = |sequence: &str, range: &[&str]| {
        options(|it| {
            (it.sequences, it.residues) = (
                vec![sequence.parse().unwrap()],
                range.iter().map(|it| it.parse().unwrap()).collect(),
            )
        })
    };
    for options in [given(UBIQUITIN, &[]), given("LTGK", &["A:8-11"]), given("TLTGKT", &["A:7-12"])]
    {
        assert_eq!(names(&fill(&open, &options, &Device::Cpu).unwrap().protein), names(&crystal));
    }
    // More residues than free numbers get insertion codes, and a D-residue its own hand.
    let longer =
        fill(&open, &given(&UBIQUITIN.replace("LTGK", "LT(DAL)SGK"), &[]), &Device::Cpu).unwrap();
    check_rebuilt(&open, &longer);
    assert!(longer.protein.torsion("A:11B:chi4".parse().unwrap()).is_ok());
    assert_eq!(longer.protein.structure().sequences()[0].residues.len(), 78);

    let refusal = |protein: &Protein, options| message(fill(protein, &options, &Device::Cpu));
    assert!(refusal(&open, given("WWWWWWWWWW", &[])).contains("no chain has the given sequence"));
    assert!(
        refusal(&open, options(|it| it.residues = vec!["A:8-11".parse().unwrap()]))
            .contains("no sequence says")
    );
    assert!(
        refusal(&open, options(|it| it.residues = vec!["B:8-11".parse().unwrap()]))
            .contains("cannot fill B:8-11")
    );
    let wide = bare(&gapped(&crystal, 24..=33));
    let short = UBIQUITIN.replace("ENVKAKIQDK", "EK");
    assert!(
        refusal(&wide, given(&short, &[])).contains("too wide: the CAs on either side are 16.")
    );
    assert!(refusal(&read("1l2y.pdb.gz"), options(|_| ())).contains("one model"));
}

#[test]
fn neighbouring_gaps_keep_clear_of_each_other_in_every_conformation() {
    let open = gapped(&gapped(&chain(&ubiquitin(), "A"), 44..=49), 58..=63);
    let open = without(&open, |atom, number| number == 68 && atom.len() > "A:68:HIS:CA".len());
    let found = filled(&open, |it| it.count = 10);
    assert_eq!(found.clashes, [0; 10]);
}

#[test]
fn written_files_keep_their_records_and_read_back_with_the_new_bonds() {
    for (file, format, record) in [
        ("1tii.pdb.gz", Format::Pdb, "HELIX "),
        ("5hh6.cif.gz", Format::Mmcif, "_pdbx_struct_assembly_gen"),
    ] {
        let open = read(file);
        let open = if format == Format::Mmcif {
            without(&open, |atom, it| (96..=98).contains(&it) && !atom.contains("HOH"))
        } else {
            open
        };
        let found = filled(&open, |_| ());
        let text = written(&found.protein, format);
        assert!(text.contains(record));
        let back = Protein::new(Structure::from_bytes(text.as_bytes()).unwrap());
        assert!(back.bonds().eq(found.protein.bonds()) && names(&back) == names(&found.protein));
        assert_eq!(back.structure().sequences(), open.structure().sequences());
        assert_eq!(back.structure().links().len(), open.structure().links().len());
        assert!(filled(&back, |_| ()).new_atoms.is_empty());
    }
}

#[test]
fn a_sequence_of_another_length_than_its_range_is_refused() {
    let options = options(|it| {
        it.residues = vec!["A:7-11".parse().unwrap()];
        it.sequences = vec!["AAWA".parse().unwrap()];
    });
    let refusal = fill(&gapped(&ubiquitin(), 7..=11), &options, &Device::Cpu).unwrap_err();
    assert!(refusal.to_string().contains("has 5 residues, and the sequence 4"), "{refusal}");
}

#[test]
fn a_bond_to_another_residue_takes_the_place_of_a_missing_atom() {
    // The NZ of lysine 6 stands where the OE2 of glutamate 16 was, as in a lactam.
    let (protein, mut text) = (ubiquitin(), String::new());
    let place = protein.positions()[protein.find_atom("A:16".parse().unwrap(), "OE2").unwrap()];
    text += "LINK         CD  GLU A  16                 NZ  LYS A   6     1555   1555  1.30\n";
    for line in written(&protein, Format::Pdb).lines().filter(|line| line.starts_with("ATOM")) {
        match &line[12..26] {
            " OE2 GLU A  16" => continue,
            " NZ  LYS A   6" => {
                text += &(line[..30].to_owned()
                    + &place.map(|it| format!("{it:8.3}")).concat()
                    + &line[54..])
            }
            _ => text += line,
        }
        text.push('\n');
    }
    let linked = Protein::new(Structure::from_bytes(text.as_bytes()).unwrap());
    assert!(fill(&linked, &options(|_| {}), &Device::Cpu).unwrap().new_atoms.is_empty());
}

#[test]
fn a_range_of_nothing_but_alpha_carbons_is_refused() {
    let trace =
        without(&ubiquitin(), |atom, number| (20..=30).contains(&number) && !atom.ends_with(":CA"));
    let options = options(|it| it.residues = vec!["A:22-28".parse().unwrap()]);
    assert!(
        message(fill(&trace, &options, &Device::Cpu))
            .contains("A:22-28: its residues lack N, CA or C")
    );
}

#[test]
fn new_residues_take_the_labels_that_the_file_states() {
    // As in antibodies, codes come before the free numbers are used, and may run backwards.
    let label = |number: i32| match number {
        1 => (-1, ' '),
        2..=7 => (number - 1, ' '),
        8 => (6, 'A'),
        9 => (9, 'B'),
        10 => (9, 'A'),
        _ => (number - 2, ' '),
    };
    let (crystal, is_missing) =
        (chain(&ubiquitin(), "A"), |it: i32| it == 1 || (8..=10).contains(&it));
    let (mut whole, mut pdb, mut rows) = (String::new(), String::new(), String::new());
    for line in written(&crystal, Format::Pdb).lines() {
        if line.starts_with("SEQRES") {
            pdb += &format!("{line}\n");
        } else if line.starts_with("ATOM") {
            let old = line[22..26].trim().parse().unwrap();
            let ((number, code), name) = (label(old), &line[17..20]);
            let atom = format!("{}{number:4}{code}{}\n", &line[..22], &line[27..]);
            whole += &atom;
            if !is_missing(old) {
                pdb += &atom;
            } else if &line[12..16] == " CA " {
                let at = pdb.find("SEQRES").unwrap();
                pdb.insert_str(at, &format!("REMARK 465     {name} A {number:5}{code}\n"));
                rows += &format!("A {number} {}\n", if code == ' ' { '?' } else { code });
            }
        }
    }
    let parse = |text: &str| Protein::new(Structure::from_bytes(text.as_bytes()).unwrap());
    let columns = ["auth_asym_id", "auth_seq_id", "PDB_ins_code"]
        .map(|it| format!("_pdbx_unobs_or_zero_occ_residues.{it}\n"));
    let cif = format!("{}loop_\n{}{rows}", written(&parse(&pdb), Format::Mmcif), columns.concat());
    let ids =
        |protein: &Protein| Vec::from_iter(protein.monomers().map(|it| protein.residue_id(it)));
    for (text, format) in [(pdb, Format::Pdb), (cif, Format::Mmcif)] {
        let found = filled(&parse(&text), |it| it.tails = true).protein;
        assert_eq!(ids(&found), ids(&parse(&whole)));
        let text = written(&found, format);
        assert!(parse(&text).bonds().eq(parse(&whole).bonds()));
        assert!(!text.contains("REMARK 465") && !text.contains("_pdbx_unobs"));
    }
}

#[test]
fn a_sequence_that_has_lost_a_line_is_not_built_from() {
    let text =
        written(&gapped(&ubiquitin(), 40..=43), Format::Pdb).replace("SEQRES   2", "SEQ?ES   2");
    let damaged = Protein::new(Structure::from_bytes(text.as_bytes()).unwrap());
    assert!(
        message(fill(&damaged, &options(|_| ()), &Device::Cpu))
            .contains("fewer residues than they count")
    );
}
