//! What must hold for any input.

mod trajectory;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use kinscan::Error;
use kinscan::cuda::Device;
use kinscan::kinematics::Plan;
use kinscan::protein::{
    BuildOptions, InternalCoordinates, Protein, Sequence, TorsionName, TorsionTable,
};
use kinscan::structure::{Altlocs, Format, Selection, Structure};
pub use trajectory::check_trajectory;

/// Reading never panics, and what is read comes back from each format that can hold it.
pub fn check_structure(bytes: &[u8]) {
    let Ok(structure) = Structure::from_bytes(bytes) else { return };
    for format in [Format::Pdb, Format::Mmcif] {
        let mut text = Vec::new();
        match structure.write_to(&mut text, format) {
            Err(Error::Unrepresentable(_)) if format == Format::Pdb => continue,
            written => written.unwrap(),
        }
        let again = Structure::from_bytes(&text).unwrap();
        assert_eq!(again.atoms().len(), structure.atoms().len());
        assert_eq!(again.models().len(), structure.models().len());
        for (index, (new, old)) in again.atoms().iter().zip(structure.atoms()).enumerate() {
            let labels = |it: &Structure| {
                let residue = it.residues()[it.residue_of(index)];
                (it.chains()[it.chain_of(index)].id, residue.name, residue.insertion_code)
            };
            assert_eq!(labels(&again), labels(&structure));
            assert_eq!((new.name, new.altloc, new.element), (old.name, old.altloc, old.element));
        }
        let pairs = again.positions().iter().flatten().zip(structure.positions().iter().flatten());
        pairs.for_each(|(new, old)| assert!((new - old).abs() < 0.000_501));
    }
    let mut selection = Selection::default();
    (selection.altlocs, selection.waters) = (Altlocs::First, false);
    selection.hydrogens = bytes.len().is_multiple_of(2);
    selection.chains = vec![structure.chains()[0].id];
    selection.models = vec![structure.models()[0].number];
    let selected = structure.select(&selection).unwrap_or(structure.clone());
    check_mending(selected, bytes.len());
    let protein = Protein::new(structure);
    check_protein(&protein);
    check_sdf(protein.structure());
}

/// A protein's elements come back from SDF, and a molecule's charges and bonds too.
fn check_sdf(structure: &Structure) {
    let mut text = Vec::new();
    match structure.write_to(&mut text, Format::Sdf) {
        Err(Error::Unrepresentable(_)) => return,
        written => written.unwrap(),
    }
    let again = Structure::from_bytes(&text).unwrap();
    let elements = |it: &Structure| Vec::from_iter(it.atoms().iter().map(|atom| atom.element));
    assert_eq!(elements(&again), elements(structure));
    if structure.format() == Some(Format::Sdf) {
        let bonds = |it: &Structure| {
            BTreeSet::from_iter(it.links().iter().map(|link| BTreeSet::from(link.atoms)))
        };
        assert_eq!((again.atoms(), bonds(&again)), (structure.atoms(), bonds(structure)));
    }
}

/// Whatever the other records hold, they are mended after a move into a file that reads back.
fn check_mending(mut structure: Structure, seed: usize) {
    let first = seed % structure.atoms().len();
    structure.positions_mut()[first..].iter_mut().for_each(|[x, y, _]| (*x, *y) = (*y, -*x));
    for format in [structure.format().unwrap(), Format::Mmcif] {
        let mut text = Vec::new();
        match structure.write_to(&mut text, format) {
            Err(Error::Unrepresentable(_)) if format != Format::Mmcif => continue,
            written => written.unwrap(),
        }
        assert_eq!(Structure::from_bytes(&text).unwrap().atoms().len(), structure.atoms().len());
    }
}

/// Any structure has a forest that gives its positions back, and a torsion table.
fn check_protein(protein: &Protein) {
    // Not by `set_internal`, where rounding may decide whether a gap is taken across a periodic box.
    let mut rebuilt = protein.positions().to_vec();
    let mut plan = Plan::new(protein.forest(), &Device::Cpu).unwrap();
    plan.forward(&protein.internal(), &mut rebuilt).unwrap();
    let old = protein.positions().as_flattened();
    let size = old.iter().fold(1.0, |size: f64, along| size.max(along.abs()));
    for (new, old) in rebuilt.as_flattened().iter().zip(old) {
        assert!((new - old).abs() <= 1e-9 * size, "{old} came back as {new}");
    }
    TorsionTable::write_rows(Vec::new(), "", protein).unwrap();
    for torsion in protein.rotatable_torsions() {
        assert!(
            torsion.atoms.windows(2).all(|pair| pair[0] != pair[1]) && torsion.value.is_finite()
        );
    }
}

/// What is read comes back from the writer with the same numbers, and builds or is refused.
pub fn check_internal_coordinates(text: &str) {
    let Ok(file) = InternalCoordinates::from_json(text) else { return };
    let mut json = Vec::new();
    file.write_to(&mut json).unwrap();
    let again = InternalCoordinates::from_json(std::str::from_utf8(&json).unwrap()).unwrap();
    assert_eq!((again.forest(), again.internal()), (file.forest(), file.internal()));
    let Ok(structure) = file.to_structure() else { return };
    for format in [Format::Pdb, Format::Mmcif] {
        let mut text = Vec::new();
        if structure.write_to(&mut text, format).is_ok() {
            assert_eq!(
                Structure::from_bytes(&text).unwrap().atoms().len(),
                structure.atoms().len()
            );
        }
    }
}

/// A table that is read edits and builds to finite positions, or is refused.
pub fn check_torsion_table(text: &str) {
    static CHAINS: LazyLock<Vec<Sequence>> =
        LazyLock::new(|| Sequence::from_fasta("SKPW:G(DAL)").unwrap());
    static PEPTIDES: LazyLock<Protein> =
        LazyLock::new(|| Protein::build(&CHAINS, &BuildOptions::default()).unwrap());
    let Ok(table) = TorsionTable::from_csv(text).and_then(|it| it.for_file("a.pdb")) else {
        return;
    };
    if let Ok(edits) = table.edits(&PEPTIDES) {
        let mut edited = PEPTIDES.clone();
        edited.edit(&edits).unwrap();
        assert_eq!(table.edits(&edited).unwrap(), []);
    }
    let mut options = BuildOptions::default();
    options.torsions = table.torsions_for(&CHAINS).unwrap_or_default();
    if let Ok(built) = Protein::build(&CHAINS, &options) {
        assert!(built.positions().as_flattened().iter().all(|along| along.is_finite()));
    }
}

/// Sequences that are read build whole chains.
pub fn check_fasta(text: &str) {
    let Ok(chains) = Sequence::from_fasta(text) else { return };
    let built = Protein::build(&chains, &BuildOptions::default()).unwrap();
    let names = built.structure().residues().iter().map(|residue| residue.name);
    assert!(names.eq(chains.iter().flat_map(Sequence::names)));
    let psis = built.torsions().filter(|torsion| torsion.name == TorsionName::Psi);
    assert_eq!(psis.count(), built.structure().residues().len() - chains.len());
}
