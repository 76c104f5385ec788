//! The records of an mmCIF file whose atoms have been changed.

use std::collections::{HashMap, HashSet};

use super::carried::{ATOMS, Carried, entity_sequences};
use super::document::Document;
use super::entities::{Polymer, add_row, resequence};
use super::labels::is_named_elsewhere;
use super::required::component_type;
use super::section::{Row, Section, spell};
use crate::structure::Name;
use crate::structure::sequence::{Observed, UNKNOWN, place};
use crate::structure::splice::{Spliced, Stated};

/// A residue's molecule and entity, and its position.
type Label = Option<([Name; 2], Option<i32>)>;

impl Carried {
    /// The other categories, and the labels.
    pub(in crate::structure) fn spliced(&self, spliced: &Spliced) -> Self {
        let (mut carried, (mut document, _)) = (Self::default(), self.documents());
        // Labels that nothing names are made anew by the writer, with the sequences.
        if spliced.keeps_sequences || is_named_elsewhere(&document) {
            let mut labels = self.labels(spliced);
            let mut polymers = polymers(&document, spliced, &mut labels);
            resequence(&mut document, &mut polymers);
            let entities: HashMap<_, _> = polymers.iter().map(|it| (it.asym, it.entity)).collect();
            for (residue, label) in spliced.now.residues().iter().zip(labels) {
                let ([asym, entity], position) = label.unwrap_or_default();
                let entity = entities.get(&asym).copied().unwrap_or(entity);
                carried.positions.set(residue.atoms().start, position);
                carried.molecules.set(residue.atoms().start, [asym, entity]);
            }
        }
        list_new_types(&mut document, spliced);
        carried.push_line(&[b"data_", document.name].concat());
        carried.push_line(document.preface);
        for section in &mut document.sections {
            mend(section, spliced);
            match &*section.name {
                "_atom_site" => carried.text.extend_from_slice(ATOMS),
                _ => section.write(&mut carried.text),
            }
        }
        for (atom, origin) in spliced.origins.iter().enumerate() {
            let offset = origin.and_then(|old| Some((*self.id_offsets.get(old)?)? + old as i64));
            carried.id_offsets.set(atom, offset.map(|id| id - atom as i64));
        }
        carried
    }

    /// Each residue's old label. A new residue counts on from an old one of its chain.
    fn labels(&self, spliced: &Spliced) -> Vec<Label> {
        let mut labels = Vec::new();
        for chain in spliced.now.chains() {
            let residues = &spliced.now.residues()[chain.residues()];
            let origin = |index: usize| residues[index].atoms().find_map(|it| spliced.origins[it]);
            let mut known = (0..residues.len()).find_map(|index| Some((index, origin(index)?)));
            labels.extend((0..residues.len()).map(|index| {
                known = origin(index).map(|old| (index, old)).or(known);
                let (from, old) = known?;
                let position = self.positions.get(old).copied().flatten();
                let position = position.map(|it| it.saturating_add(index as i32 - from as i32));
                Some((*self.molecules.get(old)?, position))
            }));
        }
        labels
    }

    pub(in crate::structure) fn stated(&self) -> Stated {
        let (document, mut stated) = (self.documents().0, Stated::default());
        let site = |row: Row, [chain, number, code]: [Option<usize>; 3]| {
            Some((row.name(chain).unwrap_or_default(), row.integer(number)?, row.code(code)))
        };
        let lists = [
            ("_pdbx_poly_seq_scheme", ["pdb_strand_id", "pdb_seq_num", "pdb_ins_code"]),
            ("_pdbx_unobs_or_zero_occ_residues", ["auth_asym_id", "auth_seq_id", "PDB_ins_code"]),
        ];
        if let Some((section, names)) =
            lists.iter().find_map(|it| Some((document.get(it.0)?, it.1)))
        {
            let columns = names.map(|it| section.column(it));
            stated.residues.extend(section.rows().filter_map(|row| site(row, columns)));
        }
        if let Some(section) = document.get("_struct_conn") {
            let column =
                |name: &str| [1, 2].map(|it| section.column(&name.replace('#', &it.to_string())));
            let [chains, numbers, codes, operators] = [
                "ptnr#_auth_asym_id",
                "ptnr#_auth_seq_id",
                "pdbx_ptnr#_PDB_ins_code",
                "ptnr#_symmetry",
            ]
            .map(column);
            let kind = section.column("conn_type_id");
            stated.disulfides.extend(section.rows().filter_map(|row| {
                let [one, other] = [0, 1].map(|it| site(row, [chains[it], numbers[it], codes[it]]));
                let crosses = crate::structure::links::crossing(
                    operators.map(|it| row.name(it).unwrap_or_default()),
                );
                (row.text(kind)?.eq_ignore_ascii_case(b"disulf") && crosses.is_none())
                    .then_some([one?, other?])
            }));
        }
        stated
    }
}

/// The polymers that have a sequence. Where the old positions do not fit that, `labels` get new ones.
fn polymers(document: &Document, spliced: &Spliced, labels: &mut [Label]) -> Vec<Polymer> {
    let (now, sequences) = (spliced.now, entity_sequences(document));
    let (first_runs, mut molecules) = (now.first_runs(), Vec::<(_, Vec<(usize, i32)>)>::new());
    let mut places = HashMap::new();
    for (run, label) in labels.iter().enumerate() {
        if let &Some((ids @ [asym, _], Some(position))) = label {
            let place = *places.entry(asym).or_insert(molecules.len());
            molecules.extend((place == molecules.len()).then(|| (ids, Vec::new())));
            molecules[place].1.push((run, position));
        }
    }
    let (mut polymers, mut counts) = (Vec::new(), HashMap::<Name, usize>::new());
    for (ids @ [asym, entity], runs) in molecules {
        let residue = |run: usize| &now.residues()[run];
        let chain = now.chains()[now.chain_of(residue(runs[0].0).atoms().start)].id;
        let site = |run: usize| (chain, residue(run).number, residue(run).insertion_code);
        let earlier = counts.entry(chain).or_default();
        let given = spliced.sequences.iter().filter(|it| it.chain == chain).nth(*earlier);
        *earlier += 1;
        let old = sequences.get(&entity).cloned().unwrap_or_default();
        let mut new = given.map_or(&old, |it| &it.residues).clone();
        let index = |position: i32| (position as usize).wrapping_sub(1);
        for &(run, position) in runs.iter().filter(|_| given.is_none()) {
            if let Some((name, &own)) =
                new.get_mut(index(position)).zip(spliced.changed.get(&site(run)))
            {
                *name = own;
            }
        }
        let fits = |&(run, position): &(usize, i32)| {
            let name = new.get(index(position));
            name == old.get(index(position)) || name == Some(&residue(run).name)
        };
        let mut moves = None;
        if new.len() != old.len() || !runs.iter().all(fits) {
            let mut seen = HashSet::new();
            let firsts = runs
                .iter()
                .map(|it| it.0)
                .filter(|&it| first_runs[it] == it && seen.insert(site(it)));
            let firsts = Vec::from_iter(firsts);
            let observed = firsts.iter().enumerate().map(|(index, &run)| Observed {
                name: residue(run).name,
                gap: index.checked_sub(1).map_or(0, |last| now.gap_between(firsts[last], run)),
            });
            let (placed, places) = place(&Vec::from_iter(observed), &new);
            let places: HashMap<_, _> = firsts.iter().map(|&it| site(it)).zip(places).collect();
            let moves = moves.insert(HashMap::new());
            for &(run, old) in &runs {
                let position = places.get(&site(run)).map(|&it| it as i32 + 1);
                labels[run] = Some((ids, position));
                let is_old = residue(run).atoms().any(|atom| spliced.origins[atom].is_some());
                moves.extend(position.filter(|_| is_old).map(|it| (old, it)));
            }
            new = placed
                .names
                .iter()
                .map(|&it| if it == UNKNOWN { Name::literal("UNK") } else { it })
                .collect();
        }
        if !new.is_empty() {
            polymers.push(Polymer {
                asym,
                chain,
                entity,
                old,
                new,
                is_stated: given.is_some(),
                moves,
            });
        }
    }
    polymers
}

/// Lists the residue types and the elements that are new to the file.
fn list_new_types(document: &mut Document, spliced: &Spliced) {
    let listed = |section: &Section, column: &str| -> HashSet<Name> {
        section.rows().filter_map(|row| row.name(section.column(column))).collect()
    };
    if let Some(section) = document.get_mut("_chem_comp") {
        let mut known = listed(section, "id");
        let sequences = spliced.sequences.iter().flat_map(|it| it.residues.iter().copied());
        let names = spliced.now.residues().iter().map(|it| it.name);
        let names = names.filter(|name| spliced.changed.values().any(|it| it == name));
        for name in names.chain(sequences).filter(|&name| known.insert(name)) {
            add_row(section, &[("id", spell(name)), ("type", spell(component_type(name)))]);
        }
    }
    if let Some(section) = document.get_mut("_atom_type") {
        let mut known = listed(section, "symbol");
        let new = spliced.now.atoms().iter().zip(&spliced.origins).filter(|it| it.1.is_none());
        let symbols = new.map(|it| Name::literal(it.0.element.symbol()).upper_case());
        for symbol in symbols.filter(|&symbol| known.insert(symbol)) {
            add_row(section, &[("symbol", spell(symbol))]);
        }
    }
}

/// Renames the changed residues in what speaks of the backbone, and leaves out what speaks of atoms.
fn mend(section: &mut Section, spliced: &Spliced) {
    let is_of_atoms = [
        "_pdbx_unobs_or_zero_occ_",
        "_pdbx_validate_",
        "_pdbx_struct_mod_residue",
        "_pdbx_modification_feature",
    ]
    .iter()
    .any(|start| section.name.starts_with(start));
    let columns: Vec<String> = section.columns.iter().map(|it| it.to_ascii_lowercase()).collect();
    let mut codes = (0..columns.len()).filter(|&column| columns[column].contains("ins_code"));
    for (chain, name) in columns.iter().enumerate().filter(|it| it.1.contains("auth_asym_id")) {
        let beside = |part: &str| section.column(&name.replace("auth_asym_id", part));
        let (number, code) = (beside("auth_seq_id"), codes.next());
        let names = [beside("auth_comp_id"), beside("label_comp_id")];
        let changed = |row: Row| {
            let site = (row.name(chain).unwrap_or_default(), row.integer(number)?, row.code(code));
            spliced.changed.get(&site).copied()
        };
        if is_of_atoms {
            section.retain(|row| changed(row).is_none());
        }
        let rows =
            section.rows().enumerate().filter_map(|(index, row)| Some((index, changed(row)?)));
        for (row, name) in rows.collect::<Vec<_>>() {
            names.iter().flatten().for_each(|&column| section.set(row, column, spell(name)));
        }
    }
}
