//! Calls to a daemon's control port: on each connection, one request and its answer, as framed JSON.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::Config;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::security::{self, Accepted, Credentials, Listener, Protocol, Scope, SecureStream};

pub(crate) const NIMBUS: Protocol = Protocol { kind: b'N', version: 1 };
pub(crate) const SUPERVISOR: Protocol = Protocol { kind: b'S', version: 1 };

pub(crate) const MAX_MESSAGE_BYTES: usize = 8 << 20;
const MAX_CALLS: usize = 256;

/// How long the other end may take over a message, or a piece of a program, that it owes.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);

pub(crate) struct Connection(SecureStream);

impl Connection {
    pub(crate) async fn open(
        address: &str,
        protocol: Protocol,
        credentials: &Credentials,
    ) -> Result<Self> {
        security::connect(address, protocol, credentials).await.map(Self).context(address)
    }

    pub(crate) async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec(message)?;
        self.write(&[&checked_length(bytes.len())?.to_be_bytes()[..], &bytes].concat()).await
    }

    /// Waits for the next message for as long as the connection lasts.
    pub(crate) async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let length = self.0.read_u32().await.map_err(broken)?;
        let bytes = self.read(checked_length(length as usize)? as usize).await?;
        serde_json::from_slice(&bytes).context("a message was not understood")
    }

    /// Waits for an answer, which may be the other end's error.
    pub(crate) async fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.receive::<Result<T>>().await?
    }

    pub(crate) async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        in_time(SILENCE_LIMIT, async {
            self.0.write_all(bytes).await.map_err(broken)?;
            self.0.flush().await.map_err(broken)
        })
        .await
    }

    pub(crate) async fn read(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        in_time(SILENCE_LIMIT, async { self.0.read_exact(&mut bytes).await.map_err(broken) })
            .await?;
        Ok(bytes)
    }

    /// Ends when a caller that has nothing more to send goes away.
    pub(crate) async fn closed(&mut self) {
        _ = self.0.read_u8().await;
    }
}

fn checked_length(length: usize) -> Result<u32> {
    u32::try_from(length).ok().filter(|_| length <= MAX_MESSAGE_BYTES).ok_or_else(|| {
        let limit = MAX_MESSAGE_BYTES;
        Error::invalid(format_args!("a message of {length} bytes is over the limit of {limit}"))
    })
}

fn broken(error: std::io::Error) -> Error {
    match error.kind() {
        std::io::ErrorKind::UnexpectedEof => Error::unavailable("the connection was closed"),
        _ => Error::unavailable(format_args!("the connection broke: {error}")),
    }
}

pub(crate) async fn in_time<T>(
    limit: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let late = |_| Error::unavailable(format_args!("there was no answer within {limit:?}"));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// An answer of any type, so that one function can give them all.
pub(crate) fn reply(answer: impl Serialize) -> Result<serde_json::Value> {
    Ok(serde_json::to_value(answer)?)
}

/// Opens a daemon's control port, and returns it with the address that others reach it at.
pub(crate) async fn listen(
    config: &Config,
    port: u16,
    protocol: Protocol,
    credentials: &Credentials,
) -> Result<(Listener, String)> {
    let address = SocketAddr::new(config.listen_address(), port);
    let listener = Listener::bind(address, protocol, credentials).await;
    let listener = listener.context(format_args!("cannot listen on {address}"))?;
    let port = listener.local_addr()?.port();
    Ok((listener, format!("{}:{port}", config.advertised_host())))
}

/// Answers calls, side by side, for ever. Whatever a caller does costs only its own connection.
pub(crate) async fn serve<Request: DeserializeOwned>(
    listener: &mut Listener,
    handle: impl AsyncFn(Request, &mut Connection) -> Result<serde_json::Value>,
) -> Infallible {
    let call = async |Accepted { stream, scope, .. }, calls: usize| {
        let mut connection = Connection(stream);
        let answer = async {
            if scope != Scope::Cluster {
                let problem = "a worker's credential gives no control over the cluster";
                return Err(Error::new(ErrorKind::Denied, problem));
            }
            let request = in_time(SILENCE_LIMIT, connection.receive()).await?;
            if calls >= MAX_CALLS {
                return Err(Error::unavailable(format_args!("{MAX_CALLS} calls are under way")));
            }
            handle(request, &mut connection).await
        };
        let answer = answer.await;
        _ = connection.send(&answer).await;
    };
    let mut calls = FuturesUnordered::new();
    loop {
        tokio::select! {
            // Callers that are being refused are bounded too.
            caller = listener.accept(), if calls.len() < 2 * MAX_CALLS => {
                calls.push(call(caller, calls.len()));
            }
            Some(()) = calls.next() => {}
        }
    }
}
