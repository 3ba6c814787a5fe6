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

/// Carries out the effects of a machine that a [`Host`] runs. No method may block.
pub trait EffectHandler<P: Protocol>: Send + 'static {
    /// Sends a message to another node. It may be lost.
    fn send(&mut self, to: NodeId, message: P::Message);

    /// Passes an event to the application.
    fn emit(&mut self, event: P::Event);

    /// Starts to store a record. Once it is stored, feed it back as [`Input::Persisted`].
    fn persist(&mut self, record: P::Record);
}

/// Keeps a machine behind a lock, and runs its timers. The timers stop when the
/// last clone is dropped.
pub struct Host<P: Protocol, S> {
    state: Arc<Mutex<HostState<P, S>>>,
    timer_task: Arc<AbortOnDropHandle<()>>,
}

/// What a [`Host`]'s lock guards: the machine, its effect handler and its timers.
pub struct HostState<P: Protocol, S> {
    /// The machine. Its inputs must go through [`feed`](Self::feed).
    pub machine: P,
    /// The handler of the machine's effects.
    pub effect_handler: S,
    me: NodeId,
    timers: Timers<P::Timer>,
    /// When the timer task wakes next.
    wake_at: Duration,
    wake_earlier: Arc<Notify>,
    /// Reused from input to input.
    effects: Vec<Effect<P>>,
    to_self: VecDeque<P::Message>,
}

impl<P: Networked, S: EffectHandler<P>> Host<P, S> {
    /// Starts `machine` as the node `me`.
    ///
    /// # Errors
    ///
    /// If the machine needs anything of its links.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with time enabled.
    pub fn start(me: NodeId, machine: P, effect_handler: S) -> Result<Self, StartError> {
        if machine.needs() != Needs::NOTHING {
            return Err(StartError::Setting("a machine in a Host must need nothing of its links"));
        }
        let (wake_earlier, effects, to_self): (Arc<Notify>, _, _) = Default::default();
        let mut state = HostState {
            machine,
            effect_handler,
            me,
            timers: Timers::new(),
            wake_at: Duration::ZERO,
            wake_earlier: Arc::clone(&wake_earlier),
            effects,
            to_self,
        };
        state.feed_or_log(Input::Start { restarted: false });
        let state = Arc::new(Mutex::new(state));
        let task = tokio::spawn(run_timers(Arc::downgrade(&state), wake_earlier));
        Ok(Self { state, timer_task: Arc::new(AbortOnDropHandle::new(task)) })
    }

    /// Waits for the lock.
    pub async fn lock(&self) -> MutexGuard<'_, HostState<P, S>> {
        self.state.lock().await
    }

    /// Waits for the lock, and runs long `work` on one of tokio's blocking threads.
    ///
    /// # Errors
    ///
    /// If `work` panics, or the runtime is shutting down.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut HostState<P, S>) -> T + Send + 'static,
    ) -> Result<T, tokio::task::JoinError> {
        let mut state = Arc::clone(&self.state).lock_owned().await;
        tokio::task::spawn_blocking(move || work(&mut state)).await
    }
}

impl<P: Networked, S: EffectHandler<P>> HostState<P, S> {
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

    /// Like [`feed`](Self::feed), but a rejection is only logged.
    pub fn feed_or_log(&mut self, input: Input<P>) {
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
                Effect::Send { to, message } => self.effect_handler.send(to, message),
                Effect::Emit(event) => self.effect_handler.emit(event),
                Effect::Persist(record) => self.effect_handler.persist(record),
                Effect::CancelTimer(timer) => self.timers.cancel(timer),
                Effect::SetTimer { timer, after } => {
                    let deadline = now.monotonic.saturating_add(after);
                    self.timers.set(timer, deadline);
                    if deadline < self.wake_at {
                        self.wake_at = deadline;
                        self.wake_earlier.notify_one();
                    }
                }
            }
        }
        self.effects = effects;
        Ok(())
    }
}

async fn run_timers<P: Networked, S: EffectHandler<P>>(
    state: Weak<Mutex<HostState<P, S>>>,
    wake_earlier: Arc<Notify>,
) {
    while let Some(strong) = state.upgrade() {
        let mut state = strong.lock_owned().await;
        if let Some(timer) = state.timers.take_due() {
            state.feed_or_log(Input::Timer(timer));
            continue;
        }
        state.wake_at = state.timers.earliest().unwrap_or(Duration::MAX);
        let wait = state.wake_at.saturating_sub(clock::monotonic());
        drop(state);
        // Woken early or not, the loop checks the timers again.
        let _ = timeout(wait, wake_earlier.notified()).await;
    }
}

impl<P: Protocol, S> Clone for Host<P, S> {
    fn clone(&self) -> Self {
        Self { state: Arc::clone(&self.state), timer_task: Arc::clone(&self.timer_task) }
    }
}

impl<P: Protocol, S> fmt::Debug for Host<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

impl<P: Protocol, S> fmt::Debug for HostState<P, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostState").finish_non_exhaustive()
    }
}
