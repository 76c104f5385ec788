//! The PDB format. Ranges of columns count from 0 here, and from 1 in messages.

mod carried;
mod chain_ids;
mod columns;
mod conect;
mod fields;
mod header;
mod lists;
mod mend;
mod numbering;
mod overflow;
mod pqr;
mod preamble;
mod read;
#[cfg(feature = "protein")]
mod splice;
mod tables;
mod write;

pub use carried::Carried;
pub use chain_ids::rejoin;
pub use read::Reader;
pub use write::Writer;

/// The start of a remark of kinscan's. The format leaves this number to any use.
const OWN_REMARK: &str = "REMARK  99 ";

/// The remark that settles how numbers past 9999 are spelled, which the numbers alone may not.
const HYBRID_36: &str = "KINSCAN: RESIDUE NUMBERS ARE HYBRID-36";

/// The start of a remark which names a residue whose CONECT records give its bonds' orders, where they
/// could pass for a list with none.
const WITH_ORDERS: &str = "KINSCAN: CONECT GIVES THE BOND ORDERS OF ";
