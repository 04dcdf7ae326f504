//! Picks out the wanted actions.

use pampero::formats::{ActionLine, ActionSet, DayRule};
use pampero::prelude::*;

use super::FILTERED;
use crate::shipped::retention::Retention;
use crate::shipped::{Outcomes, Setup};

pub(super) struct Parse {
    wanted: ActionSet,
    days: DayRule,
    retention: Option<Retention>,
    outcomes: Outcomes,
}

impl Parse {
    pub(super) fn new(task: &mut Task, setup: &Setup, wanted: &ActionSet) -> Result<Self> {
        let (retention, outcomes) = (Retention::new(task, setup)?, Outcomes::new(task));
        Ok(Self { wanted: wanted.clone(), days: setup.day_rule(), retention, outcomes })
    }
}

impl Bolt for Parse {
    fn execute(&mut self, input: Tuple<'_>, out: &mut Collector) -> Result {
        let text: &[u8] = input.get("line")?;
        let line = match ActionLine::parse(text) {
            Ok(line) => line,
            Err(error) => return self.outcomes.unparsed(error),
        };
        let day = self.days.day(line.date(), line.second());
        if let Some(retention) = &mut self.retention {
            retention.admit(day, out)?;
        }
        match self.wanted.find(line.action()) {
            Some(action) => {
                self.outcomes.used.increment();
                out.emit((day.number(), action, line.second()));
                // The spout keeps trailing tabs, which in this format mark no field.
                out.on(FILTERED).emit(text.trim_ascii_end());
            }
            None => self.outcomes.filtered.increment(),
        }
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
