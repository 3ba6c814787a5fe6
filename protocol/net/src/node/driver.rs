//! The task that owns a machine and its links.
//!
//! Each wake-up is one round: gather inputs, give them to the machine, write out the effects.
//! A round takes a bounded amount from each source, so that none can starve the rest, and it
//! writes to each socket once, so that messages share a packet.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, mem, thread};

use protocol_core::{Effect, Input, NodeId, Now, Protocol};
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::Interval;
use tokio_util::sync::PollSender;
use tracing::warn;

use super::Config;
use super::busy_poll::BusyPoll;
use super::storage::{Append, Storage};
use crate::timers::Timers;
use crate::transport::heartbeat::ticker;
use crate::{Error, Networked, clock};

/// The most that a round takes from one link, or from the timers.
const BATCH: usize = 32;

/// The most commands in a round. Their messages can be merged.
const COMMANDS: usize = 128;

/// With this many events or records waiting, the machine gets no input.
const MAX_BACKLOG: usize = 256;

/// How much of its room the buffer for encoding keeps.
const ENCODING_BUFFER: usize = 4 << 10;

/// An event or an error for the application.
pub(super) type Report<P> = Result<<P as Protocol>::Event, Error<<P as Protocol>::Error>>;

/// A command, and its slot in the queue if the sender waited for one.
pub(super) type Queued<C> = (C, Option<OwnedSemaphorePermit>);

/// The machine's pending inputs, in order.
pub(super) type Inputs<P> = VecDeque<Input<P>>;

/// A node's links with its peers. Each `bool` that is not explained says whether there is more to do at
/// once. The methods with a default concern only machines that need something of their links.
pub(super) trait Links<P: Protocol> {
    /// Whether a driver that is dropped first carries out its queued commands.
    const FLUSHES_ON_DROP: bool = false;

    /// Takes new connections, and has the task woken when a socket is ready.
    fn poll(&mut self, cx: &mut Context<'_>, inputs: &mut Inputs<P>) -> bool;

    /// Reads up to `limit` frames from each link.
    fn read(&mut self, limit: usize, inputs: &mut Inputs<P>) -> bool;

    /// Queues a message, and says whether `to` is a node that may be addressed.
    fn send(&mut self, to: NodeId, payload: &[u8], inputs: &mut Inputs<P>) -> bool;

    /// Writes a buffer's worth to each link.
    fn write(&mut self, shutting_down: bool, inputs: &mut Inputs<P>) -> bool;

    /// Counts a heartbeat interval. Silence counts only while the node is `reading`.
    fn tick(&mut self, reading: bool, inputs: &mut Inputs<P>);

    /// Whether a node that is shutting down has nothing more to deliver.
    fn are_done(&self, must_be_reliable: bool) -> bool;

    /// Once every peer has been met, whether any has met an earlier run of this node.
    fn roll_call(&self) -> Option<bool> {
        None
    }

    /// Whether commands should wait for a peer to catch up.
    fn any_is_congested(&mut self) -> bool {
        false
    }

    fn on_restart_reported(&mut self, _peer: NodeId) {}

    /// Tells both machines that a message was lost.
    fn end(&mut self, _peer: NodeId, _cause: &str, _inputs: &mut Inputs<P>) {}
}

/// The driver's ends of its channels.
pub(super) struct Channels<P: Protocol> {
    pub(super) commands: mpsc::UnboundedReceiver<Queued<P::Command>>,
    pub(super) reports: PollSender<Report<P>>,
}

pub(super) struct Driver<P: Networked, L: Links<P>> {
    machine: P,
    config: Arc<Config>,
    channels: Channels<P>,
    started: bool,
    /// The time of the inputs in this round so far. `None` until there is one.
    now: Option<Now>,
    busy_poll: BusyPoll,
    /// The application has given its last command.
    commands_closed: bool,
    /// Taken from the channel ahead of its turn, so that the closing of the channel is noticed.
    next_command: Option<P::Command>,
    /// Inputs from the links.
    inputs: Inputs<P>,
    /// Inputs that the machine caused itself: its messages to this node, and its finished writes.
    local_inputs: Inputs<P>,
    /// Reused from input to input.
    effects: Vec<Effect<P>>,
    reports: VecDeque<Report<P>>,
    /// Reused from message to message.
    encoded: Vec<u8>,
    links: L,
    ticker: Interval,
    timers: Timers<P::Timer>,
    storage: Storage<P::Record>,
}

impl<P: Networked, L: Links<P>> Driver<P, L> {
    pub(super) fn new(
        machine: P,
        links: L,
        config: &Arc<Config>,
        append: Append<P::Record>,
        channels: Channels<P>,
    ) -> Self {
        Self {
            machine,
            config: Arc::clone(config),
            channels,
            started: false,
            now: None,
            busy_poll: BusyPoll::new(config.busy_poll),
            commands_closed: false,
            next_command: None,
            inputs: Inputs::new(),
            local_inputs: Inputs::new(),
            effects: Vec::new(),
            reports: VecDeque::new(),
            encoded: Vec::new(),
            links,
            ticker: ticker(config.heartbeat),
            timers: Timers::new(),
            storage: Storage::new(append),
        }
    }

    /// Runs until the application is done and the peers know it, or until storage fails.
    pub(super) async fn run(mut self) -> io::Result<()> {
        // tokio's own budget could run out before a round reaches its writes.
        tokio::task::unconstrained(poll_fn(|cx| self.round(cx))).await
    }

    fn round(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut busy = self.gather(cx);
        self.start_when_ready();
        self.feed_queued();
        busy |= self.run_commands(cx);
        let had_input = self.now.is_some();
        self.flush_machine();

        let shutting_down = self.is_shutting_down();
        busy |= self.links.write(shutting_down, &mut self.inputs);
        self.flush_reports(cx);
        if let Poll::Ready(records) = self.storage.poll_stored(cx) {
            self.local_inputs.extend(records?.into_iter().map(Input::Persisted));
            busy = true;
        }

        if shutting_down && self.links.are_done(self.machine.needs().reliable()) {
            return Poll::Ready(Ok(()));
        }
        if busy || (self.can_feed() && self.has_work(cx)) {
            cx.waker().wake_by_ref();
        } else if self.polls_again(had_input) {
            // Unlike a plain wake, this has tokio look at the sockets before the next round.
            let _ = pin!(tokio::task::yield_now()).poll(cx);
        }
        Poll::Pending
    }

    /// An input may have woken a task of the application, which comes before other threads.
    fn polls_again(&mut self, had_input: bool) -> bool {
        let now = clock::monotonic();
        self.busy_poll.on_idle(now, || if had_input { now } else { yield_thread() })
    }

    /// Queues what has arrived, and says whether more may be waiting.
    fn gather(&mut self, cx: &mut Context<'_>) -> bool {
        let more = self.links.poll(cx, &mut self.inputs);
        if self.commands_closed {
            self.inputs.clear();
        }
        let reading = self.inputs.len() < BATCH;
        while self.ticker.poll_tick(cx).is_ready() {
            self.links.tick(reading, &mut self.inputs);
        }
        // Unless the sockets are polled, none will wake this task once the queue has room.
        more | if reading { self.links.read(BATCH, &mut self.inputs) } else { self.can_feed() }
    }

    fn start_when_ready(&mut self) {
        if self.started || self.commands_closed {
            return;
        }
        let roll_call = self.machine.needs().roll_call();
        if let Some(restarted) = if roll_call { self.links.roll_call() } else { Some(false) } {
            self.started = true;
            self.feed(Input::Start { restarted });
        }
    }

    fn feed_queued(&mut self) {
        for _ in 0..self.local_inputs.len() {
            if self.can_feed()
                && let Some(input) = self.local_inputs.pop_front()
            {
                self.feed(input);
            }
        }
        if self.commands_closed {
            return;
        }
        for _ in 0..self.inputs.len() {
            if self.can_feed()
                && let Some(input) = self.inputs.pop_front()
            {
                self.feed(input);
            }
        }
        // Timers skip the queue, where a cancellation could no longer reach them.
        for _ in 0..BATCH {
            if !self.can_feed() {
                break;
            }
            let Some(timer) = self.timers.take_due() else { break };
            // It may have come due since the clock was read.
            self.now = Some(clock::now());
            self.feed(Input::Timer(timer));
        }
    }

    /// Carries out commands, and says whether more may be waiting.
    fn run_commands(&mut self, cx: &mut Context<'_>) -> bool {
        for _ in 0..COMMANDS {
            if self.next_command.is_none() {
                let Poll::Ready(command) = self.channels.commands.poll_recv(cx) else {
                    return false;
                };
                self.commands_closed = command.is_none();
                self.next_command = command.map(|(command, _)| command);
            }
            let Some(command) = self.take_command() else { return false };
            self.feed(Input::Command(command));
        }
        true
    }

    fn take_command(&mut self) -> Option<P::Command> {
        if self.can_feed() && self.can_run_command() { self.next_command.take() } else { None }
    }

    /// Only commands wait for a slow link. Messages do not, or two nodes could wait for each other.
    fn can_run_command(&mut self) -> bool {
        self.next_command.is_some()
            && !(self.machine.needs().reliable() && self.links.any_is_congested())
    }

    fn can_feed(&self) -> bool {
        self.started && self.reports.len().max(self.storage.backlog()) < MAX_BACKLOG
    }

    fn has_work(&mut self, cx: &mut Context<'_>) -> bool {
        !self.local_inputs.is_empty()
            || self.can_run_command()
            || (!self.commands_closed && (!self.inputs.is_empty() || self.timers.poll_due(cx)))
    }

    /// Whether the last command, and all that it caused at this node, is done.
    fn is_shutting_down(&self) -> bool {
        self.commands_closed && self.local_inputs.is_empty() && self.storage.is_idle()
    }

    fn feed(&mut self, input: Input<P>) {
        let sender = if let Input::Message { from, .. } = input { Some(from) } else { None };
        if let Input::PeerRestarted(peer) = input {
            self.links.on_restart_reported(peer);
        }
        // The messages of a round have all arrived before its first input.
        let now = *self.now.get_or_insert_with(clock::now);
        self.busy_poll.on_input(now.monotonic);
        let mut effects = mem::take(&mut self.effects);
        if let Err(error) = self.machine.handle_batched(now, input, &mut effects) {
            effects.clear();
            match sender {
                Some(peer) => self.on_rejected_message(peer, &error),
                None => self.reports.push_back(Err(Error::Rejected(error))),
            }
        }
        self.carry_out(effects, now);
    }

    fn flush_machine(&mut self) {
        if let Some(now) = self.now.take() {
            let mut effects = mem::take(&mut self.effects);
            self.machine.flush(now, &mut effects);
            self.carry_out(effects, now);
        }
    }

    fn carry_out(&mut self, mut effects: Vec<Effect<P>>, now: Now) {
        for effect in effects.drain(..) {
            match effect {
                Effect::Send { to, message } => {
                    if let Err(error) = self.send(to, message) {
                        self.reports.push_back(Err(error));
                    }
                }
                Effect::Emit(event) => self.reports.push_back(Ok(event)),
                Effect::SetTimer { timer, after } => {
                    self.timers.set(timer, now.monotonic.saturating_add(after));
                }
                Effect::CancelTimer(timer) => self.timers.cancel(timer),
                Effect::Persist(record) => self.storage.push(record),
            }
        }
        self.effects = effects;
    }

    /// A rejected message is a lost one, so it ends the link if the machine needs reliable links.
    fn on_rejected_message(&mut self, peer: NodeId, error: &P::Error) {
        warn!(%peer, "the machine rejected a message: {error}");
        if self.machine.needs().reliable() {
            self.links.end(peer, "a message was rejected", &mut self.inputs);
        }
    }

    fn send(&mut self, to: NodeId, message: P::Message) -> Result<(), Error<P::Error>> {
        if to == self.config.me {
            self.local_inputs.push_back(Input::Message { from: to, message });
            return Ok(());
        }
        let limit = self.config.max_message;
        self.encoded.clear();
        self.encoded.shrink_to(ENCODING_BUFFER);
        let error = match encode(&message, &mut self.encoded) {
            Ok(()) if self.encoded.len() <= limit => {
                let is_known = self.links.send(to, &self.encoded, &mut self.inputs);
                return if is_known { Ok(()) } else { Err(Error::UnknownPeer(to)) };
            }
            Ok(()) => Error::MessageTooLarge { to, size: self.encoded.len(), limit },
            Err(source) => Error::Unencodable { to, source },
        };
        self.links.end(to, "a message could not be sent", &mut self.inputs);
        Err(error)
    }

    fn flush_reports(&mut self, cx: &mut Context<'_>) {
        while !self.reports.is_empty() && self.channels.reports.poll_reserve(cx).is_ready() {
            if let Some(report) = self.reports.pop_front() {
                // This fails only during a shutdown, when nobody is listening.
                let _ = self.channels.reports.send_item(report);
            }
        }
    }
}

/// A runtime that shuts down drops its tasks without polling them again.
impl<P: Networked, L: Links<P>> Drop for Driver<P, L> {
    fn drop(&mut self) {
        if L::FLUSHES_ON_DROP && !self.commands_closed && !thread::panicking() {
            self.channels.commands.close();
            while self.run_commands(&mut Context::from_waker(Waker::noop())) {}
            self.flush_machine();
            self.links.write(true, &mut self.inputs);
        }
    }
}

fn yield_thread() -> Duration {
    thread::yield_now();
    clock::monotonic()
}

fn encode(message: &impl Serialize, buffer: &mut Vec<u8>) -> postcard::Result<()> {
    postcard::to_io(message, buffer).map(drop)
}
