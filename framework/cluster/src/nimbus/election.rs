//! Becoming the leader, and writing in a way that only the leader can.

use zookeeper_client::{
    self as zk, Acl, Acls, CheckWriteError, CheckWriter, CreateMode, Permission,
};

use super::world::World;
use crate::error::{Error, Result, from_zookeeper};
use crate::records::{Drained, LeaderRecord, TopologyRecord};
use crate::security::Credentials;
use crate::zookeeper::{self, EPOCH, LEADER, Link, Mirror, Session, encode, grant};

/// One spell as leader. Each of its writes checks that no other has begun.
pub(super) struct Term<'a> {
    session: &'a Session,
    credentials: &'a Credentials,
    epoch: i32,
}

/// Waits as a standby, until this nimbus leads.
pub(super) async fn win<'a>(
    mirror: &mut Mirror<'_>,
    session: &'a Session,
    credentials: &'a Credentials,
    me: &LeaderRecord,
    storage_id: &str,
) -> Result<Term<'a>> {
    loop {
        let round = async { stand(mirror.link().await?, session.own_acl(), me, storage_id).await };
        match round.await {
            Ok(Some(epoch)) => return Ok(Term { session, credentials, epoch }),
            round => mirror.next_round(round.map(drop)).await?,
        }
    }
}

async fn stand(
    link: &mut Link,
    acl: Acl,
    me: &LeaderRecord,
    storage_id: &str,
) -> Result<Option<i32>> {
    let leader: Option<LeaderRecord> = link.record(LEADER).await?;
    let (used_storage, epoch) = link.node(EPOCH).await?.cloned().ok_or_else(deposed)?;
    if used_storage != storage_id.as_bytes() {
        let topologies = World::read(link).await?.topologies;
        if leader.is_some() || topologies.values().any(|known| !known.record.has_ended()) {
            return Err(Error::invalid(
                "this cluster's programs are in another nimbus's storage; standbys must share `storage`",
            ));
        }
    }
    // This process holds the port, so a leader at the same one is an earlier session or life of its own.
    if let Some(leader) =
        leader.as_ref().filter(|it| (&it.host, &it.address) != (&me.host, &me.address))
    {
        tracing::info!("standing by; {} leads", leader.address);
        return Ok(None);
    }
    let (acl, record) = ([acl], encode(me)?);
    let mut writes = link.client.new_multi_writer();
    let mut plan = || {
        writes.add_set_data(EPOCH, storage_id.as_bytes(), Some(epoch.version))?;
        leader.iter().try_for_each(|_| writes.add_delete(LEADER, None))?;
        writes.add_create(LEADER, &record, &CreateMode::Ephemeral.with_acls(Acls::new(&acl)))
    };
    plan().map_err(from_zookeeper)?;
    writes.commit().await.map_err(from_zookeeper)?;
    Ok(Some(epoch.version + 1))
}

fn deposed() -> Error {
    Error::unavailable("this nimbus no longer leads")
}

impl Term<'_> {
    pub(super) async fn is_over(&self, link: &mut Link) -> Result<bool> {
        let owner = link.node(LEADER).await?.map(|(_, stat)| stat.ephemeral_owner);
        let epoch = link.node(EPOCH).await?.map(|(_, stat)| stat.version);
        Ok(owner != Some(link.client.session_id().0) || epoch != Some(self.epoch))
    }

    /// Makes all of the writes or none. It returns false when a version did not match.
    async fn write(
        &self,
        plan: impl FnOnce(&mut CheckWriter<'_>) -> Result<(), zk::Error>,
    ) -> Result<bool> {
        let client = self.session.client().await?;
        let mut writes =
            client.new_check_writer(EPOCH, Some(self.epoch)).map_err(from_zookeeper)?;
        plan(&mut writes).map_err(from_zookeeper)?;
        match writes.commit().await {
            Ok(_) => Ok(true),
            Err(CheckWriteError::CheckFailed { .. }) => Err(deposed()),
            Err(CheckWriteError::OperationFailed { source: zk::Error::BadVersion, .. }) => {
                Ok(false)
            }
            Err(error) => Err(from_zookeeper(error)),
        }
    }

    /// Fails unless this nimbus still leads.
    pub(super) async fn confirm(&self) -> Result<()> {
        self.write(|_| Ok(())).await.map(drop)
    }

    pub(super) async fn replace(&self, record: &TopologyRecord, version: i32) -> Result<bool> {
        let (path, bytes) = (zookeeper::topology(&record.name), encode(record)?);
        self.write(|writes| writes.add_set_data(&path, &bytes, Some(version))).await
    }

    /// Records a submission, over any ended topology of the same name. The state folder then says
    /// which checkpoint is the latest, because it may be another folder, or have been run locally.
    pub(super) async fn submit(&self, record: &TopologyRecord, over: Option<i32>) -> Result<bool> {
        let (name, bytes) = (&record.name, encode(record)?);
        let workers = self.credentials.for_topology(name).zookeeper().acl_id();
        let plan = |writes: &mut CheckWriter<'_>| {
            if over.is_some() {
                writes.add_set_data(&zookeeper::topology(name), &bytes, over)?;
                return writes.add_set_data(&zookeeper::pointer(name), &[], None);
            }
            let nodes = [
                (zookeeper::topology(name), &bytes[..], Permission::NONE),
                (zookeeper::pointer(name), &[], Permission::WRITE),
                (zookeeper::ledger(name), &[], Permission::WRITE),
                (zookeeper::workers(name), &[], Permission::CREATE | Permission::DELETE),
            ];
            nodes.into_iter().try_for_each(|(path, bytes, permission)| {
                let acl = [self.session.own_acl(), grant(Permission::READ | permission, &workers)];
                writes.add_create(&path, bytes, &CreateMode::Persistent.with_acls(Acls::new(&acl)))
            })
        };
        self.write(plan).await
    }

    pub(super) async fn forget(&self, name: &str) -> Result<()> {
        let (client, workers) = (self.session.client().await?, zookeeper::workers(name));
        let left = client.list_children(&workers).await.map_err(from_zookeeper)?;
        let mut paths: Vec<_> = left.iter().map(|worker| format!("{workers}/{worker}")).collect();
        paths.extend(
            [zookeeper::workers, zookeeper::pointer, zookeeper::ledger, zookeeper::topology]
                .map(|path| path(name)),
        );
        self.write(|writes| paths.iter().try_for_each(|path| writes.add_delete(path, None)))
            .await
            .map(drop)
    }

    pub(super) async fn set_drained(&self, drained: &Drained) -> Result<()> {
        let bytes = encode(drained)?;
        self.write(|writes| writes.add_set_data(zookeeper::DRAINED, &bytes, None)).await.map(drop)
    }
}
