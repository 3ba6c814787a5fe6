//! A client, with a voter or without, as one machine.

use alloc::collections::VecDeque;

use protocol_core::{Effect, Input, Needs, NodeId, Now, Protocol, Sink};

use super::client::Client;
use super::effects::{Effects, Output};
use super::group_view::GroupView;
use super::message::{Inspection, Kind};
use super::timer::{Timer, TimerKind};
use super::voter::Voter;
use super::{Config, Membership, Message, Record, Storage, nanos};
use crate::Error;
use crate::error::expect;
use crate::named::{Command, Event, RequestId, Ticket};

/// One node of a [lease quorum](super), with any number of [named](crate::named) locks.
///
/// Every member can ask for locks, and a few also vote. The rest may come and go.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Member {
    me: NodeId,
    parts: Parts,
    /// Messages between the client and the voter. Empty between inputs.
    own_messages: VecDeque<Message>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Parts {
    client: Client,
    voter: Option<Voter>,
    group: GroupView,
}

impl Member {
    /// Node `me`, which is a voter if `config` lists it. Only a voter uses `storage`. Its record outranks
    /// its list: see [`Record::check`].
    ///
    /// `run` must differ from that of every earlier start of this node or of any voter: take a random number.
    pub fn new(me: NodeId, run: u64, config: Config, storage: Storage) -> Self {
        let (client, group) = (Client::new(&config, run), GroupView::new(me, run, &config));
        let contact =
            config.contact_of(me).filter(|_| Config::check_voters(config.voters()).is_ok());
        let voter = contact.cloned().map(|me| Voter::new(me, run, config, storage));
        Self { me, parts: Parts { client, voter, group }, own_messages: VecDeque::new() }
    }

    /// A member of a group that has just been founded by the listed voters, all with `storage` and these
    /// settings. A check can start from there, and skip the founding.
    ///
    /// Each voter has its node id as its run. A later start must have another.
    #[cfg(feature = "sim")]
    pub fn in_new_group(me: NodeId, config: Config, storage: Storage) -> Self {
        use super::membership::{Epoch, Seat};
        let (is_durable, max_lease) = (storage != Storage::None, config.own_lease());
        let seat = |contact: &super::Contact| Seat {
            contact: contact.clone(),
            owner: Some(contact.node().0),
            is_durable,
            max_lease,
        };
        let membership = alloc::sync::Arc::new(Membership {
            epoch: Epoch { group: u64::MAX, number: 0 },
            voters: config.voters.iter().map(seat).collect(),
            next: alloc::vec::Vec::new(),
            floor: crate::FencingToken::default(),
        });
        let mut member = Self::new(me, me.0, config.new_group(), storage);
        let Parts { voter, group, .. } = &mut member.parts;
        if let Some(voter) = voter {
            voter.found_with(membership.clone());
        }
        group.found_with(&membership);
        member
    }

    /// The membership that this member's client follows, once it has found its group.
    pub fn membership(&self) -> Option<&Membership> {
        self.parts.group.peers.membership.as_deref()
    }

    /// The name under which the voters know this member's request.
    pub fn request_id(&self, ticket: Ticket) -> RequestId {
        self.parts.client.request_id(ticket, self.me)
    }

    /// The record that this member has on its disk, if it is a voter with one.
    pub fn record(&self) -> Option<Record> {
        let disk = &self.parts.voter.as_ref()?.admission.disk;
        disk.is_real.then(|| Record(disk.stored.clone().into()))
    }

    fn with_effects<T>(
        &mut self,
        now: Now,
        out: &mut impl Sink<Self>,
        act: impl FnOnce(&mut Parts, &mut Effects<'_>) -> T,
    ) -> T {
        let Self { me, parts, own_messages: own } = self;
        let sink = &mut |output| out.push(effect(output));
        act(parts, &mut Effects { now: nanos(now.monotonic), wall: now.wall, me: *me, own, sink })
    }
}

impl Protocol for Member {
    type Command = Command;
    type Message = Message;
    type Event = Event;
    type Timer = Timer;
    type Record = Record;
    type Error = Error;

    fn needs(&self) -> Needs {
        Needs::NOTHING
    }

    /// Only time ends a lease. A report of a lost or restarted peer only saves waiting for a timer.
    fn handle(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        self.handle_batched(now, input, out).map(|()| self.flush(now, out))
    }

    fn handle_batched(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        self.with_effects(now, out, |parts, out| {
            parts.on_input(input, out)?;
            parts.exchange_own_messages(out);
            Ok(())
        })
    }

    /// Votes go first, since somebody waits for them.
    fn flush(&mut self, now: Now, out: &mut impl Sink<Self>) {
        self.with_effects(now, out, |Parts { client, voter, .. }, out| {
            if let Some(voter) = voter {
                voter.votes.flush(|_| true, out);
            }
            client.flush(|_| true, out);
        });
    }
}

impl Parts {
    fn on_input(&mut self, input: Input<Member>, out: &mut Effects<'_>) -> Result<(), Error> {
        match input {
            Input::Command(command) => return self.on_command(command, out),
            Input::Message { from, message } => return self.on_message(from, message, out),
            Input::Timer(Timer(timer)) => self.on_timer(timer, out),
            Input::Start { .. } => {
                self.voter.iter_mut().for_each(|voter| voter.start(out));
                self.consult(out);
            }
            Input::Persisted(record) => {
                if let Some(voter) = &mut self.voter {
                    voter.on_persisted(record, out);
                }
                self.consult(out);
            }
            Input::PeerLost(peer) => {
                self.client.on_disconnection(peer, out);
                if let Some(voter) = running(&mut self.voter) {
                    voter.votes.on_departure(peer, out);
                }
            }
            Input::PeerRestarted(peer) => {
                if let Some(voter) = running(&mut self.voter) {
                    voter.votes.on_arrival(peer);
                }
                if self.group.on_connection(peer, running(&mut self.voter).as_deref(), out) {
                    self.client.on_connection(peer, out);
                    self.consult(out);
                }
            }
        }
        Ok(())
    }

    fn on_command(&mut self, command: Command, out: &mut Effects<'_>) -> Result<(), Error> {
        let Self { client, voter, group } = self;
        match command {
            Command::Acquire { ticket, target, wait } => {
                client.acquire((ticket, target, wait), out)?;
            }
            Command::Publish(ticket, value) => client.publish(ticket, value, out),
            Command::Observe(ticket, name) => client.observe(ticket, name, out)?,
            Command::Release(ticket) => {
                client.release(ticket, out);
                if group.cancel(ticket) {
                    self.consult(out);
                }
            }
            Command::Inspect { ticket, name } => group.inspect(ticket, Inspection::Look(name), out),
            Command::End(ticket, requests, how) => {
                // A holder's own release says which token it has used, so it must come first.
                client.flush(|_| true, out);
                group.inspect(ticket, Inspection::End(requests, how), out);
            }
            Command::CheckHealth(ticket) => {
                let status = running(voter).ok_or(Error::NotAVoter)?.status([].into(), out);
                out.emit(Event::Inspected(ticket, out.me, status.into()));
            }
            Command::SetVoters(ticket, next, give_up_after) => {
                group.set_voters(ticket, next, nanos(give_up_after))?;
                group.query(|_| true, running(voter).as_deref(), out);
                self.consult(out);
            }
            Command::Stop(ticket) => {
                client.stop(out);
                match voter {
                    Some(voter) => voter.stop(ticket, out),
                    None => out.emit(Event::Stopped(ticket)),
                }
            }
        }
        Ok(())
    }

    fn on_message(
        &mut self,
        from: NodeId,
        Message(kind): Message,
        out: &mut Effects<'_>,
    ) -> Result<(), Error> {
        let Self { client, voter, group } = self;
        match (kind, running(voter)) {
            (Kind::Answer(answer), voter) => {
                if client.on_answer(from, answer, out)? {
                    group.on_other_epoch(from, voter.as_deref(), out);
                }
            }
            (Kind::Status(ticket, asked, status), _) => group.on_status(ticket, asked, status, out),
            (Kind::Report(query, report), voter) => {
                expect(report.is_valid() && report.contact.node() == from, from)?;
                client.observe_stamp(report.latest_stamp, out);
                if report.epoch().is_some() && report.epoch() == client.epoch() {
                    client.on_voter_in_step(from, out);
                }
                let voter = voter.map(|voter| {
                    voter.on_report(&report, out);
                    &*voter
                });
                group.on_report(query, &report, voter, out);
                self.consult(out);
            }
            (Kind::Request(request), Some(voter)) => voter.on_request(from, request, out)?,
            (Kind::Inspect(ticket, asked, inspection), Some(voter)) => {
                let status = voter.on_inspect(&inspection, out).into();
                out.send(from, Kind::Status(ticket, asked, status));
            }
            (Kind::Query(query), Some(voter)) => {
                expect(query.is_valid(), from)?;
                if voter.on_query(from, &query, out) {
                    self.consult(out);
                }
            }
            // It was a voter in an earlier run, or has stopped.
            (_, None) => {}
        }
        Ok(())
    }

    fn on_timer(&mut self, timer: TimerKind, out: &mut Effects<'_>) {
        let Self { client, voter, group } = self;
        match (timer, running(voter)) {
            (TimerKind::Client(timer), _) => client.on_timer(timer, &group.peers, out),
            (TimerKind::Poll, voter) => {
                group.on_poll(voter.as_deref(), out);
                self.consult(out);
            }
            (TimerKind::Votes(timer), Some(voter)) => voter.votes.on_timer(timer, out),
            (TimerKind::EndOfRecovery, Some(_)) => self.consult(out),
            (_, None) => {}
        }
    }

    /// Brings every part in line with what is known of the group. No lock's message leads here.
    fn consult(&mut self, out: &mut Effects<'_>) {
        let voter = running(&mut self.voter).map(|voter| {
            voter.consult(&self.group.peers, out);
            &*voter
        });
        if let Some(membership) = self.group.consult(voter, out) {
            self.client.follow(&membership, out);
        }
    }

    /// Between a node's client and its own voter nothing is held back.
    fn exchange_own_messages(&mut self, out: &mut Effects<'_>) {
        let me = out.me;
        loop {
            self.client.flush(|node| node == me, out);
            self.voter.iter_mut().for_each(|voter| voter.votes.flush(|node| node == me, out));
            let Some(message) = out.own.pop_front() else { return };
            // Like any other, a message that is rejected is lost.
            let _ = self.on_message(me, message, out);
        }
    }
}

fn running(voter: &mut Option<Voter>) -> Option<&mut Voter> {
    voter.as_mut().filter(|voter| voter.is_running())
}

#[inline]
fn effect(output: Output) -> Effect<Member> {
    match output {
        Output::Send(to, message) => Effect::Send { to, message },
        Output::Emit(event) => Effect::Emit(event),
        Output::SetTimer(timer, after) => Effect::SetTimer { timer, after },
        Output::CancelTimer(timer) => Effect::CancelTimer(timer),
        Output::Persist(record) => Effect::Persist(record),
    }
}
