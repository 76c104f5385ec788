//! The PDBx/mmCIF format.

mod block;
mod carried;
mod components;
mod connections;
mod document;
#[cfg(feature = "protein")]
mod entities;
mod labels;
mod mend;
mod molecules;
mod read;
mod references;
mod required;
mod rows;
mod section;
#[cfg(feature = "protein")]
mod splice;
mod syntax;
mod table;
mod write;

pub use carried::Carried;
pub use read::Reader;
pub use syntax::is_recognised;
pub use write::Writer;

use crate::structure::BondOrder;

/// Our own `_atom_site` column, since mmCIF has no place for a segment id. Others ignore it.
const SEGMENT_COLUMN: &str = "kinscan_segment_id";

/// Our own category, of the entities whose `_entity_poly_seq` only repeats the residues that have atoms.
const OBSERVED: &str = "_kinscan_sequence_from_atoms";

/// The `_struct_conn.details` that marks a link which came from a CONECT record.
const CONECT_DETAILS: &str = "CONECT";

/// How mmCIF spells the orders of bonds.
const ORDERS: [(BondOrder, &str); 5] = [
    (BondOrder::Single, "sing"),
    (BondOrder::Double, "doub"),
    (BondOrder::Triple, "trip"),
    (BondOrder::Quadruple, "quad"),
    (BondOrder::Aromatic, "arom"),
];
