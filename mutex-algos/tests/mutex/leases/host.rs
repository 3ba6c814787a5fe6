//! A member on a computer that can stall, have a slow or lossy link, and have its wall clock set.

use std::collections::VecDeque;
use std::convert::identity as same;
use std::time::Duration;

use mutex_algos::Error;
use mutex_algos::lease_quorum::{self, Member, Message, Record};
use mutex_algos::named::{Command, Event};
use mutex_algos::protocol_core::{Effect, Input, Needs, NodeId, Now, Protocol, Sink};

use super::tamper::Tamper;

pub(crate) struct Host {
    /// `None` if it refused to start.
    pub(crate) member: Option<Member>,
    /// Which of the computer's directories it uses.
    directory: u8,
    tamper: Option<Tamper>,
    loses: Option<Loss>,
    lag: Duration,
    wall_behind: Duration,
    /// What has come in during a pause.
    backlog: Option<Vec<Input<Member>>>,
    lagging: VecDeque<Lagging>,
    lagged: u64,
}

/// Whether a message to this node is lost, by how a trace shows it.
type Loss = fn(u64, &str) -> bool;

#[derive(Debug)]
pub(crate) enum Do {
    Tell(Command),
    Pause(Duration),
    /// Delays each message by this, both ways.
    Lag(Duration),
    SetWallBehind(Duration),
    Lose(Loss),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Member(lease_quorum::Timer),
    Resume,
    Lag(u64),
}

enum Lagging {
    From(NodeId, Message),
    To(NodeId, Message),
}

impl Host {
    pub(crate) fn new(member: Option<Member>, directory: u8, tamper: Option<Tamper>) -> Self {
        let (lag, wall_behind) = (Duration::ZERO, Duration::ZERO);
        Self {
            member,
            directory,
            tamper,
            loses: None,
            lag,
            wall_behind,
            backlog: None,
            lagging: VecDeque::new(),
            lagged: 0,
        }
    }

    fn feed(&mut self, now: Now, input: Input<Member>, out: &mut impl Sink<Self>) {
        if let Some(backlog) = &mut self.backlog {
            return backlog.push(input);
        }
        self.feed_all(now, [input], out);
    }

    /// As one batch.
    fn feed_all(
        &mut self,
        now: Now,
        inputs: impl IntoIterator<Item = Input<Member>>,
        out: &mut impl Sink<Self>,
    ) {
        let mut effects = Vec::new();
        let now = Now { wall: now.wall.saturating_sub(self.wall_behind), ..now };
        let (Some(member), directory) = (&mut self.member, self.directory) else { return };
        for input in inputs {
            member.handle_batched(now, input, &mut effects).expect("no proper input is rejected");
        }
        member.flush(now, &mut effects);
        for mut effect in effects {
            if let (Effect::Send { message, .. }, Some(tamper)) = (&mut effect, self.tamper) {
                *message = tamper.apply(message);
            }
            match effect {
                Effect::Send { to, message }
                    if self.loses.is_some_and(|it| it(to.0, &format!("{message:?}"))) => {}
                Effect::Send { to, message } if !self.lag.is_zero() => {
                    self.delay(Lagging::To(to, message), out);
                }
                _ => {
                    let (event, record) = (|it| (now.monotonic, it), |it| (directory, it));
                    out.push(effect.map(same, event, Timer::Member, record));
                }
            }
        }
    }

    fn delay(&mut self, lagging: Lagging, out: &mut impl Sink<Self>) {
        self.lagging.push_back(lagging);
        self.lagged += 1;
        out.set_timer(Timer::Lag(self.lagged), self.lag);
    }
}

impl Protocol for Host {
    type Command = Do;
    type Message = Message;
    /// With the node's monotonic time.
    type Event = (Duration, Event);
    type Timer = Timer;
    /// With its directory.
    type Record = (u8, Record);
    type Error = Error;

    fn needs(&self) -> Needs {
        Needs::NOTHING
    }

    fn handle(
        &mut self,
        now: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        match input {
            Input::Command(Do::Pause(span)) => {
                self.backlog.get_or_insert_default();
                out.set_timer(Timer::Resume, span);
            }
            Input::Timer(Timer::Resume) => {
                // Timers come last, so that no handler can count on them.
                let mut backlog = self.backlog.take().unwrap();
                backlog.sort_by_key(|input| matches!(input, Input::Timer(_)));
                self.feed_all(now, backlog, out);
            }
            Input::Command(Do::Lose(loses)) => self.loses = Some(loses),
            Input::Command(Do::Lag(lag)) => self.lag = lag,
            Input::Message { from, message } if !self.lag.is_zero() => {
                self.delay(Lagging::From(from, message), out);
            }
            Input::Timer(Timer::Lag(_)) => match self.lagging.pop_front().unwrap() {
                Lagging::From(from, message) => {
                    self.feed(now, Input::Message { from, message }, out);
                }
                Lagging::To(to, message) => out.send(to, message),
            },
            Input::Command(Do::SetWallBehind(span)) => self.wall_behind = span,
            Input::Command(Do::Tell(command)) => self.feed(now, Input::Command(command), out),
            Input::Start { restarted } => self.feed(now, Input::Start { restarted }, out),
            Input::Message { from, message } => {
                self.feed(now, Input::Message { from, message }, out);
            }
            Input::Timer(Timer::Member(timer)) => self.feed(now, Input::Timer(timer), out),
            Input::Persisted((_, record)) => self.feed(now, Input::Persisted(record), out),
            Input::PeerLost(peer) => self.feed(now, Input::PeerLost(peer), out),
            Input::PeerRestarted(peer) => self.feed(now, Input::PeerRestarted(peer), out),
        }
        Ok(())
    }
}
