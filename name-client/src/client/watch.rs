//! Watches, which resume by themselves after a lost connection or a failover.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use naming_core::service::{Command, Event};
use naming_core::{Name, Revision, ToName};
use protocol_core::Input;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tracing::warn;

use super::{Client, absolute};
use crate::{Address, Commit, Error};

/// The changes in a subtree of one zone: every commit, once and in order. It outlasts lost
/// connections and failovers, and ends when it is dropped.
///
/// As a [`Stream`], it gives what [`next`](Self::next) gives, and ends after the first error.
/// That method hides `StreamExt::next`, so use `TryStreamExt::try_next` to see the end.
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Watch {
    client: Client,
    name: Name,
    /// The revision up to which commits have arrived.
    received: Option<Revision>,
    unread: VecDeque<Commit>,
    has_delegations: bool,
    is_stalled: bool,
    /// What [`next_event`](Self::next_event) has last said of that.
    was_stalled: bool,
    state: State,
    has_stream_ended: bool,
}

/// What happens to a [`Watch`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum WatchEvent {
    /// The next commit.
    Commit(Commit),
    /// No server has answered for the client's timeout. The watch keeps trying, and misses nothing.
    Stalled,
    /// A server answers again.
    Resumed,
}

enum State {
    Unsubscribed,
    /// Subscribing runs as a task. A plain future would keep its place in the queue for the node's
    /// lock, and so block all other requests whenever the watch is not polled.
    Subscribing(JoinHandle<Result<Subscription, Error>>),
    Subscribed(Subscription),
}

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
            name: absolute(name)?,
            received: after,
            unread: VecDeque::new(),
            has_delegations: false,
            is_stalled: false,
            was_stalled: false,
            state: State::Unsubscribed,
            has_stream_ended: false,
        };
        poll_fn(|context| watch.poll_node(context)).await?;
        if watch.is_stalled {
            return Err(self.with_causes(naming_core::service::Error::Unavailable));
        }
        Ok(watch)
    }
}

impl Watch {
    /// Waits for the next commit, for as long as it takes. It is cancel safe: no commit is lost if
    /// the future is dropped. It logs a warning if the watch stalls meanwhile.
    ///
    /// # Errors
    ///
    /// [`StartAgain`](naming_core::Error::StartAgain) if commits would be missed. Read the subtree
    /// again, and start a new watch. Also if the token no longer allows the watch.
    pub async fn next(&mut self) -> Result<Commit, Error> {
        poll_fn(|context| self.poll_commit(context)).await
    }

    /// Like [`next`](Self::next), but also returns when the watch stalls or resumes.
    ///
    /// # Errors
    ///
    /// As for [`next`](Self::next).
    pub async fn next_event(&mut self) -> Result<WatchEvent, Error> {
        poll_fn(|context| self.poll_event(context)).await
    }

    /// Whether it reached no server when it was last polled.
    pub fn is_stalled(&self) -> bool {
        self.is_stalled
    }

    /// The full name of the subtree, without aliases.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The revision to resume from. A watch that starts after it gets the commit that
    /// [`next`](Self::next) would return now.
    pub fn revision(&self) -> Revision {
        self.unread.front().map(|commit| commit.previous).or(self.received).unwrap_or_default()
    }

    /// Whether parts of the subtree are delegated. Each of those needs a watch of its own.
    pub fn has_delegations(&self) -> bool {
        self.has_delegations
    }

    fn poll_commit(&mut self, context: &mut Context<'_>) -> Poll<Result<Commit, Error>> {
        loop {
            match ready!(self.poll_event(context))? {
                WatchEvent::Commit(commit) => return Poll::Ready(Ok(commit)),
                WatchEvent::Stalled => warn!(name = %self.name, "a watch reaches no server"),
                WatchEvent::Resumed => {}
            }
        }
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Result<WatchEvent, Error>> {
        loop {
            if std::mem::replace(&mut self.was_stalled, self.is_stalled) != self.is_stalled {
                return Poll::Ready(Ok(if self.is_stalled {
                    WatchEvent::Stalled
                } else {
                    WatchEvent::Resumed
                }));
            }
            if let Some(commit) = self.unread.pop_front() {
                return Poll::Ready(Ok(WatchEvent::Commit(commit)));
            }
            ready!(self.poll_node(context))?;
        }
    }

    /// Handles one event of the node, and subscribes first if need be.
    fn poll_node(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        loop {
            match &mut self.state {
                State::Unsubscribed => {
                    let start =
                        Subscription::new(self.client.clone(), self.name.clone(), self.received);
                    self.state = State::Subscribing(self.client.agent.runtime.spawn(start));
                }
                State::Subscribing(task) => {
                    let started = ready!(Pin::new(task).poll(context));
                    self.state = State::Unsubscribed;
                    let stopped = Err(Error::Unavailable(Vec::new()));
                    self.state = State::Subscribed(started.unwrap_or(stopped)?);
                }
                State::Subscribed(it) => match ready!(it.events.poll_recv(context)) {
                    Some(Event::Changed { changes, .. }) => {
                        (self.name, self.received) = (changes.name, Some(changes.revision));
                        self.has_delegations = changes.has_delegations;
                        self.unread.extend(changes.commits);
                        self.is_stalled = false;
                        return Poll::Ready(Ok(()));
                    }
                    Some(Event::WatchEnded { error, .. }) => {
                        self.state = State::Unsubscribed;
                        return Poll::Ready(Err(error.into()));
                    }
                    Some(_) => {
                        self.is_stalled = true;
                        return Poll::Ready(Ok(()));
                    }
                    None => self.state = State::Unsubscribed,
                },
            }
        }
    }
}

impl Stream for Watch {
    type Item = Result<Commit, Error>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.has_stream_ended {
            return Poll::Ready(None);
        }
        let next = ready!(self.poll_commit(context));
        self.has_stream_ended = next.is_err();
        Poll::Ready(Some(next))
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch")
            .field("name", &self.name)
            .field("revision", &self.revision())
            .finish_non_exhaustive()
    }
}

impl Subscription {
    async fn new(client: Client, name: Name, after: Option<Revision>) -> Result<Self, Error> {
        let mut node = client.agent.host.lock().await;
        let (id, events) = node.effect_handler.handler.add_watch();
        let subscription = Self { client: client.clone(), id, events };
        let command = Command::watch(id, name, after);
        node.feed(Input::Command(command.with_credential(client.agent.credential.clone())))?;
        Ok(subscription)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (host, id) = (self.client.agent.host.clone(), self.id);
        self.client.agent.runtime.spawn(async move {
            let mut node = host.lock().await;
            node.effect_handler.handler.forget(id);
            node.feed_or_log(Input::Command(Command::cancel(id)));
        });
    }
}
