//! The format of dead letters.

use pampero_core::prelude::*;
use pampero_files::DeadLetterFiles;
use serde_json::json;

use crate::fixtures::Folder;

/// The letters of a job that rejects each line of `input`, or each pair of its length and itself.
fn letters_for(folder: &Folder, input: &[u8], as_pairs: bool) -> Vec<serde_json::Value> {
    folder.append("in.log", input);
    let letters = DeadLetterFiles::new(folder.path("letters"));
    let mut topology = Topology::builder("reject");
    topology.spout("lines", folder.spout("in.log"));
    topology
        .bolt_fn("pairs", |input, out| {
            input.get::<&[u8]>(0).map(|it| out.emit((it.len() as i64, it)))
        })
        .emits(["length", "line"])
        .shuffle("lines");
    topology.bolt_fn("picky", |_, _| Err(Error::reject("no good"))).shuffle(if as_pairs {
        "pairs"
    } else {
        "lines"
    });
    topology.dead_letters(move |task| letters.open(task));
    LocalCluster::simulated().run(&topology.build().unwrap()).unwrap();
    folder.visible_lines("letters").iter().map(|it| serde_json::from_str(it).unwrap()).collect()
}

#[test]
fn a_letter_has_the_origin_the_reason_and_the_exact_record() {
    let folder = Folder::new();
    let source = folder.path("in.log");
    assert_eq!(
        letters_for(&folder, b"a\t\"b\"\ncaf\xE9\n", false),
        [
            json!({
                "component": "picky", "reason": "no good", "source": source, "position": 0,
                "record": "a\t\"b\"",
            }),
            json!({
                "component": "picky", "reason": "no good", "source": source, "position": 6,
                "record": "caf\u{FFFD}", "record_hex": "636166e9",
            }),
        ]
    );
}

#[test]
fn a_record_of_several_fields_is_an_object() {
    let letters = letters_for(&Folder::new(), b"ok\n\xFF\n", true);
    assert_eq!(letters[0]["record"], json!({ "length": 2, "line": "ok" }));
    assert_eq!(letters[1]["record"]["line"], json!({ "text": "\u{FFFD}", "hex": "ff" }));
}

#[test]
fn without_letters_there_is_no_folder() {
    let folder = Folder::new();
    assert!(letters_for(&folder, b"\n", false).is_empty());
    assert!(!folder.path("letters").exists());
}
