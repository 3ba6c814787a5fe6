//! Locks that survive crashes and partitions: a client enters with the votes of a majority of the
//! voters, and each vote is a lease.
//!
//! A request for a lock is a *claim*. Claims are ordered by hybrid logical clock stamp, except that
//! holders are first. Two claims on a name *conflict* unless both are readers, or are in different slots of a
//! semaphore. A vote offers a range of fencing tokens, from above its *floor* to its *ceiling*.
//! An *inquiry* asks a waiter to give a vote back, as in Maekawa's algorithm. A client and a voter talk in
//! a *session*, which delivers what each says once and in order.
//!
//! As a client:
//!
//! 1. To acquire, send a stamped claim to a quorum, and 10 ms later to the rest. *Announce* an entry to all
//!    voters 10 ms after it. Send each voter a heartbeat four times a lease, and on each new connection.
//! 2. Each answer *echoes* when the client's latest message was sent. Once all that the voter said before
//!    it has arrived, its votes last for one lease from then, less the drift bound.
//! 3. Enter with the votes of a quorum that each have half a lease left, and a token above all
//!    their floors and within all their ceilings. If there is no such token, ask for higher ceilings.
//! 4. On an inquiry while waiting, yield: disregard that voter's votes so far, and tell it so. On one while
//!    holding, announce.
//! 5. The lock is lost when the votes of a quorum no longer last. Release it after the drift margin.
//! 6. To release or withdraw, tell each voter that was asked, with the token used.
//! 7. Withdraw the waiters from a voter that has given no timely answer for a lease, and from all voters if
//!    no quorum has. So they do not tie up votes that they cannot use.
//!
//! As a voter:
//!
//! 8. Keep a session's claims for one lease from the arrival of its latest message. Drop a waiter without the
//!    vote if its connection ends. A higher token shows that an earlier holder that conflicts has left.
//! 9. Vote for the first waiter without a vote, once it conflicts with no holder and no vote.
//! 10. Until then, send an inquiry to each younger waiter with a vote. Never take a vote back unless it is yielded.
//! 11. A vote names the floor, which is the highest token that may have been used so far, and a
//!     ceiling above it. A release raises the floor to its token, and an expiry to the ceiling. Ceilings stay
//!     within a reservation on disk, or else within half a lease of the wall time in nanoseconds.
//! 12. To *break* a lock, tell its holder so. No later echo renews it, and it releases when its lease is over.
//! 13. *Confirm* a holder with a vote, and send an inquiry to each waiter whose vote conflicts. If that stays
//!     unanswered, wait until its vote has less than half a lease left, and so can elect nobody.
//! 14. After a start, give no vote for the longest lease, and take a floor above any earlier ceiling and
//!     above the wall time. That is the *recovery* period. A clean stop stores the votes instead. The next
//!     start then keeps them, and deletes that record before it votes. It still waits if it was down for long
//!     enough that another group may have granted locks at its address, unless a voter that is ready denies that.
//! 15. If all claims on a name accept that, wait until none has a vote, and answer each with a *proxy*. That is a
//!     vote for every claim of its client on that name that has the vote of the *chair*, the first voter.
//!     It has a floor and a ceiling. For any other claim *recall* the proxies, as rule 13 inquires. While one is out, a vote
//!     too counts only with the chair's. Send an inquiry for it once the last is back.
//!
//! Two quorums share a voter. By rules 2, 8 and 14 the holder stops counting on that voter's vote
//! before the voter gives one to a waiter that conflicts, and by rules 11 and 14 the next token is higher.
//! If that voter backs both at once, by rule 15, they also share the chair.
//!
//! A group has a random id, and a [`Membership`] for each *epoch*. A voter with a disk has its *seat* in it
//! by the random id of that disk. One without can take over the seat of its earlier run.
//!
//! 16. Voters found a group only if all that they list are in none, and have stored the same list. If none
//!     has a disk, a majority suffices after a lease. A new group has a recovery period.
//! 17. A voter is in one group at a time, acts on a membership only once that is on its disk, and votes only on claims
//!     of the same epoch.
//! 18. A client follows the latest membership that it hears of. It then disregards the votes so far, and
//!     claims again with the same stamp. It takes up a group if a majority of its voters is in that. With no
//!     group yet, it also does if those that answer name no other.
//! 19. The present voters choose each successor of a membership by single-decree Paxos. A change first
//!     invites the newcomers into the group. It then chooses a *joint* membership, whose quorum is a majority
//!     of the present voters and one of the next.
//! 20. Once a majority of the present voters has stored that, no earlier epoch can renew a lease or grant a
//!     token. When the votes that those had given have run out, the next voters take over alone, with that
//!     majority's highest ceiling as their floor. Voters finish a change whose leader has gone, and undo
//!     one whose next voters have.
//! 21. A voter leaves a group that has lost a majority of its seats to another, or that was founded without a
//!     voter which is in another. It leaves one that has granted nothing if it is invited, or if a wider group
//!     lists it.
//!
//! Quorums of neighbouring epochs share a voter, and by rule 20 no lease spans more than that.
//!
//! Sessions, and the other kinds of lock:
//!
//! 22. An answer names the voter's run, and when it opened the session. If that changes, or the voter has
//!     closed the session, the client disregards its votes, opens a new one, and states all its claims. The
//!     voter keeps the earlier votes until then. A voter that has been silent for a lease is only probed.
//! 23. A vote for a semaphore names a free slot, and a quorum must name the same. If it does not, the waiter
//!     yields, and *wishes* for the first voter's slot. A voter takes that from a younger waiter, or else offers
//!     the next that is free, which the waiter wishes for in turn. A claim with another size is refused.
//! 24. A multi-lock is one claim in several queues, with one vote for all of them, once it is first in each. The
//!     oldest claim is first everywhere, so there is no deadlock.
//! 25. A leader announces at once, with its value. A voter that may vote reports each change to the observers.
//!     They show what a quorum reports alike, and never a lower token than before.
//!
//! A lock in frequent use:
//!
//! 26. A claim on one name accepts a proxy for its first 10 ms, if its client has just entered there as quickly. It is
//!     not sent to a voter whose proxy the client has. A proxy counts only while the chair's vote does, and for the
//!     tokens that both offer. A joint membership has no proxies.
//! 27. *Surrender* a proxy once it is recalled or has not been used for 10 ms. First state the requests that count on it.
//!
//! Tokens as times:
//!
//! 28. For a claim on a time, a voter offers a ceiling just ahead of its wall clock, once that is reserved. The client waits
//!     briefly for all votes, and enters with the highest token that a quorum offers. So a minority of wrong clocks has no say.
//!
//! An entry costs 3 messages for each voter that is asked, other than one on the same node, and one round
//! trip. A release shares its message with the next claim if both are in one batch of inputs. A hand-over takes two message
//! delays. With proxies only the chair is asked, so it is two messages, or one if the chair is on either node. A client's first
//! request takes one round trip more, to learn the membership. Links may lose, duplicate and reorder.
//!
//! `locks::Locks` drives all this for you. A driver of your own builds a [`Member`] for each node:
//!
//! ```
//! use mutex_algos::lease_quorum::{Config, Member, Storage};
//! use mutex_algos::protocol_core::{Effect, Input, NodeId, Now, Protocol};
//!
//! // Nodes 0 to 2 vote, and node 3 only asks. Draw `run` at random for each start.
//! let (run, mut effects) = (0x5eed, Vec::new());
//! let mut member = Member::new(NodeId(3), run, Config::new(3)?, Storage::None);
//! member.handle(Now::default(), Input::Start { restarted: false }, &mut effects)?;
//! // It asks each voter for the membership.
//! assert_eq!(effects.iter().filter(|it| matches!(it, Effect::Send { .. })).count(), 3);
//! # Ok::<(), mutex_algos::Error>(())
//! ```
//!
//! # Assumptions
//!
//! - Monotonic clocks run within the [drift bound](Config::drift_ppm) of real time, and count a suspend.
//! - A disk is never copied, or restored from a backup.
//! - A voter without a disk hears from the others during its recovery. If all such voters restart at once,
//!   neither their wall clocks nor their longest lease have been set back.
//! - Nodes may crash, but do not lie, and each voter is one process at a time.
//! - A holder can be paused past its lease at any moment, and then acts as if it still held the lock.
//!   That is harmless only where the resource checks tokens, as [`Fenced`](crate::Fenced) does.
//! - For progress, a client reaches a quorum with a round trip under a quarter of its lease.

mod admission;
mod change;
mod client;
mod config;
mod discovery;
mod effects;
mod founding;
mod group_view;
mod member;
mod membership;
mod message;
mod paxos;
mod record;
mod session;
mod single;
mod stream;
mod timer;
mod voter;
mod votes;

pub use config::Config;
pub use member::Member;
pub use membership::{Contact, Membership};
pub use message::Message;
pub use record::{Contradiction, Record, Storage};
pub use single::LeaseQuorum;
pub use timer::Timer;

/// Times and spans are kept as nanoseconds, which take half the room of a `Duration`.
pub(crate) type Nanos = u64;

const MILLISECOND: Nanos = 1_000_000;

/// No correct member names a token this high before the year 2116. Granting one would use up all tokens.
const MAX_TOKEN: u64 = 1 << 62;

/// Converts to nanoseconds, saturating at 584 years.
pub(crate) fn nanos(duration: core::time::Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}
