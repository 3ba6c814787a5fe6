//! Asks every voter the same, and collects the answers.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::node_handle::NodeHandle;
use super::{LockError, Status};
use crate::named::{Command, Ending, Event, RequestId, Ticket};

/// Returns once all voters have answered, the answers are enough, or `limit` has passed.
pub(super) async fn survey(
    node: &Arc<NodeHandle>,
    command: impl FnOnce(Ticket) -> Command,
    is_enough: impl Fn(&Status) -> bool,
    limit: Duration,
) -> Result<Status, LockError> {
    let quorum = node.quorum()?;
    let (mut membership, mut events) = (quorum.membership.subscribe(), node.ask(command));
    let mut status = Status::new(quorum.listed.clone());
    let collect = async {
        loop {
            status.follow(membership.borrow_and_update().as_ref());
            if status.is_complete() || is_enough(&status) {
                return Ok::<_, LockError>(());
            }
            tokio::select! {
                event = events.next() => if let Event::Inspected(_, voter, answer) = event? {
                    status.record(voter, *answer);
                },
                _ = membership.changed() => {}
            }
        }
    };
    // Those that have not answered by then count as unreachable.
    timeout(limit, collect).await.unwrap_or(Ok(()))?;
    Ok(status)
}

/// Returns once a quorum of the voters has ended the leases.
pub(super) async fn end_leases(
    node: &Arc<NodeHandle>,
    holders: Vec<RequestId>,
    how: Ending,
    limit: Duration,
) -> Result<(), LockError> {
    let end = |ticket| Command::End(ticket, holders, how);
    Ok(survey(node, end, Status::is_available, limit).await?.check_quorum()?)
}
