//! An output for each input of a set, such that no two share one and none replaces an input.

use std::collections::{HashMap, HashSet};
use std::path::{self, Component, Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::cli::inputs::{Input, Inputs, Kind, without};
use crate::cli::messages::usage;
use crate::cli::output::{FormatChoice, Output, is_an_input, is_stream};
use crate::structure::Format;

#[derive(Args)]
pub struct SetOutput {
    /// The file to write (`-` is standard output), or with several inputs a folder
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    path: PathBuf,
    /// Pass over inputs whose output exists and is no older, to resume a run
    #[arg(long)]
    skip_existing: bool,
    /// Lay out the output folder as the inputs lie below this one
    #[arg(long, value_name = "FOLDER")]
    relative_to: Option<PathBuf>,
    /// Gzip the files in the output folder
    #[arg(long)]
    gzip: bool,
    /// Allow an output to replace an input
    #[arg(long)]
    overwrite_input: bool,
}

/// Turns an input's name, less any `.gz`, into its output's.
pub type Rename<'a> = &'a (dyn Fn(PathBuf) -> PathBuf + Sync);

pub struct Destinations<'a> {
    options: &'a SetOutput,
    inputs: &'a Inputs,
    /// `None` if the output is one file.
    rename: Option<Rename<'a>>,
    /// For each input whose output is taken, the index of the earlier input that has it.
    taken: HashMap<usize, usize>,
    /// The inputs' real paths. Only needed once an output is found to exist.
    real_inputs: OnceLock<HashSet<PathBuf>>,
}

impl SetOutput {
    /// Decides where the outputs go, which are of this `kind`.
    pub fn plan<'a>(
        &'a self,
        inputs: &'a Inputs,
        kind: Kind,
        rename: Rename<'a>,
    ) -> Result<Destinations<'a>> {
        let (path, shown) = (&self.path, self.path.display());
        let is_folder = path.is_dir() || path.to_string_lossy().ends_with(path::is_separator);
        let is_file = !is_folder && (kind.fits(path) || is_stream(path) || path.is_file());
        if is_file && inputs.len() > 1 {
            let count = inputs.len();
            return Err(usage(format!(
                "with {count} inputs -o names a folder, not the file {shown}"
            )));
        }
        let is_misnamed = match is_file {
            true => !kind.fits(path) && !is_stream(path),
            false => !is_folder && !inputs.is_set && path.extension().is_some(),
        };
        if is_misnamed {
            return Err(usage(format!(
                "{shown}: the name must end in {}, then .gz if wanted, or in / for a folder",
                kind.extensions()
            )));
        }
        if is_file && self.gzip {
            return Err(usage("--gzip is for a folder of outputs; end one file's name in .gz"));
        }
        if !is_file {
            std::fs::create_dir_all(path).with_context(|| shown.to_string())?;
        }
        let mut destinations = Destinations {
            options: self,
            inputs,
            rename: (!is_file).then_some(rename),
            taken: HashMap::new(),
            real_inputs: OnceLock::new(),
        };
        destinations.taken = destinations.find_taken();
        Ok(destinations)
    }
}

impl Destinations<'_> {
    /// The output, if it is one file.
    pub fn only_file(&self) -> Option<&Path> {
        self.rename.is_none().then_some(&self.options.path)
    }

    /// Where an input's output goes, or `None` if it is to be passed over.
    pub fn claim(&self, input: &Input) -> Result<Option<PathBuf>> {
        let path = self.path(input)?;
        if let Some(earlier) = self.taken.get(&input.index) {
            let earlier = &self.inputs.files()[*earlier].path;
            let [one, other] = [earlier, &input.path].map(|it| it.canonicalize().ok());
            if one.is_some() && one == other {
                return Ok(None);
            }
            let advice = match earlier.parent() == input.path.parent() {
                true => "rename one of them",
                false => "--relative-to FOLDER keeps their folders apart",
            };
            bail!("{} is already the output of {}; {advice}", path.display(), earlier.display());
        }
        if is_stream(&path) || !path.is_file() {
            return Ok(Some(path));
        }
        if self.options.skip_existing && is_up_to_date(&path, &input.path) {
            return Ok(None);
        }
        if !self.options.overwrite_input && self.is_input(&path) {
            bail!(is_an_input(&path));
        }
        if !self.options.overwrite_input && self.may_be_source(&path, input) {
            bail!(
                "{} may be the structure that it was made from; choose another folder, or add \
                 --overwrite-input",
                path.display()
            );
        }
        Ok(Some(path))
    }

    /// Whether `path` is a structure beside its internal coordinates. A rebuilt one has no header.
    fn may_be_source(&self, path: &Path, input: &Input) -> bool {
        let folder = |path: &Path| Some(path.canonicalize().ok()?.parent()?.to_owned());
        self.inputs.kind == Kind::InternalCoordinates
            && self.rename.is_some()
            && folder(path) == folder(&input.path)
    }

    /// Starts an output that `claim` gave.
    pub fn create(&self, path: &Path) -> Result<Output> {
        if let Some(folder) = path.parent().filter(|_| self.rename.is_some()) {
            std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        }
        Output::create(path)
    }

    fn path(&self, input: &Input) -> Result<PathBuf> {
        let Some(rename) = self.rename else { return Ok(self.options.path.clone()) };
        let inside = match &self.options.relative_to {
            None => input.path_in_set(),
            Some(base) => {
                let whole = path::absolute(&input.path)?;
                let inside = whole.strip_prefix(path::absolute(base)?).unwrap_or(&whole);
                if !inside.components().all(|part| matches!(part, Component::Normal(_))) {
                    bail!("it is not below {}, which --relative-to names", base.display());
                }
                inside.into()
            }
        };
        let path = self.options.path.join(rename(without(&inside, "gz")));
        Ok(if self.options.gzip { with_suffix(path, ".gz") } else { path })
    }

    fn find_taken(&self) -> HashMap<usize, usize> {
        let (mut owners, mut taken) = (HashMap::new(), HashMap::new());
        for input in self.inputs.files().iter().filter(|input| input.file().is_ok()) {
            let Ok(mut output) = self.path(input).map(PathBuf::into_os_string) else { continue };
            // These systems take names that differ in case for one file.
            if cfg!(any(windows, target_os = "macos")) {
                output.make_ascii_lowercase();
            }
            let owner = *owners.entry(output).or_insert(input.index);
            taken.extend((owner != input.index).then_some((input.index, owner)));
        }
        taken
    }

    fn is_input(&self, path: &Path) -> bool {
        let real_inputs = || self.inputs.all_read().flat_map(Path::canonicalize).collect();
        path.canonicalize()
            .is_ok_and(|own| self.real_inputs.get_or_init(real_inputs).contains(&own))
    }
}

/// An empty output is not: a machine that loses power can leave its last files so.
fn is_up_to_date(output: &Path, input: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
    output.metadata().is_ok_and(|found| found.len() > 0) && modified(output) >= modified(input)
}

/// A structure's name in an output folder. It keeps the format that it names unless another is
/// chosen, and is mmCIF if it names none.
pub fn structure_name(name: PathBuf, choice: Option<FormatChoice>) -> PathBuf {
    let extension = choice.unwrap_or(FormatChoice::Cif).extension();
    match (Format::of_path(&name), choice.map(Format::from)) {
        (None, _) => with_suffix(name, &format!(".{extension}")),
        (Some(named), Some(chosen)) if named != chosen => name.with_extension(extension),
        (Some(_), _) => name,
    }
}

pub fn with_suffix(mut path: PathBuf, suffix: &str) -> PathBuf {
    path.as_mut_os_string().push(suffix);
    path
}
