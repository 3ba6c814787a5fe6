//! One lock with the commands of the classic algorithms, for the same checks and comparison.

use core::convert::identity as same;
use core::time::Duration;

use protocol_core::{Effect, Input, Needs, Now, Protocol, Sink};

use super::{Member, Message, Record, Timer};
use crate::named::{self, Name, Target, Ticket, Wait};
use crate::{Command, Error, Event};

/// A [`Member`] with one lock, as a [`MutexProtocol`](crate::MutexProtocol). A request waits for
/// as long as it takes, and a holder can get [`Event::Lost`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LeaseQuorum {
    member: Member,
    name: Name,
    ticket: Ticket,
    phase: Phase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Phase {
    Idle,
    Waiting,
    Holding,
}

impl LeaseQuorum {
    /// Wraps `member`.
    pub fn new(member: Member) -> Self {
        Self { member, name: Name::only(), ticket: 0, phase: Phase::Idle }
    }

    /// A member of a simulated group that has never run before, and whose voters never restart, so
    /// they need no recovery period. Three nodes vote, or one in a smaller group.
    #[cfg(feature = "sim")]
    pub(crate) fn in_new_group(group: protocol_core::Group) -> Self {
        Self::first_run(group.me(), super::Config::of(if group.size() < 3 { 1 } else { 3 }))
    }

    /// Like [`in_new_group`](Self::in_new_group), with any settings.
    #[cfg(feature = "sim")]
    pub(crate) fn first_run(me: protocol_core::NodeId, config: super::Config) -> Self {
        Self::new(Member::in_new_group(me, config, super::Storage::None))
    }

    fn translate(
        &mut self,
        command: Command,
        out: &mut impl Sink<Self>,
    ) -> Result<named::Command, Error> {
        match (command, self.phase) {
            (Command::Acquire, Phase::Idle) => {
                (self.ticket, self.phase) = (self.ticket + 1, Phase::Waiting);
                let wait = Wait::WhileReachable(Duration::MAX);
                let target = Target::Lock(self.name.clone());
                return Ok(named::Command::acquire(self.ticket, target, wait));
            }
            (Command::Release, Phase::Holding) => {}
            (Command::Cancel, Phase::Waiting) => out.emit(Event::Cancelled),
            (Command::Acquire | Command::Cancel, Phase::Holding) => return Err(Error::AlreadyHeld),
            (Command::Acquire, Phase::Waiting) => return Err(Error::AlreadyWaiting),
            (Command::Release, _) => return Err(Error::NotHeld),
            (Command::Cancel, Phase::Idle) => return Err(Error::NotWaiting),
        }
        self.phase = Phase::Idle;
        Ok(named::Command::Release(self.ticket))
    }
}

impl Protocol for LeaseQuorum {
    type Command = Command;
    type Message = Message;
    type Event = Event;
    type Timer = Timer;
    type Record = Record;
    type Error = Error;

    fn needs(&self) -> Needs {
        self.member.needs()
    }

    fn handle(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        let before = (self.ticket, self.phase);
        let input = match input {
            Input::Command(command) => Input::Command(self.translate(command, out)?),
            Input::Start { restarted } => Input::Start { restarted },
            Input::Message { from, message } => Input::Message { from, message },
            Input::Timer(timer) => Input::Timer(timer),
            Input::Persisted(record) => Input::Persisted(record),
            Input::PeerLost(peer) => Input::PeerLost(peer),
            Input::PeerRestarted(peer) => Input::PeerRestarted(peer),
        };
        let outcome = self.member.handle(now, input, &mut |effect: Effect<Member>| {
            let (phase, event) = match effect {
                Effect::Emit(named::Event::Granted { token, .. }) => {
                    (Phase::Holding, Event::Granted(token))
                }
                Effect::Emit(named::Event::Lost(ticket))
                    if ticket == self.ticket && self.phase == Phase::Holding =>
                {
                    (Phase::Idle, Event::Lost)
                }
                // With any lease and no time limit, a request is never denied.
                Effect::Emit(_) => return,
                other => return out.push(other.map(same, |_| Event::Lost, same, same)),
            };
            self.phase = phase;
            out.emit(event);
        });
        outcome.inspect_err(|_| (self.ticket, self.phase) = before)
    }
}
