//! What the readers refuse, so that no file can exhaust time or memory. docs/files.md states them.

/// Atoms of all models together. The HIV-1 capsid, 3J3Q, has 2.4 million.
pub const MAX_ATOMS: usize = 25_000_000;

/// Bytes of text between one atom and the next, which stops a file of filler early.
pub const MAX_TEXT_WITHOUT_ATOMS: u64 = 512 << 20;

/// The most lines for so many atoms, since filler in short lines takes longest to reach a limit on
/// bytes. An mmCIF file may give each of an atom's values a line.
pub fn line_budget(atoms: usize) -> usize {
    10_000_000 + 32 * atoms
}

/// Columns in an mmCIF table that is read.
pub const MAX_COLUMNS: usize = 1000;

/// Ångströms from the origin along an axis. An `f64` still resolves 0.001 Å there.
pub const MAX_COORDINATE: f64 = 1e9;

/// LINK, SSBOND and `struct_conn` records.
pub const MAX_LINK_RECORDS: usize = 2_000_000;

/// The most links, and tries at them, for so many atoms. One record can apply to every model, so
/// that without a bound a small file could ask for a huge number.
pub fn link_budget(atoms: usize) -> usize {
    200_000 + 16 * atoms
}

/// The cause to report past either limit on links.
pub fn too_many_links() -> String {
    "there are more links than the limit: 2 million records, or 200,000 and 16 an atom".into()
}

/// The most bytes of other records that are kept, for so many atoms.
pub fn record_budget(atoms: usize) -> usize {
    (256 << 20) + 256 * atoms
}
