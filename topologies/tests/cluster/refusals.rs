//! Bad input gets a clear error, and changes nothing.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use pampero::cluster::Description;
use pampero::cluster::security::{Credentials, Key, Protocol, connect};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::cluster::{Cluster, PAMPERO};

pub(crate) fn a_wrong_submission_is_refused_with_its_cause() {
    let cluster = Cluster::of(&["a"]);
    let mark = "pampero-launch-contract";
    for (file, contents) in [
        ("script", "#!/bin/sh\ntouch ran".to_owned()),
        ("foreign", format!("#!/no/such/loader\n{mark}")),
        ("newer", format!("#!/bin/sh\necho '{mark} 99 {{}}'")),
        ("bad.log", "not a line of the log\n".to_owned()),
    ] {
        fs::write(cluster.path(file), contents).unwrap();
        fs::set_permissions(cluster.path(file), fs::Permissions::from_mode(0o700)).unwrap();
    }
    cluster.pampero("submit SELF idle --state kept");
    for (line, cause) in [
        ("submit SELF idle", "a topology named `idle` is already running"),
        ("submit SELF idle --name other --state kept", "is in use by `idle`"),
        ("submit SELF idle --name ../x", "the name `../x` must be"),
        ("submit SELF idle --name other --workers 0", "1 to 256 workers"),
        ("submit SELF idle --name other --host z", "no supervisor at `z`"),
        ("submit SELF idle --name other --from nowhere", "no host sees"),
        ("submit SELF unheard-of", "there is no topology `unheard-of`"),
        (
            "submit SELF fickle",
            "builds another graph than where it was submitted: the components are",
        ),
        ("submit script", "script is no Pampero program"),
        ("submit foreign", "cannot run on this host"),
        ("submit newer", "speaks launch protocol version 99"),
        ("submit log-pipelin", "neither a file nor one of the shipped topologies"),
        ("submit log-filter --input - --out out", "cannot read standard input"),
        ("submit log-filter --input gone.log --out out", "no host sees"),
        ("submit log-filter --input bad.log --out out --folow", "unexpected argument '--folow'"),
        ("describe idl", "there is no topology `idl`; the nearest is `idle`"),
        ("drain z", "there is no supervisor `z`"),
        ("list --cluster gone.toml", "the cluster's config gone.toml"),
        ("init", "already exists"),
    ] {
        cluster.refuses(line, cause);
    }
    assert_eq!(cluster.json::<Vec<Description>>("list").len(), 1);
    assert!(!cluster.path("ran").exists() && !cluster.path("out").exists());

    cluster
        .command(PAMPERO, "submit log-filter --input bad.log --out out --wait")
        .output()
        .unwrap();
    let failed: Description = cluster.json("describe log-filter");
    assert!(
        failed.headline().starts_with("log-filter has failed: every line was rejected"),
        "{failed}"
    );
}

pub(crate) fn a_wrong_key_name_or_storage_is_refused() {
    let mut cluster = Cluster::of(&["a"]);
    let mut stranger = cluster.supervisor_config("b", "b");
    stranger.credentials = cluster.path("other-key");
    Credentials::create(&stranger.credentials).unwrap();
    let mut twin = cluster.supervisor_config("a", "b");
    twin.supervisor.dir = cluster.path("twin");
    let mut apart = cluster.config.clone();
    apart.nimbus.storage = cluster.path("apart");

    for (name, role, config, cause) in [
        ("stranger", "supervisor", stranger, "refused the credential"),
        ("twin", "supervisor", twin, "is named `a` already"),
        (
            "lodger",
            "supervisor",
            cluster.supervisor_config("a", "a"),
            "is another supervisor using this folder?",
        ),
        ("apart", "nimbus", apart, "standbys must share `storage`"),
    ] {
        cluster.spawn(name, role, config, Command::new(PAMPERO));
        cluster.wait_for_log(name, |log| log.contains("error: ") && log.contains(cause));
    }
    cluster.refuses("list --cluster stranger.toml", "refused the credential");
    assert_eq!(cluster.client.supervisors().unwrap()[0].pid, cluster.pid("a"));
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn a_bad_message_costs_one_connection() {
    const NIMBUS: Protocol = Protocol { kind: b'N', version: 1 };
    async fn answer(address: &str, credential: &impl AsRef<Key>, bytes: &[u8]) -> String {
        let (mut stream, mut answer) =
            (connect(address, NIMBUS, credential).await.unwrap(), Vec::new());
        _ = stream.write_all(bytes).await.and(stream.shutdown().await);
        _ = stream.read_to_end(&mut answer).await;
        String::from_utf8_lossy(&answer).into_owned()
    }
    let cluster = Cluster::of(&[]);
    let log = fs::read_to_string(cluster.path("nimbus.log")).unwrap();
    let address = log.split_once("leading, at ").unwrap().1.lines().next().unwrap();
    let key = Credentials::load(&cluster.config.credentials).unwrap();

    let _silent = connect(address, NIMBUS, &key).await.unwrap();
    let list = b"\0\0\0\x06\"list\"";
    for (bytes, said) in [
        (&b"\xff\xff\xff\xff"[..], "over the limit"),
        (b"\0\0\0\x09cut", "closed"),
        (b"\0\0\0\x04junk", "not understood"),
        (list, r#"{"Ok":[]}"#),
    ] {
        let answer = answer(address, &key, bytes).await;
        assert!(answer.contains(said), "{answer}");
    }
    assert!(answer(address, &key.for_topology("any"), list).await.contains("gives no control"));
}
