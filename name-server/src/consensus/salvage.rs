//! The names in a data directory, without its group.

use std::collections::BTreeSet;
use std::path::Path;

use name_model::{Address, CASE, Record};
use naming_core::service::{Config, Node, Zone};
use naming_core::{Directory, Name};
use protocol_net::ServerAddress;
use protocol_net::endpoint::Peer;
use redb::ReadableTable;

use super::raft;
use crate::error::StoreError;
use crate::storage::{DbError, LOG, Store, decode};

/// Reads the zone in the data directory of a stopped server, as
/// [`Client::export`](crate::Client::export) would give it. It blocks.
///
/// This is for a group that has lost members for good. The copy may lack the last acknowledged
/// updates, and may have some that were never acknowledged.
///
/// # Errors
///
/// If the directory is in use or damaged.
pub fn salvage(data: impl AsRef<Path>) -> Result<Vec<Record>, StoreError> {
    let (store, identity) = Store::inspect(data.as_ref())?;
    let directory = match identity.symmetric {
        Some((me, group)) => symmetric(&store, &identity.zone, me, group)?,
        None => raft::salvage(&store, &identity.zone)?,
    };
    Ok(directory.records().filter(|record| record.name.is_within(&identity.zone, CASE)).collect())
}

fn symmetric(
    store: &Store,
    top: &Name,
    me: ServerAddress,
    group: BTreeSet<ServerAddress>,
) -> Result<Directory<Address>, StoreError> {
    store.log.read(|stored| {
        let log = stored.open_table(LOG)?;
        let records: Vec<_> =
            log.iter()?.map(|row| decode(row?.1.value())).collect::<Result<_, _>>()?;
        let (id, mut config) = (|server| Peer::server(server).id(), Config::default());
        config.case = CASE;
        let zone = Zone::new(top, group.into_iter().map(id)).map_err(DbError::content)?;
        let node =
            Node::server(id(me), config, [zone.symmetric()], &records).map_err(DbError::content)?;
        Ok(node.directory(top).expect("the node was made with this zone").clone())
    })
}
