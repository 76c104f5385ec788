//! Every file of a folder of real structures.

use kinscan::Error;
use kinscan::structure::{Format, Link, LinkKind, Structure};

use crate::support::*;

#[test]
#[ignore = "needs KINSCAN_STRUCTURES"]
fn real_files_survive_both_writers() {
    let folder = std::env::var("KINSCAN_STRUCTURES").expect("KINSCAN_STRUCTURES names a folder");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| Format::of_path(path).is_some()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        println!("{}", path.display());
        let structure = Structure::read(&path).unwrap();
        assert_same_but_for_runs(&read(written(&structure, Format::Mmcif)), &structure);
        let mut text = Vec::new();
        match structure.write_to(&mut text, Format::Pdb) {
            Ok(()) if Format::of_path(&path) == Some(Format::Pdb) => {
                assert!(read(text) == structure)
            }
            Ok(()) => {
                let (again, mut links) = (read(text), structure.links().to_vec());
                links.retain(|link| link.kind != LinkKind::Noncovalent);
                assert_eq!(atom_names(&again), atom_names(&structure));
                assert_eq!(again.positions(), structure.positions());
                // CONECT cannot tell a single bond from one of unknown order.
                let ends =
                    |links: Vec<Link>| Vec::from_iter(links.iter().map(|it| (it.atoms, it.kind)));
                assert_eq!(ends(links_as_in(&structure, &again)), ends(links));
                assert_eq!(again.sequences(), structure.sequences());
            }
            Err(error) => assert!(matches!(error, Error::Unrepresentable(_))),
        }
    }
}
