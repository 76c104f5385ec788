//! The file's records, as `docs/internal-coordinates.md` describes them.

use serde::{Deserialize, Serialize};

use crate::structure::{BondOrder, Cell, ChainSequence, ComponentBond, Element, LinkKind, Name};

pub const FORMAT: &str = "kinscan-internal-coordinates";
/// Version 2 only added keys that may be left out, so these records read version 1 too.
pub const VERSION: u64 = 2;

/// What every version of the format starts with.
#[derive(Deserialize)]
pub struct Header {
    #[serde(default)]
    pub format: serde_json::Value,
    #[serde(default)]
    pub version: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileRecord {
    pub format: serde_json::Value,
    pub version: serde_json::Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cell: Option<CellRecord>,
    pub models: Vec<ModelRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<LinkRecord>,
    /// The number of atoms, if the links are complete. Adding or deleting an atom voids it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub links_complete_for: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub component_bonds: Vec<ComponentBond>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sequences: Vec<ChainSequence>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CellRecord {
    pub lengths: [f64; 3],
    pub angles_in_degrees: [f64; 3],
    #[serde(default)]
    pub space_group: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub z: Option<u32>,
}

impl From<&Cell> for CellRecord {
    fn from(cell: &Cell) -> Self {
        let Cell { lengths, angles_in_degrees, space_group, z } = cell.clone();
        Self { lengths, angles_in_degrees, space_group, z }
    }
}

impl From<&CellRecord> for Cell {
    fn from(&CellRecord { lengths, angles_in_degrees, ref space_group, z }: &CellRecord) -> Self {
        Self { lengths, angles_in_degrees, space_group: space_group.clone(), z }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkRecord {
    /// The atoms' ids.
    pub atoms: [usize; 2],
    #[serde(with = "LinkKindRecord")]
    pub kind: LinkKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symmetry: Option<[Name; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order: Option<BondOrder>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "LinkKind", rename_all = "snake_case")]
enum LinkKindRecord {
    Covalent,
    Disulfide,
    Metal,
    Noncovalent,
    Unspecified,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelRecord {
    pub number: i32,
    /// Its own, where that is not the file's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cell: Option<CellRecord>,
    pub chains: Vec<ChainRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChainRecord {
    pub id: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    pub segment_id: Name,
    #[serde(default, skip_serializing_if = "is_default")]
    pub terminated: bool,
    pub residues: Vec<ResidueRecord>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResidueRecord {
    pub name: Name,
    pub number: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub insertion_code: Option<char>,
    pub atoms: Vec<AtomRecord>,
}

/// An atom has the four numbers of a bond, or the two vectors of a jump.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AtomRecord {
    pub id: usize,
    pub name: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub altloc: Option<char>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub angle: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub torsion: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<f64>,
    /// Marks a reference child. Offsets cannot tell: they may be edited, or 0 for several siblings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reference: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub translation: Option<[f64; 3]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rotation: Option<[f64; 3]>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub image: [i32; 3],
    pub element: Element,
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub occupancy: f32,
    #[serde(default)]
    pub b_factor: f32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub charge: i8,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hetero: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn one() -> f32 {
    1.0
}

fn is_one(value: &f32) -> bool {
    *value == 1.0
}
