//! A port that yields only authenticated connections.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, ToSocketAddrs};
use tokio::task::{AbortHandle, JoinSet};

use super::{HandshakeError, Key, Protocol, Scope, SecureStream, handshake};

/// How many connections to one port may be in their handshake. One more closes the oldest, so silent
/// connections cannot keep a real one out.
pub const MAX_UNAUTHENTICATED: usize = 256;

/// How long to leave the port alone when the process is out of descriptors or memory.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A connection whose caller has proved its scope.
#[derive(Debug)]
pub struct Accepted {
    /// The connection.
    pub stream: SecureStream,
    /// What the caller may touch. The cluster's credential also admits each topology's workers, so
    /// check this before acting.
    pub scope: Scope,
    /// Where it came from.
    pub address: SocketAddr,
}

/// Listens for callers of [`connect`](super::connect).
pub struct Listener {
    port: TcpListener,
    protocol: Protocol,
    key: Key,
    handshakes: JoinSet<Option<Accepted>>,
    oldest_first: VecDeque<AbortHandle>,
}

impl Listener {
    /// Opens the port.
    ///
    /// # Errors
    /// The address is in use, or is not one of this host's.
    pub async fn bind(
        address: impl ToSocketAddrs,
        protocol: Protocol,
        credential: &impl AsRef<Key>,
    ) -> io::Result<Self> {
        Ok(Self {
            key: credential.as_ref().clone(),
            port: TcpListener::bind(address).await?,
            protocol,
            handshakes: JoinSet::new(),
            oldest_first: VecDeque::new(),
        })
    }

    /// The address that it listens on, with the port that the system chose for port 0.
    ///
    /// # Errors
    /// The system's, if it cannot tell.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.port.local_addr()
    }

    /// The next caller that proves its credential. The others are logged and closed.
    /// Dropping the future loses no connection.
    pub async fn accept(&mut self) -> Accepted {
        loop {
            tokio::select! {
                biased;
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(accepted)) = ended {
                        return accepted;
                    }
                }
                arrival = self.port.accept() => match arrival {
                    Ok((socket, address)) => self.begin_handshake(socket, address),
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
        }
    }

    fn begin_handshake(&mut self, socket: TcpStream, address: SocketAddr) {
        self.oldest_first.retain(|handshake| !handshake.is_finished());
        if self.oldest_first.len() == MAX_UNAUTHENTICATED {
            self.oldest_first.drain(..1).for_each(|oldest| oldest.abort());
        }
        let (protocol, key) = (self.protocol, self.key.clone());
        self.oldest_first.push_back(self.handshakes.spawn(async move {
            match handshake::accept(socket, protocol, &key).await {
                Ok((stream, scope)) => return Some(Accepted { stream, scope, address }),
                Err(error @ (HandshakeError::WrongCredential | HandshakeError::Version { .. })) => {
                    tracing::warn!("refused {address}: {error}");
                }
                // Port scans and health checks would fill the log.
                Err(error) => tracing::debug!("refused {address}: {error}"),
            }
            None
        }));
    }
}
