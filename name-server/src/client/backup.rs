//! Whole subtrees, out and in.

use std::collections::BTreeMap;

use bytes::Bytes;
use naming_core::service::Error::TooLarge;
use naming_core::{Change, Name, ToName};
use protocol_net::open::CallError;

use super::admin::LONG_WAIT;
use super::{Client, full, unexpected};
use crate::wire::{Order, Reply, Upload, encode};
use crate::{CASE, Error, Record, ServerAddress, Update};

const PART_BYTES: usize = 1 << 20;
const EXPORT_TRIES: usize = 3;

impl Client {
    /// The entry at `context` and all below it in its zone, as they were at one moment, although
    /// updates go on. A delegation is given as such, without what its servers hold.
    ///
    /// # Errors
    ///
    /// As for [`search`](Self::search), or if the server fails in between.
    pub async fn export(&self, context: impl ToName) -> Result<Vec<Record>, Error> {
        let (server, context) = self.locate(&full(context)?).await?;
        for _ in 1..EXPORT_TRIES {
            match self.mirror(&server, &context).await {
                Err(Error::Refused(naming_core::Error::StartAgain) | Error::Service(TooLarge)) => {}
                outcome => return outcome,
            }
        }
        self.mirror(&server, &context).await
    }

    /// Applies an update that may be larger than a message, whole or not at all, in the zone that
    /// holds `context`. Its names must lead through no alias into another zone.
    ///
    /// # Errors
    ///
    /// As for [`update`](Self::update), but it is not tried again at another server.
    pub async fn import(&self, context: impl ToName, update: Update) -> Result<(), Error> {
        let (server, _) = self.locate(&full(context)?).await?;
        let bytes = Bytes::from(encode(&{ update }));
        let (number, size) =
            (self.agent.host.lock().await.surroundings.owner.next_id(), bytes.len());
        for offset in (0..size).step_by(PART_BYTES) {
            let end = size.min(offset + PART_BYTES);
            let order =
                Order::Import(Upload { number, size, offset, bytes: bytes.slice(offset..end) });
            match self.call(&server, order, LONG_WAIT).await {
                Ok(reply) => drop(reply?),
                Err(CallError::Lost) if end == size => return Err(Error::OutcomeUnknown),
                Err(error) => return Err(Error::of_call(&server, &error)),
            }
        }
        Ok(())
    }

    /// Each page comes with the changes since the one before, which bring the earlier pages up to it.
    async fn mirror(&self, server: &ServerAddress, context: &Name) -> Result<Vec<Record>, Error> {
        let (mut records, mut since, mut cursor) = (BTreeMap::new(), None, None);
        loop {
            let order = Order::Export { context: context.clone(), since, cursor: cursor.clone() };
            let Reply::Export(news, page) = self.inquire(server, order).await? else {
                return Err(unexpected());
            };
            since = Some(news.revision);
            for change in news.commits.into_iter().flat_map(|commit| commit.changes) {
                let key = change.name().sort_key(CASE);
                match change {
                    Change::Put(record) => drop(records.insert(key, record)),
                    Change::Renewed(_, end) => {
                        records
                            .entry(key)
                            .and_modify(|record: &mut Record| record.expires = Some(end));
                    }
                    _ => drop(records.remove(&key)),
                }
            }
            let Some(page) = page else { continue };
            records.extend(page.entries.into_iter().map(|it| (it.name.sort_key(CASE), it)));
            cursor = page.next;
            if cursor.is_none() {
                return Ok(records.into_values().collect());
            }
        }
    }
}
