//! The PDB format. Ranges of columns count from 0 here, and from 1 in messages.

mod columns;
mod conect;
mod header;
mod numbering;
mod overflow;
mod read;
mod write;

pub use read::Reader;
pub use write::Writer;

/// The start of a remark of kinscan's. The format leaves this number to any use.
const OWN_REMARK: &str = "REMARK  99 ";
