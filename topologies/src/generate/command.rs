//! The command line, and where the lines go.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use super::{Format, Log};

/// Write a made-up log
#[derive(Clone, Debug, clap::Args)]
#[group(id = "generate")]
pub struct Args {
    /// What to write.
    #[command(flatten)]
    pub log: Log,
    /// Lines a second [default: as fast as possible]
    #[arg(long, value_name = "PER_SECOND")]
    pub rate: Option<NonZeroU64>,
    /// Write a new file in this folder [default: standard output]
    #[arg(long, value_name = "FOLDER")]
    pub output: Option<PathBuf>,
}

/// Why a log was not written in full.
#[derive(Debug, thiserror::Error)]
pub enum GenerateError {
    /// `--output` is a URL.
    #[error("--output takes a folder, not a `{0}://` URL")]
    NotAFolder(String),
    /// The folder or the file cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    File {
        /// The folder or file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Standard output cannot be written.
    #[error("cannot write to standard output: {0}")]
    StandardOutput(io::Error),
}

/// Runs `pampero generate`, and returns the file that it made, if any.
///
/// # Errors
///
/// If the output cannot be written. A reader that closes the pipe is no error.
pub fn run(args: &Args) -> Result<Option<PathBuf>, GenerateError> {
    let write = |out: &mut dyn Write| match args.rate {
        Some(rate) => args.log.write_at_rate(out, rate),
        None => args.log.write_to(out),
    };
    let Some(folder) = args.output.as_deref().filter(|folder| *folder != Path::new("-")) else {
        return match write(&mut io::stdout().lock()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(GenerateError::StandardOutput(error))
            }
            _ => Ok(None),
        };
    };
    if let Some((scheme, _)) = folder.to_string_lossy().split_once("://") {
        return Err(GenerateError::NotAFolder(scheme.into()));
    }
    let (path, mut file) = new_file(folder, args.log.format)
        .map_err(|cause| GenerateError::File { path: folder.into(), cause })?;
    match write(&mut file) {
        Ok(()) => Ok(Some(path)),
        Err(cause) => Err(GenerateError::File { path, cause }),
    }
}

/// The file has its final name from the start, so that a topology can follow it as it grows.
fn new_file(folder: &Path, format: Format) -> io::Result<(PathBuf, File)> {
    let stem = match format {
        Format::UserActions => "user-actions",
        Format::AccessLog => "access",
    };
    fs::create_dir_all(folder)?;
    for number in 1..=9999 {
        let path = folder.join(format!("{stem}-{number:04}.log"));
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            file => return Ok((path, file?)),
        }
    }
    Err(io::Error::other("it already holds 9,999 generated files"))
}
