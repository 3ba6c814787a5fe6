//! Raft, as the node of the name service sees it. Raft runs in tasks of its own, so entries go there
//! through queues, and those tasks come back with work for the node's next poll.

use std::sync::Arc;
use std::time::Duration;

use name_model::Address;
use naming_core::service::{Command, LogEntry, LogStatus, ReplicatedLog, StateMachine};
use protocol_core::{Input, Now};
use tokio::sync::oneshot;

use super::dispatch::HostState;
use super::queues::raft::Queues;
use super::raft::Shared;

type Work = Box<dyn FnOnce(&mut StateMachine<'_, Address>) + Send>;

pub(crate) struct RaftLog {
    queues: Queues,
    shared: Arc<Shared>,
    status: LogStatus,
    work: Option<Work>,
}

impl RaftLog {
    pub(crate) fn new(queues: Queues, shared: Arc<Shared>) -> Self {
        Self { queues, shared, status: LogStatus::default(), work: None }
    }
}

impl ReplicatedLog<Address> for RaftLog {
    fn append(&mut self, entry: LogEntry<Address>) {
        match entry {
            LogEntry::Update(proposal) => self.queues.propose(proposal),
            LogEntry::Read(read) => self.queues.confirm(read),
            // Each batch ends the leases that are due, so an empty one will do.
            LogEntry::EndLeases(_) => self.queues.lease_is_due.notify_one(),
        }
    }

    fn poll(&mut self, _: Now, state: &mut StateMachine<'_, Address>) -> LogStatus {
        if let Some(work) = self.work.take() {
            work(state);
        }
        self.status.clone()
    }

    fn holds_read_lease(&self, now: Now) -> bool {
        self.shared.leadership.holds_lease(now.monotonic)
    }

    fn is_busy(&self) -> bool {
        self.shared.leadership.is_busy()
    }

    fn lease_time(&self, now: Now) -> Duration {
        self.shared.clock.time(now)
    }
}

/// What the node was last told of the group.
pub(crate) fn status(node: &HostState) -> &LogStatus {
    node.machine.log_status().expect("a Raft member's node has a log")
}

pub(crate) fn set_status(node: &mut HostState, status: LogStatus) {
    poll_after(node, |log| log.status = status);
}

/// Runs `work` on the node's state machine. The node then answers the requests and watches that this
/// has finished.
pub(crate) fn with_state<T: Send + 'static>(
    node: &mut HostState,
    work: impl FnOnce(&mut StateMachine<'_, Address>) -> T + Send + 'static,
) -> T {
    let (sender, mut result) = oneshot::channel();
    poll_after(node, |log| log.work = Some(Box::new(|state| drop(sender.send(work(state))))));
    result.try_recv().expect("the poll has run the work")
}

fn poll_after(node: &mut HostState, change: impl FnOnce(&mut RaftLog)) {
    change(node.machine.log_mut().expect("a Raft member's node has a log"));
    node.feed_or_log(Input::Command(Command::poll_log()));
}
