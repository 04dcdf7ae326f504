//! Whatever rotation does, and whenever the job is killed, each line is copied exactly once.

use std::time::Duration;

use fastrand::Rng;
use pampero_core::prelude::*;
use pampero_core::{Running, Simulated};
use pampero_files::FileSink;

use crate::fixtures::{Folder, numbered, pass, sorted, text};

const LOGS: [&str; 2] = ["logs/a.log", "logs/b.log"];

struct World {
    rng: Rng,
    folder: Folder,
    cluster: LocalCluster<Simulated>,
    running: Option<Running<Simulated>>,
    /// What each file starts with.
    header: String,
    headers_written: usize,
    lines_written: u64,
    rotations: usize,
    /// Rotated, and not yet compressed.
    plain: Vec<String>,
}

impl World {
    fn start(&mut self, follow: bool) -> Running<Simulated> {
        let files =
            FileSink::new(self.folder.path("out")).rotate_at_bytes(1 << self.rng.u32(14..24));
        let mut topology = Topology::builder("copy");
        topology.checkpoint_interval(Duration::from_millis(self.rng.u64(100..1000)));
        let spout = self.folder.spout("logs").follow(follow);
        topology.spout("lines", spout).parallelism(self.rng.usize(1..4));
        let sink = topology.sink("out", move |task| files.open(task));
        sink.parallelism(self.rng.usize(1..3)).local_or_shuffle("lines");
        self.cluster.start(&topology.build().unwrap()).unwrap()
    }

    /// Lets a following job take a few steps, or many.
    fn go_on(&mut self) {
        let Some(running) = &mut self.running else { return };
        let mut steps = self.rng.u32(..60);
        match self.rng.u8(..4) {
            0 => {}
            1 => pass(running, self.rng.u64(..1500)),
            _ => running
                .wait_until(|| steps.checked_sub(1).map(|left| steps = left).is_none())
                .unwrap(),
        }
    }

    fn write(&mut self, log: &str) {
        let count = if self.rng.u8(..80) == 0 { 220_000 } else { self.rng.u64(1..600) };
        let mut lines = text(self.lines_written..self.lines_written + count);
        self.lines_written += count;
        if self.folder.path(log).metadata().map_or(true, |it| it.len() == 0) {
            lines.insert_str(0, &self.header);
            self.headers_written += 1;
        }
        // A job that follows must wait for the other half of a line.
        let (start, rest) = lines.split_at(self.rng.usize(..lines.len()));
        self.folder.append(log, start);
        self.go_on();
        self.folder.append(log, rest);
    }

    fn act(&mut self) {
        let log = LOGS[self.rng.usize(..LOGS.len())];
        let rotated = format!("{log}.{}", self.rotations);
        match self.rng.u8(..12) {
            0 | 1 => {
                if self.rng.bool() {
                    self.folder.rename(log, &rotated);
                } else {
                    self.folder.copy(log, &rotated);
                    self.go_on();
                    self.folder.overwrite(log, "");
                }
                self.rotations += 1;
                self.plain.push(rotated);
                self.go_on();
                self.write(log);
            }
            2 | 3 if !self.plain.is_empty() => {
                let name = self.plain.swap_remove(self.rng.usize(..self.plain.len()));
                self.folder.compress(&name, &format!("{name}.gz"));
                self.go_on();
                self.folder.remove(&name);
            }
            4 | 5 => {
                self.running.take().into_iter().for_each(Running::kill);
                if self.rng.u8(..4) == 0 {
                    self.start(false).wait().unwrap();
                }
            }
            6..=8 if self.running.is_none() => self.running = Some(self.start(true)),
            _ => self.write(log),
        }
        self.go_on();
    }
}

fn check(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let mut world = World {
        header: "title\n".repeat([0, 1, 1000][rng.usize(..3)]),
        rng,
        folder: Folder::new(),
        cluster: LocalCluster::simulated(),
        running: None,
        headers_written: 0,
        lines_written: 0,
        rotations: 0,
        plain: Vec::new(),
    };
    LOGS.into_iter().for_each(|log| world.write(log));
    (0..40).for_each(|_| world.act());
    world.running.take().into_iter().for_each(Running::kill);
    world.start(false).wait().unwrap();

    let mut expected = numbered(0..world.lines_written);
    expected.extend(world.header.repeat(world.headers_written).lines().map(String::from));
    let copied = sorted(world.folder.visible_lines("out"));
    let difference = copied.iter().zip(&expected).find(|(copied, expected)| copied != expected);
    assert_eq!((difference, copied.len()), (None, expected.len()));
    assert_eq!(world.folder.hidden_files("out"), [""; 0]);
}

#[test]
fn each_line_is_copied_once_through_rotations_kills_and_rescales() {
    for seed in 0..20 {
        assert!(std::panic::catch_unwind(|| check(seed)).is_ok(), "seed {seed}");
    }
}
