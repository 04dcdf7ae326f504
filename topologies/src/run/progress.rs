//! The progress bar.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::job::Job;
use crate::terminal::BARS;

const REDRAW: Duration = Duration::from_millis(100);

const WITH_END: &str =
    "{wide_bar} {percent:>3}%  {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";
const WITHOUT_END: &str = "{spinner} {bytes} read in {elapsed}";

/// Shows how much of the job's input is read while `work` runs, if there is a terminal.
pub(super) fn show_during<T>(job: &Job, work: impl FnOnce() -> T) -> T {
    if BARS.is_hidden() {
        return work();
    }
    let is_endless = job.args().follow || job.args().input.iter().any(|it| it.as_os_str() == "-");
    let style = ProgressStyle::with_template(if is_endless { WITHOUT_END } else { WITH_END });
    let bar = ProgressBar::no_length().with_style(style.unwrap_or(ProgressStyle::default_bar()));
    let (bar, progress) = (BARS.add(bar), job.progress());
    std::thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                bar.update(|state| {
                    state.set_pos(progress.bytes_read());
                    state.set_len(progress.bytes_total());
                });
            }
            bar.finish_and_clear();
        });
        work()
    })
}
