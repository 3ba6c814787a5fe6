//! Why the voters did not do what was asked, and what an operator can do about it.

use std::time::Duration;

use mutex_algos::lease_quorum::Contact;
use mutex_algos::locks::{ChangeError, Denial, LockError, Locks, NotReady, Status};

use crate::failure::Failure;

/// How long the voters have to say why they do not vote.
const TIME_TO_ASK: Duration = Duration::from_millis(100);

/// The failure of a command that steers the group.
pub(super) async fn failure(locks: &Locks, error: LockError) -> Failure {
    let change = if let LockError::NotChanged(cause) = &error { Some(&**cause) } else { None };
    match (&error, change) {
        (LockError::Invalid(_), _)
        | (_, Some(ChangeError::OtherGroup(_) | ChangeError::ListedTwice(_))) => {
            Failure::input(error)
        }
        (_, Some(ChangeError::Superseded(_))) => Failure::negative(error),
        _ => Failure::Unavailable(explain(locks, &error).await.into()),
    }
}

/// The error, and a line for each voter that cannot be reached or has no seat.
pub(super) async fn explain(locks: &Locks, error: &LockError) -> String {
    if matches!(error, LockError::Refused { .. } | LockError::Denied(Denial::Busy(_))) {
        return error.to_string();
    }
    let mut lines = [vec![error.to_string()], dial_failures(locks)].concat();
    if let Ok(status) = locks.status(TIME_TO_ASK).await {
        let answers =
            status.voters().filter_map(|(voter, it)| Some((voter, it?.not_ready.as_ref()?)));
        let blocked = answers.filter(|(_, why)| {
            !matches!(why, NotReady::Recovering { .. } | NotReady::NoGroup { .. })
        });
        lines.extend(blocked.map(|(voter, why)| format!("{voter}: {why}")));
        lines.extend(state_of_group(&status));
    }
    lines.join("\n  ")
}

/// Why an observer is out of touch.
pub(super) async fn explain_silence(locks: &Locks) -> String {
    let mut lines = vec!["no majority of the voters has answered in time, and is ready".to_owned()];
    let (status, failures) = (locks.status(TIME_TO_ASK).await, locks.dial_failures());
    for (voter, answer) in status.iter().flat_map(Status::voters) {
        let cause = match (answer, failures.iter().find(|(address, _)| address == voter)) {
            (Some(answer), _) => answer.not_ready.as_ref().map(NotReady::to_string),
            (None, Some((_, failure))) => Some(failure.reason.clone()),
            (None, None) => Some("no answer".into()),
        };
        lines.extend(cause.map(|cause| format!("{voter}: {cause}")));
    }
    lines.join("\n  ")
}

/// A line for each voter that cannot be reached.
pub(super) fn dial_failures(locks: &Locks) -> Vec<String> {
    locks.dial_failures().iter().map(|(voter, it)| format!("{voter}: {}", it.reason)).collect()
}

/// What is unusual about the group as a whole, if anything.
pub(super) fn state_of_group(status: &Status) -> Option<String> {
    let membership = status.membership()?;
    let (voters, next) = (membership.voters(), membership.next_voters());
    let is_lost = |answer: &Option<_>| answer == &Some(&NotReady::OtherDirectory);
    let lost = status.voters().map(|(_, it)| it?.not_ready.as_ref()).filter(is_lost).count();
    if !next.is_empty() {
        let [voters, next] = [voters, next].map(|it| list(&it));
        Some(format!(
            "a change from {voters} to {next} is under way; it needs a majority of both, and waits for the leases that began before it"
        ))
    } else if lost > voters.len() / 2 {
        Some("most voters are without their directories; if those are gone, stop all voters, empty all directories, and start them".into())
    } else {
        None
    }
}

fn list(voters: &[Contact]) -> String {
    voters.iter().map(Contact::address).collect::<Vec<_>>().join(",")
}
