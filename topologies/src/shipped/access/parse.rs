//! Picks out the views.

use pampero::formats::{AccessLine, DayRule, LocalTime};
use pampero::prelude::*;

use super::CLEANED;
use crate::shipped::retention::Retention;
use crate::shipped::{Outcomes, Setup};

const ASSET_ENDINGS: [&str; 14] = [
    ".css", ".js", ".png", ".jpg", ".jpeg", ".gif", ".ico", ".svg", ".webp", ".woff", ".woff2",
    ".ttf", ".eot", ".map",
];

pub(super) struct Parse {
    skipped_folders: Vec<String>,
    days: DayRule,
    retention: Option<Retention>,
    outcomes: Outcomes,
    cleaned: Vec<u8>,
}

impl Parse {
    pub(super) fn new(task: &mut Task, setup: &Setup, skipped_folders: &[String]) -> Result<Self> {
        Ok(Self {
            skipped_folders: skipped_folders.to_vec(),
            days: setup.day_rule(),
            retention: Retention::new(task, setup)?,
            outcomes: Outcomes::new(task),
            cleaned: Vec::new(),
        })
    }
}

impl Bolt for Parse {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        let line = match AccessLine::parse(input.get("line")?) {
            Ok(line) => line,
            Err(error) => return self.outcomes.unparsed(error),
        };
        let time = self.days.local(line.time);
        if let Some(retention) = &mut self.retention {
            retention.admit(time.day(), out)?;
        }
        let skipped = &self.skipped_folders;
        let view = line.request.filter(|it| !skipped.iter().any(|folder| it.is_in_folder(folder)));
        let Some(view) = view else {
            self.outcomes.filtered.increment();
            return Ok(());
        };
        self.outcomes.used.increment();

        let is_page = !view.path_ends_in(&ASSET_ENDINGS);
        let is_registration =
            view.file_name() == b"member.php" && view.has_parameter("mod", "register");
        out.emit((time.day().number(), line.client, is_page, is_registration));
        clean(line.client, time, view.target(), &mut self.cleaned);
        out.on(CLEANED).emit((time.day().number(), &self.cleaned));
        Ok(())
    }

    fn flush(&mut self, out: &mut Collector) -> Result {
        self.retention.iter_mut().for_each(|retention| retention.flush(out));
        Ok(())
    }

    fn finish(&mut self, out: &mut Collector) -> Result {
        self.retention.iter_mut().for_each(|retention| retention.finish(out));
        Ok(())
    }
}

/// Writes three fields with tabs between them. A tab or a return in the target is percent-escaped,
/// since a reader would take it for the end of the field or the line.
fn clean(client: &[u8], time: LocalTime, target: &[u8], line: &mut Vec<u8>) {
    line.clear();
    for field in [client, &time.compact()] {
        line.extend_from_slice(field);
        line.push(b'\t');
    }
    let mut rest = target.strip_prefix(b"/").unwrap_or(target);
    while let Some(at) = memchr::memchr2(b'\t', b'\r', rest) {
        line.extend_from_slice(&rest[..at]);
        line.extend_from_slice(if rest[at] == b'\t' { b"%09" } else { b"%0D" });
        rest = &rest[at + 1..];
    }
    line.extend_from_slice(rest);
}
