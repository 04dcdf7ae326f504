//! Who can read what.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pampero::cluster::security::Credentials;
use pampero::cluster::{Description, State};
use zookeeper_client::{Client, Error};

use crate::cluster::{Cluster, PAMPERO, pids};
use crate::logs::files_under;
use crate::zookeeper::{ZooKeeper, shared_address};

const PASSWORD: &str = "open-sesame";

pub(crate) fn a_password_reaches_the_workers_and_nowhere_else() {
    let zookeeper = ZooKeeper::start();
    let mut cluster = Cluster::new(&zookeeper.address());
    cluster.start_nimbus("nimbus");
    cluster.start_supervisor("a", "a");
    let idle: Description = cluster.json(&format!("submit SELF idle {PASSWORD}"));
    let careless = format!("submit SELF careless mysql://me:{PASSWORD}@localhost/db --wait");
    let said = cluster.command(PAMPERO, &careless).output().unwrap();
    let failed = cluster.when("careless", |it| it.state == State::Failed);
    assert!(failed.reason.unwrap().contains("cannot reach mysql://me:***@localhost/db"));

    let mut files = [zookeeper.folder.path(), &cluster.path("a/logs")].map(files_under).concat();
    files.extend(["nimbus.log", "a.log"].map(|log| cluster.path(log)));
    files.extend(
        ["cmdline", "environ"].map(|file| format!("/proc/{}/{file}", pids(&idle)[0]).into()),
    );
    let mut texts: Vec<_> =
        files.iter().map(|file| (format!("{file:?}"), fs::read(file).unwrap())).collect();
    texts.extend(
        ["list --json", "describe idle --json"]
            .map(|line| (line.into(), cluster.pampero(line).into())),
    );
    texts.push(("submit".into(), [said.stdout, said.stderr].concat()));
    let holds = |bytes: &[u8], text: &str| String::from_utf8_lossy(bytes).contains(text);
    assert!(
        texts.iter().any(|(name, bytes)| name.contains("version-2") && holds(bytes, "me:***@"))
    );
    assert!(texts.iter().any(|(_, bytes)| holds(bytes, "*** was refused")));
    for (name, bytes) in texts {
        assert!(!holds(&bytes, PASSWORD), "{name} shows the password");
    }
    for folder in ["nimbus", "a", "credentials"] {
        assert_eq!(fs::metadata(cluster.path(folder)).unwrap().permissions().mode() & 0o077, 0);
    }
    assert_eq!(cluster.json::<Description>("kill idle").result, PASSWORD.len());
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn zookeeper_admits_a_worker_to_its_own_topology_only() {
    let cluster = Cluster::of(&["a"]);
    cluster.pampero("submit SELF idle --name ours");
    cluster.pampero("submit SELF idle --name theirs");
    let identity =
        Credentials::load(&cluster.config.credentials).unwrap().for_topology("ours").zookeeper();
    let address = shared_address() + &cluster.config.root;
    let worker =
        Client::connector().with_auth("digest", identity.login()).connect(&address).await.unwrap();
    let stranger = Client::connect(&address).await.unwrap();

    worker.get_data("/topologies/ours").await.unwrap();
    assert_eq!(stranger.get_data("/topologies/ours").await.err(), Some(Error::NoAuth));
    for client in [&worker, &stranger] {
        for path in
            ["/leader", "/supervisors/a", "/topologies/theirs", "/topologies/theirs/pointer"]
        {
            assert_eq!(client.get_data(path).await.err(), Some(Error::NoAuth), "{path}");
            assert_eq!(client.delete(path, None).await.err(), Some(Error::NoAuth), "{path}");
        }
        assert_eq!(client.set_data("/topologies/ours", b"", None).await.err(), Some(Error::NoAuth));
    }
}
