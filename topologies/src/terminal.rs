//! Standard output for results, and standard error for everything else.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use indicatif::MultiProgress;
use tracing_subscriber::filter::LevelFilter;

/// Bars are drawn only when standard error is a terminal.
pub(crate) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Standard output cannot be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output: {0}")]
pub struct OutputError(io::Error);

/// Prints a result. A reader that has closed the pipe is no error.
pub(crate) fn print(result: impl Display) -> Result<(), OutputError> {
    match writeln!(io::stdout(), "{result}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(OutputError(error)),
        _ => Ok(()),
    }
}

pub(crate) fn note(message: impl Display) {
    // There is nowhere left to report a failure.
    _ = AboveBars.write_all(format!("{message}\n").as_bytes());
}

pub(crate) fn show_warnings() {
    let warnings = tracing_subscriber::fmt().with_max_level(LevelFilter::WARN);
    warnings.with_target(false).with_writer(|| AboveBars).init();
}

struct AboveBars;

impl Write for AboveBars {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        BARS.suspend(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
