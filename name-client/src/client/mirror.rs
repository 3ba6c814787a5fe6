//! A local copy of a subtree, which a background task keeps up to date.

use std::fmt;
use std::sync::Arc;

use naming_core::Error::StartAgain;
use naming_core::{Directory, Name, ToName};
use tokio::sync::watch;
use tokio::time::sleep;

use super::admin::RETRY_DELAY;
use super::export::Pages;
use super::{Client, Watch, WatchEvent, absolute};
use crate::{Address, Error};

/// A local copy of a subtree of one zone. It follows every commit, across failovers, and reads the
/// subtree again whenever its watch must start again. It stops when its last clone is dropped.
#[derive(Clone)]
pub struct Mirror(watch::Receiver<State>);

struct State {
    directory: Arc<Directory<Address>>,
    is_stalled: bool,
    /// Why it has stopped for good.
    error: Option<Error>,
}

impl Client {
    /// Reads the subtree at `name`, which need not be bound, and keeps the copy up to date.
    ///
    /// # Errors
    ///
    /// As for [`export`](Self::export) and [`watch`](Self::watch).
    pub async fn mirror(&self, name: impl ToName) -> Result<Mirror, Error> {
        let (client, name) = (self.clone(), absolute(name)?);
        let (directory, watch) = client.load(&name).await?;
        let (state, mirror) = watch::channel(State { directory, is_stalled: false, error: None });
        self.agent.runtime.spawn(async move {
            tokio::select! {
                biased;
                () = state.closed() => {}
                error = client.follow(&name, watch, &state) => {
                    state.send_modify(|it| (it.is_stalled, it.error) = (true, Some(error)));
                }
            }
        });
        Ok(Mirror(mirror))
    }

    async fn load(&self, name: &Name) -> Result<(Arc<Directory<Address>>, Watch), Error> {
        let deadline = tokio::time::Instant::now().checked_add(self.agent.config.timeout);
        loop {
            // A name that is not bound has no export, and so no revision. This watch is older.
            let earlier = self.watch(name, None).await?;
            let (server, _) = self.locate(name).await?;
            let loaded = match Pages::new(self, &server, earlier.name()).into_directory().await {
                Ok((directory, Some(revision))) => {
                    self.watch(name, Some(revision)).await.map(|it| (directory, it))
                }
                outcome => outcome.map(|(directory, _)| (directory, earlier)),
            };
            match loaded {
                Err(Error::Refused(StartAgain))
                    if deadline.is_none_or(|it| tokio::time::Instant::now() < it) =>
                {
                    sleep(RETRY_DELAY).await;
                }
                outcome => return outcome.map(|(directory, watch)| (Arc::new(directory), watch)),
            }
        }
    }

    /// Returns only with an error that trying again cannot mend.
    async fn follow(&self, name: &Name, mut watch: Watch, state: &watch::Sender<State>) -> Error {
        loop {
            let mut is_whole = true;
            match watch.next_event().await {
                Ok(WatchEvent::Commit(commit)) => state.send_modify(|it| {
                    is_whole = Arc::make_mut(&mut it.directory).follow(&commit).is_ok();
                }),
                Ok(event) => state.send_modify(|it| it.is_stalled = event == WatchEvent::Stalled),
                Err(Error::Refused(StartAgain)) => is_whole = false,
                Err(error) => return error,
            }
            while !is_whole {
                match self.load(name).await {
                    Ok((directory, new)) => {
                        state.send_replace(State { directory, is_stalled: false, error: None });
                        (watch, is_whole) = (new, true);
                    }
                    Err(Error::Unavailable(_) | Error::Refused(StartAgain)) => {
                        state.send_if_modified(|it| !std::mem::replace(&mut it.is_stalled, true));
                        sleep(RETRY_DELAY).await;
                    }
                    Err(error) => return error,
                }
            }
        }
    }
}

impl Mirror {
    /// The copy as it is now, under full names. It is the subtree as it was at its
    /// [revision](Directory::revision), and empty contexts that lead there. Later commits do not show
    /// in it. As a [`ReadDirectory`](naming_core::ReadDirectory), it can serve a gateway.
    pub fn directory(&self) -> Arc<Directory<Address>> {
        Arc::clone(&self.0.borrow().directory)
    }

    /// Whether it reaches no server, so that the copy may be out of date.
    pub fn is_stalled(&self) -> bool {
        self.0.borrow().is_stalled
    }

    /// Waits until the copy has changed since the last call, or has become stalled or live again. It
    /// is cancel safe.
    ///
    /// # Errors
    ///
    /// If the mirror has stopped for good, as when its token is revoked.
    pub async fn changed(&mut self) -> Result<(), Error> {
        let has_stopped = self.0.changed().await.is_err();
        let error = self.0.borrow().error.clone();
        error.or(has_stopped.then(|| Error::Unavailable(Vec::new()))).map_or(Ok(()), Err)
    }
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mirror")
            .field("revision", &self.directory().revision())
            .finish_non_exhaustive()
    }
}
