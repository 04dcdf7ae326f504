use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

const PROTOCOL: Protocol = Protocol { kind: b'T', version: 3 };

fn new_cluster() -> Credentials {
    Credentials::create(tempfile::tempdir().unwrap()).unwrap()
}

/// A port that tells each caller its scope.
async fn serve(credential: &impl AsRef<Key>) -> SocketAddr {
    let mut listener = Listener::bind("127.0.0.1:0", PROTOCOL, credential).await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let Accepted { mut stream, scope, .. } = listener.accept().await;
            stream.write_all(format!("{scope:?}").as_bytes()).await.unwrap();
            stream.shutdown().await.unwrap();
        }
    });
    address
}

async fn scope_at(address: SocketAddr, credential: &impl AsRef<Key>) -> Option<String> {
    let mut stream = match connect(address, PROTOCOL, credential).await {
        Err(HandshakeError::WrongCredential) => return None,
        other => other.unwrap(),
    };
    let mut scope = String::new();
    stream.read_to_string(&mut scope).await.unwrap();
    Some(scope)
}

async fn closed(mut socket: TcpStream) {
    // A reset is as good as an end.
    socket.read_to_end(&mut Vec::new()).await.ok();
}

#[test]
fn a_key_is_private_loads_again_and_is_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = || Credentials::load(&folder).unwrap_err().to_string();
    assert!(refusal().contains("pampero init"));

    let made = Credentials::create(&folder).unwrap().zookeeper().acl_id();
    assert!(matches!(Credentials::create(&folder), Err(CredentialError::Exists(_))));
    let file = folder.path().join("cluster.key");
    let text = fs::read_to_string(&file).unwrap();
    for saved in [text.clone(), format!("\u{feff}{}\r\n\r\n", text.trim())] {
        fs::write(&file, saved).unwrap();
        assert_eq!(Credentials::load(&folder).unwrap().zookeeper().acl_id(), made);
    }

    fs::write(&file, &text[..30]).unwrap();
    assert!(refusal().contains("is not a Pampero key"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    assert!(refusal().contains("open to other users (mode 640)"));
}

#[test]
fn each_scope_has_its_own_zookeeper_login_and_debug_shows_none() {
    let cluster = new_cluster();
    let [one, other] = ["one", "other"].map(|name| cluster.for_topology(name));
    assert_ne!(one.zookeeper().acl_id(), other.zookeeper().acl_id());
    assert_eq!(one.daemons_acl_id(), cluster.zookeeper().acl_id());
    assert_eq!(format!("{cluster:?}"), "Credentials(Key { scope: Cluster, .. })");
    assert!(format!("{one:?}").contains(r#"Key { scope: Topology("one"), .. }"#));
    assert_eq!(
        format!("{:?}", one.zookeeper()),
        r#"ZooKeeperIdentity { user: "pampero-worker", .. }"#
    );
}

#[tokio::test]
async fn a_caller_gets_the_scope_of_its_credential_and_no_more() {
    let cluster = new_cluster();
    let piped = serde_json::to_string(&cluster.for_topology("one")).unwrap();
    let worker: WorkerCredential = serde_json::from_str(&piped).unwrap();
    let daemon = serve(&cluster).await;
    assert_eq!(scope_at(daemon, &cluster).await.unwrap(), "Cluster");
    assert_eq!(scope_at(daemon, &worker).await.unwrap(), r#"Topology("one")"#);
    assert_eq!(scope_at(daemon, &new_cluster()).await, None);

    let relabelled = piped.replace(r#"{"Topology":"one"}"#, r#""Cluster""#);
    let relabelled: WorkerCredential = serde_json::from_str(&relabelled).unwrap();
    assert_eq!(scope_at(daemon, &relabelled).await, None);
    assert_eq!(scope_at(serve(&cluster.for_topology("other")).await, &worker).await, None);
}

#[tokio::test]
async fn a_caller_that_trusts_the_port_but_has_no_certificate_is_refused() {
    let cluster = new_cluster();
    let mut socket = TcpStream::connect(serve(&cluster).await).await.unwrap();
    socket.write_all(b"pamperoT\0\x03\0").await.unwrap();
    socket.read_exact(&mut [0; 10]).await.unwrap();
    let roots = tls::identity(cluster.as_ref()).unwrap().roots;
    let config = rustls::ClientConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connector = tokio_rustls::TlsConnector::from(std::sync::Arc::new(config));
    let mut stream = connector.connect("pampero".try_into().unwrap(), socket).await.unwrap();
    assert!(stream.read_u8().await.is_err());
}

#[tokio::test]
async fn another_version_or_kind_of_port_is_named() {
    let cluster = new_cluster();
    let address = serve(&cluster).await;
    let newer = connect(address, Protocol { version: 4, ..PROTOCOL }, &cluster).await;
    assert_eq!(
        newer.unwrap_err().to_string(),
        "the other end speaks protocol version 3, and this program version 4"
    );
    let other = connect(address, Protocol { kind: b'U', ..PROTOCOL }, &cluster).await;
    assert!(matches!(other, Err(HandshakeError::WrongPort)));
}

#[tokio::test]
async fn garbage_and_a_crowd_of_silent_connections_keep_nobody_out() {
    let cluster = new_cluster();
    let address = serve(&cluster).await;
    for garbage in [&b"GET / HTTP/1.1\r\n\r\n"[..], b"pamperoT\0\x03\0this is not TLS"] {
        let mut socket = TcpStream::connect(address).await.unwrap();
        socket.write_all(garbage).await.unwrap();
        closed(socket).await;
    }
    let mut silent = Vec::new();
    for _ in 0..MAX_UNAUTHENTICATED {
        silent.push(TcpStream::connect(address).await.unwrap());
    }
    assert_eq!(scope_at(address, &cluster).await.unwrap(), "Cluster");
    let oldest = closed(silent.swap_remove(0));
    tokio::time::timeout(HANDSHAKE_TIME_LIMIT / 2, oldest).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn silence_ends_at_the_time_limit_on_both_sides() {
    let cluster = new_cluster();
    closed(TcpStream::connect(serve(&cluster).await).await.unwrap()).await;
    let mute = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let attempt = connect(mute.local_addr().unwrap(), PROTOCOL, &cluster).await;
    assert!(matches!(attempt, Err(HandshakeError::TimedOut)));
}
