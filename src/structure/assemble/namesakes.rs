//! Telling apart neighbouring residues that have one name and number.

use super::{Assembler, OpenResidue};
use crate::structure::recognise::is_water_name;
use crate::structure::{Atom, Element, Name};

/// Ångströms. Neighbours in a CA or P trace are further apart, and two places of one atom closer.
const TRACE_STEP: f64 = 2.7;

impl Assembler {
    /// Neighbours can share name and number: all waters numbered 0, or numbers lost to `****`. Tells
    /// such a new residue, whose atoms start over, from a duplicate name within one.
    #[cold]
    pub(super) fn split_namesakes(
        &mut self,
        atom: Name,
        altloc: Option<char>,
        element: Element,
        position: [f64; 3],
    ) {
        let atom = &Atom { altloc, ..Atom::new(atom, element) };
        let OpenResidue { name, number, numbered, insertion_code, first_atom } = self.residue;
        let same = |a: &Atom, b: &Atom| (a.name, a.altloc) == (b.name, b.altloc);
        // Some tools call every carbon of a ligand C.
        let telling = |atom: &Atom| !atom.name.eq_ignore_ascii_case(atom.element.symbol());
        let is_ion = atom.name == name
            || (letters(&atom.name) == letters(&name) && !name.is_standard_residue());
        let earlier = self.builder.positions()[first_atom];
        let squared: f64 = (0..3).map(|axis| (position[axis] - earlier[axis]).powi(2)).sum();
        let is_trace = matches!(atom.name.as_str(), "CA" | "P") && squared > TRACE_STEP.powi(2);
        let starts_at_last = match &self.builder.atoms()[first_atom..] {
            [first, ..]
                if same(first, atom) && is_water_name(name) && !atom.element.is_hydrogen() =>
            {
                false
            }
            [_] if is_ion || is_trace || (!numbered && telling(atom)) => false,
            [first, second, .., last]
                if same(first, last)
                    && same(second, atom)
                    && first.name != second.name
                    && (telling(first) || telling(second)) =>
            {
                true
            }
            _ => return,
        };
        self.begin_residue(name, numbered.then_some(number), insertion_code);
        if starts_at_last {
            self.builder.move_last_atom();
            self.residue.first_atom -= 1;
        }
    }
}

/// An ion's name without its charge, as in `CL-` or `ZN2`.
fn letters(name: &str) -> &str {
    name.trim_end_matches(|last: char| !last.is_ascii_alphabetic())
}
