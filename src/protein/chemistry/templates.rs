//! The residue table in `data/residues.tsv`: which atom hangs from which, and ideal geometry.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::protein::chemistry::names;
use crate::structure::Name;

/// An atom's place in its template. Of an atom's children, the lowest slot is the reference child.
pub(crate) type Slot = u8;

/// More than any template has.
pub(crate) const MAX_SLOTS: usize = 32;
/// A heavy atom that no template names.
pub(crate) const LOOSE: Slot = 254;
pub(crate) const HYDROGEN: Slot = 255;

/// The slots that all amino acids share. Glycine has no CB.
pub(crate) mod amino {
    pub const N: u8 = 0;
    pub const CA: u8 = 1;
    pub const C: u8 = 2;
    pub const O: u8 = 3;
    pub const CB: u8 = 4;
}

/// The slots that all nucleotides share.
pub(crate) mod nucleic {
    pub const P: u8 = 0;
    pub const O5: u8 = 1;
    pub const C5: u8 = 5;
    pub const C4: u8 = 6;
    pub const C3: u8 = 7;
    pub const O3: u8 = 8;
    pub const O4: u8 = 9;
    pub const C1: u8 = 10;
    /// N9 of a purine, N1 of a pyrimidine.
    pub const BASE: u8 = 12;
    /// C4 of a purine, C2 of a pyrimidine.
    pub const BASE_NEXT: u8 = 13;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Amino,
    Nucleic,
}

impl Family {
    /// The atom that bonds to the residue before.
    pub const ENTRY: Slot = 0;

    /// The atom that stands for the residue.
    pub fn centre(self) -> Slot {
        match self {
            Self::Amino => amino::CA,
            Self::Nucleic => nucleic::C4,
        }
    }

    /// The atom that bonds to the next residue.
    pub fn exit(self) -> Slot {
        match self {
            Self::Amino => amino::C,
            Self::Nucleic => nucleic::O3,
        }
    }
}

/// One line of the table, with angles in radians. Geometry that the table lacks is NaN.
#[derive(Clone, Debug)]
pub(crate) struct TemplateAtom {
    pub name: Name,
    /// Always a lower slot.
    pub parent: Option<Slot>,
    pub ring: Option<Slot>,
    /// How many atoms of the template it is bonded to.
    pub degree: usize,
    pub length: f64,
    pub angle: f64,
    /// The atom that `dihedral` is measured from.
    pub from: Option<Slot>,
    pub dihedral: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub name: Name,
    pub family: Family,
    /// Whether it holds only what modified residues are likely to share with a standard one, so that
    /// each bond must be confirmed by its length.
    pub generic: bool,
    pub atoms: Vec<TemplateAtom>,
    /// The last atom of each chi angle of an amino acid.
    pub chis: Vec<Slot>,
    /// The end atoms that a bond to another residue can stand in for, each with its parent.
    pub leaving: Vec<(Slot, Slot)>,
}

impl Template {
    /// The slot of the atom called `name`, trying `guess` first since most files keep to our order.
    #[inline]
    pub fn slot_of(&self, name: Name, guess: Slot) -> Option<Slot> {
        if self.atoms.get(usize::from(guess)).is_some_and(|atom| atom.name == name) {
            return Some(guess);
        }
        self.slot_named(name).or_else(|| self.slot_named(names::standard_atom(self, name)?))
    }

    pub fn slot_named(&self, name: Name) -> Option<Slot> {
        self.atoms.iter().position(|atom| atom.name == name).map(|slot| slot as Slot)
    }

    fn count_bonds(&mut self) {
        for slot in 0..self.atoms.len() {
            for other in [self.atoms[slot].parent, self.atoms[slot].ring].into_iter().flatten() {
                [slot, other.into()].into_iter().for_each(|end| self.atoms[end].degree += 1);
            }
        }
        // DNA shares RNA's templates, and has a hydrogen for O2′.
        let ends =
            (0..).zip(&self.atoms).filter(|(_, atom)| atom.degree == 1 && atom.name != "O2'");
        self.leaving = ends.filter_map(|(slot, atom)| Some((slot, atom.parent?))).collect();
    }

    fn generic(&self, slots: usize) -> Self {
        let atoms = self.atoms[..slots].to_vec();
        Self { name: Name::default(), generic: true, atoms, ..self.clone() }
    }
}

pub(crate) struct Templates {
    standard: HashMap<Name, Template>,
    pub amino: Template,
    /// For bases bound through N9, through N1 and, as pseudouridine is, through C5.
    pub nucleotides: [Template; 3],
}

pub(crate) static TEMPLATES: LazyLock<Templates> = LazyLock::new(Templates::parse);

impl Templates {
    /// The template of a standard residue, by its wwPDB name.
    pub fn get(&self, name: Name) -> Option<&Template> {
        self.standard.get(&name)
    }

    fn parse() -> Self {
        let mut standard = HashMap::<Name, Template>::new();
        let table = include_str!("../../../data/residues.tsv");
        for line in table.lines().filter(|line| !line.starts_with('#')).skip(1) {
            let cells: Vec<&str> = line.split('\t').collect();
            let [residue, atom, parent, ring, length, angle, from, dihedral, torsion] = cells[..]
            else {
                unreachable!("the residue table has nine columns");
            };
            let name = Name::literal(residue);
            let template = standard.entry(name).or_insert_with(|| Template {
                name,
                family: if atom == "N" { Family::Amino } else { Family::Nucleic },
                generic: false,
                atoms: Vec::new(),
                chis: Vec::new(),
                leaving: Vec::new(),
            });
            if torsion != "." {
                template.chis.push(template.atoms.len() as Slot);
            }
            let slot = |name| template.slot_named(Name::literal(name));
            let number = |text: &str| text.parse().unwrap_or(f64::NAN);
            template.atoms.push(TemplateAtom {
                name: Name::literal(atom),
                parent: slot(parent),
                ring: slot(ring),
                degree: 0,
                length: number(length),
                angle: number(angle).to_radians(),
                from: slot(from),
                dihedral: number(dihedral).to_radians(),
            });
        }
        standard.values_mut().for_each(Template::count_bonds);
        let named = |name| &standard[&Name::literal(name)];
        let base = usize::from(nucleic::BASE);
        let [purine, pyrimidine] = ["A", "U"].map(|name| named(name).generic(base + 2));
        let mut pseudouridine = pyrimidine.clone();
        pseudouridine.atoms[base].name = Name::literal("C5");
        pseudouridine.atoms[base + 1].name = Name::literal("C4");
        // Lysine has one atom at each remoteness that a chi angle ends on.
        let amino = named("LYS").generic(named("LYS").atoms.len());
        Self { standard, amino, nucleotides: [purine, pyrimidine, pseudouridine] }
    }
}
