//! Dead letters as JSON lines.

use std::path::PathBuf;

use pampero_core::{LocalStorage, Result, Storage, Task, Tuple, Value, ValueRef};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{FileSink, FileWriter, Format};

/// Keeps a topology's dead letters as JSON lines, exactly once. Without any it makes no file or folder.
///
/// A line has `component`, `reason`, `source`, `position` and `record`. When the record is bytes that
/// are not UTF-8, `record` is their readable form and `record_hex` has them exactly.
#[derive(Clone)]
pub struct DeadLetterFiles(FileSink);

impl DeadLetterFiles {
    /// Writes under a local folder.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self::on(LocalStorage::new(folder))
    }

    /// Writes under the root of any storage.
    pub fn on(storage: impl Storage) -> Self {
        Self(FileSink { format: Format::DeadLetter, ..FileSink::on(storage).extension("jsonl") })
    }

    /// Makes one task's writer, for `topology.dead_letters(move |task| letters.open(task))`.
    ///
    /// # Errors
    /// As for [`FileSink::open`].
    pub fn open(&self, task: &Task) -> Result<FileWriter> {
        self.0.open(task)
    }
}

#[derive(Serialize)]
struct Letter<'a> {
    component: &'a str,
    reason: &'a str,
    source: Option<&'a str>,
    position: Option<i64>,
    record: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    record_hex: Option<String>,
}

pub(super) fn to_json(letter: Tuple<'_>) -> Result<Vec<u8>> {
    let (record, record_hex) = match letter.get("record")? {
        ValueRef::Bytes(bytes) => readable(bytes),
        record => (convert(record.into_owned()), None),
    };
    Ok(serde_json::to_vec(&Letter {
        component: letter.get("component")?,
        reason: letter.get("reason")?,
        source: letter.get("source")?,
        position: letter.get("position")?,
        record,
        record_hex,
    })?)
}

/// The bytes as text, and in hexadecimal if that text does not give them back.
fn readable(bytes: &[u8]) -> (Json, Option<String>) {
    let text = String::from_utf8_lossy(bytes);
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let digits = digits.filter_map(|digit| char::from_digit(digit.into(), 16));
    let hex = (text.as_bytes() != bytes).then(|| digits.collect());
    (text.into(), hex)
}

fn convert(value: Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => flag.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) if number.is_finite() => number.into(),
        Value::Float(number) => number.to_string().into(),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => match readable(&bytes) {
            (text, None) => text,
            (text, Some(hex)) => json!({ "text": text, "hex": hex }),
        },
        Value::List(items) => items.into_iter().map(convert).collect(),
        Value::Map(fields) => fields.into_iter().map(|(name, it)| (name, convert(it))).collect(),
    }
}
