//! Keeping a process's own ephemeral node true, through changes, restarts and expired sessions.

use std::convert::Infallible;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use zookeeper_client::{Acl, Acls, CreateMode};

use super::{Mirror, Session, decode, encode};
use crate::error::{Result, from_zookeeper};

/// Keeps the node at `path` equal to the latest of `records`, for ever.
///
/// A node of another session is replaced at once if `may_replace` agrees, because it is usually this
/// process's own earlier one, or that of the process that it succeeds.
pub(crate) async fn announce<T: Serialize + DeserializeOwned>(
    session: &Session,
    path: &str,
    acl: &[Acl],
    mut records: watch::Receiver<T>,
    may_replace: impl Fn(&T) -> Result<()>,
) -> Result<Infallible> {
    let options = CreateMode::Ephemeral.with_acls(Acls::new(acl));
    let mut mirror = Mirror::new(session);
    loop {
        let round = async {
            let link = mirror.link().await?;
            let client = link.client.clone();
            let found = link.node(path).await?;
            let wanted = encode(&*records.borrow_and_update())?;
            let mut writes = client.new_multi_writer();
            let planned = match found {
                None => writes.add_create(path, &wanted, &options),
                Some((bytes, stat)) if stat.ephemeral_owner != client.session_id().0 => {
                    decode(path, bytes)?.iter().try_for_each(&may_replace)?;
                    let deleted = writes.add_delete(path, Some(stat.version));
                    deleted.and_then(|()| writes.add_create(path, &wanted, &options))
                }
                Some((bytes, _)) if *bytes == wanted => return Ok(()),
                Some(_) => writes.add_set_data(path, &wanted, None),
            };
            planned.map_err(from_zookeeper)?;
            writes.commit().await.map(drop).map_err(from_zookeeper)
        };
        let round = round.await;
        tokio::select! {
            biased;
            next = mirror.next_round(round) => next?,
            Ok(()) = records.changed() => {}
        }
    }
}
