//! What the wwPDB's dictionary says of the bonds of standard residues.

use super::{BondOrder, Name};

/// DNA's bases are RNA's.
fn base(residue: &str) -> &str {
    residue.strip_prefix('D').filter(|base| base.len() == 1).unwrap_or(residue)
}

/// The order of a bond in a standard residue, in the dictionary's Kekulé form.
pub(crate) fn standard_order(residue: Name, [first, second]: [Name; 2]) -> BondOrder {
    /// With the names that force fields and old files give to these oxygens.
    const BACKBONE: &str = "C=O C=OT1 C=OC1 C=O1 P=OP1 P=O1P";
    let is_listed = |bonds: &str| {
        let mut pairs = bonds.split(' ').filter_map(|bond| bond.split_once('='));
        pairs.any(|pair| pair == (&*first, &*second) || pair == (&*second, &*first))
    };
    let own = match base(&residue) {
        // Which of these is double depends on the tautomer.
        "HIS" if is_listed("ND1=CE1 CE1=NE2") => return BondOrder::Aromatic,
        "HIS" => "CG=CD2",
        "ARG" => "CZ=NH2",
        "ASN" | "ASP" => "CG=OD1",
        "GLN" | "GLU" => "CD=OE1",
        "PHE" | "TYR" => "CG=CD1 CD2=CE2 CE1=CZ",
        "TRP" => "CG=CD1 CD2=CE2 CE3=CZ3 CZ2=CH2",
        "A" => "C8=N7 C5=C4 C6=N1 C2=N3",
        "G" => "C8=N7 C5=C4 C6=O6 C2=N3",
        "C" => "C2=O2 N3=C4 C5=C6",
        "U" | "T" => "C2=O2 C4=O4 C5=C6",
        _ => "",
    };
    if is_listed(own) || is_listed(BACKBONE) { BondOrder::Double } else { BondOrder::Single }
}

/// Whether the dictionary flags a bond of a standard residue as aromatic.
pub(super) fn is_aromatic(residue: Name, atoms: [Name; 2]) -> bool {
    let ring = match base(&residue) {
        "HIS" => "CG ND1 CD2 CE1 NE2",
        "PHE" | "TYR" => "CG CD1 CD2 CE1 CE2 CZ",
        "TRP" => "CG CD1 CD2 NE1 CE2 CE3 CZ2 CZ3 CH2",
        "A" => "N9 C8 N7 C5 C6 N1 C2 N3 C4",
        "G" => "N9 C8 N7 C5 C4",
        _ => return false,
    };
    atoms.iter().all(|&atom| ring.split(' ').any(|own| atom == own))
}
