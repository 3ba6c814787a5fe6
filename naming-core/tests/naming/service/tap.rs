//! A node whose messages and records all pass through their serialised form.

use std::cell::RefCell;
use std::rc::Rc;

use naming_core::service::{Command, Event, Message, Node, Rejection, Stored, Timer};
use protocol_core::{Effect, Input, Needs, NodeId, Now, Protocol, Sink};

pub(crate) type Address = u32;

/// The sender, the receiver and the bytes of each message so far.
pub(crate) type Traffic = Rc<RefCell<Vec<(NodeId, NodeId, Vec<u8>)>>>;

pub(crate) struct Tap {
    pub(crate) me: NodeId,
    pub(crate) node: Node<Address>,
    /// How many records it has asked to persist, in all its runs.
    pub(crate) records: usize,
    pub(crate) traffic: Traffic,
}

impl Protocol for Tap {
    type Command = Command<Address>;
    type Message = Message<Address>;
    type Event = Event<Address>;
    type Timer = Timer;
    type Record = Stored<Address>;
    type Error = Rejection;

    fn needs(&self) -> Needs {
        self.node.needs()
    }

    fn handle(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Rejection> {
        let message = |to, message: Message<Address>| {
            let bytes = postcard::to_allocvec(&message).unwrap();
            assert!(bytes.len() <= 4 << 20, "a message of {} bytes", bytes.len());
            let message = postcard::from_bytes(&bytes).unwrap();
            self.traffic.borrow_mut().push((self.me, to, bytes));
            message
        };
        let mut pass = |effect: Effect<Node<Address>>| match effect {
            Effect::Send { to, message: sent } => out.send(to, message(to, sent)),
            Effect::Persist(record) => {
                self.records += 1;
                out.persist(
                    postcard::from_bytes(&postcard::to_allocvec(&record).unwrap()).unwrap(),
                );
            }
            other => out.push(other.map(|it| it, |it| it, |it| it, |it| it)),
        };
        self.node.handle(now, input.cast(), &mut pass)
    }
}
