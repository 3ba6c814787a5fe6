//! A machine behind a lock. Whoever has an input takes the lock and feeds it.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, mem};

use protocol_core::{Effect, Input, Needs, NodeId, Protocol};
use tokio::sync::{Mutex, MutexGuard, Notify};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

use crate::timers::Timers;
use crate::{Networked, StartError, clock};

/// Takes the effects of a machine that a [`Host`] runs. Nothing here may block.
pub trait Surroundings<P: Protocol>: Send + 'static {
    /// A message for another node. It may be lost.
    fn send(&mut self, to: NodeId, message: P::Message);

    /// An event for the application.
    fn emit(&mut self, event: P::Event);

    /// A record to store, and then to feed back as [`Input::Persisted`].
    fn persist(&mut self, record: P::Record);
}

/// Runs a machine's timers, and lends the machine to one task at a time. The timers stop when the
/// last clone is dropped.
pub struct Host<P: Protocol, S> {
    hosted: Arc<Mutex<Hosted<P, S>>>,
    alarm_clock: Arc<AbortOnDropHandle<()>>,
}

/// A machine on loan from its [`Host`].
pub struct Hosted<P: Protocol, S> {
    /// The machine. Its inputs must go through [`feed`](Self::feed).
    pub machine: P,
    /// What takes its effects.
    pub surroundings: S,
    me: NodeId,
    timers: Timers<P::Timer>,
    /// When the timers are next looked at.
    alarm: Duration,
    earlier_alarm: Arc<Notify>,
    /// Reused from input to input.
    effects: Vec<Effect<P>>,
    to_self: VecDeque<P::Message>,
}

impl<P: Networked, S: Surroundings<P>> Host<P, S> {
    /// Starts `machine` as the node `me`.
    ///
    /// # Errors
    ///
    /// If it needs anything of its links.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with time enabled.
    pub fn start(me: NodeId, machine: P, surroundings: S) -> Result<Self, StartError> {
        if machine.needs() != Needs::NOTHING {
            return Err(StartError::Setting("a hosted machine must need nothing of its links"));
        }
        let (earlier_alarm, effects, to_self): (Arc<Notify>, _, _) = Default::default();
        let mut hosted = Hosted {
            machine,
            surroundings,
            me,
            timers: Timers::new(),
            alarm: Duration::ZERO,
            earlier_alarm: Arc::clone(&earlier_alarm),
            effects,
            to_self,
        };
        hosted.offer(Input::Start { restarted: false });
        let hosted = Arc::new(Mutex::new(hosted));
        let task = tokio::spawn(run_timers(Arc::downgrade(&hosted), earlier_alarm));
        Ok(Self { hosted, alarm_clock: Arc::new(AbortOnDropHandle::new(task)) })
    }

    /// Waits for the machine.
    pub async fn lock(&self) -> MutexGuard<'_, Hosted<P, S>> {
        self.hosted.lock().await
    }

    /// Waits for the machine, and does long work with it on a thread where that holds up no task.
    ///
    /// # Errors
    ///
    /// If `work` panics, or the runtime is shutting down.
    pub async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Hosted<P, S>) -> T + Send + 'static,
    ) -> Result<T, tokio::task::JoinError> {
        let mut hosted = Arc::clone(&self.hosted).lock_owned().await;
        tokio::task::spawn_blocking(move || work(&mut hosted)).await
    }
}

impl<P: Networked, S: Surroundings<P>> Hosted<P, S> {
    /// Gives the machine one input, and then the messages that it sends itself.
    ///
    /// # Errors
    ///
    /// If it rejects the input.
    pub fn feed(&mut self, input: Input<P>) -> Result<(), P::Error> {
        self.step(input)?;
        while let Some(message) = self.to_self.pop_front() {
            if let Err(error) = self.step(Input::Message { from: self.me, message }) {
                debug!("the machine rejected its own message: {error}");
            }
        }
        Ok(())
    }

    /// Like [`feed`](Self::feed), where a rejection concerns nobody and is only logged.
    pub fn offer(&mut self, input: Input<P>) {
        if let Err(error) = self.feed(input) {
            debug!("the machine rejected an input: {error}");
        }
    }

    fn step(&mut self, input: Input<P>) -> Result<(), P::Error> {
        let (now, mut effects) = (clock::now(), mem::take(&mut self.effects));
        self.machine.handle(now, input, &mut effects)?;
        for effect in effects.drain(..) {
            match effect {
                Effect::Send { to, message } if to == self.me => self.to_self.push_back(message),
                Effect::Send { to, message } => self.surroundings.send(to, message),
                Effect::Emit(event) => self.surroundings.emit(event),
                Effect::Persist(record) => self.surroundings.persist(record),
                Effect::CancelTimer(timer) => self.timers.cancel(timer),
                Effect::SetTimer { timer, after } => {
                    let deadline = now.monotonic.saturating_add(after);
                    self.timers.set(timer, deadline);
                    if deadline < self.alarm {
                        self.alarm = deadline;
                        self.earlier_alarm.notify_one();
                    }
                }
            }
        }
        self.effects = effects;
        Ok(())
    }
}

async fn run_timers<P: Networked, S: Surroundings<P>>(
    hosted: Weak<Mutex<Hosted<P, S>>>,
    earlier_alarm: Arc<Notify>,
) {
    while let Some(strong) = hosted.upgrade() {
        let mut hosted = strong.lock_owned().await;
        if let Some(timer) = hosted.timers.take_due() {
            hosted.offer(Input::Timer(timer));
            continue;
        }
        hosted.alarm = hosted.timers.earliest().unwrap_or(Duration::MAX);
        let wait = hosted.alarm.saturating_sub(clock::monotonic());
        drop(hosted);
        // Either way, the timers are looked at again.
        let _ = timeout(wait, earlier_alarm.notified()).await;
    }
}

impl<P: Protocol, S> Clone for Host<P, S> {
    fn clone(&self) -> Self {
        Self { hosted: Arc::clone(&self.hosted), alarm_clock: Arc::clone(&self.alarm_clock) }
    }
}

impl<P: Protocol, S> fmt::Debug for Host<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

impl<P: Protocol, S> fmt::Debug for Hosted<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hosted").finish_non_exhaustive()
    }
}
