//! `torsions` and its plot.

use crate::support::Folder;

#[test]
fn the_table_has_a_row_for_each_residue() {
    let folder = Folder::new();
    let table = folder.run("torsions data/1ubq.pdb.gz data/1l2y.pdb.gz").out;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(
        rows[0].join(","),
        "file,model,chain,residue_number,insertion_code,residue_name,phi,psi,omega,\
         chi1,chi2,chi3,chi4,alpha,beta,gamma,delta,epsilon,zeta,chi"
    );
    assert_eq!(rows.len(), 1 + 76 + 38 * 20);
    assert_eq!(rows[1][..8], ["data/1ubq.pdb.gz", "1", "A", "1", "", "MET", "", "149.629"]);
    folder.run("torsions data/1ubq.pdb.gz data/1l2y.pdb.gz -o table.csv");
    assert_eq!(folder.text("table.csv"), table);
}

#[test]
fn the_plot_puts_each_residue_at_its_phi_and_psi() {
    let folder = Folder::new();
    folder.run("build AAGAPAA --phi -60 --psi 120 -o p.cif");
    folder.run("torsions p.cif --plot plot.svg");
    let svg = folder.text("plot.svg");
    assert!(["General (3)", "Glycine (1)", "Proline (1)"].iter().all(|it| svg.contains(it)));
    // The panel starts at (64, 34), and has a pixel a degree.
    let is_there = |line: &&str| {
        let numbers: Vec<f64> = line.split('"').filter_map(|it| it.parse().ok()).collect();
        (numbers[0] - 184.0).abs() < 0.2 && (numbers[1] - 94.0).abs() < 0.2
    };
    assert_eq!(svg.lines().filter(|line| line.starts_with("<circle")).filter(is_there).count(), 3);
}

#[test]
fn many_residues_become_a_map_of_counts() {
    let folder = Folder::new();
    folder.run(&format!("build {} --phi -63 --psi -45 -o helix.cif", "A".repeat(3502)));
    folder.run("torsions data/1ubq.pdb.gz helix.cif data/1ubq.pdb.gz --plot plot.svg");
    let svg = folder.text("plot.svg");
    assert!(["General (3,632)", "Glycine (10)", "6° × 6° bin"].iter().all(|it| svg.contains(it)));
    assert!(!svg.contains("<circle") && svg.len() < 30_000);
    // The darkest shade is the helix's bin alone.
    assert!(svg.contains("d=\"M19 37h1v1h-1z\"/>\n</g>"));
}

#[test]
fn the_plot_has_contours_and_names_outliers_by_their_own_class() {
    let folder = Folder::new();
    // Only glycine, and a D-residue, may be at the mirror image of a strand.
    folder.run("build AAG(DAL)VA --phi 120 --psi -130 -o p.cif");
    folder.run("torsions p.cif --plot plot.svg");
    let svg = folder.text("plot.svg");
    let labels = svg.lines().filter_map(|line| line.strip_suffix("</text>")?.rsplit('>').next());
    assert_eq!(Vec::from_iter(labels.filter(|it| it.starts_with("A:"))), ["A:2 ALA", "A:5 VAL"]);
    assert!(svg.contains("2 outliers") && svg.matches("stroke-dasharray").count() == 2);
}

#[test]
fn an_empty_plot_is_drawn_with_a_warning() {
    let folder = Folder::new();
    folder.run("build AA -o p.pdb");
    folder.run("torsions p.pdb --plot plot.svg").says("the plot is empty");
    assert!(folder.text("plot.svg").contains("General (0)"));
}
