//! The rows of the categories that are read, whatever their column order.

use std::ops::Range;

use super::SEGMENT_COLUMN;
use crate::structure::limits::MAX_COLUMNS;
use crate::text::MAX_LINE;

/// The most fields that a category has here.
const FIELDS: usize = 24;
/// The slot that takes the values of all other columns.
const IGNORED: usize = FIELDS;

/// One row's values, in the order of its category's `fields`. `None` is absent, `?` or `.`.
pub type Row<'a> = [Option<&'a [u8]>; FIELDS + 1];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Category {
    AtomSite,
    StructConn,
    ChemCompBond,
    Cell,
    /// Our own, since a data block has only one cell.
    ModelCell,
    Symmetry,
    SpaceGroup,
}

impl Category {
    pub fn named(name: &[u8]) -> Option<Self> {
        let all = [
            Self::AtomSite,
            Self::StructConn,
            Self::ChemCompBond,
            Self::Cell,
            Self::ModelCell,
            Self::Symmetry,
            Self::SpaceGroup,
        ];
        all.into_iter().find(|category| name.eq_ignore_ascii_case(category.name().as_bytes()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::AtomSite => "_atom_site",
            Self::StructConn => "_struct_conn",
            Self::ChemCompBond => "_chem_comp_bond",
            Self::Cell => "_cell",
            Self::ModelCell => "_kinscan_model_cell",
            Self::Symmetry => "_symmetry",
            Self::SpaceGroup => "_space_group",
        }
    }

    /// The readers take a row apart in this order.
    #[rustfmt::skip]
    pub fn fields(self) -> &'static [&'static str] {
        match self {
            Self::AtomSite => &[
                "Cartn_x", "Cartn_y", "Cartn_z", "group_PDB", "type_symbol", "auth_atom_id",
                "label_atom_id", "label_alt_id", "occupancy", "B_iso_or_equiv", "pdbx_formal_charge",
                "pdbx_PDB_model_num", "auth_asym_id", "label_asym_id", "auth_comp_id",
                "label_comp_id", "auth_seq_id", "label_seq_id", "pdbx_PDB_ins_code", SEGMENT_COLUMN,
                "label_entity_id", "id",
            ],
            Self::StructConn => &[
                "ptnr1_label_asym_id", "ptnr1_label_comp_id", "ptnr1_label_seq_id",
                "ptnr1_label_atom_id", "pdbx_ptnr1_label_alt_id", "pdbx_ptnr1_PDB_ins_code",
                "ptnr1_auth_asym_id", "ptnr1_auth_comp_id", "ptnr1_auth_seq_id", "ptnr1_symmetry",
                "ptnr2_label_asym_id", "ptnr2_label_comp_id", "ptnr2_label_seq_id",
                "ptnr2_label_atom_id", "pdbx_ptnr2_label_alt_id", "pdbx_ptnr2_PDB_ins_code",
                "ptnr2_auth_asym_id", "ptnr2_auth_comp_id", "ptnr2_auth_seq_id", "ptnr2_symmetry",
                "conn_type_id", "details", "pdbx_value_order",
            ],
            Self::ChemCompBond => &[
                "comp_id", "atom_id_1", "atom_id_2", "value_order", "pdbx_aromatic_flag",
            ],
            Self::ModelCell => &[
                "pdbx_PDB_model_num", "length_a", "length_b", "length_c", "angle_alpha",
                "angle_beta", "angle_gamma",
            ],
            Self::Cell => &[
                "length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma", "Z_PDB",
            ],
            Self::Symmetry => &["space_group_name_H-M"],
            Self::SpaceGroup => &["name_H-M_alt"],
        }
    }
}

/// A category being read: its columns, and a row that is not yet whole.
pub struct Table {
    pub category: Category,
    /// For each column, its place in a `Row`.
    pub slots: Vec<usize>,
    /// The columns of `_atom_site` that are carried without being read, and their names.
    pub others: Vec<(usize, String)>,
    text: Vec<u8>,
    values: Vec<Option<Range<usize>>>,
}

impl Table {
    pub fn new(category: Category) -> Self {
        Self {
            category,
            slots: Vec::new(),
            others: Vec::new(),
            text: Vec::new(),
            values: Vec::new(),
        }
    }

    pub fn add_column(&mut self, name: &[u8]) -> Result<(), String> {
        if self.slots.len() == MAX_COLUMNS {
            let name = self.category.name();
            return Err(format!("{name} has more columns than the limit of {MAX_COLUMNS}"));
        }
        let mut fields = self.category.fields().iter();
        let slot = fields.position(|field| name.eq_ignore_ascii_case(field.as_bytes()));
        if slot.is_none() && self.category == Category::AtomSite {
            // A move would make these false, and uncertainties are next to never filled in.
            let name = String::from_utf8_lossy(name).into_owned();
            let lower = name.to_ascii_lowercase();
            let is_measured = lower.ends_with("_esd")
                || lower.starts_with("aniso_")
                || lower.starts_with("fract_");
            if !is_measured && !self.others.iter().any(|own| own.1.eq_ignore_ascii_case(&name)) {
                self.others.push((self.slots.len(), name));
            }
        }
        self.slots.push(slot.unwrap_or(IGNORED));
        Ok(())
    }

    /// How many values the unfinished row has.
    pub fn held(&self) -> usize {
        self.values.len()
    }

    pub fn hold(&mut self, value: Option<&[u8]>) -> Result<(), String> {
        self.values.push(value.map(|_| self.text.len()..self.text.len()));
        self.extend_last(value.unwrap_or_default())
    }

    /// Lengthens the last value.
    pub fn extend_last(&mut self, more: &[u8]) -> Result<(), String> {
        if self.text.len() + more.len() > MAX_LINE {
            return Err(format!("the row is longer than the limit of {} MiB", MAX_LINE >> 20));
        }
        self.text.extend_from_slice(more);
        if let Some(Some(last)) = self.values.last_mut() {
            last.end = self.text.len();
        }
        Ok(())
    }

    pub fn row(&self) -> Row<'_> {
        let mut row = Row::default();
        for (&slot, value) in self.slots.iter().zip(&self.values) {
            row[slot] = value.clone().map(|range| self.text[range].trim_ascii());
        }
        row
    }

    /// The unfinished row's value in a column.
    pub fn value(&self, column: usize) -> Option<&[u8]> {
        Some(self.text[self.values.get(column)?.clone()?].trim_ascii())
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.values.clear();
    }
}
