//! What DIR records about the job that made it. It lies with the state, which it describes.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pampero::{LocalStorage, Storage};
use serde::{Deserialize, Serialize};

use super::{Job, JobError, Name};

const FILE: &str = "settings.json";
const DRAFT: &str = "settings.json.next";

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    topology: String,
    /// The line destination and the flags that affect results. One that is not in force is absent.
    flags: BTreeMap<String, String>,
    /// No run has used or filtered a line yet, so there is no result that a change could spoil.
    pub(super) is_unused: bool,
}

impl Record {
    pub(super) fn of(job: &Job) -> Result<Self, JobError> {
        let (args, name) = (&job.args, job.args.topology);
        let default_output = name.line_folder().map(|folder| args.out.join(folder));
        let default_output = default_output.as_deref().map(absolute).transpose()?;
        let output = args.output.as_deref().map(absolute).transpose()?;
        let flags = [
            ("--output", output.filter(|it| Some(it) != default_output.as_ref())),
            ("--zone", args.zone.as_ref().filter(|_| name.counts()).map(ToString::to_string)),
            ("--actions", (name != Name::AccessStats).then(|| job.actions.to_string())),
            ("--skip-folder", (name == Name::AccessStats).then(|| job.skipped_folders.join(","))),
            ("--keep-days", args.keep_days.map(|days| days.to_string())),
            ("--max-line-bytes", Some(args.max_line_bytes.to_string())),
        ];
        let flags = flags.into_iter().filter_map(|(flag, value)| Some((flag.to_owned(), value?)));
        Ok(Self { topology: name.to_string(), flags: flags.collect(), is_unused: false })
    }

    /// The first difference, as this record has it and as `other` has it.
    pub(super) fn difference(&self, other: &Self) -> Option<[String; 2]> {
        if self.topology != other.topology {
            return Some([self, other].map(|it| format!("the topology {}", it.topology)));
        }
        let mut flags = self.flags.keys().chain(other.flags.keys());
        let flag = flags.find(|&flag| self.flags.get(flag) != other.flags.get(flag))?;
        Some([self, other].map(|record| match record.flags.get(flag).map(String::as_str) {
            Some("") => format!("{flag} ''"),
            Some(value) => format!("{flag} {value}"),
            None => format!("no {flag}"),
        }))
    }

    pub(super) fn read(state: &Path) -> Result<Self, JobError> {
        let path = state.join(FILE);
        let record = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        record.map_err(JobError::at(path))
    }

    pub(super) fn write(&self, state: &Path) -> Result<(), JobError> {
        let storage = LocalStorage::new(state);
        let write = || -> io::Result<()> {
            storage.remove(DRAFT)?;
            let mut draft = storage.create(DRAFT)?;
            draft.write_all(&serde_json::to_vec_pretty(self)?)?;
            draft.sync()?;
            storage.replace(DRAFT, FILE)
        };
        write().map_err(JobError::at(state))
    }
}

fn absolute(path: &Path) -> Result<String, JobError> {
    let whole = std::path::absolute(path).map_err(JobError::at(path))?;
    Ok(PathBuf::from_iter(whole.components()).display().to_string())
}
