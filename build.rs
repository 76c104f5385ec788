//! Lists every `kernels/**/*.cuh` so that the library can embed it, and fingerprints the planners.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The source that decides what a forest's parts hold, and what the passes make of them.
const PLANNERS: [&str; 2] = ["src/kinematics", "kernels/kinematics"];

fn main() -> io::Result<()> {
    let mut names = files("kernels")?;
    names.retain(|name| name.ends_with(".cuh"));
    let entries: String = names
        .iter()
        .map(|name| {
            let header = name.replacen("kernels", "kinscan", 1);
            format!(
                r#"("{header}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{name}"))),"#
            )
        })
        .collect();
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(folder.join("headers.rs"), format!("&[{entries}]"))?;

    let mut hasher = DefaultHasher::new();
    for folder in PLANNERS {
        for name in files(folder)? {
            fs::read(name)?.hash(&mut hasher);
        }
    }
    env::var("CARGO_CFG_TARGET_ENDIAN").ok().hash(&mut hasher);
    println!("cargo::rustc-env=KINSCAN_PARTS_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}

/// The files below `folder`, sorted. Their names start with it.
fn files(folder: &str) -> io::Result<Vec<String>> {
    println!("cargo::rerun-if-changed={folder}");
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = format!("{folder}/{}", entry?.file_name().display());
        if Path::new(&name).is_dir() {
            names.extend(files(&name)?);
        } else {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}
