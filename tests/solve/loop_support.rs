//! Checks of loops and of new atoms that do not rely on the code under test.

use std::collections::{BTreeSet, HashSet};

use glam::DVec3;
use kinscan::cuda::Device;
use kinscan::protein::{Edit, Protein, Ramachandran, Rebuilt, ResidueRange, TorsionName};
use kinscan::solve::{CloseOptions, Conformation, Loop, Target};
use kinscan::structure::Selection;

use crate::support::*;

pub fn gap(protein: &Protein, range: &str) -> Loop {
    Loop::new(protein, range.parse().unwrap()).unwrap()
}

pub fn effort(effort: f64) -> CloseOptions {
    let mut options = CloseOptions::default();
    options.effort = effort;
    options
}

/// The protein without the atoms that `goes` accepts, by their description and their residue's number.
pub fn without(protein: &Protein, goes: impl Fn(&str, i32) -> bool) -> Protein {
    let (structure, mut selection) = (protein.structure(), Selection::default());
    let stays = |&atom: &usize| {
        !goes(
            &structure.describe_atom(atom),
            structure.residues()[structure.residue_of(atom)].number,
        )
    };
    selection.atoms = Some((0..structure.atoms().len()).filter(stays).collect());
    Protein::new(structure.select(&selection).unwrap())
}

/// N, CA, C and O of each residue.
pub fn backbone(protein: &Protein, range: &str) -> Vec<[f64; 3]> {
    let ids = protein
        .find_range(range.parse().unwrap())
        .unwrap()
        .into_iter()
        .map(|it| protein.residue_id(it));
    let atoms =
        ids.flat_map(|id| ["N", "CA", "C", "O"].map(|name| protein.find_atom(id, name).unwrap()));
    atoms.map(|atom| protein.positions()[atom]).collect()
}

/// Every `stride`-th stretch of `length` residues in the first model that makes a loop.
pub fn loops(protein: &Protein, length: usize, stride: usize) -> Vec<(ResidueRange, Loop)> {
    let first_model = protein.structure().models()[0].residues();
    let residues: Vec<_> = protein.monomers().filter(|it| first_model.contains(it)).collect();
    let stretches = residues.windows(length).skip(1).step_by(stride).filter_map(|stretch| {
        let [first, last] = [0, length - 1].map(|end| protein.residue_id(stretch[end]));
        let range = ResidueRange::new(first, last).ok()?;
        Some((range, Loop::new(protein, range).ok()?))
    });
    stretches.collect()
}

pub fn placed(protein: &Protein, gap: &Loop, conformation: Conformation<'_>) -> Protein {
    let mut placed = protein.clone();
    gap.place(conformation.torsions, placed.positions_mut()).unwrap();
    placed
}

/// The closure error by another way: set the torsions in the whole tree, and see where the anchor goes.
pub fn error_by_editing(protein: &Protein, gap: &Loop, conformation: Conformation<'_>) -> f64 {
    let edits = (gap.torsions().iter().zip(conformation.torsions))
        .map(|(torsion, &value)| Edit::SetResidueTorsion(torsion.residue, torsion.name, value));
    let mut edited = protein.clone();
    edited.edit(&edits.collect::<Vec<_>>()).unwrap();
    let next = protein.structure().residue_of(
        gap.torsions().iter().rfind(|it| it.name == TorsionName::Psi).unwrap().atoms[3],
    );
    let anchor =
        BACKBONE.iter().map(|name| protein.find_atom(protein.residue_id(next), name).unwrap());
    let target = Target::new(anchor.map(|atom| (atom, protein.positions()[atom], 1.0))).unwrap();
    rmsd(&target, &edited)
}

/// The clashes of the atoms in `moving`, by trying every pair.
pub fn clashes_by_brute_force(protein: &Protein, moving: &[usize], distance: f64) -> u32 {
    let (structure, neighbours) = (protein.structure(), neighbours(protein));
    let solid = |atom: usize| {
        let residue = &structure.residues()[structure.residue_of(atom)];
        let runs = &structure.residues()[structure.chains()[structure.chain_of(atom)].residues()];
        let site = runs.iter().filter(|it| {
            (it.number, it.insertion_code) == (residue.number, residue.insertion_code)
        });
        let first =
            site.flat_map(|run| &structure.atoms()[run.atoms()]).find_map(|atom| atom.altloc);
        let own = structure.atoms()[atom];
        !residue.is_water()
            && !own.element.is_hydrogen()
            && (own.altloc.is_none() || own.altloc == first)
    };
    let at = |atom: usize| DVec3::from(protein.positions()[atom]);
    let mut pairs = BTreeSet::new();
    for &atom in moving.iter().filter(|&&atom| solid(atom)) {
        let mut bonded = HashSet::from([atom]);
        for _ in 0..3 {
            bonded.extend(bonded.clone().into_iter().flat_map(|atom| &neighbours[atom]));
        }
        let near = structure.models()[structure.model_of(atom)]
            .atoms()
            .filter(|&it| at(it).distance(at(atom)) < distance);
        let clashing = near.filter(|&other| solid(other) && !bonded.contains(&other));
        pairs.extend(clashing.map(|other| [atom.min(other), atom.max(other)]));
    }
    pairs.len() as u32
}

/// No residue that has one of `atoms` is among the plot's outliers.
pub fn assert_allowed(protein: &Protein, atoms: &[usize]) {
    let (mut plot, mut svg, mut first) = (Ramachandran::new(), Vec::new(), Selection::default());
    first.models = vec![protein.structure().models()[0].number];
    plot.add(&Protein::new(protein.structure().select(&first).unwrap()));
    plot.write_svg(&mut svg).unwrap();
    let svg = String::from_utf8(svg).unwrap();
    for id in atoms.iter().map(|&atom| protein.residue_id(protein.structure().residue_of(atom))) {
        assert!(!svg.contains(&format!("<title>{id} ")), "{id} is an outlier");
    }
}

/// The bonds, angles and hands at `atoms` are those of a protein.
pub fn assert_sound_geometry(protein: &Protein, atoms: &[usize]) {
    let (structure, neighbours) = (protein.structure(), neighbours(protein));
    let is_heavy = |atom: &&usize| !structure.atoms()[**atom].element.is_hydrogen();
    for &atom in atoms {
        let name = structure.describe_atom(atom);
        for &corner in &neighbours[atom] {
            let radii: f64 = [atom, corner]
                .iter()
                .map(|&it| structure.atoms()[it].element.covalent_radius())
                .sum();
            let length = protein.length([atom, corner]);
            assert!((radii - 0.25..radii + 0.06).contains(&length), "{name}: {length} Å");
            for &other in neighbours[corner].iter().filter(is_heavy).filter(|&&other| other != atom)
            {
                let angle = protein.angle([atom, corner, other]).to_degrees();
                assert!((97.0..135.0).contains(&angle), "{name}: {angle}°");
            }
        }
        if structure.atoms()[atom].name == "CB" {
            let residue = structure.residues()[structure.residue_of(atom)];
            let [n, ca, c] = ["N", "CA", "C"].map(|name| {
                residue.atoms().find(|&it| structure.atoms()[it].name == name).unwrap()
            });
            let hand = if residue.name.starts_with('D') { -1.0 } else { 1.0 };
            let improper = hand * protein.dihedral([ca, n, c, atom]).to_degrees();
            assert!((27.0..45.0).contains(&improper), "{name}: {improper}°");
        }
    }
}

/// What stays has not moved, what is new is marked and sound, and the clashes are counted rightly.
pub fn check_rebuilt(old: &Protein, rebuilt: &Rebuilt) {
    let (new, mut all) = (&rebuilt.protein, rebuilt.new_atoms.clone());
    for (atom, kept) in
        rebuilt.map.iter().enumerate().filter_map(|(atom, kept)| Some((atom, (*kept)?)))
    {
        assert_eq!(old.positions()[atom], new.positions()[kept]);
        assert_eq!(old.structure().atoms()[atom].name, new.structure().atoms()[kept].name);
        all.push(kept);
    }
    all.sort_unstable();
    assert!(
        all.into_iter().eq(0..new.positions().len()) && rebuilt.map.len() == old.positions().len()
    );
    assert!(rebuilt.new_atoms.iter().all(|&atom| new.structure().atoms()[atom].occupancy == 0.0));
    assert_sound_geometry(new, &rebuilt.new_atoms);
    assert_eq!(rebuilt.conformation(0), new.positions());
    for (index, &clashes) in rebuilt.clashes.iter().enumerate() {
        let mut model = new.clone();
        model.positions_mut().copy_from_slice(&rebuilt.conformation(index));
        assert_eq!(clashes, clashes_by_brute_force(&model, &rebuilt.new_atoms, 2.5));
    }
}

/// Closes `count` conformations, checks the first and the last closed one in every way, and says how many closed.
pub fn check_loop(
    protein: &Protein,
    (range, gap): &(ResidueRange, Loop),
    count: usize,
    options: &CloseOptions,
    device: &Device,
) -> usize {
    let found = gap.close::<f32>(count, options, device).unwrap();
    assert!(found.iter().all(|it| it.closed == (it.closure_error <= 0.01)));
    let inside: HashSet<_> = protein.find_range(*range).unwrap().into_iter().collect();
    let (runs, structure) = (protein.structure().first_runs(), protein.structure());
    let is_sulfur = |&atom: &usize| structure.atoms()[atom].name == "SG";
    let disulfides: Vec<_> =
        protein.bonds().map(|bond| bond.atoms).filter(|it| it.iter().all(is_sulfur)).collect();
    for conformation in found.closed().take(1).chain(found.closed().last()) {
        let after = placed(protein, gap, conformation);
        for (atom, (old, new)) in protein.positions().iter().zip(after.positions()).enumerate() {
            assert!(old == new || inside.contains(&runs[structure.residue_of(atom)]), "{range}");
        }
        // What is left of the closure error is all in the bond to the anchor.
        let (length, angle) =
            distortion(protein, &after, &[gap.broken_bonds(), &disulfides].concat());
        let allowed = 2.0 * conformation.closure_error + 1e-9;
        assert!(
            gap.has_backbone_altlocs() || (length <= allowed && angle <= 100.0 * allowed),
            "{range}: {length} Å, {angle}°"
        );
        for (torsion, &value) in gap.torsions().iter().zip(conformation.torsions) {
            let miss = ((after.dihedral(torsion.atoms) - value) / 2.0).sin().abs();
            assert!(miss <= allowed, "{range}: {torsion:?} is not {value}");
        }
        let moves =
            |atom: &usize| gap.atoms().contains(atom) && structure.atoms()[*atom].altloc.is_none();
        for &[one, other] in disulfides.iter().filter(|bond| bond.iter().any(moves)) {
            let beta = |sulfur| {
                after.find_atom(after.residue_id(structure.residue_of(sulfur)), "CB").unwrap()
            };
            assert!((after.length([one, other]) - 2.04).abs() < 0.05, "{range}");
            for atoms in [[beta(one), one, other], [one, other, beta(other)]] {
                assert!((after.angle(atoms).to_degrees() - 104.0).abs() < 9.0, "{range}");
            }
        }
        // Rounding may put a pair on either side of the distance.
        let [fewest, most] =
            [2.499, 2.501].map(|it| clashes_by_brute_force(&after, gap.atoms(), it));
        assert!(
            (fewest..=most).contains(&conformation.clashes),
            "{range}: {fewest}, {conformation:?}"
        );
        assert_allowed(&after, gap.atoms());
    }
    found.closed().count()
}
