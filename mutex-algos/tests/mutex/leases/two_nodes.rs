//! The machine of the exhaustive checks in which node 2 is down.

use std::convert::identity as same;

use mutex_algos::lease_quorum::{Member, Message, Record, Timer};
use mutex_algos::named::{Command, Event};
use mutex_algos::protocol_core::{Effect, Input, Needs, NodeId, Now, Protocol, Sink};

use super::tamper::Tamper;

/// A member whose messages to node 2 are lost.
#[derive(Clone, Hash)]
pub(super) struct Node(pub(super) Member, pub(super) Option<Tamper>);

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
        let tamper = |message| self.1.iter().fold(message, |message, it| it.apply(&message));
        self.0.handle(now, input.cast(), &mut |effect: Effect<Member>| match effect {
            Effect::Send { to: NodeId(2), .. } => {}
            other => out.push(other.map(tamper, same, same, same)),
        })
    }
}
