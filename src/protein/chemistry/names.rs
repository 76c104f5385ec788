//! The other names that force fields, old files and mirror images give to standard residues and atoms.

use crate::protein::chemistry::templates::{Family, Template};
use crate::structure::Name;

/// Each amino acid's letter, its name, and the name of its D form.
pub(crate) const AMINO_ACIDS: [(char, &str, &str); 20] = [
    ('A', "ALA", "DAL"),
    ('R', "ARG", "DAR"),
    ('N', "ASN", "DSG"),
    ('D', "ASP", "DAS"),
    ('C', "CYS", "DCY"),
    ('Q', "GLN", "DGN"),
    ('E', "GLU", "DGL"),
    ('G', "GLY", "GLY"),
    ('H', "HIS", "DHI"),
    ('I', "ILE", "DIL"),
    ('L', "LEU", "DLE"),
    ('K', "LYS", "DLY"),
    ('M', "MET", "MED"),
    ('F', "PHE", "DPN"),
    ('P', "PRO", "DPR"),
    ('S', "SER", "DSN"),
    ('T', "THR", "DTH"),
    ('W', "TRP", "DTR"),
    ('Y', "TYR", "DTY"),
    ('V', "VAL", "DVA"),
];

/// The standard residue that `name` may stand for. The wwPDB gives many of these names to unrelated
/// ligands, so the atoms must agree too.
pub(in crate::protein) fn standard_residue(name: &str) -> Option<&'static str> {
    Some(match name {
        "HSD" | "HSE" | "HSP" | "HID" | "HIE" | "HIP" => "HIS",
        "CYX" | "CYM" | "SEC" => "CYS",
        "ASH" => "ASP",
        "GLH" => "GLU",
        "LYN" | "LSN" => "LYS",
        "ARN" => "ARG",
        "MSE" => "MET",
        "UNK" => "ALA",
        "ADE" => "A",
        "GUA" => "G",
        "CYT" => "C",
        "URA" => "U",
        "THY" => "DT",
        // Amber's ends (NALA, CHIE), and protonation states in GROMACS and CHARMM (HISE, ASPP).
        _ if name.len() == 4 && name.is_ascii() => {
            let known = |part| amino_acid(part).or_else(|| standard_residue(part));
            return known(&name[..3]).or_else(|| known(name.strip_prefix(['N', 'C'])?));
        }
        _ => return amino_acid(name).or_else(|| nucleotide(name)),
    })
}

fn amino_acid(name: &str) -> Option<&'static str> {
    AMINO_ACIDS.iter().find(|(_, l, d)| name == *l || name == *d).map(|(_, l, _)| *l)
}

/// DA, RA5, A3, DTN and their like.
fn nucleotide(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix(['D', 'R']).unwrap_or(name);
    Some(match name.strip_suffix(['3', '5', 'N']).unwrap_or(name) {
        "A" => "A",
        "G" => "G",
        "C" => "C",
        "U" => "U",
        "T" => "DT",
        _ => return None,
    })
}

/// The name that `template` may have for an atom that it does not know as `name`.
#[cold]
pub(in crate::protein) fn standard_atom(template: &Template, name: Name) -> Option<Name> {
    let standard = match (template.family, name.as_bytes()) {
        (Family::Amino, b"OT1" | b"OC1" | b"O1") => "O",
        (Family::Amino, b"OT2" | b"OC2" | b"O2" | b"OT") => "OXT",
        (Family::Amino, b"CD") if template.name == "ILE" => "CD1",
        (Family::Amino, b"SE") if template.name == "CYS" => "SG",
        (Family::Amino, b"SE") if template.name == "MET" => "SD",
        // A modified side chain's torsions follow its first branch, of whatever element.
        (Family::Amino, [b'C' | b'N' | b'O' | b'S', remoteness] | [_, remoteness, b'1'])
            if template.generic =>
        {
            match remoteness {
                b'G' => "CG",
                b'D' => "CD",
                b'E' if name == "SE" => "CD",
                b'E' => "CE",
                b'Z' => "NZ",
                _ => return None,
            }
        }
        (Family::Nucleic, b"O1P") => "OP1",
        (Family::Nucleic, b"O2P") => "OP2",
        (Family::Nucleic, b"O3P") => "OP3",
        (Family::Nucleic, b"C5M") => "C7",
        (Family::Nucleic, [.., b'*']) => return Name::new(&name.replace('*', "'")).ok(),
        _ => return None,
    };
    Some(Name::literal(standard))
}

/// Whether an atom is one of CHARMM's acetyl and amide caps, which are patches on the end residues.
pub(in crate::protein) fn is_in_cap(name: Name) -> bool {
    matches!(name.as_str(), "CAY" | "CY" | "OY" | "NT" | "CAT")
}
