//! Running the binary in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs};

use kinscan::protein::Protein;
use kinscan::structure::Structure;
use serde_json::Value;
use tempfile::TempDir;

/// `KINSCAN_BINARY`, else a `kinscan` beside this program, else the one that Cargo built.
pub fn binary() -> PathBuf {
    let beside = env::current_exe().unwrap().with_file_name("kinscan");
    let given = env::var_os("KINSCAN_BINARY").map(PathBuf::from);
    let found = given.or(beside.is_file().then_some(beside));
    std::path::absolute(found.unwrap_or(env!("CARGO_BIN_EXE_kinscan").into())).unwrap()
}

/// A temporary working folder, with a copy of the sample entries in `data`.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        for entry in fs::read_dir("data").unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                let name = format!("data/{}", entry.file_name().display());
                folder.write(&name, fs::read(entry.path()).unwrap());
            }
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn copy(&self, from: &str, to: &str) {
        self.write(to, self.bytes(from));
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn structure(&self, name: &str) -> Structure {
        Structure::read(self.path(name)).unwrap()
    }

    pub fn protein(&self, name: &str) -> Protein {
        Protein::new(self.structure(name))
    }

    /// The paths of all files below `name`, hidden ones too, sorted.
    pub fn files(&self, name: &str) -> Vec<String> {
        let root = self.path(name);
        let found = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().flatten();
        let relative = |path: &Path| path.strip_prefix(&root).unwrap().display().to_string();
        found.filter(|it| !it.file_type().is_dir()).map(|it| relative(it.path())).collect()
    }

    /// The arguments are parted by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Printed {
        self.expect(0, arguments)
    }

    #[track_caller]
    pub fn expect(&self, status: i32, arguments: &str) -> Printed {
        Printed::with_status(status, self.command(arguments).output().unwrap())
    }

    /// Runs a shell script, in which `"$0"` is the binary.
    #[cfg(unix)]
    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(binary()).current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

pub struct Printed {
    pub out: String,
    pub messages: String,
}

impl Printed {
    #[track_caller]
    pub fn with_status(status: i32, output: Output) -> Self {
        let [out, messages] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(status), "{messages}");
        assert!(!messages.contains("panicked"), "{messages}");
        Self { out, messages }
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.messages.contains(words), "{words:?} is not in {:?}", self.messages);
        self
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The `file` of each JSON line.
    pub fn files(&self) -> Vec<String> {
        self.json_lines().iter().map(|row| row["file"].as_str().unwrap().into()).collect()
    }
}

pub fn number(row: &Value, field: &str) -> f64 {
    row[field].as_f64().unwrap_or_else(|| panic!("{field} is no number in {row}"))
}

/// The largest difference of any coordinate.
pub fn farthest(first: &[[f64; 3]], second: &[[f64; 3]]) -> f64 {
    assert_eq!(first.len(), second.len());
    let pairs = first.as_flattened().iter().zip(second.as_flattened());
    pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

pub fn degrees(protein: &Protein, torsion: &str) -> f64 {
    protein.torsion(torsion.parse().unwrap()).unwrap().value.to_degrees()
}

/// Three decimals in the coordinates leave a torsion about this uncertain.
#[track_caller]
pub fn assert_angle(found: f64, expected: f64) {
    let apart = crate::angles::difference(found.to_radians(), expected.to_radians()).to_degrees();
    assert!(apart.abs() < 0.2, "{found}° is not {expected}°");
}
