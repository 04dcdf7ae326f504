//! Who is let in, and what a misbehaving peer costs.

use pampero_core::Next;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::either::Either;

use super::super::greeting::{Connection, dial};
use super::frames::lengths;
use super::*;

/// A real worker 0 of two, and a worker 1 that the test plays and that worker 0 knows of.
async fn worker_and_peer(member: Member) -> (Node, Mesh) {
    let mut topology = Topology::builder("test");
    topology.spout_fn("idle", |_| Ok(Next::Idle));
    let peer = bind(Member { index: 1, ..member.clone() }).await;
    let node = Node::start(member, &topology.build().unwrap(), &MemoryStorage::default()).await;
    node.learn(1, Some(peer.endpoint("127.0.0.1")));
    (node, peer)
}

/// Returns once the worker has taken the connection on, and so has sent something.
async fn connect(peer: &Mesh, node: &Node) -> Connection {
    let mut connection = dial(&peer.local, &node.endpoint).await.unwrap();
    connection.stream.read_u8().await.unwrap();
    connection
}

async fn is_dropped(mut connection: Connection) -> bool {
    timeout(PATIENCE, connection.stream.read_to_end(&mut Vec::new())).await.is_ok()
}

#[tokio::test]
async fn stale_and_foreign_workers_are_refused_and_told_why() {
    let member = first_of(2);
    let (node, peer) = worker_and_peer(member.clone()).await;
    let member = Member { index: 1, ..member };
    let other_port = Endpoint { incarnation: !node.endpoint.incarnation, ..node.endpoint.clone() };
    for (caller, callee, cause) in [
        (Member { generation: 6, ..member.clone() }, &node.endpoint, "caller is of generation 6"),
        (member.clone(), &node.endpoint, "not the published worker 1"),
        (Member { index: 9, ..member.clone() }, &node.endpoint, "not the published worker 9"),
        (member.clone(), &other_port, "belongs to another worker"),
        (first_of(2), &node.endpoint, "the credential was refused"),
    ] {
        let refusal = dial(&bind(caller).await.local, callee).await.err().unwrap().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    connect(&peer, &node).await;
}

#[tokio::test]
async fn frames_are_plain_only_within_a_host() {
    let member = first_of(2);
    let (node, peer) = worker_and_peer(member.clone()).await;
    assert!(matches!(connect(&peer, &node).await.stream, Either::Left(_)));

    let far = bind(Member { index: 1, host: "there".into(), ..member }).await;
    node.learn(1, Some(far.endpoint("127.0.0.1")));
    assert!(matches!(connect(&far, &node).await.stream, Either::Right(_)));
}

#[tokio::test]
async fn a_bad_frame_costs_its_connection_and_nothing_else() {
    let (node, peer) = worker_and_peer(first_of(2)).await;
    for bytes in [lengths(u32::MAX as usize, 0), [lengths(4, 0), vec![0xff; 4]].concat()] {
        let mut connection = connect(&peer, &node).await;
        connection.stream.write_all(&bytes).await.unwrap();
        assert!(is_dropped(connection).await);
    }
    connect(&peer, &node).await;
    assert!(node.engine.status().outcome.is_none());
}

#[tokio::test]
async fn a_newer_connection_or_a_vanished_entry_ends_the_old_connection() {
    let (node, peer) = worker_and_peer(first_of(2)).await;
    let (old, new) = (connect(&peer, &node).await, connect(&peer, &node).await);
    assert!(is_dropped(old).await);
    node.learn(1, None);
    assert!(is_dropped(new).await);
}

#[tokio::test]
async fn an_idle_worker_sends_keep_alives_and_drops_a_frozen_peer() {
    let member = Member { silence_limit: Duration::from_secs(30), ..first_of(2) };
    let (node, peer) = worker_and_peer(member).await;
    let mut connection = connect(&peer, &node).await;
    tokio::time::pause();
    let mut heard = Vec::new();
    connection.stream.read_to_end(&mut heard).await.unwrap();
    assert!(heard.ends_with(&lengths(0, 0).repeat(3)), "{heard:?}");
}
