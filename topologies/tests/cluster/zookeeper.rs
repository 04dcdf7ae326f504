//! ZooKeeper servers of the tests' own.

use std::net::TcpListener;
use std::process::Command;
use std::sync::Mutex;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::cluster::{signal, succeed};

const DEV_STACK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/dev-stack");

/// The server of all tests that do not kill theirs. Each cluster has its own root in it.
static SHARED: Mutex<Option<ZooKeeper>> = Mutex::new(None);

pub(crate) struct ZooKeeper {
    pub(crate) folder: TempDir,
    port: u16,
}

pub(crate) fn shared_address() -> String {
    SHARED.lock().unwrap().get_or_insert_with(ZooKeeper::start).address()
}

pub(crate) fn stop_shared() {
    drop(SHARED.lock().map(|mut shared| shared.take()));
}

pub(crate) fn install() {
    succeed(Command::new(DEV_STACK).args(["install", "zookeeper"]));
}

impl ZooKeeper {
    pub(crate) fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Self { folder: TempDir::new().unwrap(), port };
        server.up();
        server
    }

    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(crate) fn up(&self) {
        succeed(&mut self.stack("up"));
    }

    pub(crate) fn kill(&self) {
        let status = succeed(&mut self.stack("status"));
        signal(status.split_whitespace().last().unwrap().parse().unwrap(), Signal::KILL);
    }

    fn stack(&self, verb: &str) -> Command {
        let mut command = Command::new(DEV_STACK);
        command.args([verb, "zookeeper"]).env("PAMPERO_STACK_DIR", self.folder.path());
        command.env("PAMPERO_ZOOKEEPER_PORT", self.port.to_string());
        command
    }
}

impl Drop for ZooKeeper {
    fn drop(&mut self) {
        _ = self.stack("down").output();
    }
}
