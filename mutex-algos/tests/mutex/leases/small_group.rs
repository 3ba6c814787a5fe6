//! The machine of the exhaustive checks of a few operations.

use std::convert::identity as same;

use mutex_algos::lease_quorum::{Member, Message, Record, Timer};
use mutex_algos::named::{Command, Event};
use mutex_algos::protocol_core::{Effect, Input, Needs, Now, Protocol, Sink};

use super::tamper::Tamper;

#[derive(Clone, Hash)]
pub(super) struct Node {
    pub(super) member: Member,
    /// The voters from this one on are down.
    pub(super) nodes: usize,
    pub(super) tamper: Option<Tamper>,
}

impl Node {
    pub(super) fn of_two(member: Member) -> Self {
        Self { member, nodes: 2, tamper: None }
    }
}

impl Protocol for Node {
    type Command = Command;
    type Message = Message;
    type Event = Event;
    type Timer = Timer;
    type Record = Record;
    type Error = mutex_algos::Error;

    fn needs(&self) -> Needs {
        Needs::FIFO
    }

    fn handle(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Self::Error> {
        let tamper = |message| self.tamper.iter().fold(message, |message, it| it.apply(&message));
        self.member.handle(now, input.cast(), &mut |effect: Effect<Member>| match effect {
            Effect::Send { to, .. } if to.index() >= self.nodes => {}
            other => out.push(other.map(tamper, same, same, same)),
        })
    }
}
