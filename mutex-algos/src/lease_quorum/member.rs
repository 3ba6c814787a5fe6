//! A client, with a voter or without, as one machine.

use alloc::collections::VecDeque;

use protocol_core::{Effect, Input, Needs, NodeId, Now, Protocol, Sink};

use super::client::Client;
use super::mail::{Mail, Output};
use super::message::Kind;
use super::timer::{Purpose, Timer};
use super::voter::Voter;
use super::{Config, Memory, Message, Reservation, nanos};
use crate::Error;
use crate::algorithm::expect;
use crate::named::{Command, Event};

/// One node of a [lease quorum](super), with any number of [named](crate::named) locks.
///
/// Every member can ask for locks, and the first few also vote. The rest may come and go.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Member {
    me: NodeId,
    client: Client,
    voter: Option<Voter>,
    /// Between the two. Empty between inputs.
    own_messages: VecDeque<Message>,
}

impl Member {
    /// Node `me`. If it is one of the voters it relies on `memory`, and otherwise ignores it.
    ///
    /// `run` must differ from that of every earlier start of this node: take a random number.
    pub fn new(me: NodeId, run: u64, config: Config, memory: Memory) -> Self {
        let client = Client::new(config, run);
        let voter = client.is_voter(me).then(|| Voter::new(config, memory));
        Self { me, client, voter, own_messages: VecDeque::new() }
    }

    /// For a group that has no past to catch up with.
    pub(super) fn start_as_new(&mut self) {
        self.client.is_in_step = true;
        self.voter.iter_mut().for_each(Voter::skip_silence);
    }
}

impl Protocol for Member {
    type Command = Command;
    type Message = Message;
    type Event = Event;
    type Timer = Timer;
    type Record = Reservation;
    type Error = Error;

    fn needs(&self) -> Needs {
        Needs::NOTHING
    }

    /// News of a lost or restarted peer changes nothing: only time ends a lease.
    fn handle(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        let Self { me, client, voter, own_messages: own } = self;
        let out = &mut |output| out.push(effect(output));
        let mail = &mut Mail { now: nanos(now.monotonic), wall: now.wall, me: *me, own, out };
        match (input, voter.as_mut()) {
            (Input::Command(command), voter) => client.obey(command, voter.as_deref(), mail)?,
            (Input::Message { from, message }, voter) => {
                receive(client, voter, from, message, mail)?;
            }
            (Input::Timer(Timer(Purpose::Refresh(ticket))), _) => client.on_timer(ticket, mail),
            (Input::Timer(Timer(Purpose::Expiry(name))), Some(voter)) => {
                voter.on_expiry(&name, mail);
            }
            (Input::Timer(Timer(Purpose::EndOfSilence)), Some(voter)) => voter.end_silence(mail),
            (Input::Start { .. }, Some(voter)) => voter.start(mail),
            (Input::Persisted(reservation), Some(voter)) => voter.on_persisted(reservation, mail),
            _ => {}
        }
        while let Some(message) = mail.own.pop_front() {
            // Like any other, a message that is rejected is lost.
            let _ = receive(client, voter.as_mut(), *me, message, mail);
        }
        Ok(())
    }
}

#[inline]
fn effect(output: Output) -> Effect<Member> {
    match output {
        Output::Send(to, message) => Effect::Send { to, message },
        Output::Emit(event) => Effect::Emit(event),
        Output::SetTimer(timer, after) => Effect::SetTimer { timer, after },
        Output::CancelTimer(timer) => Effect::CancelTimer(timer),
        Output::Persist(reservation) => Effect::Persist(reservation),
    }
}

fn receive(
    client: &mut Client,
    voter: Option<&mut Voter>,
    from: NodeId,
    Message(kind): Message,
    mail: &mut Mail<'_>,
) -> Result<(), Error> {
    match (kind, voter) {
        (Kind::Answer(name, answer), _) => {
            expect(client.is_voter(from), from)?;
            client.on_answer(from, name, answer, mail)?;
        }
        (Kind::Status(ticket, status), _) => {
            expect(client.is_voter(from), from)?;
            mail.emit(Event::Inspected(ticket, from, status));
        }
        (Kind::Claim(name, request), Some(voter)) => voter.on_claim(from, &name, &request, mail)?,
        (Kind::Release(name, release), Some(voter)) => voter.on_release(from, &name, release, mail),
        (Kind::Inspect(ticket, name), Some(voter)) => {
            let status = voter.status(name.as_ref(), mail);
            mail.send(from, Kind::Status(ticket, status));
        }
        (_, None) => return Err(Error::Unexpected(from)),
    }
    Ok(())
}
