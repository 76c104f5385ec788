//! Small structures to test on, and checks that do not rely on the code under test.

use glam::DVec3;
use kinscan::kinematics::{Dof, Joint};
use kinscan::protein::{BuildOptions, ClosureKind, Edit, Protein, Strain, TorsionId};
use kinscan::structure::{Atom, Format, Name, Structure, StructureBuilder};

pub fn read(name: &str) -> Protein {
    Protein::read(format!("data/{name}")).unwrap()
}

pub fn ubiquitin() -> Protein {
    read("1ubq.pdb.gz")
}

pub fn build(sequence: &str) -> Protein {
    Protein::build(&[sequence.parse().unwrap()], &BuildOptions::default()).unwrap()
}

pub fn id(text: &str) -> TorsionId {
    text.parse().unwrap()
}

pub fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

/// One atom with all of its labels, so that a test can rearrange a structure as a list.
#[derive(Clone, Copy)]
pub struct Record {
    pub chain: Name,
    pub segment: Name,
    pub residue: Name,
    pub number: i32,
    pub atom: Atom,
    pub position: DVec3,
}

impl Record {
    /// A HETATM whose element is the first letter of its name.
    pub fn hetero(chain: &str, residue: &str, number: i32, atom: &str, position: DVec3) -> Self {
        let mut atom = Atom::new(name(atom), atom[..1].parse().unwrap());
        atom.hetero = true;
        Self {
            chain: name(chain),
            segment: Name::default(),
            residue: name(residue),
            number,
            atom,
            position,
        }
    }

    pub fn is(&self, number: i32, atom: &str) -> bool {
        self.number == number && self.atom.name == atom
    }
}

/// The atoms of the first model.
pub fn records(protein: &Protein) -> Vec<Record> {
    let structure = protein.structure();
    let record = |atom: usize| {
        let residue = structure.residues()[structure.residue_of(atom)];
        Record {
            chain: structure.chains()[structure.chain_of(atom)].id,
            segment: structure.chains()[structure.chain_of(atom)].segment_id,
            residue: residue.name,
            number: residue.number,
            atom: structure.atoms()[atom],
            position: structure.positions()[atom].into(),
        }
    };
    structure.models()[0].atoms().map(record).collect()
}

pub fn position(records: &[Record], number: i32, atom: &str) -> DVec3 {
    records.iter().find(|record| record.is(number, atom)).unwrap().position
}

pub fn builder(records: &[Record]) -> StructureBuilder {
    let mut builder = StructureBuilder::new();
    add_records(&mut builder, records);
    builder
}

pub fn add_records(builder: &mut StructureBuilder, records: &[Record]) {
    for chain in
        records.chunk_by(|one, other| (one.chain, one.segment) == (other.chain, other.segment))
    {
        builder.begin_chain(chain[0].chain, chain[0].segment);
        for residue in chain.chunk_by(|a, b| (a.residue, a.number) == (b.residue, b.number)) {
            builder.begin_residue(residue[0].residue, residue[0].number, None);
            for record in residue {
                builder.add_atom(record.atom, record.position.into());
            }
        }
    }
}

pub fn assemble(records: &[Record]) -> Protein {
    Protein::new(builder(records).build().unwrap())
}

/// Gives the chosen atoms altloc A, and each a twin with altloc B a little way off.
pub fn with_altlocs(records: &[Record], chosen: impl Fn(&Record) -> bool) -> Vec<Record> {
    let twins = |record: &Record| {
        let [mut first, mut second] = [*record; 2];
        (first.atom.altloc, second.atom.altloc) = (Some('A'), Some('B'));
        second.position += DVec3::new(0.03, -0.02, 0.02);
        if chosen(record) { vec![first, second] } else { vec![*record] }
    };
    records.iter().flat_map(twins).collect()
}

/// An atom by its description, as in `A:3:SER:OG.B`.
pub fn atom(protein: &Protein, description: &str) -> usize {
    let mut atoms = 0..protein.positions().len();
    atoms.find(|&atom| protein.structure().describe_atom(atom) == description).expect(description)
}

/// How an atom hangs, as in `bond A:3:SER:CB`.
pub fn joint(protein: &Protein, description: &str) -> String {
    match protein.forest().joint(atom(protein, description)) {
        Joint::Root => "root".into(),
        Joint::Bond(parent) => format!("bond {}", protein.structure().describe_atom(parent)),
        Joint::Jump(parent) => format!("jump {}", protein.structure().describe_atom(parent)),
    }
}

pub fn closures(protein: &Protein, kind: ClosureKind) -> Vec<String> {
    let chosen = protein.closures().iter().filter(|closure| closure.kind == kind);
    chosen
        .map(|own| own.atoms.map(|atom| protein.structure().describe_atom(atom)).join(" "))
        .collect()
}

pub fn roots(protein: &Protein) -> usize {
    protein.forest().joints().filter(|&joint| joint == Joint::Root).count()
}

/// How far apart two angles are on the circle.
pub fn apart(one: f64, other: f64) -> f64 {
    crate::angles::difference(one, other).abs()
}

fn points<const N: usize>(structure: &Structure, atoms: [usize; N]) -> [DVec3; N] {
    atoms.map(|atom| structure.positions()[atom].into())
}

pub fn textbook_length(structure: &Structure, atoms: [usize; 2]) -> f64 {
    let [a, b] = points(structure, atoms);
    a.distance(b)
}

pub fn textbook_angle(structure: &Structure, atoms: [usize; 3]) -> f64 {
    let [a, b, c] = points(structure, atoms);
    (a - b).normalize().dot((c - b).normalize()).clamp(-1.0, 1.0).acos()
}

/// The angle between the two planes' normals, signed by the side that the last atom is on.
pub fn textbook_dihedral(structure: &Structure, atoms: [usize; 4]) -> f64 {
    let [a, b, c, d] = points(structure, atoms);
    let [first, second] = [(b - a).cross(c - b), (c - b).cross(d - c)].map(DVec3::normalize);
    first.dot(second).clamp(-1.0, 1.0).acos().copysign(first.dot(d - c))
}

pub fn largest_shift(one: &[[f64; 3]], other: &[[f64; 3]]) -> f64 {
    assert_eq!(one.len(), other.len());
    let shifts = one.iter().zip(other).map(|(&a, &b)| DVec3::from(a).distance(b.into()));
    shifts.inspect(|shift| assert!(shift.is_finite())).fold(0.0, f64::max)
}

pub fn assert_round_trip(protein: &Protein) {
    let mut rebuilt = protein.clone();
    rebuilt.positions_mut().fill([0.0; 3]);
    rebuilt.set_internal(&protein.internal()).unwrap();
    let shift = largest_shift(protein.positions(), rebuilt.positions());
    assert!(shift <= 1e-9, "{shift}");
}

fn bonded_parent(protein: &Protein, atom: usize) -> Option<usize> {
    if let Joint::Bond(parent) = protein.forest().joint(atom) { Some(parent) } else { None }
}

/// Checks each internal coordinate that has its three or four atoms against the textbook formulas.
pub fn assert_textbook(protein: &Protein) {
    let (structure, forest, internal) = (protein.structure(), protein.forest(), protein.internal());
    for atom in 0..forest.node_count() {
        let number = |dof| internal.as_flattened()[forest.index(atom, dof).unwrap()];
        let Some(parent) = bonded_parent(protein, atom) else { continue };
        assert!((number(Dof::Length) - textbook_length(structure, [parent, atom])).abs() < 1e-9);
        let Some(grandparent) = bonded_parent(protein, parent) else { continue };
        // An arc cosine keeps only half of its digits near 0 and π.
        let angle = textbook_angle(structure, [grandparent, parent, atom]);
        assert!(apart(number(Dof::Angle), angle) < 1e-6);
        if let Some(child) = forest.reference_child(atom) {
            let torsion = textbook_dihedral(structure, [grandparent, parent, atom, child]);
            assert!(
                apart(number(Dof::Torsion), torsion) < 1e-6,
                "{}",
                structure.describe_atom(atom)
            );
        }
    }
}

/// Checks that the named torsions of two proteins are the same ones, with the same values.
pub fn assert_same_torsions(one: &Protein, other: &Protein) {
    let labelled = |protein: &Protein| -> (Vec<_>, Vec<_>) {
        let torsions = protein.torsions();
        torsions.map(|own| ((protein.residue_id(own.residue).number, own.name), own.value)).unzip()
    };
    let ((names, values), (other_names, other_values)) = (labelled(one), labelled(other));
    assert_eq!(names, other_names);
    assert!(values.iter().zip(other_values).all(|(&a, b)| apart(a, b) < 1e-9));
}

/// Checks that every bond of the tree, and every angle between two of them, is as it was.
pub fn assert_same_bonds_and_angles(before: &Protein, after: &Protein) {
    let mut neighbours = vec![Vec::new(); before.positions().len()];
    for atom in 0..neighbours.len() {
        if let Some(parent) = bonded_parent(before, atom) {
            neighbours[atom].push(parent);
            neighbours[parent].push(atom);
        }
    }
    let both = [before.structure(), after.structure()];
    for (corner, ends) in neighbours.iter().enumerate() {
        for (index, &end) in ends.iter().enumerate() {
            let [old, new] = both.map(|structure| textbook_length(structure, [corner, end]));
            assert!((old - new).abs() < 1e-9);
            for &other in &ends[..index] {
                let [old, new] = both.map(|own| textbook_angle(own, [other, corner, end]));
                assert!((old - new).abs() < 1e-6);
            }
        }
    }
}

/// Turns a torsion, and checks that it and no other changed, and no bond or angle did.
pub fn turn(before: &Protein, torsion: &str, degrees: f64) -> (Protein, Vec<Strain>) {
    let (mut after, id) = (before.clone(), id(torsion));
    let strains = after.edit(&[Edit::TurnTorsion(id, degrees.to_radians())]).unwrap();
    assert_same_bonds_and_angles(before, &after);
    let edited = before.find_residue(id.residue).unwrap();
    let error = |atoms, turn: f64| {
        let [old, new] = [before, &after].map(|own| textbook_dihedral(own.structure(), atoms));
        apart(new, old + turn.to_radians())
    };
    for own in before.torsions().filter(|own| own.index.is_some()) {
        let is_edited = own.name == id.name && edited.contains(&own.residue);
        let crosses_closure = own.atoms.windows(2).any(|pair| {
            strains.iter().any(|strain| strain.closure.atoms.iter().all(|atom| pair.contains(atom)))
        });
        let turn = if is_edited { degrees } else { 0.0 };
        assert!(crosses_closure || error(own.atoms, turn) < 1e-6, "{own:?}");
    }
    (after, strains)
}

/// Whether an atom is anywhere but exactly where it was.
pub fn moved(before: &Protein, after: &Protein, description: &str) -> bool {
    let atom = atom(before, description);
    before.positions()[atom] != after.positions()[atom]
}

/// Checks that two atoms have both moved, and are as far apart as before.
pub fn assert_moved_together(before: &Protein, after: &Protein, pair: [&str; 2]) {
    assert!(pair.iter().all(|description| moved(before, after, description)), "{pair:?}");
    let atoms = pair.map(|description| atom(before, description));
    assert!((before.length(atoms) - after.length(atoms)).abs() < 1e-9, "{pair:?}");
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: kinscan::Result<T>, phrases: &[&str]) {
    let Err(error) = result else { panic!("no error, where {phrases:?} was expected") };
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "{phrase:?} is not in: {error}");
    }
}

/// A linear congruential generator, with Knuth's constants.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn vector(&mut self) -> DVec3 {
        DVec3::from_array([(); 3].map(|()| self.below(2001) as f64 / 1000.0 - 1.0))
    }
}

/// The point `length` beyond `atom`, straight on from `from`.
pub fn beyond(records: &[Record], number: i32, [from, atom]: [&str; 2], length: f64) -> DVec3 {
    let [from, atom] = [from, atom].map(|atom| position(records, number, atom));
    atom + length * (atom - from).normalize()
}

/// The point at `length` from the last of three, at `angle` to the last two and `dihedral` to all, in degrees.
pub fn placed([first, second, third]: [DVec3; 3], length: f64, angle: f64, dihedral: f64) -> DVec3 {
    let along = (third - second).normalize();
    let normal = (second - first).cross(along).normalize();
    let (angle, dihedral) = (angle.to_radians(), dihedral.to_radians());
    let across = dihedral.cos() * normal.cross(along) + dihedral.sin() * normal;
    third + length * (angle.sin() * across - angle.cos() * along)
}

/// The atoms of some of ubiquitin's residues.
pub fn stretch(numbers: std::ops::RangeInclusive<i32>) -> Vec<Record> {
    records(&ubiquitin()).into_iter().filter(|own| numbers.contains(&own.number)).collect()
}

/// Every bond's atoms.
pub fn pairs(protein: &Protein) -> Vec<[usize; 2]> {
    protein.bonds().map(|bond| bond.atoms).collect()
}

pub fn is_bonded(protein: &Protein, descriptions: [&str; 2]) -> bool {
    let mut atoms = descriptions.map(|own| atom(protein, own));
    atoms.sort_unstable();
    pairs(protein).contains(&atoms)
}

pub fn value(protein: &Protein, torsion: &str) -> f64 {
    protein.torsion(id(torsion)).unwrap().value
}

/// The protein that its file reads as.
pub fn reread(protein: &Protein, format: Format) -> Protein {
    let mut text = Vec::new();
    protein.structure().write_to(&mut text, format).unwrap();
    Protein::new(Structure::from_bytes(&text).unwrap())
}
