//! `pampero new`: a project to start from.
//!
//! The template's code is also built and tested here, as the example `new-project`.

mod source;

use std::path::{Path, PathBuf};
use std::{fs, io};

use source::Source;

/// Names that Cargo refuses for a program, and the library's own.
const RESERVED: [&str; 5] = ["build", "deps", "examples", "incremental", "pampero"];

const SAMPLE: &str = "the wind is cold\nthe wind is dry\nthe sky is clear\n";

/// Make a project with a custom bolt and a test, ready to run and to submit
#[derive(Clone, Debug, clap::Args)]
#[group(id = "new")]
pub(crate) struct Args {
    /// The project's folder. Its last part names the program and the topology
    #[arg(value_name = "NAME")]
    pub(crate) folder: PathBuf,
    /// Where to get Pampero [default: the checkout that this program was built from]
    #[arg(long, value_name = "PATH|GIT_URL")]
    pampero: Option<String>,
}

/// Why no project was made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NewError {
    /// The folder's name cannot name both a package and a topology.
    #[error(
        "the name `{0}` must be a letter and then up to 63 letters, digits, `-` or `_`, all ASCII"
    )]
    BadName(String),
    /// Cargo would not build a program of this name.
    #[error("the name `{0}` is reserved; choose another")]
    Reserved(String),
    /// The folder holds something.
    #[error("{0} is not empty")]
    NotEmpty(PathBuf),
    /// Pampero's source is not where it was looked for.
    #[error("there is no Pampero checkout at {0}; name one with --pampero PATH|GIT_URL")]
    NoCheckout(PathBuf),
    /// A file or folder cannot be written.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, io::Error),
}

/// Runs `pampero new`.
///
/// # Errors
/// A wrong name, folder or source, before anything is written; or a failed write.
pub(crate) fn run(args: &Args) -> Result<(), NewError> {
    let name = name_of(&args.folder)?;
    let source = Source::find(args.pampero.as_deref())?;
    if fs::read_dir(&args.folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(NewError::NotEmpty(args.folder.clone()));
    }
    let files = [
        ("Cargo.toml", manifest(&name, &source)),
        ("src/main.rs", include_str!("template/main.rs").into()),
        ("README.md", format!("# {name}\n\n{}", include_str!("template/README.md"))),
        ("input/sample.txt", SAMPLE.into()),
        (".gitignore", "/target\n/output\n/pampero-state\n".into()),
    ];
    for (file, text) in files.into_iter().chain(source.lock_file().map(|it| ("Cargo.lock", it))) {
        let path = args.folder.join(file);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(&path, text)).map_err(|cause| NewError::Write(path, cause))?;
    }
    Ok(())
}

fn name_of(folder: &Path) -> Result<String, NewError> {
    let whole = std::path::absolute(folder).unwrap_or_default();
    let name = whole.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned();
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    if !(is_plain && name.len() <= 64 && name.starts_with(char::is_alphabetic)) {
        Err(NewError::BadName(name))
    } else if RESERVED.contains(&&*name) {
        Err(NewError::Reserved(name))
    } else {
        Ok(name)
    }
}

fn manifest(name: &str, source: &Source) -> String {
    format!(
        r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"

[dependencies]
pampero = {{ {source}, features = ["cluster", "files"] }}

[profile.release]
lto = "thin"

# The project stands alone, even inside another workspace's folder.
[workspace]
"#,
        source = source.to_toml()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make(folder: &Path, pampero: Option<&str>) -> Result<toml::Table, String> {
        let args = Args { folder: folder.into(), pampero: pampero.map(Into::into) };
        run(&args).map_err(|error| error.to_string())?;
        Ok(fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap())
    }

    #[test]
    fn a_project_depends_on_this_checkout_or_on_the_chosen_source() {
        let root = tempfile::tempdir().unwrap();
        let odd = root.path().canonicalize().unwrap().join(r#"a "b\"#);
        let library = odd.join("framework/pampero");
        fs::create_dir_all(&library)
            .and_then(|()| fs::write(library.join("Cargo.toml"), ""))
            .unwrap();
        let ours = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("framework/pampero");
        let ours = ours.canonicalize().unwrap();
        for (name, chosen, key, value) in [
            ("first", None, "path", ours.to_str()),
            ("second", odd.to_str(), "path", library.to_str()),
            ("third", Some("git@example.org:a/b"), "git", Some("ssh://git@example.org/a/b")),
        ] {
            let manifest = make(&root.path().join(name), chosen).unwrap();
            assert_eq!(manifest["package"]["name"].as_str(), Some(name));
            assert_eq!(manifest["dependencies"]["pampero"][key].as_str(), value);
        }
    }

    #[test]
    fn a_wrong_name_source_or_folder_is_refused_and_nothing_is_written() {
        let root = tempfile::tempdir().unwrap();
        let refusal = |name, pampero| make(&root.path().join(name), pampero).unwrap_err();
        for name in ["two words", "1st", "a.b", "a\"b", "año", ".."] {
            assert!(refusal(name, None).contains("must be a letter"), "{name}");
        }
        assert!(refusal("pampero", None).contains("reserved"));
        assert!(refusal("fine", Some("no/such/folder")).contains("no Pampero checkout"));
        assert_eq!(fs::read_dir(&root).unwrap().count(), 0);

        make(&root.path().join("fine"), None).unwrap();
        assert!(refusal("fine", None).ends_with("fine is not empty"));
    }
}
