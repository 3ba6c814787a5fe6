//! The contract between a state machine and whatever drives it.

use alloc::vec::Vec;
use core::fmt::Debug;
use core::time::Duration;

use crate::{Needs, NodeId};

/// One node's part in a distributed protocol, as a sans-IO state machine.
///
/// A machine reads no clock, socket or global random source: the same inputs give the same
/// effects, in the same order. Use [`Infallible`](core::convert::Infallible) for each type
/// that it has no use for.
pub trait Protocol: Sized {
    /// What the application asks of this node.
    type Command: Debug;
    /// What nodes send each other.
    type Message: Debug;
    /// What this node tells the application.
    type Event: Debug;
    /// The name of a timer. Each name has at most one deadline.
    type Timer: Debug + Ord + Clone;
    /// What this node writes to stable storage.
    type Record: Debug;
    /// Why an input was rejected.
    type Error: core::error::Error;

    /// What the driver must provide. The answer never changes.
    fn needs(&self) -> Needs;

    /// Takes one input, and writes its effects to `out`.
    ///
    /// # Errors
    ///
    /// A command or a message may be rejected; every other input reports a fact and is
    /// accepted. A rejected input leaves the state unchanged and writes nothing to `out`.
    /// Nothing that a peer sends may cause a panic.
    fn handle(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Self::Error>;

    /// Like [`handle`](Self::handle), but the machine may hold messages back until [`flush`](Self::flush),
    /// to merge them. A driver that has many inputs at hand may use this pair, and no driver has to.
    ///
    /// # Errors
    ///
    /// As for [`handle`](Self::handle).
    fn handle_batched(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Self::Error> {
        self.handle(now, input, out)
    }

    /// Sends what [`handle_batched`](Self::handle_batched) has held back.
    fn flush(&mut self, _now: Now, _out: &mut impl Sink<Self>) {}
}

/// The two readings of a node's clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Now {
    /// Time since the Unix epoch. It can step in either direction.
    pub wall: Duration,
    /// Time since some fixed moment. It never goes back, and it counts a suspend.
    pub monotonic: Duration,
}

/// Something that happens to a machine.
///
/// This enum and [`Effect`] are exhaustive: a machine or a driver that ignored a new kind would be wrong.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Input<P: Protocol> {
    /// The first input of every run of a node.
    Start {
        /// The [roll call](Needs::with_roll_call) showed that this node has run before.
        /// Always false for a machine that asks for no roll call.
        restarted: bool,
    },
    /// A command from the application.
    Command(P::Command),
    /// A message from a node.
    Message {
        /// The sender, as the driver knows it; never taken from the message.
        from: NodeId,
        /// The message.
        message: P::Message,
    },
    /// A timer's deadline has passed.
    Timer(P::Timer),
    /// Messages to or from a peer may have been lost. If the peer is still up, or comes back, it
    /// gets this input too, before any message that is sent to it from now on. Messages that the
    /// peer sent before then may still arrive.
    PeerLost(NodeId),
    /// A peer has restarted. This comes after the last message of its earlier run and before
    /// the first of its new one. Nothing that was sent to the earlier run reaches the new one.
    PeerRestarted(NodeId),
    /// A record is on stable storage. Records complete in the order of their writes.
    Persisted(P::Record),
}

impl<P: Protocol> Input<P> {
    /// The same input, for a machine with the same input types, such as one that `P` wraps.
    pub fn cast<Q>(self) -> Input<Q>
    where
        Q: Protocol<
                Command = P::Command,
                Message = P::Message,
                Timer = P::Timer,
                Record = P::Record,
            >,
    {
        match self {
            Self::Start { restarted } => Input::Start { restarted },
            Self::Command(command) => Input::Command(command),
            Self::Message { from, message } => Input::Message { from, message },
            Self::Timer(timer) => Input::Timer(timer),
            Self::PeerLost(peer) => Input::PeerLost(peer),
            Self::PeerRestarted(peer) => Input::PeerRestarted(peer),
            Self::Persisted(record) => Input::Persisted(record),
        }
    }
}

/// Something that a machine asks its driver to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect<P: Protocol> {
    /// Send a message to a node, which may be this one.
    Send {
        /// The receiver.
        to: NodeId,
        /// The message.
        message: P::Message,
    },
    /// Give the application an event.
    Emit(P::Event),
    /// Start a timer, replacing its deadline if it has one.
    SetTimer {
        /// The timer's name, which comes back in [`Input::Timer`].
        timer: P::Timer,
        /// The timer fires no sooner than this, by the monotonic clock.
        after: Duration,
    },
    /// Stop a timer, if it is running.
    CancelTimer(P::Timer),
    /// Append a record to stable storage. It comes back in [`Input::Persisted`].
    Persist(P::Record),
}

impl<P: Protocol> Effect<P> {
    /// Turns the effect of an inner machine into one of the machine `Q` that wraps it.
    pub fn map<Q: Protocol>(
        self,
        message: impl FnOnce(P::Message) -> Q::Message,
        event: impl FnOnce(P::Event) -> Q::Event,
        timer: impl FnOnce(P::Timer) -> Q::Timer,
        record: impl FnOnce(P::Record) -> Q::Record,
    ) -> Effect<Q> {
        match self {
            Self::Send { to, message: inner } => Effect::Send { to, message: message(inner) },
            Self::Emit(inner) => Effect::Emit(event(inner)),
            Self::SetTimer { timer: inner, after } => {
                Effect::SetTimer { timer: timer(inner), after }
            }
            Self::CancelTimer(inner) => Effect::CancelTimer(timer(inner)),
            Self::Persist(inner) => Effect::Persist(record(inner)),
        }
    }
}

/// Where a machine writes its effects. A `Vec` of effects is a sink, and so is a closure.
pub trait Sink<P: Protocol> {
    /// Takes one effect.
    fn push(&mut self, effect: Effect<P>);

    /// Short for [`Effect::Send`].
    fn send(&mut self, to: NodeId, message: P::Message) {
        self.push(Effect::Send { to, message });
    }

    /// Short for [`Effect::Emit`].
    fn emit(&mut self, event: P::Event) {
        self.push(Effect::Emit(event));
    }

    /// Short for [`Effect::SetTimer`].
    fn set_timer(&mut self, timer: P::Timer, after: Duration) {
        self.push(Effect::SetTimer { timer, after });
    }

    /// Short for [`Effect::CancelTimer`].
    fn cancel_timer(&mut self, timer: P::Timer) {
        self.push(Effect::CancelTimer(timer));
    }

    /// Short for [`Effect::Persist`].
    fn persist(&mut self, record: P::Record) {
        self.push(Effect::Persist(record));
    }
}

impl<P: Protocol> Sink<P> for Vec<Effect<P>> {
    fn push(&mut self, effect: Effect<P>) {
        Vec::push(self, effect);
    }
}

impl<P: Protocol, F: FnMut(Effect<P>)> Sink<P> for F {
    fn push(&mut self, effect: Effect<P>) {
        self(effect);
    }
}
