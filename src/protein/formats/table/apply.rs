//! Matching a table's rows to the residues of a protein or a sequence.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path};

use super::names::{Placed, count_renamed};
use super::{Row, TorsionTable};
use crate::Result;
use crate::protein::geometry::wrap;
use crate::protein::modelling::build::chain_id;
use crate::protein::{Edit, Protein, ResidueId, Sequence, TorsionId};
use crate::structure::Name;

/// Half of the last decimal that the table is written with, in degrees, and a hair more.
const ROUNDING: f64 = 0.000_500_1;

fn parts(path: &Path) -> impl Iterator<Item = Component<'_>> {
    path.components().filter(|part| *part != Component::CurDir)
}

impl TorsionTable {
    /// The rows for `file`: all of them if the table is about one file, whatever its name; otherwise
    /// those with its path or, failing that, with the most of its path's end.
    ///
    /// # Errors
    /// If the table is about several files, and not exactly one of them is `file`, or a row does
    /// not say which it is for.
    pub fn for_file(mut self, file: impl AsRef<Path>) -> Result<Self> {
        if self.named_files() <= 1 {
            return Ok(self);
        }
        let is_blank = |row: &&Row| self.files[row.file].is_empty() && !row.torsions.is_empty();
        if let Some(row) = self.rows.iter().find(is_blank) {
            let cause =
                "the table is about several files, and this row names none: fill in its file";
            return Err(self.fault(Some(row.line), cause));
        }
        let file = file.as_ref();
        let matching = |same: &dyn Fn(&Path) -> bool| -> Vec<usize> {
            (0..self.files.len()).filter(|&own| same(Path::new(&self.files[own]))).collect()
        };
        let mut found = matching(&|own| parts(own).eq(parts(file)));
        if found.is_empty() {
            let shared = |own: &Path| {
                own.iter()
                    .rev()
                    .zip(file.iter().rev())
                    .take_while(|(one, other)| one == other)
                    .count()
            };
            let most = self.files.iter().map(|own| shared(Path::new(own))).fold(1, usize::max);
            found = matching(&|own| shared(own) == most);
        }
        let [first, ..] = found[..] else {
            let cause = format!("none of the table's files could be {}", file.display());
            return Err(self.fault(None, cause));
        };
        // `./a.pdb` and `a.pdb` are one file.
        let spelling = |own: usize| parts(Path::new(&self.files[own]));
        if !found.iter().all(|&own| spelling(own).eq(spelling(first))) {
            let cause = format!("several of the table's files could be {}", file.display());
            return Err(self.fault(None, cause));
        }
        self.rows.retain(|row| found.contains(&row.file));
        self.rows.iter_mut().for_each(|row| row.file = 0);
        self.files = vec![self.files.swap_remove(first)];
        Ok(self)
    }

    /// The edits that give `protein` the table's torsions.
    ///
    /// A blank cell changes nothing, and nor does one that agrees with the protein to the three decimals
    /// that are written. A row with no model is for every model.
    ///
    /// # Errors
    /// With its line, if a row's residue is missing, ambiguous or repeated, or lacks one of the row's
    /// torsions; if the table is about several files; or if its residue names show that it is numbered
    /// otherwise, unless that is [allowed](Self::allow_other_residues).
    pub fn edits(&self, protein: &Protein) -> Result<Vec<Edit>> {
        self.require_one_file()?;
        let matches = self.match_rows(protein)?;
        let name_of = |id| {
            let residue = *protein.namesakes(id).first().filter(|&&it| protein.is_monomer(it))?;
            Some(protein.structure().residues()[residue].name)
        };
        self.check_names(&placed(protein, &matches), name_of)?;
        let mut edits = Vec::new();
        for (row, residue) in matches {
            for &(name, value) in &row.torsions {
                let fault = |error| self.fault(Some(row.line), error);
                let present = protein.first_conformer(residue, name).map_err(fault)?;
                if wrap(value - present.value).to_degrees().abs() > ROUNDING {
                    protein.turning_index(&present).map_err(fault)?;
                    edits.push(Edit::SetResidueTorsion(residue, name, value));
                }
            }
        }
        Ok(edits)
    }

    /// How many residues of `protein` the table calls by another name. That is expected of a mutant's
    /// table, and otherwise shows that the two are numbered differently.
    ///
    /// # Errors
    /// As [`edits`](Self::edits), if rows cannot be matched to residues.
    pub fn renamed_residue_count(&self, protein: &Protein) -> Result<usize> {
        self.require_one_file()?;
        Ok(count_renamed(&placed(protein, &self.match_rows(protein)?)))
    }

    /// As [`renamed_residue_count`](Self::renamed_residue_count), for building `chains`.
    #[doc(hidden)]
    pub fn renamed_residue_count_for(&self, chains: &[Sequence]) -> usize {
        let built = built_residues(chains);
        count_renamed(
            &self.placed_among(&self.labels_for(&built), &built.iter().copied().collect()),
        )
    }

    /// The table's torsions, for [`BuildOptions`](crate::protein::BuildOptions) to build `chains` with.
    ///
    /// If its rows spell the sequences, a few mutations apart, they are taken in order, whatever their
    /// chains and numbers. Otherwise they must use the labels of what is built: chain A and so on,
    /// numbered from 1.
    ///
    /// # Errors
    /// If the table is about several files or models, or repeats a residue; or if its residue names show
    /// that it is numbered otherwise, unless that is [allowed](Self::allow_other_residues).
    pub fn torsions_for(&self, chains: &[Sequence]) -> Result<Vec<(TorsionId, f64)>> {
        self.require_one_file()?;
        if let Some(row) = self.rows.iter().find(|row| row.model != self.rows[0].model) {
            return Err(
                self.fault(Some(row.line), "a second model starts here: keep the rows of one")
            );
        }
        let built = built_residues(chains);
        let (labels, names) = (self.labels_for(&built), built.into_iter().collect());
        self.check_names(&self.placed_among(&labels, &names), |id| names.get(&id).copied())?;
        let mut torsions = Vec::new();
        let mut lines = HashMap::new();
        for (row, residue) in self.rows.iter().zip(labels) {
            if let Some(first) = lines.insert(residue, row.line) {
                return Err(
                    self.fault(Some(row.line), format!("{residue} is also on line {first}"))
                );
            }
            torsions.extend(
                row.torsions.iter().map(|&(name, value)| (TorsionId { residue, name }, value)),
            );
        }
        Ok(torsions)
    }

    /// The residue that each row is for, of those that are built.
    fn labels_for(&self, built: &[(ResidueId, Name)]) -> Vec<ResidueId> {
        let pairs = self.rows.iter().zip(built);
        let spelled =
            pairs.filter(|(row, own)| !row.residue_name.is_empty() && !row.renames(own.1));
        let spelled = spelled.count();
        let by_label = self.rows.iter().map(|row| {
            let chain = if row.residue.chain.is_empty() { chain_id(0) } else { row.residue.chain };
            ResidueId { chain, ..row.residue }
        });
        let (by_label, names): (Vec<_>, _) = (by_label.collect(), built.iter().copied().collect());
        let placed = self.placed_among(&by_label, &names);
        // Another sequence's rows cannot spell this one, but may number as many.
        let is_threaded = self.allows_other_residues && placed.len() < self.rows.len();
        let in_order = 2 * spelled > built.len() && spelled > placed.len() - count_renamed(&placed);
        if built.len() == self.rows.len() && (in_order || is_threaded) {
            return built.iter().map(|own| own.0).collect();
        }
        by_label
    }

    fn placed_among(
        &self,
        labels: &[ResidueId],
        names: &HashMap<ResidueId, Name>,
    ) -> Vec<Placed<'_>> {
        let rows = self.rows.iter().zip(labels);
        rows.filter_map(|(row, id)| Some((row, *id, *names.get(id)?))).collect()
    }

    fn named_files(&self) -> usize {
        self.files.iter().filter(|file| !file.is_empty()).count()
    }

    fn require_one_file(&self) -> Result<()> {
        match self.named_files() {
            0 | 1 => Ok(()),
            count => {
                Err(self
                    .fault(None, format!("the table is about {count} files: keep the rows of one")))
            }
        }
    }

    /// Each row with each residue that it is for.
    fn match_rows(&self, protein: &Protein) -> Result<Vec<(&Row, usize)>> {
        let models = protein.structure().models();
        let mut models_called = HashMap::<i32, Vec<usize>>::new();
        for (index, model) in models.iter().enumerate() {
            models_called.entry(model.number).or_default().push(index);
        }
        let every_model: Vec<usize> = (0..models.len()).collect();
        let one_model =
            models.len() == 1 && self.rows.iter().all(|row| row.model == self.rows[0].model);
        // Residues by model and labels. Labels can repeat: in chains with no id, say.
        let mut namesakes = HashMap::<(usize, ResidueId), (Vec<usize>, Vec<&Row>)>::new();
        let chain_of = |residue| protein.residue_id(residue).chain;
        // Only a torsion that is named by its atoms can be a ligand's.
        let by_atoms =
            self.rows.iter().filter(|row| row.torsions.iter().any(|it| it.0.column().is_none()));
        let numbers: HashSet<i32> = by_atoms.map(|row| row.residue.number).collect();
        let residues = protein.structure().residues().iter().enumerate().filter(|&(index, own)| {
            protein.is_monomer(index)
                || (numbers.contains(&own.number)
                    && !own.is_water()
                    && own.atoms().len() > 1
                    && protein.residue_of(own.atoms().start) == index)
        });
        let residues: Vec<usize> = residues.map(|own| own.0).collect();
        let only_chain = residues.first().copied().map(chain_of);
        for residue in residues {
            if !self.has_chains && Some(chain_of(residue)) != only_chain {
                return Err(
                    self.fault(None, "the structure has several chains: add a chain column")
                );
            }
            let key = (protein.model_of(residue), protein.residue_id(residue));
            namesakes.entry(key).or_default().0.push(residue);
        }
        for row in &self.rows {
            let fault = |cause: String| self.fault(Some(row.line), cause);
            let chain = only_chain.filter(|_| !self.has_chains).unwrap_or(row.residue.chain);
            let id = ResidueId { chain, ..row.residue };
            let own_models = match row.model.filter(|_| !one_model) {
                None => &every_model,
                Some(number) => (models_called.get(&number))
                    .ok_or_else(|| fault(format!("there is no model {number}")))?,
            };
            let mut found = false;
            for &model in own_models {
                if let Some((_, rows)) = namesakes.get_mut(&(model, id)) {
                    rows.push(row);
                    found = true;
                }
            }
            if !found && !row.torsions.is_empty() {
                let cause = protein.find_residue(id).err().map(|error| error.to_string());
                return Err(fault(
                    cause.unwrap_or(format!("{id} is no amino acid or nucleotide there")),
                ));
            }
        }
        let mut groups: Vec<_> =
            namesakes.into_values().filter(|(_, rows)| !rows.is_empty()).collect();
        groups.sort_unstable_by_key(|(residues, rows)| (rows[0].line, residues[0]));
        let mut matches = Vec::new();
        for (residues, rows) in groups {
            matches.extend(self.match_namesakes(protein, &residues, &rows)?);
        }
        Ok(matches)
    }

    /// Pairs the rows and the residues that share labels: by residue name, or else in order.
    fn match_namesakes<'a>(
        &self,
        protein: &Protein,
        residues: &[usize],
        rows: &[&'a Row],
    ) -> Result<Vec<(&'a Row, usize)>> {
        let id = protein.residue_id(residues[0]);
        if let Some(extra) = rows.get(residues.len()) {
            return Err(
                self.fault(Some(extra.line), format!("{id} is also on line {}", rows[0].line))
            );
        }
        let is_named = |residue: usize, row: &Row| {
            protein.structure().residues()[residue].name == row.residue_name.as_str()
        };
        let in_order = rows.iter().copied().zip(residues.iter().copied());
        if residues.len() == 1
            || (rows.len() == residues.len()
                && in_order.clone().all(|(row, own)| is_named(own, row)))
        {
            return Ok(in_order.collect());
        }
        let by_name = rows.iter().map(|&row| {
            let mut named = residues.iter().filter(|&&residue| is_named(residue, row));
            match (named.next(), named.next()) {
                (Some(&residue), None) => Ok((row, residue)),
                _ => Err(self.fault(
                    Some(row.line),
                    format!(
                        "{} residues are called {id}: keep the rows of all, in order",
                        residues.len()
                    ),
                )),
            }
        });
        by_name.collect()
    }
}

fn placed<'a>(protein: &Protein, matches: &[(&'a Row, usize)]) -> Vec<Placed<'a>> {
    let name = |residue: usize| protein.structure().residues()[residue].name;
    matches.iter().map(|&(row, own)| (row, protein.residue_id(own), name(own))).collect()
}

/// The labels and name of each residue that `chains` build.
fn built_residues(chains: &[Sequence]) -> Vec<(ResidueId, Name)> {
    let residues = chains.iter().enumerate().flat_map(|(index, sequence)| {
        let chain = chain_id(index);
        (1..)
            .map(move |number| ResidueId { chain, number, insertion_code: None })
            .zip(sequence.names())
    });
    residues.collect()
}
