//! A client's call to whichever nimbus leads.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::Config;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::programs::PIECE_BYTES;
use crate::records::LeaderRecord;
use crate::request::Request;
use crate::rpc::{self, Connection};
use crate::security::Credentials;
use crate::zookeeper::{LEADER, Mirror, Session};

/// How many leaders a repeatable request may outlast.
const MAX_TRIES: u32 = 100;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// `program` is the contents of the program that the request names, if it is a new one.
pub(crate) async fn call_leader<T: DeserializeOwned>(
    config: &Config,
    credentials: &Credentials,
    request: &Request,
    program: Option<&[u8]>,
) -> Result<T> {
    let session = Session::new(config.into(), credentials.zookeeper());
    let answer = async {
        let mut mirror = Mirror::new(&session);
        let mut tries_left = if request.is_repeatable() { MAX_TRIES } else { 1 };
        loop {
            let (leader, mut nimbus) = connect(&mut mirror, config, credentials).await?;
            let exchanged = tokio::select! {
                biased;
                exchanged = exchange(&mut nimbus, request, program) => exchanged,
                // The connection to a host that is lost just stays silent.
                lost = replacement_of(&leader, &mut mirror) => Err(lost),
            };
            tries_left -= 1;
            match exchanged {
                Ok(answer) => return answer,
                Err(lost) if lost.kind() != ErrorKind::Unavailable => return Err(lost),
                Err(_) if tries_left > 0 => {}
                Err(lost) => {
                    return Err(lost).context("nimbus did not answer, and may have done it");
                }
            }
        }
    };
    let answer = answer.await;
    session.close().await;
    answer
}

/// Waits out a change of leaders.
async fn connect(
    mirror: &mut Mirror<'_>,
    config: &Config,
    credentials: &Credentials,
) -> Result<(LeaderRecord, Connection)> {
    let deadline = Instant::now() + 2 * config.session_timeout();
    loop {
        let attempt = async {
            let leader =
                leader(mirror).await?.ok_or_else(|| Error::unavailable("no nimbus is running"))?;
            let connection = Connection::open(&leader.address, rpc::NIMBUS, credentials).await;
            Ok::<_, Error>((leader, connection.context("nimbus")?))
        };
        match attempt.await {
            Err(error) if error.kind() == ErrorKind::Unavailable && Instant::now() < deadline => {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            connected => return connected,
        }
    }
}

async fn leader(mirror: &mut Mirror<'_>) -> Result<Option<LeaderRecord>> {
    mirror.link().await?.record(LEADER).await
}

async fn replacement_of(called: &LeaderRecord, mirror: &mut Mirror<'_>) -> Error {
    loop {
        let round = leader(mirror).await;
        if round.as_ref().is_ok_and(|leader| leader.as_ref() != Some(called)) {
            return Error::unavailable("it no longer leads");
        }
        if let Err(error) = mirror.next_round(round.map(drop)).await {
            return error;
        }
    }
}

/// The outer error is the connection's, and the inner one is nimbus's answer.
async fn exchange<T: DeserializeOwned>(
    nimbus: &mut Connection,
    request: &Request,
    program: Option<&[u8]>,
) -> Result<Result<T>> {
    nimbus.send(request).await?;
    if let Some(program) = program {
        match nimbus.receive().await? {
            Ok(true) => {
                for piece in program.chunks(PIECE_BYTES) {
                    nimbus.write(piece).await?;
                }
            }
            Ok(false) => {}
            Err(refusal) => return Ok(Err(refusal)),
        }
    }
    nimbus.receive().await
}
