//! How every connection begins.
//!
//! Each end sends a preamble: `pampero`, a byte that names the protocol, and its version. The caller
//! adds the scope that it claims. Mutual TLS under that scope's key then proves the claim.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, ToSocketAddrs};

use super::{Key, Scope, tls};

/// The longest that connecting and authenticating may take.
pub const HANDSHAKE_TIME_LIMIT: Duration = Duration::from_secs(5);

const MAGIC: &[u8; 7] = b"pampero";

/// An authenticated, encrypted connection. What is written is sent once it is flushed.
pub type SecureStream = tokio_rustls::TlsStream<TcpStream>;

/// What is spoken on a port. Both ends must agree on all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Protocol {
    /// Tells one kind of port from another.
    pub kind: u8,
    /// Raised by each change that an older peer would misread.
    pub version: u16,
}

/// Why a connection was not established.
#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    /// The ends hold different keys.
    #[error("the credential was refused: the two ends do not hold the same cluster's key")]
    WrongCredential,
    /// The ends speak different versions.
    #[error("the other end speaks protocol version {theirs}, and this program version {ours}")]
    Version {
        /// This end's version.
        ours: u16,
        /// The other end's.
        theirs: u16,
    },
    /// The other end is Pampero, on a port for something else.
    #[error("the other end is another kind of Pampero port")]
    WrongPort,
    /// The other end is not Pampero.
    #[error("the other end is not a Pampero program")]
    Stranger,
    /// The other end was silent or slow.
    #[error("the handshake did not finish within {HANDSHAKE_TIME_LIMIT:?}")]
    TimedOut,
    /// The other end hung up.
    #[error("the other end closed the connection during the handshake")]
    Closed,
    /// The connection failed.
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for HandshakeError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            _ if tls::is_distrust(&error) => Self::WrongCredential,
            io::ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Io(error),
        }
    }
}

type Result<T> = std::result::Result<T, HandshakeError>;

/// Connects to a [`Listener`](super::Listener), and makes sure that it holds the same credential.
///
/// # Errors
/// The cause, within [`HANDSHAKE_TIME_LIMIT`].
pub async fn connect(
    address: impl ToSocketAddrs,
    protocol: Protocol,
    credential: &impl AsRef<Key>,
) -> Result<SecureStream> {
    let key = credential.as_ref();
    in_time(async {
        let mut socket = TcpStream::connect(address).await?;
        exchange_preambles(&mut socket, protocol, &claim(&key.scope)?).await?;
        Ok(tls::connect(socket, key).await?)
    })
    .await
}

/// The listener's half of [`connect`].
pub(super) async fn accept(
    mut socket: TcpStream,
    protocol: Protocol,
    key: &Key,
) -> Result<(SecureStream, Scope)> {
    in_time(async {
        exchange_preambles(&mut socket, protocol, &[]).await?;
        let key = key.narrow(read_claim(&mut socket).await?);
        Ok((tls::accept(socket, &key).await?, key.scope))
    })
    .await
}

async fn in_time<T>(handshake: impl Future<Output = Result<T>>) -> Result<T> {
    let finished = tokio::time::timeout(HANDSHAKE_TIME_LIMIT, handshake).await;
    finished.unwrap_or(Err(HandshakeError::TimedOut))
}

async fn exchange_preambles(socket: &mut TcpStream, ours: Protocol, claim: &[u8]) -> Result<()> {
    socket.set_nodelay(true)?;
    socket
        .write_all(&[&MAGIC[..], &[ours.kind], &ours.version.to_be_bytes(), claim].concat())
        .await?;
    let mut preamble = [0; MAGIC.len() + 3];
    socket.read_exact(&mut preamble).await?;
    let [magic @ .., kind, high, low] = preamble;
    match u16::from_be_bytes([high, low]) {
        _ if magic != *MAGIC => Err(HandshakeError::Stranger),
        _ if kind != ours.kind => Err(HandshakeError::WrongPort),
        theirs if theirs != ours.version => {
            Err(HandshakeError::Version { ours: ours.version, theirs })
        }
        _ => Ok(()),
    }
}

/// A zero for the cluster, or a one and then the topology's name after its length.
fn claim(scope: &Scope) -> io::Result<Vec<u8>> {
    let Scope::Topology(name) = scope else { return Ok(vec![0]) };
    let length = u8::try_from(name.len());
    let length = length.map_err(|_| io::Error::other("the topology's name is over 255 bytes"))?;
    Ok([&[1, length], name.as_bytes()].concat())
}

async fn read_claim(socket: &mut TcpStream) -> Result<Scope> {
    if socket.read_u8().await? == 0 {
        return Ok(Scope::Cluster);
    }
    let mut name = vec![0; socket.read_u8().await?.into()];
    socket.read_exact(&mut name).await?;
    String::from_utf8(name).map(Scope::Topology).map_err(|_| HandshakeError::Stranger)
}
