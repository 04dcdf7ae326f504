//! Keeping one connection to one peer, and moving frames over it.

use std::convert::Infallible;
use std::future;
use std::sync::Arc;
use std::time::Duration;

use pampero_core::distributed::{Frame, Inlet};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::either::Either;

use super::framing::{FrameReader, FrameWriter, Loss};
use super::greeting::{self, Connection};
use super::{Directory, Endpoint, Local};

/// The pause between dials doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// The most frames in one write.
const FRAMES_A_WRITE: usize = 64;

/// An idle connection sends this many keep-alives within the peer's silence limit.
const KEEP_ALIVES: u32 = 5;

pub(super) struct Link {
    pub(super) local: Arc<Local>,
    pub(super) inlet: Inlet,
    pub(super) peer: usize,
}

impl Link {
    /// Follows the peer's entry in the directory. Without `callers` to wait for, it dials.
    pub(super) async fn maintain(
        self,
        mut directory: watch::Receiver<Directory>,
        mut callers: Option<mpsc::Receiver<Connection>>,
    ) {
        let entry = |directory: &Directory| directory.get(self.peer).cloned().flatten();
        loop {
            let endpoint = entry(&directory.borrow());
            let replaced = async {
                // When nobody updates the directory any more, its last state stands.
                if directory.wait_for(|now| entry(now) != endpoint).await.is_err() {
                    future::pending().await
                }
            };
            let stay_connected = async {
                match (&endpoint, &mut callers) {
                    (None, _) => future::pending().await,
                    (Some(endpoint), None) => self.keep_dialling(endpoint).await,
                    (Some(endpoint), Some(callers)) => self.keep_answering(endpoint, callers).await,
                }
            };
            tokio::select! {
                biased;
                () = replaced => {}
                () = stay_connected => return,
            }
        }
    }

    async fn keep_dialling(&self, endpoint: &Endpoint) {
        let mut pause = FIRST_PAUSE;
        let mut reported = String::new();
        loop {
            match greeting::dial(&self.local, endpoint).await {
                Ok(connection) => {
                    let began = Instant::now();
                    self.carry(connection).await;
                    // One that is dropped as soon as it is made must not be redialled in a tight loop.
                    if began.elapsed() > LONGEST_PAUSE {
                        (pause, reported) = (FIRST_PAUSE, String::new());
                    }
                }
                // The first tries often race with the peer's view of the directory.
                Err(error) if pause == LONGEST_PAUSE && error.to_string() != reported => {
                    reported = error.to_string();
                    let (peer, address) = (self.peer, &endpoint.address);
                    tracing::warn!("cannot reach worker {peer} at {address}: {error}");
                }
                Err(_) => {}
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// A peer calls again only after it has lost its connection, so the newer one wins.
    async fn keep_answering(&self, endpoint: &Endpoint, callers: &mut mpsc::Receiver<Connection>) {
        let mut next = callers.recv().await;
        while let Some(connection) = next {
            let carried = async {
                if connection.incarnation == endpoint.incarnation {
                    self.carry(connection).await;
                } else {
                    drop(connection);
                }
                future::pending().await
            };
            next = tokio::select! {
                newer = callers.recv() => newer,
                never = carried => never,
            };
        }
    }

    async fn carry(&self, connection: Connection) {
        let peer = self.peer;
        let form = if let Either::Left(_) = connection.stream { "on this host" } else { "by TLS" };
        tracing::info!("connected to worker {peer} {form}");
        let queue = self.local.outbox.open(peer);
        let _connected = Connected::announce(self);
        let (source, sink) = tokio::io::split(connection.stream);
        let Err(loss) = tokio::select! {
            ended = self.deliver(source) => ended,
            ended = self.drain(queue, sink, connection.patience / KEEP_ALIVES) => ended,
        };
        tracing::warn!("lost worker {peer}: {loss}");
    }

    async fn deliver(&self, source: impl AsyncRead + Unpin) -> Result<Infallible, Loss> {
        let mut reader = FrameReader::new(source, self.local.member.silence_limit);
        let mut head = Vec::new();
        loop {
            let body = reader.read(&mut head).await?;
            self.inlet.receive(self.peer, &head, body)?;
        }
    }

    async fn drain(
        &self,
        mut queue: mpsc::UnboundedReceiver<Frame>,
        sink: impl AsyncWrite + Unpin,
        keep_alive: Duration,
    ) -> Result<Infallible, Loss> {
        let mut writer = FrameWriter::new(sink, self.local.member.silence_limit);
        let mut frames = Vec::new();
        loop {
            match timeout(keep_alive, queue.recv_many(&mut frames, FRAMES_A_WRITE)).await {
                Err(_) => writer.keep_alive().await?,
                Ok(0) => return Err(Loss::Closed),
                Ok(_) => {
                    let parts: Vec<_> = frames.iter().map(|it| [it.head(), it.body()]).collect();
                    writer.write(&parts).await?;
                    frames.clear();
                }
            }
        }
    }
}

/// Tells the engine of a connection's end, however that comes.
struct Connected<'a>(&'a Link);

impl<'a> Connected<'a> {
    fn announce(link: &'a Link) -> Self {
        link.inlet.connected(link.peer);
        Self(link)
    }
}

impl Drop for Connected<'_> {
    fn drop(&mut self) {
        self.0.inlet.disconnected(self.0.peer);
    }
}
