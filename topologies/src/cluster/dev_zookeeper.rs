//! The ZooKeeper that is installed on this machine, for `dev-cluster`.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use pampero::cluster::AnyError;

const HOW_TO_GET_ONE: &str = "no ZooKeeper is installed here. Get one with `deploy/dev-stack install zookeeper` \
    or `sudo apt-get install libzookeeper-java default-jre-headless`, point ZOOKEEPER_HOME at a release, \
    or name a running one with --zookeeper";

/// Runs its arguments until they end or its standard input closes, as a tethered daemon does by itself.
const TETHER: &str =
    r#"exec 3<&0; "$@" & server=$!; { read -r _ <&3; kill $server; } & wait $server; kill $!"#;

/// The command that serves ZooKeeper from `folder` on a free loopback port, and that port's address.
pub(super) fn command(folder: &Path) -> Result<(Command, String), AnyError> {
    let has_java = Command::new("java").arg("-version").stderr(Stdio::null()).status().is_ok();
    let class_path = class_path().filter(|_| has_java).ok_or(HOW_TO_GET_ONE)?;
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let (host, port) = (address.ip(), address.port());
    let settings = format!(
        "dataDir=./data\nclientPortAddress={host}\nclientPort={port}\nadmin.enableServer=false\n\
         tickTime=500\nmaxClientCnxns=0\nautopurge.purgeInterval=1\n"
    );
    fs::create_dir_all(folder)?;
    fs::write(folder.join("zoo.cfg"), settings)?;

    let mut command = Command::new("sh");
    command.current_dir(folder).args(["-c", TETHER, "sh", "java", "-Xmx256m", "-XX:+UseSerialGC"]);
    command
        .args(["-XX:TieredStopAtLevel=1", "-Dzookeeper.preAllocSize=1024", "-cp"])
        .arg(class_path);
    command.args(["org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"]);
    Ok((command, address.to_string()))
}

fn class_path() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let release = variable("ZOOKEEPER_HOME").map(|home| home.join("lib"));
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let stack = variable("PAMPERO_STACK_CACHE").or_else(|| Some(cache?.join("pampero/dev-stack")));
    let downloads =
        stack.into_iter().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path());
    // Others are partial downloads and other services.
    let is_ours = |it: &PathBuf| {
        it.extension().is_none()
            && it.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"zookeeper-"))
    };
    let folder =
        release.into_iter().chain(downloads.filter(is_ours)).find(|folder| folder.is_dir());
    let debian = PathBuf::from("/usr/share/java/zookeeper.jar");
    folder.map(|folder| folder.join("*")).or(debian.exists().then_some(debian))
}
