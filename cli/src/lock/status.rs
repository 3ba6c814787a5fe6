//! `rota lock status`.

use std::fmt::{self, Display};
use std::time::Duration;

use humantime::format_duration;
use mutex_algos::locks::{Denial, Holder, LockSummary, NotReady};
use mutex_algos::named::VoterStatus;
use mutex_algos::protocol_net::{DialFailure, ServerAddress};
use serde::Serialize;

use super::Group;
use super::explain::state_of_group;
use crate::failure::{Failure, note};
use crate::output::print_row;

const HOLDERS_IN_TEXT: usize = 16;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The lock to show [default: those in use, up to 1,000]
    name: Option<String>,
    #[command(flatten)]
    group: Group,
    /// How long to wait for each voter's answer
    #[arg(long, value_name = "D", default_value = "1s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Print one JSON object for each voter and each lock
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args) -> Result<(), Failure> {
    let locks = args.group.connect()?;
    let status = match &args.name {
        Some(name) => locks.status_of(name, args.timeout).await,
        None => locks.status(args.timeout).await,
    };
    let status = status.map_err(Failure::input)?;
    let dial_failures = locks.dial_failures();
    locks.shutdown().await;

    for (voter, answer) in status.voters() {
        let failure = dial_failures.iter().find(|(address, _)| address == voter);
        print_row(&VoterRow::new(voter, answer, failure.map(|(_, failure)| failure)), args.json)?;
    }
    for other in status.others() {
        note(format_args!("{} is not one of the voters", other.voter));
    }
    if let Some(state) = state_of_group(&status) {
        note(format_args!("{state}"));
    }
    // Without a majority, a lock that is held would look free.
    if !status.is_available() {
        let cause = match status.check_quorum() {
            Err(denial @ Denial::TwoGroups(..)) => denial.into(),
            _ => "no majority of the voters is ready".into(),
        };
        return Err(Failure::Unavailable(cause));
    }
    let in_use = status.locks();
    if let (Some(name), []) = (&args.name, &in_use[..]) {
        return print_row(&LockRow { lock: name, ..LockRow::default() }, args.json);
    }
    in_use.iter().try_for_each(|lock| print_row(&LockRow::new(lock), args.json))
}

#[derive(Serialize)]
struct VoterRow<'a> {
    voter: String,
    #[serde(flatten)]
    state: State<'a>,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
enum State<'a> {
    Ready { max_lease_ms: u64, locks: u64 },
    Recovering { left_ms: u64, reason: String },
    Blocked { reason: String },
    Unreachable { reason: &'a str },
}

#[derive(Default, Serialize)]
struct LockRow<'a> {
    lock: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    permits: Option<usize>,
    held: bool,
    /// The fencing token, as a string because many JSON readers would round the number.
    token: Option<String>,
    holders: Vec<HolderRow<'a>>,
    /// Holders that are not listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    more_holders: Option<u64>,
    waiting: u64,
    waiters: &'a [String],
}

#[derive(Serialize)]
struct HolderRow<'a> {
    label: &'a str,
    token: Option<String>,
    held_ms: u64,
    broken: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shared: bool,
}

impl<'a> VoterRow<'a> {
    fn new(
        voter: &ServerAddress,
        answer: Option<&VoterStatus>,
        failure: Option<&'a DialFailure>,
    ) -> Self {
        let state = match answer {
            Some(VoterStatus { not_ready: Some(why), .. }) => match *why {
                NotReady::Recovering { left, cause } => {
                    State::Recovering { left_ms: millis(left), reason: cause.to_string() }
                }
                NotReady::NoGroup { left, .. } => {
                    State::Recovering { left_ms: millis(left), reason: why.to_string() }
                }
                _ => State::Blocked { reason: why.to_string() },
            },
            Some(ready) => {
                State::Ready { max_lease_ms: millis(ready.max_lease), locks: ready.locks }
            }
            None => State::Unreachable {
                reason: failure.map_or("no answer", |failure| &failure.reason),
            },
        };
        Self { voter: voter.to_string(), state }
    }
}

impl<'a> LockRow<'a> {
    fn new(lock: &'a LockSummary) -> Self {
        Self {
            lock: lock.name.as_str(),
            permits: lock.permits,
            held: lock.is_held,
            token: lock.token.map(|token| token.to_string()),
            holders: lock.holders.iter().map(HolderRow::new).collect(),
            more_holders: Some(lock.holding - lock.holders.len() as u64).filter(|&more| more > 0),
            waiting: lock.waiting,
            waiters: &lock.waiters,
        }
    }
}

impl<'a> HolderRow<'a> {
    fn new(holder: &'a Holder) -> Self {
        Self {
            label: &holder.label,
            token: holder.token.map(|token| token.to_string()),
            held_ms: millis(holder.held_for),
            broken: holder.is_broken,
            slot: holder.slot,
            shared: holder.is_reader,
        }
    }
}

impl Display for VoterRow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "voter {}: ", self.voter)?;
        match &self.state {
            State::Ready { max_lease_ms, locks } => {
                write!(f, "ready, leases up to {}, {locks} in use", span(*max_lease_ms))
            }
            State::Recovering { left_ms: 0, reason } | State::Blocked { reason } => {
                write!(f, "not ready: {reason}")
            }
            State::Recovering { left_ms, reason } => {
                write!(f, "recovering for {} more: {reason}", span(*left_ms))
            }
            State::Unreachable { reason } => write!(f, "unreachable: {reason}"),
        }
    }
}

impl Display for LockRow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lock {:?}", self.lock)?;
        self.permits.iter().try_for_each(|permits| write!(f, " with {permits} permits"))?;
        f.write_str(if self.held { ": held" } else { ": free" })?;
        for (index, holder) in self.holders.iter().take(HOLDERS_IN_TEXT).enumerate() {
            write!(f, "{} {holder}", if index == 0 { "" } else { ";" })?;
        }
        let unshown = self.holders.len().saturating_sub(HOLDERS_IN_TEXT) as u64;
        if let more @ 1.. = unshown + self.more_holders.unwrap_or(0) {
            write!(f, "; by {more} more")?;
        }
        let Self { waiting, waiters, .. } = self;
        if *waiting > 0 { write!(f, ", {waiting} waiting: {waiters:?}") } else { Ok(()) }
    }
}

impl Display for HolderRow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "by {:?}{}", self.label, if self.shared { " as a reader" } else { "" })?;
        self.slot.iter().try_for_each(|slot| write!(f, " in slot {slot}"))?;
        write!(f, " for {}", span(self.held_ms))?;
        self.token.iter().try_for_each(|token| write!(f, " with token {token}"))?;
        f.write_str(if self.broken { ", broken" } else { "" })
    }
}

fn millis(span: Duration) -> u64 {
    span.as_millis() as u64
}

fn span(millis: u64) -> impl Display {
    format_duration(Duration::from_millis(millis))
}
