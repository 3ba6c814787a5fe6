//! What a client and a voter say to each other in a session.

use alloc::boxed::Box;
use core::fmt;
use core::time::Duration;

use super::membership::{Epoch, Seats};
use super::stream::{OP_SIZE, Op, Segment};
use super::{Config, MAX_TOKEN, Nanos};
use crate::FencingToken;
use crate::named::{Leader, LockStatus, Name, Permits, Target, Ticket};

/// With the client's node, this names one session for all time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct SessionId {
    pub(super) run: u64,
    /// Rises from 1 within the run. A *probe* has 0, which no voter has open.
    pub(super) number: u64,
}

/// The voter's run, and when it opened the session. A voter that has forgotten a session and then
/// gets a late copy of its first message opens it again, and this tells the two apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Instance {
    pub(super) run: u64,
    pub(super) opened_at: Nanos,
}

/// From a client. Each renews its session.
#[derive(Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Request {
    pub(super) session: SessionId,
    pub(super) epoch: Epoch,
    pub(super) lease: Nanos,
    /// By the client's clock. The voter only echoes it.
    pub(super) sent: Nanos,
    /// The client has had no answer in this session, so the voter may not have it yet.
    pub(super) opens: bool,
    /// The voter answers at once, and sends again what is not acknowledged.
    pub(super) is_heartbeat: bool,
    pub(super) segment: Segment<ClientOp>,
}

/// From a voter.
#[derive(Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Answer {
    pub(super) session: SessionId,
    /// When the latest request that has arrived was sent.
    pub(super) echo: Nanos,
    /// The highest stamp that the voter has seen.
    pub(super) latest_stamp: u64,
    /// The rest of its recovery period.
    pub(super) recovering: Option<Nanos>,
    pub(super) body: Body,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Body {
    Open {
        instance: Instance,
        /// The seats in which the voter votes.
        seats: Seats,
        /// How many operations the voter has had to tell. The echo renews nothing before all have
        /// arrived, since one may take a vote back.
        end: u64,
        segment: Segment<VoterOp>,
    },
    /// The voter does not have this session, and would open another.
    Closed,
    /// The voter has no seat in the request's epoch. With its own epoch, if it is in a group.
    Abstention(Option<Epoch>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum ClientOp {
    /// The whole state of a waiter.
    Claim(Ticket, Target, Waiting),
    /// The whole state of a holder.
    Announce(Ticket, Target, Holding),
    Release {
        ticket: Ticket,
        /// The token and the slot, if it has entered.
        held: Option<(FencingToken, u16)>,
    },
    /// It no longer counts on the voter's proxy for this name.
    Surrender {
        name: Name,
        /// That of the latest proxy to arrive. A later one stays in force.
        serial: u64,
        /// It has entered with no higher token.
        used: FencingToken,
    },
    Watch(Ticket, Name),
    Unwatch(Ticket),
    /// All claims that the client had as the session began have been stated.
    Synced,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Waiting {
    pub(super) stamp: u64,
    /// The lowest ceiling that the client can use.
    pub(super) wanted: FencingToken,
    /// The slot that other voters have given it.
    pub(super) wish: Option<u16>,
    /// How often it has given up this voter's vote. The voter echoes it.
    pub(super) yields: u32,
    /// It wants to hear [`Decision::Next`] or [`Decision::Queued`] if it gets no vote. Such answers would be a
    /// third of a busy lock's traffic.
    pub(super) wants_position: bool,
    pub(super) accepts_proxy: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Holding {
    pub(super) token: FencingToken,
    pub(super) slot: u16,
    pub(super) held_for: Nanos,
    /// That of a leader's value.
    pub(super) version: u64,
}

/// What a voter has decided on the claim or watch with this ticket.
pub(super) type VoterOp = (Ticket, Decision);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Decision {
    Vote {
        yields: u32,
        vote: Vote,
    },
    Inquiry {
        yields: u32,
    },
    /// Only younger waiters are in the way, and the voter is asking for its votes back.
    Next,
    /// A holder or an older claim is in the way.
    Queued(Box<LockStatus>),
    /// The name is in use with this other number of permits, or as a lock.
    Mismatch(Name, Option<Permits>),
    /// The vote for a holder.
    Confirm,
    /// The voter no longer has the claim.
    Dropped {
        yields: u32,
    },
    /// The holder's lease is not renewed any more.
    Broken,
    Leader(Option<Leader>),
    /// It takes the place of the claim, which the voter no longer has.
    Proxy(Box<(Name, Proxy)>),
    /// The voter wants its proxy for this name back.
    Recall(Name),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Vote {
    pub(super) floor: FencingToken,
    pub(super) ceiling: FencingToken,
    pub(super) slot: u16,
    /// It counts only together with the chair's, since the voter has proxies out.
    pub(super) needs_chair: bool,
}

/// A vote for each claim of one client on one name that has the chair's vote.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Proxy {
    pub(super) floor: FencingToken,
    pub(super) ceiling: FencingToken,
    pub(super) serial: u64,
}

impl Request {
    pub(super) fn is_valid(&self) -> bool {
        let is_valid = |op: &ClientOp| {
            op.token().get() < MAX_TOKEN
                && match op {
                    ClientOp::Claim(_, target, it) => target.has_slot(it.wish.unwrap_or(0)),
                    ClientOp::Announce(_, target, it) => target.has_slot(it.slot),
                    _ => true,
                }
        };
        Config::check_lease(Duration::from_nanos(self.lease)).is_ok()
            && self.segment.ops.iter().all(is_valid)
    }
}

impl ClientOp {
    /// The token up to which the voter should reserve.
    pub(super) fn token(&self) -> FencingToken {
        match self {
            Self::Claim(.., waiting) => waiting.wanted,
            Self::Announce(.., holding) => holding.token,
            _ => FencingToken::default(),
        }
    }
}

impl Op for ClientOp {
    fn size(&self) -> usize {
        OP_SIZE
            + match self {
                Self::Claim(_, target, _) | Self::Announce(_, target, _) => {
                    let names = target.names().iter().map(|name| name.as_str().len() + 2);
                    names.sum::<usize>() + target.value().map_or(0, |it| it.as_bytes().len())
                }
                Self::Watch(_, name) | Self::Surrender { name, .. } => name.as_str().len(),
                _ => 0,
            }
    }
}

impl Op for VoterOp {
    fn size(&self) -> usize {
        OP_SIZE
            + match &self.1 {
                Decision::Leader(Some(leader)) => leader.value.as_bytes().len(),
                Decision::Queued(lock) => {
                    lock.name.as_str().len() + (1 + lock.waiters.len()) * Config::MAX_LABEL
                }
                Decision::Mismatch(name, _) | Decision::Recall(name) => name.as_str().len(),
                Decision::Proxy(proxy) => proxy.0.as_str().len(),
                _ => 0,
            }
    }
}

/// Shows the kind of each operation, so that a trace stays readable.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.segment.ops.iter().filter_map(|op| match op {
            ClientOp::Claim(_, _, Waiting { yields: 0, .. }) => Some("Claim"),
            ClientOp::Claim(..) => Some("Yield"),
            ClientOp::Announce(..) => Some("Announce"),
            ClientOp::Release { .. } => Some("Release"),
            ClientOp::Surrender { .. } => Some("Surrender"),
            ClientOp::Watch(..) => Some("Watch"),
            ClientOp::Unwatch(_) => Some("Unwatch"),
            ClientOp::Synced => None,
        });
        write_words(words, if self.session.number == 0 { "Probe" } else { "Heartbeat" }, f)
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let segment = match &self.body {
            Body::Open { segment, .. } => segment,
            Body::Closed => return f.write_str("Closed"),
            Body::Abstention(_) => return f.write_str("Abstain"),
        };
        let words = segment.ops.iter().map(|(_, decision)| match decision {
            Decision::Vote { .. } => "Vote",
            Decision::Inquiry { .. } => "Inquire",
            Decision::Next => "Next",
            Decision::Queued(_) => "Queued",
            Decision::Mismatch(..) => "Mismatch",
            Decision::Confirm => "Confirm",
            Decision::Dropped { .. } => "Dropped",
            Decision::Broken => "Broken",
            Decision::Leader(_) => "Leader",
            Decision::Proxy(_) => "Proxy",
            Decision::Recall(_) => "Recall",
        });
        write_words(words, "Echo", f)
    }
}

fn write_words<'a>(
    mut words: impl Iterator<Item = &'a str>,
    if_none: &'a str,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    f.write_str(words.next().unwrap_or(if_none))?;
    words.try_for_each(|word| write!(f, "+{word}"))
}
