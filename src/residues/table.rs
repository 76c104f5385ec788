//! The kinds' geometry as plain numbers, from which the Python package makes its higher derivatives.

use super::Width;
use super::kinds::{KINDS, Kind, OXT_PLACE, SLOTS, Turn};

/// Each named field of `Geometry` in `_residue_formulas.py`, with its numbers for one kind after another.
#[doc(hidden)]
pub fn geometry_table(width: Width) -> Vec<(&'static str, Vec<f64>)> {
    let field = |name, of: &dyn Fn(&Kind) -> Vec<f64>| (name, KINDS.iter().flat_map(of).collect());
    let angle = |turn: Turn| turn.sine.atan2(turn.cosine);
    let step_of = |kind: &Kind, slot| kind.steps.iter().position(|own| own.slots.contains(&slot));
    // After the slots come OXT, and then no atom.
    let slot_at = |kind: &Kind, place| {
        let own = (0..kind.atom_count).find(|&slot| kind.place(slot, width) == place);
        own.unwrap_or(SLOTS + usize::from(place != OXT_PLACE)) as f64
    };
    vec![
        field("lengths", &|kind| kind.lengths.into()),
        field("bends", &|kind| kind.bends.map(angle).into()),
        field("oxygens", &|kind| kind.oxygens.concat()),
        field("lean", &|kind| vec![angle(kind.lean)]),
        field("step_bends", &|kind| kind.steps.iter().map(|step| angle(step.bend)).collect()),
        field("step_lengths", &|kind| kind.steps.iter().map(|step| step.length).collect()),
        field("chi_count", &|kind| vec![kind.chi_count as f64]),
        field("side_atoms", &|kind| kind.side_atoms.concat()),
        field("slot_steps", &|kind| {
            (0..SLOTS).map(|slot| step_of(kind, slot).unwrap_or(0) as f64).collect()
        }),
        field("place_slots", &|kind| (0..width.places()).map(|own| slot_at(kind, own)).collect()),
        field("chi_places", &|kind| {
            kind.chi_path.map(|slot| kind.place(slot, width) as f64).into()
        }),
    ]
}
