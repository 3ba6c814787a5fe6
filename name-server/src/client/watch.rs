//! Watches that resume by themselves.

use std::collections::VecDeque;

use naming_core::service::{Command, Event};
use naming_core::{Name, Revision, ToName};
use protocol_core::Input;
use tokio::sync::mpsc;

use super::{Client, full};
use crate::{Address, Commit, Error};

/// The changes in a subtree of one zone: every commit, once and in order. It outlasts lost
/// connections and failovers, and ends when it is dropped.
#[derive(Debug)]
pub struct Watch {
    client: Client,
    name: Name,
    /// Up to where the node has reported.
    reported: Option<Revision>,
    unread: VecDeque<Commit>,
    has_delegations: bool,
    subscription: Option<Subscription>,
}

#[derive(Debug)]
struct Subscription {
    client: Client,
    id: u64,
    events: mpsc::Receiver<Event<Address>>,
}

impl Client {
    /// Watches the subtree at `name`, which need not be bound, from a revision or from now.
    ///
    /// # Errors
    ///
    /// If the watch cannot start, as for [`Watch::next`] or because no server is available.
    pub async fn watch(&self, name: impl ToName, after: Option<Revision>) -> Result<Watch, Error> {
        let mut watch = Watch {
            client: self.clone(),
            name: full(name)?,
            reported: after,
            unread: VecDeque::new(),
            has_delegations: false,
            subscription: None,
        };
        if watch.receive().await? {
            Ok(watch)
        } else {
            Err(self.explain(naming_core::service::Error::Unavailable))
        }
    }
}

impl Watch {
    /// Waits for the next commit, for as long as it takes. Nothing is lost if the wait is cancelled.
    ///
    /// # Errors
    ///
    /// [`StartAgain`](naming_core::Error::StartAgain) wherever there would be a gap: read the subtree
    /// anew then, and start another watch. Also if the token no longer allows the watch.
    pub async fn next(&mut self) -> Result<Commit, Error> {
        loop {
            if let Some(commit) = self.unread.pop_front() {
                return Ok(commit);
            }
            self.receive().await?;
        }
    }

    /// From where a new watch would go on with the commit that [`next`](Self::next) gives next.
    pub fn revision(&self) -> Revision {
        self.unread.front().map(|commit| commit.previous).or(self.reported).unwrap_or_default()
    }

    /// Whether parts of the subtree are delegated. Each of those needs a watch of its own.
    pub fn has_delegations(&self) -> bool {
        self.has_delegations
    }

    /// Takes in one event, and says whether a server is in touch.
    async fn receive(&mut self) -> Result<bool, Error> {
        loop {
            let subscription = match &mut self.subscription {
                Some(subscription) => subscription,
                empty => {
                    empty.insert(Subscription::new(&self.client, &self.name, self.reported).await?)
                }
            };
            match subscription.events.recv().await {
                Some(Event::Changed { changes, .. }) => {
                    (self.name, self.reported) = (changes.name, Some(changes.revision));
                    self.has_delegations = changes.has_delegations;
                    self.unread.extend(changes.commits);
                    return Ok(true);
                }
                Some(Event::WatchEnded { error, .. }) => {
                    self.subscription = None;
                    return Err(error.into());
                }
                Some(_) => return Ok(false),
                None => self.subscription = None,
            }
        }
    }
}

impl Subscription {
    async fn new(client: &Client, name: &Name, after: Option<Revision>) -> Result<Self, Error> {
        let mut hosted = client.agent.host.lock().await;
        let (id, events) = hosted.surroundings.owner.expect_news();
        let subscription = Self { client: client.clone(), id, events };
        let command = Command::watch(id, name.clone(), after);
        hosted.feed(Input::Command(command.with_credential(client.agent.credential.clone())))?;
        Ok(subscription)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (host, id) = (self.client.agent.host.clone(), self.id);
        self.client.agent.runtime.spawn(async move {
            let mut hosted = host.lock().await;
            hosted.surroundings.owner.forget(id);
            hosted.offer(Input::Command(Command::cancel(id)));
        });
    }
}
