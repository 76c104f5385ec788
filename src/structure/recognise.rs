//! What a residue's atoms show, whatever its labels say: waters, and elements that cannot be right.

use super::{Atom, Element, Name};

/// Whether the wwPDB or a force field calls water so. The wwPDB gives several of these to ligands.
#[inline]
pub fn is_water_name(name: Name) -> bool {
    matches!(
        name.as_bytes(),
        b"HOH" | b"DOD" | b"WAT" | b"H2O" | b"D2O" | b"SOL" | b"SPC" | b"SPCE" | b"SWM4" | b"TIP"
    ) || matches!(
        name.as_bytes(),
        [b'T', b'I', b'P', b'2'..=b'5'] | [b'T', b'P', b'3'..=b'5'] | [b'T', b'3'..=b'5', b'P']
    )
}

/// Whether a residue is a water.
#[inline]
pub fn is_water(name: Name, atoms: &[Atom]) -> bool {
    // An oxygen, two hydrogens, two lone pairs and a charge site.
    const MOST_SITES: usize = 6;
    let count = |number: u8| atoms.iter().filter(|it| it.element.atomic_number() == number).count();
    if is_water_name(name) {
        // The names of virtual sites suggest all sorts of elements, but none of these.
        !atoms.iter().any(|atom| matches!(atom.element.atomic_number(), 6 | 7 | 15 | 16))
    } else {
        (3..=MOST_SITES).contains(&atoms.len())
            && [count(8), count(1), count(0)] == [1, 2, atoms.len() - 3]
    }
}

/// Gives the atoms of an amino acid or nucleotide the elements that their names stand for. Tools that
/// fill the element column from the name make calcium of CA, helium of HE1 and mercury of HG.
#[inline]
pub fn correct_elements(residue: Name, atoms: &mut [Atom]) {
    // The elements of one letter that a residue may well have, by their atomic numbers.
    const LETTERS: &[u8; 17] = b"-H---BCNOF-----PS";
    let agrees = |atom: &Atom| {
        LETTERS.get(usize::from(atom.element.atomic_number())) == Some(&atom.name.initial())
    };
    if !atoms.iter().all(agrees) {
        correct(residue, atoms);
    }
}

fn correct(residue: Name, atoms: &mut [Atom]) {
    let has = |name: &str| atoms.iter().any(|atom| atom.name == name);
    let standard = residue.is_standard_residue();
    if !(standard || (has("N") && has("CA") && has("C"))) {
        return;
    }
    let hydrogens = atoms.iter().filter(|atom| unnumbered(&atom.name).starts_with('H')).count();
    for atom in atoms {
        let name = unnumbered(&atom.name).as_bytes();
        let Some(named) = named_element(name) else { continue };
        // A modified residue may hold any element, so only one that is its name misread is wrong.
        let symbol = atom.element.symbol().as_bytes();
        let misread = name.get(..2).is_some_and(|start| start.eq_ignore_ascii_case(symbol));
        let is_mercury = atom.name == "HG" && misread && hydrogens == 1;
        let is_deuterium = named == Element::H && atom.element.is_hydrogen();
        if (standard || misread) && !is_mercury && !is_deuterium {
            atom.element = named;
        }
    }
}

/// A name without the digit that old files put before a hydrogen's, as in `2HG`.
fn unnumbered(name: &str) -> &str {
    name.trim_start_matches(|first: char| first.is_ascii_digit())
}

/// The element of a name that is spelled as in a standard residue: a letter, then a place.
fn named_element(name: &[u8]) -> Option<Element> {
    match name {
        // Selenium stands for the sulfur in files that call selenomethionine MET.
        [b'S', b'E', ..] => None,
        [b'C' | b'H' | b'N' | b'O' | b'P' | b'S']
        | [b'C' | b'H' | b'N' | b'O', b'1'..=b'9', ..]
        | [b'C' | b'H' | b'O', b'A' | b'B' | b'G', ..]
        | [b'C' | b'H' | b'N' | b'O', b'D' | b'E' | b'Z' | b'H', ..]
        | [b'H' | b'O', b'X' | b'T' | b'N' | b'O' | b'P', ..]
        | [b'S', b'G' | b'D', ..] => Element::from_symbol(&name[..1]),
        _ => None,
    }
}
