//! Exports and backups of whole subtrees. A server reads them from a snapshot, page by page.

use std::time::Duration;

use name_model::CASE;
use naming_core::{Cursor, Directory, Name, Revision, ToName};
use tokio::time::{Instant, sleep};

use super::admin::RETRY_DELAY;
use super::{Client, Consistency, absolute, unexpected_reply};
use crate::wire::{ClientCall, Reply};
use crate::{Address, Error, Record, Role, ServerAddress, Update};

const EXPORT_TRIES: usize = 3;

/// A server holds few snapshots at a time, so an export may have to wait for others to end.
const TIME_TO_BEGIN: Duration = Duration::from_mins(1);

/// The pages of one export.
pub(super) struct Pages<'a> {
    client: &'a Client,
    server: &'a ServerAddress,
    context: &'a Name,
    /// The snapshot's revision, and where the next page starts if there is one.
    progress: Option<(Revision, Option<Cursor>)>,
}

/// An export, with a list of what it lacks to be a complete backup of its context.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Backup {
    /// The entries, as [`Client::export`] returns them.
    pub records: Vec<Record>,
    /// What the export lacks, as phrases to show to the user. It is empty for a complete backup.
    pub missing: Vec<String>,
}

impl Client {
    /// A consistent snapshot of the entry at `context` and all below it in its zone. Updates are
    /// not blocked meanwhile. A delegation is exported as one entry, without the zone that it leads
    /// to.
    ///
    /// It has only what the token may read. [`backup`](Self::backup) also says what that leaves out.
    ///
    /// # Errors
    ///
    /// As for [`search`](Self::search), or if the server fails during the export.
    /// [`Error::OutOfTouch`] in a symmetric group, unless the client is [`stale`](Self::stale).
    pub async fn export(&self, context: impl ToName) -> Result<Vec<Record>, Error> {
        let (server, context) = self.locate(&absolute(context)?).await?;
        self.export_from(&server, &context).await
    }

    /// An [`export`](Self::export), for [`jsonl::write_backup`](crate::jsonl::write_backup).
    ///
    /// # Errors
    ///
    /// As for [`export`](Self::export).
    pub async fn backup(&self, context: impl ToName) -> Result<Backup, Error> {
        let (server, context) = self.locate(&absolute(context)?).await?;
        let (records, mut missing) = (self.export_from(&server, &context).await?, Vec::new());
        let status = self.status_at(&server).await?;
        if status.zone.is_within(&context, CASE) {
            match self.query(&server, ClientCall::Delegations).await {
                Err(Error::Refused(naming_core::Error::Denied { .. })) => missing.push(
                    "the revocations and publications, which only an administrator's export has"
                        .into(),
                ),
                outcome => drop(outcome?),
            }
        }
        if self.consistency == Consistency::Stale && status.role == Role::Symmetric {
            missing.push(format!("any writes that had not reached {server}"));
        }
        Ok(Backup { records, missing })
    }

    async fn export_from(
        &self,
        server: &ServerAddress,
        context: &Name,
    ) -> Result<Vec<Record>, Error> {
        if self.consistency != Consistency::Stale {
            self.await_peers(server).await?;
        }
        for _ in 1..EXPORT_TRIES {
            match self.export_once(server, context).await {
                Err(Error::Refused(naming_core::Error::StartAgain)) => {}
                outcome => return outcome,
            }
        }
        self.export_once(server, context).await
    }

    /// If `server` is in a symmetric group, waits until it has every write that its peers had at
    /// the start of this call.
    pub(super) async fn await_peers(&self, server: &ServerAddress) -> Result<(), Error> {
        let start = Instant::now();
        loop {
            let (waited, status) = (start.elapsed(), self.status_at(server).await?);
            if status.role != Role::Symmetric || status.lag.is_some_and(|lag| lag <= waited) {
                return Ok(());
            } else if waited > self.agent.config.timeout {
                return Err(Error::OutOfTouch(server.clone()));
            }
            sleep(RETRY_DELAY).await;
        }
    }

    async fn export_once(
        &self,
        server: &ServerAddress,
        context: &Name,
    ) -> Result<Vec<Record>, Error> {
        let (mut pages, mut records) = (Pages::new(self, server, context), Vec::new());
        while let Some(page) = pages.next().await? {
            records.extend(page);
        }
        Ok(records)
    }
}

impl<'a> Pages<'a> {
    pub(super) fn new(client: &'a Client, server: &'a ServerAddress, context: &'a Name) -> Self {
        Self { client, server, context, progress: None }
    }

    /// Like [`next`](Self::next), but a context that is not bound has no pages.
    pub(super) async fn next_if_bound(&mut self) -> Result<Option<Vec<Record>>, Error> {
        self.next().await.or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })
    }

    /// All entries, below empty contexts that lead to them. If there are any, also their revision.
    pub(super) async fn into_directory(
        mut self,
    ) -> Result<(Directory<Address>, Option<Revision>), Error> {
        let mut directory = directory_above(self.context)?;
        while let Some(page) = self.next_if_bound().await? {
            directory = directory.restore(self.revision().unwrap_or_default(), page)?;
        }
        Ok((directory, self.revision()))
    }

    fn revision(&self) -> Option<Revision> {
        self.progress.as_ref().map(|(revision, _)| *revision)
    }

    async fn next(&mut self) -> Result<Option<Vec<Record>>, Error> {
        let resume = match self.progress.clone() {
            Some((_, None)) => return Ok(None),
            progress => progress.and_then(|(revision, cursor)| Some((revision, cursor?))),
        };
        let start = Instant::now();
        let (revision, page) = loop {
            let call = ClientCall::Export { context: self.context.clone(), resume: resume.clone() };
            match self.client.query(self.server, call).await {
                Ok(Reply::Export(revision, page)) => break (revision, page),
                Ok(_) => return Err(unexpected_reply()),
                Err(Error::Refused(naming_core::Error::StartAgain))
                    if resume.is_none() && start.elapsed() < TIME_TO_BEGIN =>
                {
                    sleep(5 * RETRY_DELAY).await;
                }
                Err(error) => return Err(error),
            }
        };
        // The server follows an alias that has taken the context's place.
        if page.entries.first().is_some_and(|it| !it.name.is_within(self.context, CASE)) {
            return Err(naming_core::Error::NotAContext { at: self.context.clone() }.into());
        }
        self.progress = Some((revision, page.next));
        Ok(Some(page.entries))
    }
}

/// A directory with just the contexts above `name`, and little history.
pub(super) fn directory_above(name: &Name) -> Result<Directory<Address>, Error> {
    let mut directory = Directory::with_top(Name::root(), CASE)?;
    directory.keep_history(1);
    let parents = Update::new().create_context_all(name.parent().unwrap_or(Name::root()))?;
    directory.apply(Duration::ZERO, &parents)?;
    Ok(directory)
}
