//! The conformance suites pass sound connectors, and fail broken ones.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use pampero_core::prelude::*;
use pampero_core::testing::{SinkFixture, SpoutFixture, check_sink, check_spout};

#[derive(Clone, Copy, PartialEq)]
enum SpoutFlaw {
    None,
    ForgetsPositions,
    ReportsOneAhead,
    ReportsOneBehind,
    NeverReportsMidway,
}

/// A feed of three splits, read with a flaw.
#[derive(Clone)]
struct Source(Feed, SpoutFlaw);

impl Source {
    fn check(flaw: SpoutFlaw) -> Result<(), String> {
        let fresh = || Ok(Self(Feed::with_splits(["n"], 3), flaw));
        check_spout(fresh).map_err(|violation| violation.to_string())
    }
}

impl SpoutFixture for Source {
    type Spout = Self;

    fn append(&mut self, records: Range<u64>) -> Result {
        records.for_each(|n| self.0.push_to(n as usize % 3, n as i64));
        self.0.close();
        Ok(())
    }

    fn spout(&self) -> Result<Self> {
        self.0.close();
        Ok(self.clone())
    }

    fn record(tuple: Tuple<'_>) -> Result<u64> {
        tuple.get("n")
    }
}

impl Spout for Source {
    type Position = usize;
    type Reader = Reader;

    fn fields(&self) -> Vec<String> {
        self.0.fields()
    }

    fn discover(&self, splits: &mut Splits<'_, usize>) -> Result<Discovery> {
        self.0.discover(splits)
    }

    fn open(&self, task: &mut Task) -> Result<Reader> {
        Ok(Reader(self.0.open(task)?, self.1))
    }
}

struct Reader(<Feed as Spout>::Reader, SpoutFlaw);

impl SplitReader for Reader {
    type Position = usize;

    fn assign(&mut self, split: Split, read: usize) -> Result {
        self.0.assign(split, if self.1 == SpoutFlaw::ForgetsPositions { 0 } else { read })
    }

    fn next(&mut self, out: &mut SpoutCollector) -> Result<Next> {
        self.0.next(out)
    }

    fn positions(&self) -> Vec<(Split, usize)> {
        let report = |(split, read): (Split, usize)| match self.1 {
            SpoutFlaw::ReportsOneAhead => Some((split, read + 1)),
            SpoutFlaw::ReportsOneBehind => Some((split, read.saturating_sub(1))),
            SpoutFlaw::NeverReportsMidway => None,
            _ => Some((split, read)),
        };
        self.0.positions().into_iter().filter_map(report).collect()
    }
}

#[test]
fn a_sound_spout_conforms() {
    Source::check(SpoutFlaw::None).unwrap();
}

#[test]
fn each_flaw_of_a_spout_is_found() {
    for (flaw, case, fault) in [
        (SpoutFlaw::ForgetsPositions, "a rerun with nothing new", "8000 records repeated"),
        (SpoutFlaw::ReportsOneAhead, "task crashes", "records lost"),
        (SpoutFlaw::ReportsOneBehind, "task crashes", "records repeated"),
        (SpoutFlaw::NeverReportsMidway, "task crashes", "records repeated"),
    ] {
        let violation = Source::check(flaw).unwrap_err();
        assert!(violation.starts_with(case) && violation.contains(fault), "{violation}");
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Appends,
    Upserts,
    ShowsPreparedRows,
    CommitsAgainUnderANewName,
    SkipsRecovery,
    RecoversOnlyItsOwn,
    LeavesDrafts,
}

/// Files in memory, which are drafts until they are committed.
#[derive(Default)]
struct Folder {
    drafts: BTreeMap<String, Vec<u64>>,
    files: BTreeMap<String, Vec<u64>>,
}

#[derive(Clone)]
struct Destination(Arc<Mutex<Folder>>, Manner);

impl Destination {
    fn check(manner: Manner) -> Result<(), String> {
        check_sink(|| Ok(Self(Arc::default(), manner))).map_err(|violation| violation.to_string())
    }
}

impl SinkFixture for Destination {
    type Sink = Writer;

    fn fields(&self) -> Vec<String> {
        vec!["n".into()]
    }

    fn row(&self, record: u64) -> Vec<Value> {
        vec![Value::Int(record as i64)]
    }

    fn factory(&self) -> impl Fn(&mut Task) -> Result<Writer> + Send + Sync + 'static {
        let to = self.clone();
        move |task| {
            let name = format!("{}-{}-{}", task.index(), task.attempt(), task.rebuilds());
            Ok(Writer { to: to.clone(), name, prepared: 0, rows: Vec::new() })
        }
    }

    fn visible(&self) -> Result<Vec<u64>> {
        let folder = self.0.lock().unwrap();
        let drafts = folder.drafts.values().filter(|_| self.1 == Manner::ShowsPreparedRows);
        Ok(folder.files.values().chain(drafts).flatten().copied().collect())
    }

    fn check_no_litter(&self) -> Result {
        let folder = self.0.lock().unwrap();
        let litter = folder.drafts.keys().find(|_| self.1 == Manner::LeavesDrafts);
        litter.map_or(Ok(()), |draft| Err(Error::fail(draft)))
    }
}

struct Writer {
    to: Destination,
    name: String,
    prepared: u64,
    rows: Vec<u64>,
}

impl Sink for Writer {
    type Pending = (String, Vec<u64>);

    fn recover(&mut self, mut pending: Vec<Self::Pending>) -> Result {
        match self.to.1 {
            Manner::SkipsRecovery => pending.clear(),
            Manner::RecoversOnlyItsOwn => pending.retain(|it| it.0.starts_with("0-")),
            _ => {}
        }
        pending.into_iter().try_for_each(|pending| self.commit(pending))
    }

    fn write(&mut self, input: Tuple<'_>) -> Result {
        self.rows.push(input.get("n")?);
        Ok(())
    }

    fn prepare(&mut self, _: Prepare) -> Result<Option<Self::Pending>> {
        self.prepared += 1;
        let name = format!("{}-{}", self.name, self.prepared);
        let pending = (!self.rows.is_empty()).then(|| (name, std::mem::take(&mut self.rows)));
        self.to.0.lock().unwrap().drafts.extend(pending.clone());
        Ok(pending)
    }

    fn commit(&mut self, (name, rows): Self::Pending) -> Result {
        let mut folder = self.to.0.lock().unwrap();
        folder.drafts.remove(&name);
        match self.to.1 {
            Manner::Upserts => folder.files.extend(rows.iter().map(|&n| (n.to_string(), vec![n]))),
            Manner::CommitsAgainUnderANewName => _ = folder.files.insert(name + &self.name, rows),
            _ => _ = folder.files.insert(name, rows),
        }
        Ok(())
    }
}

#[test]
fn an_appending_sink_and_an_upserting_one_conform() {
    Destination::check(Manner::Appends).unwrap();
    Destination::check(Manner::Upserts).unwrap();
}

#[test]
fn each_flaw_of_a_sink_is_found() {
    for (manner, fault) in [
        (Manner::ShowsPreparedRows, "after prepare: 400 records seen that should not be"),
        (Manner::CommitsAgainUnderANewName, "records repeated"),
        (Manner::SkipsRecovery, "records lost"),
        (Manner::RecoversOnlyItsOwn, "records lost"),
        (Manner::LeavesDrafts, "litter is left"),
    ] {
        let violation = Destination::check(manner).unwrap_err();
        assert!(violation.contains(fault), "{violation}");
    }
}
