//! Wraps a machine, and dispatches each of its events directly to the task that waits for it.

use std::collections::HashMap;
use std::convert::{Infallible, identity as same};
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::FixedState;
use protocol_core::{Effect, Input, Needs, Now, Protocol, Sink};
use tokio::sync::{broadcast, mpsc, oneshot, watch};
use tracing::warn;

use super::LockError;
use super::holdings::Holdings;
use super::quorum::Quorum;
use crate::named::{Command, Event, Observation, Ticket};
use crate::{Error, FencingToken};

const LOG_PAUSE: Duration = Duration::from_secs(1);

/// A machine for named locks.
pub(super) trait NamedProtocol:
    Protocol<Command = Command, Event = Event, Error = Error>
{
}

impl<P: Protocol<Command = Command, Event = Event, Error = Error>> NamedProtocol for P {}

pub(super) struct Dispatcher<P> {
    machine: P,
    recipients: Recipients,
    started: watch::Sender<bool>,
}

struct Recipients {
    replies: HashMap<Ticket, Reply, FixedState>,
    holdings: Arc<Holdings>,
    quorum: Option<Arc<Quorum>>,
    /// When it last logged a loss. All of a node's locks are often lost together.
    warned_at: Option<Duration>,
}

/// What the application's side shares with the dispatcher.
#[derive(Debug)]
pub(super) struct Shared {
    /// False while the machine waits for its roll call, and so takes no commands.
    pub(super) started: watch::Receiver<bool>,
    pub(super) holdings: Arc<Holdings>,
    /// `None` in a classic group.
    pub(super) quorum: Option<Arc<Quorum>>,
}

/// A command, and where the events of its ticket are to go.
pub(super) type Submission = (Command, Option<(Ticket, Reply)>);

#[derive(Debug)]
pub(super) enum Reply {
    /// For the token and the slot.
    Grant(oneshot::Sender<Result<(FencingToken, usize), Box<LockError>>>),
    Observations(broadcast::Sender<Observation>),
    Events(mpsc::UnboundedSender<Result<Event, Error>>),
}

impl<P: NamedProtocol> Dispatcher<P> {
    pub(super) fn new(machine: P, quorum: Option<Arc<Quorum>>) -> (Self, Shared) {
        let (started, receiver) = watch::channel(!machine.needs().roll_call());
        let (replies, holdings, warned_at) = Default::default();
        let shared =
            Shared { started: receiver, holdings: Arc::clone(&holdings), quorum: quorum.clone() };
        let recipients = Recipients { replies, holdings, quorum, warned_at };
        (Self { machine, recipients, started }, shared)
    }

    fn feed(&mut self, now: Now, input: Input<P>, out: &mut impl Sink<Self>) -> Result<(), Error> {
        self.machine.handle_batched(now, input, &mut |it| self.recipients.route(it, now, out))
    }

    fn on_command(&mut self, now: Now, (command, reply): Submission, out: &mut impl Sink<Self>) {
        if let Command::Release(ticket) = command {
            self.recipients.replies.remove(&ticket);
            self.recipients.holdings.forget(ticket);
        }
        let ticket = reply.as_ref().map(|&(ticket, _)| ticket);
        if let Some((ticket, reply)) = reply {
            self.recipients.replies.insert(ticket, reply);
        }
        if let Err(error) = self.feed(now, Input::Command(command), out) {
            match ticket.and_then(|ticket| self.recipients.replies.remove(&ticket)) {
                Some(Reply::Grant(grant)) => drop(grant.send(Err(Box::new(error.into())))),
                Some(Reply::Events(events)) => drop(events.send(Err(error))),
                _ => {}
            }
        }
    }
}

impl<P: NamedProtocol> Protocol for Dispatcher<P> {
    type Command = Submission;
    type Message = P::Message;
    type Event = Infallible;
    type Timer = P::Timer;
    type Record = P::Record;
    type Error = Error;

    fn needs(&self) -> Needs {
        self.machine.needs()
    }

    fn handle(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        self.handle_batched(now, input, out).map(|()| self.flush(now, out))
    }

    fn flush(&mut self, now: Now, out: &mut impl Sink<Self>) {
        self.machine.flush(now, &mut |effect| self.recipients.route(effect, now, out));
    }

    fn handle_batched(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        let input = match input {
            Input::Command(order) => {
                self.on_command(now, order, out);
                return Ok(());
            }
            Input::Start { restarted } => {
                self.started.send_replace(true);
                Input::Start { restarted }
            }
            Input::Message { from, message } => Input::Message { from, message },
            Input::Timer(timer) => Input::Timer(timer),
            Input::PeerLost(peer) => Input::PeerLost(peer),
            Input::PeerRestarted(peer) => Input::PeerRestarted(peer),
            Input::Persisted(record) => Input::Persisted(record),
        };
        self.feed(now, input, out)
    }
}

impl Recipients {
    fn route<P: NamedProtocol>(
        &mut self,
        effect: Effect<P>,
        now: Now,
        out: &mut impl Sink<Dispatcher<P>>,
    ) {
        match effect {
            Effect::Emit(event) => self.deliver(event, now),
            other => out.push(other.map(same, |_| unreachable!("it is no event"), same, same)),
        }
    }

    /// A send fails if the caller has stopped waiting. Its release is then on its way.
    fn deliver(&mut self, event: Event, now: Now) {
        match event {
            Event::Granted { ticket, token, slot, until } => {
                if let Some(Reply::Grant(grant)) = self.replies.remove(&ticket) {
                    self.holdings.grant(ticket, until);
                    drop(grant.send(Ok((token, slot.unwrap_or(0)))));
                }
            }
            Event::Denied(ticket, denial) => {
                if let Some(Reply::Grant(grant)) = self.replies.remove(&ticket) {
                    drop(grant.send(Err(Box::new(denial.into()))));
                }
            }
            Event::Renewed { tickets, until } => self.holdings.renew(tickets, until),
            Event::Broken(ticket) => self.holdings.lose(ticket, true),
            Event::Lost(ticket) => {
                self.holdings.lose(ticket, false);
                let is_news = self.warned_at.is_none_or(|it| now.monotonic > it + LOG_PAUSE);
                if is_news && !self.holdings.was_broken(ticket) {
                    self.warned_at = Some(now.monotonic);
                    warn!("a lock is lost: no majority has answered, or the runtime was blocked");
                }
            }
            Event::Observed(ticket, observation) => {
                if let Some(Reply::Observations(observer)) = self.replies.get(&ticket) {
                    drop(observer.send(observation));
                }
            }
            Event::Inspected(ticket, ..) | Event::VotersSet(ticket, _) | Event::Stopped(ticket) => {
                if let Some(Reply::Events(events)) = self.replies.get(&ticket) {
                    drop(events.send(Ok(event)));
                }
            }
            Event::Notice(notice) => drop(self.quorum.as_ref().inspect(|it| it.on_notice(notice))),
        }
    }
}

/// Nobody renews the leases of a node that has stopped.
impl Drop for Recipients {
    fn drop(&mut self) {
        self.holdings.lose_all();
    }
}
