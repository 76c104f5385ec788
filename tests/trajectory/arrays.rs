//! Proteins and forests from memory.

use anyhow::Result;
use kinscan::kinematics::{Forest, Joint};
use kinscan::protein::{PaddedAtoms, PaddedResidue, Protein};
use kinscan::structure::{AtomRow, Cell, Element, Structure};

use crate::support::*;

fn rows_of(structure: &Structure) -> Vec<AtomRow> {
    let row = |(index, &atom)| {
        let residue = &structure.residues()[structure.residue_of(index)];
        let mut row = AtomRow::new(residue.name, residue.number, atom);
        row.chain = structure.chains()[structure.chain_of(index)].id;
        row.model = structure.models()[structure.model_of(index)].number;
        row
    };
    structure.atoms().iter().enumerate().map(row).collect()
}

#[test]
fn rows_give_the_protein_of_their_file() -> Result<()> {
    for name in ["1crn.cif", "1hsg.pdb", "1l2y.pdb", "1tii.pdb"] {
        let file = Protein::from_text(std::fs::read(format!("data/{name}.gz"))?)?;
        let (mut rows, bonds) = (rows_of(file.structure()), Vec::from_iter(file.bonds()));
        rows.iter_mut().for_each(|row| row.atom.element = Element::UNKNOWN);
        for bonds in [None, Some(&bonds[..])] {
            let made = Protein::from_arrays(&rows, file.positions(), bonds, None)?;
            assert_eq!(made.structure().atoms(), file.structure().atoms());
            assert_eq!((made.forest(), made.closures()), (file.forest(), file.closures()));
        }
    }
    Ok(())
}

#[test]
fn a_box_makes_a_wrapped_protein_whole() -> Result<()> {
    let file = Protein::read("data/1crn.cif.gz")?;
    let cell = Cell::new([50.0, 55.0, 60.0], [70.0, 100.0, 62.0]);
    let shifted = Vec::from_iter(file.positions().iter().map(|it| it.map(|along| along - 9.0)));
    let positions = wrapped(&shifted, &[cell.vectors()]);
    let cell = Cell::from_vectors(cell.vectors())?;
    let made = Protein::from_arrays(&rows_of(file.structure()), &positions, None, Some(cell))?;
    assert_eq!(made.torsions().count(), file.torsions().count());
    assert!(made.torsions().zip(file.torsions()).all(|(a, b)| (a.value - b.value).abs() < 1e-9));
    Ok(())
}

#[test]
fn faulty_rows_are_refused() -> Result<()> {
    let file = Protein::read("data/1crn.cif.gz")?;
    let (mut rows, mut positions) = (rows_of(file.structure()), file.positions().to_vec());
    assert_refused(Structure::from_rows(&[], &[], None), "at least one atom");
    assert_refused(Structure::from_rows(&rows, &positions[1..], None), "327 is needed");
    positions[1][2] = f64::NAN;
    assert_refused(Structure::from_rows(&rows, &positions, None), "A:1:THR:CA has a position");
    rows[9].model = 2;
    assert_refused(Structure::from_rows(&rows, &positions, None), "model 1 do not follow");
    Ok(())
}

fn padded<const WIDTH: usize>(
    protein: &Protein,
    rows: Vec<PaddedResidue<WIDTH>>,
) -> Vec<PaddedAtoms<WIDTH>> {
    let with_positions = |row: PaddedResidue<WIDTH>| {
        let positions = row.atoms.map(|atom| Some(protein.positions()[atom?]));
        PaddedAtoms::new(protein.residue_id(row.residue), row.kind, positions)
    };
    rows.into_iter().map(with_positions).collect()
}

#[test]
fn padded_layouts_give_the_files_atoms_in_its_order() -> Result<()> {
    let file = Protein::read("data/1ubq.pdb.gz")?;
    let mut atom37 = padded(&file, file.atom37());
    let made = Protein::from_atom37(&atom37)?;
    assert_eq!(made.positions(), &file.positions()[..602]);
    let labels = |protein: &Protein| {
        let structure = protein.structure().clone();
        (0..602).map(move |it| (structure.describe_atom(it), structure.atoms()[it].element))
    };
    assert!(labels(&made).eq(labels(&file)));
    // atom14 has no place for OXT.
    assert_eq!(
        Protein::from_atom14(&padded(&file, file.atom14()))?.positions(),
        &file.positions()[..601]
    );

    atom37[9].positions[3] = Some([1.0; 3]);
    assert_eq!(Protein::from_atom37(&atom37)?.positions(), made.positions());
    atom37[0].kind = 0;
    assert_refused(Protein::from_atom37(&atom37), "A:1 has an atom at place 5, where ALA has none");
    atom37[0].kind = 21;
    assert_refused(Protein::from_atom37(&atom37), "past 20");
    Ok(())
}

#[test]
fn a_forest_follows_any_graph() -> Result<()> {
    use Joint::{Bond, Root};
    let bonds = [[4, 1], [1, 0], [0, 1], [0, 3], [3, 4], [6, 5]];
    let joints = |roots: &[usize]| {
        Forest::from_bonds(7, bonds, roots.iter().copied()).map(|it| Vec::from_iter(it.joints()))
    };
    assert_eq!(joints(&[])?, [Root, Bond(0), Root, Bond(0), Bond(1), Root, Bond(5)]);
    assert_eq!(joints(&[6, 4, 4])?, [Bond(1), Bond(4), Root, Bond(0), Root, Bond(6), Root]);
    assert_refused(joints(&[3, 4]), "bonds join the roots 3 and 4");
    assert_refused(joints(&[7]), "root 7 is past");
    assert_refused(Forest::from_bonds(6, bonds, []), "6–5 names a node past");
    assert_refused(Forest::from_bonds(2, [[1, 1]], []), "to itself");

    let count = 200_000;
    let ring = Forest::from_bonds(count, (0..count).rev().map(|it| [it, (it + 1) % count]), [])?;
    assert_eq!((ring.joint(1), ring.joint(count - 1)), (Bond(2), Bond(0)));
    Ok(())
}
