//! What a conformation's contacts add to its rank.
//!
//! The search moves atoms by a score whose attractions are weak, since stronger ones would press atoms into each
//! other. But among conformations that have come to rest, the well packed ones with many hydrogen bonds are the
//! likelier. So the rank adds more of the same terms, with weights that were fitted to crystals.

use std::sync::LazyLock;

use glam::Vec3A;

use super::field::Field;
use crate::protein::modelling::balls::{Balls, Rows};
use crate::protein::modelling::contacts::{Kind, Scores, attraction, overlap, socket};

pub(super) static CONTACTS: LazyLock<Scores> = LazyLock::new(|| Scores::new(contact));
static ROWS: LazyLock<Rows> = LazyLock::new(|| Rows::new(&CONTACTS, 0.0));

/// How many times a socket's reward is added.
const SOCKET: f32 = 3.5;

fn contact(one: Kind, other: Kind, squared: f32) -> f32 {
    if one == Kind::Socket || other == Kind::Socket {
        return if one.accepts() || other.accepts() { SOCKET * socket(squared).0 } else { 0.0 };
    }
    let depth = match (one, other) {
        (Kind::Apolar, Kind::Apolar) => 2.4,
        (Kind::Neutral, Kind::Neutral) => 0.0,
        _ => 1.0,
    };
    let touch = one.contact_squared(other);
    overlap(touch, squared).0 + depth * attraction(touch, squared)
}

/// The sum over a loop's atoms, each with its residue's place in rising order. `field` is that of `CONTACTS`.
pub(super) fn contacts(atoms: &[(usize, Vec3A, Kind)], field: &Field) -> f32 {
    let (mut earlier, mut next, mut total) = (Balls::default(), 0, 0.0);
    for &(residue, point, kind) in atoms {
        // Neighbours in the chain touch whatever its shape.
        while atoms[next].0 + 1 < residue {
            earlier.push(atoms[next].1, atoms[next].2);
            next += 1;
        }
        total += field.score(point, kind as u32) + earlier.score_by(&ROWS, point, kind);
    }
    total
}
