//! Pipes, which are read as standard input is.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use pampero_core::prelude::*;
use pampero_files::FileSpout;

use crate::fixtures::{gzip, numbered, text, topology};

/// The reading end has to stay open until the spout has opened its path.
fn pipe() -> (FileSpout, PipeWriter, PipeReader) {
    let (reader, writer) = io::pipe().unwrap();
    (FileSpout::new(format!("/dev/fd/{}", reader.as_raw_fd())), writer, reader)
}

#[test]
fn piping_again_is_new_input_plain_or_gzip() {
    let mut cluster = LocalCluster::new();
    let lines = cluster.collect("lines");
    for bytes in [b"a\r\nb".to_vec(), gzip("a\nb"), Vec::new()] {
        let (spout, mut writer, _reader) = pipe();
        writer.write_all(&bytes).unwrap();
        drop(writer);
        cluster.run(&topology(spout, 2)).unwrap();
    }
    assert_eq!(lines.column::<String>("line"), ["a", "b", "a", "b"]);
}

#[test]
fn a_roll_back_rewinds_from_memory() {
    let (spout, mut writer, _reader) = pipe();
    let mut cluster = LocalCluster::new();
    let lines = cluster.collect("lines");
    let mut running = cluster.start(&topology(spout, 1)).unwrap();
    for batch in 0..4 {
        writer.write_all(text(batch * 100..batch * 100 + 100).as_bytes()).unwrap();
        running.wait_until(|| lines.len() as u64 == batch * 100 + 100).unwrap();
        if batch % 2 == 1 {
            running.crash("lines", 0).unwrap();
        }
        running.checkpoint().unwrap();
    }
    drop(writer);
    assert_eq!(running.wait().unwrap().rollbacks(), 2);
    assert_eq!(lines.column::<String>("line"), numbered(0..400));
}

#[test]
fn more_than_memory_keeps_does_not_wait_for_the_checkpoint_interval() {
    let (spout, mut writer, _reader) = pipe();
    let progress = spout.progress();
    let mut topology = Topology::builder("flood");
    topology.checkpoint_interval(Duration::from_secs(3600)).spout("lines", spout);
    let mut running = LocalCluster::new().start(&topology.build().unwrap()).unwrap();
    let megabyte = ("x".repeat(1023) + "\n").repeat(1024);
    thread::spawn(move || (0..100).try_for_each(|_| writer.write_all(megabyte.as_bytes())));
    running.wait_until(|| progress.bytes_read() == 100 << 20).unwrap();
    assert_eq!(running.wait().unwrap().of("lines").emitted, 100 << 10);
}
