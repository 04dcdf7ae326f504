//! One shared disk hides faults, so here each supervisor has a file system of its own.

use std::fs;

use pampero::cluster::{Description, State};

use crate::cluster::{Cluster, PAMPERO};
use crate::logs::{assert_same_lines, assert_same_results, feed_during, user_actions};

/// In its own mount namespace a supervisor finds `disks/HOST` at `data`, and nimbus's storage is hidden.
fn start_apart(cluster: &mut Cluster, host: &str) {
    let mounts =
        format!("mount --bind disks/{host} data && mount -t tmpfs none nimbus && exec \"$@\"");
    let mut apart = cluster.command("unshare", "-rm sh -c");
    apart.args([&mounts, "sh", PAMPERO]);
    cluster.start_supervisor_by(host, cluster.supervisor_config(host, host), apart);
}

pub(crate) fn with_private_file_systems_a_topology_keeps_to_the_host_of_its_files() {
    let mut cluster = Cluster::of(&[]);
    for folder in ["data", "disks/a", "disks/b", "disks/c"] {
        fs::create_dir_all(cluster.path(folder)).unwrap();
    }
    ["a", "b", "c"].into_iter().for_each(|host| start_apart(&mut cluster, host));
    for file in ["shared.log", "data/only-here.log", "disks/a/twice.log", "disks/c/twice.log"] {
        fs::write(cluster.path(file), user_actions(2000)).unwrap();
    }
    cluster.refuses("submit log-filter --input data/only-here.log --out out", "no host sees");
    cluster.refuses("submit log-filter --input data/twice.log --out out", "choose one with --host");

    // All hosts see the input and the state, and that is not enough when the output is private.
    let private: Description =
        cluster.json("submit SELF regulars shared.log data/regulars --workers 3 --wait");
    let [host] = &private.hosts[..] else { panic!("{private}") };
    cluster.program("regulars shared.log clean-regulars");
    assert_same_lines(
        &cluster.path(&format!("disks/{host}/regulars")),
        &cluster.path("clean-regulars"),
    );

    let shared: Description =
        cluster.json("submit log-filter --input shared.log --out lines --wait");
    assert_eq!(shared.hosts, ["a", "b", "c"]);
    let sqlite: Description =
        cluster.json("submit log-process --input shared.log --out totals --wait");
    assert_eq!(sqlite.hosts.len(), 1);

    let job = "log-pipeline --input data/in.log --out data/out";
    feed_during(&cluster.path("disks/b/in.log"), || {
        cluster.pampero(&format!("submit {job} --follow --workers 2"));
        let running = cluster.when_flowing("log-pipeline", |_| true);
        assert!(running.hosts == ["b"] && running.workers.iter().all(|worker| worker.host == "b"));

        cluster.lose("b");
        let waiting = cluster.when("log-pipeline", |it| it.state == State::Waiting);
        assert_eq!(waiting.reason.unwrap(), "no supervisor is running on host `b`");
        start_apart(&mut cluster, "b");
        cluster.when_flowing("log-pipeline", |_| true);
    });
    cluster.pampero("kill log-pipeline");
    cluster.pampero(&format!("submit {job} --wait"));
    cluster.pampero("run log-pipeline --input disks/b/in.log --out clean");
    assert_same_results(&cluster.path("disks/b/out"), &cluster.path("clean"));
    assert!(
        ["data/out", "disks/a/out", "disks/c/out"].iter().all(|dir| !cluster.path(dir).exists())
    );
}
