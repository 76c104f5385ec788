//! Choosing atoms.

use kinscan::structure::{Altlocs, Name, Selection, Structure};

use crate::support::*;

fn select(structure: &Structure, change: impl Fn(&mut Selection)) -> kinscan::Result<Structure> {
    let mut selection = Selection::default();
    change(&mut selection);
    structure.select(&selection)
}

#[test]
fn by_model_chain_water_and_hydrogen() {
    let cage = Structure::read("data/1l2y.pdb.gz").unwrap();
    assert!(select(&cage, |_| {}).unwrap() == cage);
    let heavy = select(&cage, |it| (it.models, it.hydrogens) = (vec![3, 38], false)).unwrap();
    assert_eq!(model_sizes(&heavy), [(3, 154), (38, 154)]);
    assert_eq!(heavy.positions()[0], cage.positions()[2 * 304]);

    let protease = Structure::read("data/1hsg.pdb.gz").unwrap();
    let chain = |id| {
        select(&protease, |it| (it.chains, it.waters) = (vec![Name::literal(id)], false)).unwrap()
    };
    assert_eq!((chain("A").residues().len(), chain("A").links().len()), (99, 0));
    assert_eq!((chain("B").residues().len(), chain("B").links().len()), (100, 49));
    assert_eq!(chain("B").cell(), protease.cell());
}

#[test]
fn an_altloc_is_chosen_for_each_position_so_that_none_is_lost() {
    let labels = [" N  APRO A   1", " N  BSER A   1", " N   GLY A   2", " O  CGLY A   2"];
    let names =
        |altlocs| atom_names(&select(&read(pdb(&labels)), |it| it.altlocs = altlocs).unwrap());
    assert_eq!(names(Altlocs::First), ["A:1:PRO:N.A", "A:2:GLY:N", "A:2:GLY:O.C"]);
    assert_eq!(names(Altlocs::Prefer('B')), ["A:1:SER:N.B", "A:2:GLY:N", "A:2:GLY:O.C"]);
    assert_eq!(names(Altlocs::Prefer('b')), names(Altlocs::Prefer('B')));
    let second = select(&read(CLEAN_PDB), |it| it.altlocs = Altlocs::Prefer('B')).unwrap();
    assert_eq!(link_atoms(&second), [[2, 3]]);
    assert!(second.chains()[0].terminated);
}

#[test]
fn asking_for_what_is_not_there_says_what_is() {
    let water = read(pdb(&[" O   HOH W   1"]));
    let refused = |change: fn(&mut Selection)| select(&water, change).unwrap_err().to_string();
    assert_eq!(refused(|it| it.models = vec![2]), "there is no model 2; the models are 1");
    assert_has(&refused(|it| it.chains = vec![Name::literal("w")]), &["chain \"w\"", "\"W\""]);
    assert_has(&refused(|it| it.waters = false), &["no atoms"]);
}

#[test]
fn each_part_of_a_residue_keeps_one_of_its_own_altlocs() {
    let labels =
        [" N  A", " N  B", " OG C", " OG D", " H  E", " D  F"].map(|it| format!("{it}SER A   1"));
    let structure = read(pdb(&labels.each_ref().map(String::as_str)));
    for (altlocs, expected) in
        [(Altlocs::First, ["N.A", "OG.C"]), (Altlocs::Prefer('D'), ["N.A", "OG.D"])]
    {
        let mut selection = Selection::default();
        selection.altlocs = altlocs;
        let names = atom_names(&structure.select(&selection).unwrap());
        assert_eq!(names, expected.map(|it| format!("A:1:SER:{it}")));
    }
}

#[test]
fn a_choice_of_altlocs_is_a_word_or_one_character() {
    let choices = ["ALL", "first", "b"].map(|text| text.parse().ok());
    assert_eq!(choices, [Altlocs::All, Altlocs::First, Altlocs::Prefer('b')].map(Some));
    for text in ["", " ", "AB", "é"] {
        assert_has(&text.parse::<Altlocs>().unwrap_err().to_string(), &["first, all"]);
    }
}
