//! The categories that `_atom_site` refers to, for a file that did not come with them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::OBSERVED;
use super::document::Document;
use super::labels::{Entity, Labelling};
use super::molecules::Kind;
use super::section::{Section, Spelled, bare, spell};
use super::table::Category;
use crate::structure::sequence::UNKNOWN;
use crate::structure::source::Records;
use crate::structure::{Cell, Name, Structure};

const AMINO_ACIDS: &str = "ALA CYS ASP GLU PHE GLY HIS ILE LYS LEU MET ASN PRO GLN ARG SER THR VAL TRP TYR \
                           SEC PYL MSE HID HIE HIP HSD HSE HSP CYX CYM ASH GLH LYN";
const LETTERS: &str = "ACDEFGHIKLMNPQRSTVWYUOMHHHHHHCCDEK";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    Peptide,
    Dna,
    Rna,
}

/// The family and one-letter code of a residue that is standard, or a usual variant of one.
fn identify(name: Name) -> Option<(Family, char)> {
    match *name.as_bytes() {
        [base @ (b'A' | b'C' | b'G' | b'U' | b'I')] => Some((Family::Rna, base.into())),
        [b'D', base @ (b'A' | b'C' | b'G' | b'T' | b'U' | b'I')] => {
            Some((Family::Dna, base.into()))
        }
        _ => AMINO_ACIDS
            .split(' ')
            .zip(LETTERS.chars())
            .find(|own| name == own.0)
            .map(|own| (Family::Peptide, own.1)),
    }
}

/// The family that most of a polymer's residues belong to.
fn family(entity: &Entity) -> Option<Family> {
    let families: Vec<Family> =
        entity.sequence.iter().filter_map(|&name| Some(identify(name)?.0)).collect();
    let count = |family: &Family| families.iter().filter(|&own| own == family).count();
    [Family::Peptide, Family::Dna, Family::Rna]
        .into_iter()
        .filter(|it| count(it) > 0)
        .max_by_key(count)
}

/// A section of one row.
fn pairs<'a>(
    name: &str,
    pairs: impl IntoIterator<Item = (&'static str, Spelled<'a>)>,
) -> Section<'a> {
    let (columns, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let mut section = Section::new(name, columns);
    section.push(values);
    section
}

/// The entry's id, and the cell.
pub fn supply_entry(document: &mut Document, structure: &Structure) {
    let id = document.get("_entry").and_then(|entry| entry.rows().next()?.name(entry.column("id")));
    let id = spell(
        id.or(Name::from_bytes(document.name))
            .filter(|id| !id.is_empty())
            .as_deref()
            .unwrap_or("structure"),
    );
    document.supply("_entry", |name| pairs(name, [("id", id.clone())]));
    if document.remove(Category::ModelCell.name()).is_some() {
        document.remove("_cell");
    }
    let numbers = |cell: &Cell| cell.lengths.into_iter().chain(cell.angles_in_degrees).map(bare);
    let Some(cell) = structure.cell() else { return };
    let values = Category::Cell.fields().iter().copied().zip(numbers(cell).chain(cell.z.map(bare)));
    document
        .supply("_cell", |name| pairs(name, [("entry_id", id.clone())].into_iter().chain(values)));
    if !cell.space_group.is_empty() {
        document.supply("_symmetry", |name| {
            pairs(name, [("entry_id", id), ("space_group_name_H-M", spell(&cell.space_group))])
        });
    }
    document.supply(Category::ModelCell.name(), |name| {
        let mut section = Section::new(name, Category::ModelCell.fields());
        for (index, model) in
            structure.models().iter().enumerate().filter(|_| structure.has_several_cells())
        {
            section.push(
                [bare(model.number)]
                    .into_iter()
                    .chain(structure.model_cell(index).into_iter().flat_map(numbers)),
            );
        }
        section
    });
}

/// The entities with their sequences, the molecules, the residue types and the elements.
pub fn supply_chemistry(document: &mut Document, structure: &Structure, labelling: &Labelling) {
    let Labelling { entities, molecules, residues, .. } = labelling;
    document.supply("_entity", |name| {
        let mut section = Section::new(name, ["id", "type"]);
        for Entity { id, kind, .. } in entities {
            let kind = match kind {
                Kind::Polymer => "polymer",
                Kind::Ligand => "non-polymer",
                Kind::Water => "water",
            };
            section.push([spell(id), spell(kind)]);
        }
        section
    });
    let polymers = || {
        entities
            .iter()
            .enumerate()
            .filter(|(_, it)| it.kind == Kind::Polymer && !it.sequence.is_empty())
    };
    // Nothing says what is missing in a gap, so a chain with one has no sequence to write.
    let is_whole = |entity: &Entity| !entity.sequence.contains(&UNKNOWN);
    if document.get("_entity_poly_seq").is_none() {
        document.supply(OBSERVED, |name| {
            let mut section = Section::new(name, ["entity_id"]);
            let observed = polymers().filter(|(_, entity)| !entity.is_stated && is_whole(entity));
            observed.for_each(|(_, entity)| section.push([spell(entity.id)]));
            section
        });
    }
    document.supply("_entity_poly", |name| {
        let parents = if let Records::Pdb(carried) = structure.records() {
            carried.parents()
        } else {
            HashMap::new()
        };
        let mut chains = vec![Vec::new(); entities.len()];
        molecules
            .iter()
            .filter(|it| !it.1.is_empty())
            .for_each(|(_, chain, entity)| chains[*entity].push(chain.as_str()));
        let columns = [
            "entity_id",
            "type",
            "pdbx_seq_one_letter_code",
            "pdbx_seq_one_letter_code_can",
            "pdbx_strand_id",
        ];
        let mut section = Section::new(name, columns);
        for (index, entity) in polymers() {
            let kind = match family(entity) {
                Some(Family::Peptide) => "polypeptide(L)",
                Some(Family::Dna) => "polydeoxyribonucleotide",
                Some(Family::Rna) => "polyribonucleotide",
                None => "other",
            };
            let [whole, canonical] = letter_codes(&entity.sequence, &parents)
                .map(|it| if is_whole(entity) { it } else { bare('?') });
            chains[index].dedup();
            let strands =
                if chains[index].is_empty() { bare('?') } else { spell(chains[index].join(",")) };
            section.push([spell(entity.id), spell(kind), whole, canonical, strands]);
        }
        section
    });
    document.supply("_entity_poly_seq", |name| {
        let mut variants = HashMap::<_, Vec<Name>>::new();
        for label in residues.iter().filter(|label| label.position.is_some()) {
            let known = variants.entry((label.entity, label.position)).or_default();
            known.extend(Some(label.component).filter(|name| !known.contains(name)));
        }
        let mut section = Section::new(name, ["entity_id", "num", "mon_id", "hetero"]);
        for (_, entity) in polymers().filter(|(_, entity)| is_whole(entity)) {
            for (number, name) in (1..).zip(&entity.sequence) {
                let names = variants
                    .get(&(entity.id, Some(number)))
                    .map_or(std::slice::from_ref(name), Vec::as_slice);
                for name in names {
                    section.push([
                        spell(entity.id),
                        bare(number),
                        spell(name),
                        bare(if names.len() > 1 { 'y' } else { 'n' }),
                    ]);
                }
            }
        }
        section
    });
    document.supply("_chem_comp", |name| component_types(name, structure, labelling));
    document.supply("_struct_asym", |name| {
        let mut section = Section::new(name, ["id", "entity_id"]);
        molecules
            .iter()
            .for_each(|&(asym, _, entity)| section.push([spell(asym), spell(entities[entity].id)]));
        section
    });
    document.supply("_atom_type", |name| {
        let mut section = Section::new(name, ["symbol"]);
        let symbols: BTreeSet<&str> =
            structure.atoms().iter().map(|atom| atom.element.symbol()).collect();
        symbols.into_iter().for_each(|symbol| section.push([bare(symbol.to_uppercase())]));
        section
    });
}

fn component_types<'a>(name: &str, structure: &Structure, labelling: &Labelling) -> Section<'a> {
    let polymers = labelling.entities.iter().filter(|entity| entity.kind == Kind::Polymer);
    let (mut families, mut of_entity) = (BTreeMap::new(), HashMap::new());
    for entity in polymers {
        let own = *of_entity.entry(entity.id).or_insert(family(entity));
        families.extend(entity.sequence.iter().filter(|&&it| it != UNKNOWN).map(|&it| (it, own)));
    }
    for label in &labelling.residues {
        families
            .entry(label.component)
            .or_insert_with(|| of_entity.get(&label.entity).copied().flatten());
    }
    structure
        .component_bonds()
        .iter()
        .for_each(|bond| _ = families.entry(bond.residue).or_default());
    let mut section = Section::new(name, ["id", "type"]);
    for (name, family) in families {
        let kind = linking(name, family);
        section.push([spell(name), spell(kind)]);
    }
    section
}

/// A component's type, by its name or else by the family of the polymer that it is in.
fn linking(name: Name, family: Option<Family>) -> &'static str {
    match identify(name) {
        Some((Family::Peptide, letter)) if letter != 'G' => "L-peptide linking",
        own => match own.map(|own| own.0).or(family) {
            Some(Family::Peptide) => "peptide linking",
            Some(Family::Dna) => "DNA linking",
            Some(Family::Rna) => "RNA linking",
            None => "non-polymer",
        },
    }
}

/// The type of a component that is part of a polymer, which is a peptide unless the name says otherwise.
#[cfg(feature = "protein")]
pub fn component_type(name: Name) -> &'static str {
    linking(name, Some(Family::Peptide))
}

/// A sequence in one-letter codes: with its modified residues in brackets, and with their `parents` instead.
pub fn letter_codes(sequence: &[Name], parents: &HashMap<Name, Name>) -> [Spelled<'static>; 2] {
    let letter = |name: &Name| {
        identify(*name).or_else(|| identify(*parents.get(name)?)).map_or('X', |own| own.1)
    };
    let code = |name: &Name| match name.is_standard_residue() && name.len() != 2 {
        true => letter(name).to_string(),
        false => format!("({name})"),
    };
    [sequence.iter().map(code).collect(), sequence.iter().map(letter).collect()]
        .map(|text: String| wrapped(&text))
}

/// A sequence as a text field of short lines, since CIF allows a line only 2048 characters.
fn wrapped(text: &str) -> Spelled<'static> {
    let lines: Vec<&[u8]> = text.as_bytes().chunks(80).collect();
    if lines.len() < 2 || text.contains(';') {
        return spell(text);
    }
    [b";", &lines.join(&b'\n')[..], b"\n;"].concat().into()
}
