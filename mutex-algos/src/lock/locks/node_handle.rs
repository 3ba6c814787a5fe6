//! The running node behind all clones of one `Locks`, whichever machine it runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use protocol_net::{Error, Networked, Node, Remote};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::LockError;
use super::dispatch::{Reply, Shared, Submission};
use super::holdings::Holdings;
use super::quorum::Quorum;
use crate::named::{Command, Event, Ticket, Wait};

/// How long a shutdown waits for the disk to take the votes. Without them, the next start recovers.
const TIME_TO_STORE: Duration = Duration::from_secs(10);

/// How long a try waits for a classic group to start.
const TRY_TO_START: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct NodeHandle {
    commands: Remote<Submission>,
    next_ticket: AtomicU64,
    /// `None` in a classic group.
    pub(super) quorum: Option<Arc<Quorum>>,
    pub(super) holdings: Arc<Holdings>,
    started: watch::Receiver<bool>,
    /// Sending or dropping it stops the node.
    stop: watch::Sender<()>,
    end: watch::Receiver<Option<LockError>>,
}

/// A ticket in use. Dropping it releases the lock or withdraws the request.
#[derive(Debug)]
pub(super) struct Request {
    pub(super) node: Arc<NodeHandle>,
    pub(super) ticket: Ticket,
}

/// The events of a request other than for a lock.
pub(super) struct Events {
    request: Request,
    events: mpsc::UnboundedReceiver<Result<Event, crate::Error>>,
}

impl NodeHandle {
    pub(super) fn spawn<P: Networked<Command = Submission>>(
        node: Node<P>,
        Shared { started, holdings, quorum }: Shared,
    ) -> Arc<Self> {
        let (commands, stores_votes) = (node.remote(), quorum.is_some());
        let ((stop, told_to_stop), (ended, end)) = (watch::channel(()), watch::channel(None));
        let running = run_node(node, told_to_stop, stores_votes);
        tokio::spawn(async move { ended.send_replace(Some(running.await)) });
        Arc::new(Self {
            commands,
            next_ticket: AtomicU64::new(0),
            quorum,
            holdings,
            started,
            stop,
            end,
        })
    }

    pub(super) fn quorum(&self) -> Result<&Quorum, crate::Error> {
        self.quorum.as_deref().ok_or(crate::Error::NoVoters)
    }

    pub(super) fn tell(&self, command: Command) {
        self.commands.send((command, None));
    }

    pub(super) fn ask(self: &Arc<Self>, command: impl FnOnce(Ticket) -> Command) -> Events {
        let (sender, events) = mpsc::unbounded_channel();
        Events { request: self.request(command, Reply::Events(sender)), events }
    }

    pub(super) fn request(
        self: &Arc<Self>,
        command: impl FnOnce(Ticket) -> Command,
        reply: Reply,
    ) -> Request {
        let ticket = self.next_ticket.fetch_add(1, Ordering::Relaxed);
        self.commands.send((command(ticket), Some((ticket, reply))));
        Request { node: Arc::clone(self), ticket }
    }

    pub(super) async fn started(&self, wait: Wait) -> Result<(), LockError> {
        let limit = match wait {
            _ if *self.started.borrow() => return Ok(()),
            Wait::Try => TRY_TO_START,
            Wait::AtMost(limit) | Wait::WhileReachable(limit) => limit,
        };
        let mut started = self.started.clone();
        let outcome = timeout(limit, started.wait_for(|&started| started)).await;
        outcome.map_err(|_| LockError::NotStarted)?.map(drop).map_err(|_| LockError::Stopped)
    }

    /// Waits until a majority of the voters refuse this node's connections.
    pub(super) async fn refusal(&self) -> LockError {
        match &self.quorum {
            Some(quorum) => quorum.refusal().await,
            None => std::future::pending().await,
        }
    }

    pub(super) fn stop(&self) {
        self.stop.send_replace(());
    }

    pub(super) async fn stopped(&self) -> LockError {
        let mut end = self.end.clone();
        let cause = end.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone());
        cause.unwrap_or(LockError::Stopped)
    }
}

/// The runtime may be about to end, and would then not poll `run_node` again.
impl Drop for NodeHandle {
    fn drop(&mut self) {
        if self.quorum.is_some() {
            self.tell(Command::Stop(Ticket::MAX));
        }
    }
}

impl Events {
    pub(super) async fn next(&mut self) -> Result<Event, LockError> {
        match self.events.recv().await {
            Some(event) => Ok(event?),
            None => Err(self.request.node.stopped().await),
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.node.tell(Command::Release(self.ticket));
    }
}

/// Owns the node until it stops, and says why it did.
async fn run_node<P: Networked<Command = Submission>>(
    mut node: Node<P>,
    mut told_to_stop: watch::Receiver<()>,
    stores_votes: bool,
) -> LockError {
    let commands = node.remote();
    let mut stopping = std::pin::pin!(async {
        // The last handle may have been dropped, which means the same.
        let _ = told_to_stop.changed().await;
        let (sender, mut stored) = mpsc::unbounded_channel();
        let stop = (Command::Stop(Ticket::MAX), Some((Ticket::MAX, Reply::Events(sender))));
        if stores_votes && commands.send(stop) {
            let _ = timeout(TIME_TO_STORE, stored.recv()).await;
        }
    });
    loop {
        tokio::select! {
            biased;
            report = node.next_event() => match report {
                Err(Error::Storage(error)) => return LockError::Storage(error.into()),
                Err(Error::Twin(address)) => return LockError::DuplicateVoter(address),
                Err(Error::Stopped) => return LockError::Stopped,
                // The node goes on, and has told its machine of any link that ended.
                _ => {}
            },
            () = &mut stopping => break,
        }
    }
    // What is not confirmed in time is left to its lease, or to the peers' own detection.
    match node.shutdown().await {
        Err(Error::Storage(error)) => LockError::Storage(error.into()),
        _ => LockError::Stopped,
    }
}
