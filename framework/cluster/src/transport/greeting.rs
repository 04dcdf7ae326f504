//! What two workers settle once they have proved their topology's key: that both are current, and
//! whether their frames need encrypting.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::either::Either;

use super::{Directory, Endpoint, Local, PROTOCOL};
use crate::security::{self, HANDSHAKE_TIME_LIMIT, SecureStream};

/// A connection that is ready for frames.
pub(super) struct Connection {
    pub(super) stream: Either<TcpStream, Box<SecureStream>>,
    /// The peer's.
    pub(super) incarnation: u64,
    /// How long the peer puts up with silence.
    pub(super) patience: Duration,
}

#[derive(Serialize, Deserialize)]
struct Hello {
    generation: u64,
    index: usize,
    incarnation: u64,
    /// The incarnation that the caller means to reach.
    callee: u64,
    host: String,
    route: Route,
    patience: Duration,
}

#[derive(Serialize, Deserialize)]
struct Welcome {
    is_plain: bool,
    patience: Duration,
}

#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
enum Refusal {
    #[error("the caller is of generation {caller}, and the port's worker of generation {callee}")]
    Generation { caller: u64, callee: u64 },
    #[error("the port now belongs to another worker")]
    Callee,
    #[error("the caller is not the published worker {0}")]
    Caller(usize),
}

/// A connection's addresses as one end sees them.
#[derive(PartialEq, Serialize, Deserialize)]
struct Route {
    caller: (IpAddr, u16),
    callee: (IpAddr, u16),
}

impl Route {
    fn new(caller: SocketAddr, callee: SocketAddr) -> Self {
        // A port that listens on IPv6 sees IPv4 callers in mapped form.
        let [caller, callee] = [caller, callee].map(|it| (it.ip().to_canonical(), it.port()));
        Self { caller, callee }
    }

    fn stays_on_host(&self) -> bool {
        let (caller, callee) = (self.caller.0, self.callee.0);
        caller == callee || caller.is_loopback() && callee.is_loopback()
    }
}

pub(super) async fn dial(local: &Local, callee: &Endpoint) -> io::Result<Connection> {
    let member = &local.member;
    let stream = security::connect(&*callee.address, PROTOCOL, &member.credential).await;
    let mut stream = stream.map_err(io::Error::other)?;
    let socket = stream.get_ref().0;
    let hello = Hello {
        generation: member.generation,
        index: member.index,
        incarnation: local.incarnation,
        callee: callee.incarnation,
        host: member.host.clone(),
        route: Route::new(socket.local_addr()?, socket.peer_addr()?),
        patience: member.silence_limit,
    };
    let greeting = async {
        send(&mut stream, &hello).await?;
        let answer: Result<Welcome, Refusal> = receive(&mut stream).await?;
        let Welcome { is_plain, patience } = answer.map_err(io::Error::other)?;
        let stream = settle(stream, is_plain).await?;
        Ok(Connection { stream, incarnation: callee.incarnation, patience })
    };
    timeout(HANDSHAKE_TIME_LIMIT, greeting).await?
}

/// The other half of [`dial`]. It also gives the caller's index.
pub(super) async fn answer(
    mut stream: SecureStream,
    local: &Local,
    directory: &watch::Receiver<Directory>,
) -> io::Result<(usize, Connection)> {
    let socket = stream.get_ref().0;
    let route = Route::new(socket.peer_addr()?, socket.local_addr()?);
    let greeting = async {
        let hello: Hello = receive(&mut stream).await?;
        let answer = judge(&hello, &route, local, &directory.borrow());
        send(&mut stream, &answer).await?;
        let stream = settle(stream, answer.map_err(io::Error::other)?.is_plain).await?;
        let Hello { index, incarnation, patience, .. } = hello;
        Ok((index, Connection { stream, incarnation, patience }))
    };
    timeout(HANDSHAKE_TIME_LIMIT, greeting).await?
}

fn judge(
    hello: &Hello,
    route: &Route,
    local: &Local,
    directory: &Directory,
) -> Result<Welcome, Refusal> {
    let member = &local.member;
    let published = directory.get(hello.index).and_then(Option::as_ref);
    if hello.generation != member.generation {
        Err(Refusal::Generation { caller: hello.generation, callee: member.generation })
    } else if hello.callee != local.incarnation {
        Err(Refusal::Callee)
    } else if published.is_none_or(|endpoint| endpoint.incarnation != hello.incarnation) {
        Err(Refusal::Caller(hello.index))
    } else {
        // Ends that see different routes have a relay between them, which could read or alter frames.
        let is_plain = hello.host == member.host && hello.route == *route && route.stays_on_host();
        Ok(Welcome { is_plain, patience: member.silence_limit })
    }
}

/// Leaves TLS if that was agreed. The caller speaks first, because until it has left, its TLS layer
/// could swallow the callee's plain bytes along with the welcome.
async fn settle(
    stream: SecureStream,
    is_plain: bool,
) -> io::Result<Either<TcpStream, Box<SecureStream>>> {
    if !is_plain {
        return Ok(Either::Right(Box::new(stream)));
    }
    let is_caller = matches!(stream, SecureStream::Client(_));
    let mut socket = match stream {
        SecureStream::Client(stream) => stream.into_inner().0,
        SecureStream::Server(stream) => stream.into_inner().0,
    };
    if is_caller {
        socket.write_u8(0).await?;
    } else {
        socket.read_u8().await?;
    }
    Ok(Either::Left(socket))
}

async fn send(stream: &mut SecureStream, message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = u16::try_from(json.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), &json[..]].concat()).await?;
    stream.flush().await
}

async fn receive<T: DeserializeOwned>(stream: &mut SecureStream) -> io::Result<T> {
    let mut json = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut json).await?;
    Ok(serde_json::from_slice(&json)?)
}
