//! Nimbus, which takes submissions and decides where workers run.
//!
//! It stands by until it wins the `election`. As `leader` it reads the `world` from ZooKeeper whenever
//! that changes, and writes back what `steering` decides. `operations` and `deploy` answer users.
//! It keeps nothing but what is in ZooKeeper and in its `uploads`.

mod claims;
mod deploy;
mod election;
mod home;
mod leader;
mod operations;
mod steering;
mod survey;
mod uploads;
mod world;

use std::convert::Infallible;

use crate::config::system_host_name;
use crate::error::Result;
use crate::records::LeaderRecord;
use crate::runtime::{self, Lifetime};
use crate::security::Credentials;
use crate::zookeeper::{Mirror, Session};
use crate::{Config, rpc};
use leader::Leader;
use uploads::Uploads;

struct Nimbus {
    config: Config,
    credentials: Credentials,
    session: Session,
    uploads: Uploads,
}

/// Runs nimbus in this process, as the leader or as a standby.
///
/// # Errors
/// When its key, storage or port cannot be used. An outage of ZooKeeper is waited out.
pub fn run_nimbus(config: Config, lifetime: Lifetime) -> Result<()> {
    runtime::start_log();
    let credentials = Credentials::load(&config.credentials)?;
    let session = Session::of_daemon(&config, credentials.zookeeper());
    let nimbus =
        Nimbus { uploads: Uploads::open(&config.nimbus.storage)?, config, credentials, session };
    runtime::block_on(async {
        let ended = tokio::select! {
            Err(error) = nimbus.serve() => Err(error),
            () = runtime::termination()? => Ok(()),
            () = lifetime.cut() => Ok(()),
        };
        nimbus.session.close().await;
        ended
    })
}

impl Nimbus {
    async fn serve(&self) -> Result<Infallible> {
        let Self { config, credentials, session, uploads } = self;
        let (mut port, address) =
            rpc::listen(config, config.nimbus.port, rpc::NIMBUS, credentials).await?;
        let me = LeaderRecord { host: system_host_name(), address, pid: std::process::id() };
        // One mirror serves both, so that a standby knows how long its connection has held.
        let mut mirror = Mirror::new(session);
        loop {
            let term = election::win(&mut mirror, session, credentials, &me, &uploads.id).await?;
            tracing::info!("leading, at {}", me.address);
            Leader::lead(self, term, &mut mirror, &mut port).await?;
            tracing::warn!("no longer leading");
        }
    }
}
