//! What a voter stores, and the writes that it has under way.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use super::effects::Effects;
use super::paxos::Acceptor;
use super::votes::StoredVotes;
use super::{Contact, Membership, Nanos, nanos};
use crate::FencingToken;
use crate::named::Listed;

/// What a voter with a disk persists. Only the last one counts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct Record(pub(super) Box<State>);

/// What a voter remembers from one run to the next.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Storage {
    /// Nothing. Its tokens follow its wall clock.
    None,
    /// Its disk, with the last record that it persisted, if there is one.
    Disk(Option<Record>),
}

/// A voter's settings contradict its disk.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Contradiction {
    /// The disk is that of this other voter.
    #[error("it belongs to the voter {0}")]
    OtherVoter(Contact),
    /// The voter's list was never that of its group. These are the voters that the disk knew last.
    #[error("it belongs to a group with the voters {}", Listed(.0))]
    OtherList(Vec<Contact>),
}

/// This is a stored format, and so are the types in it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct State {
    /// Tells this disk from an earlier or later one of the same voter. `None` before the first write.
    pub(super) id: Option<u64>,
    /// The voter, from when it has agreed to be in a group.
    pub(super) contact: Option<Contact>,
    /// The lists that the voter may be started with, the latest last.
    pub(super) lists: Vec<Vec<Contact>>,
    pub(super) membership: Option<Arc<Membership>>,
    pub(super) acceptor: Acceptor,
    /// A client has asked this group for a lock.
    pub(super) is_used: bool,
    /// No vote has had a higher ceiling.
    pub(super) tokens: FencingToken,
    /// No vote that may be live lasts longer.
    pub(super) max_lease: Nanos,
    /// Present only from a clean stop until the voter votes again.
    #[cfg_attr(feature = "serde", serde(with = "clean_stop"))]
    pub(super) votes: Option<Arc<StoredVotes>>,
}

/// A voter changes `latest`, and acts only on `stored`. Without a disk, a flush makes them equal at once.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Disk {
    pub(super) is_real: bool,
    pub(super) stored: State,
    pub(super) latest: State,
    is_writing: bool,
}

impl Record {
    /// The record of a voter that is in no group yet, but has given votes with ceilings up to `tokens` and
    /// leases up to `max_lease`.
    pub fn without_group(tokens: FencingToken, max_lease: Duration) -> Self {
        Self(State { tokens, max_lease: nanos(max_lease), ..State::default() }.into())
    }

    /// Whether a voter can have written it. Check this on what you read from a disk.
    pub fn is_valid(&self) -> bool {
        let State { membership, acceptor, .. } = &*self.0;
        membership.as_ref().is_none_or(|it| it.is_valid()) && acceptor.is_valid()
    }

    /// Checks that it can be the record of the voter `me` that lists `voters`.
    ///
    /// # Errors
    ///
    /// If it is another voter's, or its group has never had that list.
    pub fn check(&self, me: &Contact, voters: &[Contact]) -> Result<(), Contradiction> {
        let is_same = |list: &Vec<_>| {
            list.len() == voters.len() && voters.iter().all(|voter| list.contains(voter))
        };
        // One that has no seat may be started with a future list, to be added again.
        let has_no_seat = self.0.membership.as_ref().is_some_and(|it| !it.lists(me.node()));
        match (&self.0.contact, self.0.lists.last().filter(|_| !has_no_seat)) {
            (Some(owner), _) if owner != me => Err(Contradiction::OtherVoter(owner.clone())),
            (_, Some(latest)) if !self.0.lists.iter().any(is_same) => {
                Err(Contradiction::OtherList(latest.clone()))
            }
            _ => Ok(()),
        }
    }
}

impl State {
    /// The oldest lists are forgotten, which only makes the check stricter.
    pub(super) fn remember_list(&mut self, list: Vec<Contact>) {
        const REMEMBERED: usize = 32;
        self.lists.retain(|known| *known != list);
        self.lists.push(list);
        self.lists.drain(..self.lists.len().saturating_sub(REMEMBERED));
    }
}

impl Disk {
    /// A disk that has no id yet gets `fresh_id`.
    pub(super) fn new(storage: Storage, fresh_id: u64) -> Self {
        let (is_real, stored) = match storage {
            Storage::Disk(Some(Record(state))) => (true, *state),
            other => (other != Storage::None, State::default()),
        };
        let latest = State { id: stored.id.or(Some(fresh_id)), ..stored.clone() };
        Self { is_real, stored, latest, is_writing: false }
    }

    /// Starts a write if one is due. Returns whether `stored` has changed already.
    pub(super) fn flush(&mut self, out: &mut Effects<'_>) -> bool {
        if self.is_writing || self.latest == self.stored {
            return false;
        }
        if self.is_real {
            self.is_writing = true;
            out.persist(Record(self.latest.clone().into()));
        } else {
            self.stored = self.latest.clone();
        }
        !self.is_real
    }

    pub(super) fn on_persisted(&mut self, Record(state): Record) {
        (self.stored, self.is_writing) = (*state, false);
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.is_writing && self.latest == self.stored
    }
}

/// The stored form of the votes, which is the last part of a record.
#[cfg(feature = "serde")]
mod clean_stop {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Arc, StoredVotes};

    #[derive(Serialize, Deserialize)]
    enum Form {
        None,
        // The votes of these two are not read, so the voter recovers as after a crash.
        Format2,
        Format3,
        Votes(Arc<StoredVotes>),
    }

    #[expect(clippy::ref_option, reason = "serde passes a reference to the field")]
    pub(super) fn serialize<S: Serializer>(
        votes: &Option<Arc<StoredVotes>>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        votes.clone().map_or(Form::None, Form::Votes).serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Arc<StoredVotes>>, D::Error> {
        Ok(if let Form::Votes(votes) = Form::deserialize(deserializer)? {
            Some(votes)
        } else {
            None
        })
    }
}
