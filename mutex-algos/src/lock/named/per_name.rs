//! A classic algorithm for each name.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::convert::Infallible;
use core::time::Duration;
use core::{fmt, mem};

use protocol_core::{Effect, Group, Input, Needs, Now, Protocol, Sink};

use super::{Command, Denial, Event, Name, Target, Ticket, Wait};
use crate::{Algorithm, Envelope, Error, GroupFailure, Mutex};

const TRY_FOR: Duration = Duration::from_millis(100);

/// Named locks for a fixed group, with one [`Mutex`] for each name that any member has used.
///
/// Those states are kept for as long as the group runs. Local requests for one name take turns in
/// the order of their tickets. A lock has no lease, and is never lost: if the group fails, holders
/// may finish and every other request is denied.
pub struct PerName<A: Algorithm, F> {
    group: Group,
    build: F,
    locks: BTreeMap<Name, Lock<A>>,
    names: BTreeMap<Ticket, Name>,
    failure: Option<GroupFailure>,
}

struct Lock<A: Algorithm> {
    mutex: Mutex<A>,
    holder: Option<Ticket>,
    /// The mutex has a request pending while this is not empty and there is no holder.
    waiting: BTreeSet<Ticket>,
}

impl<A: Algorithm, F: FnMut(Group) -> A> PerName<A, F> {
    /// A member of `group`. `build` makes the algorithm for each name, and always the same.
    pub fn new(group: Group, build: F) -> Self {
        Self { group, build, locks: BTreeMap::new(), names: BTreeMap::new(), failure: None }
    }

    fn acquire(
        &mut self,
        ticket: Ticket,
        name: &Name,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        let lock = self.lock(name);
        let is_first = lock.waiting.is_empty() && lock.holder.is_none();
        lock.waiting.insert(ticket);
        self.names.insert(ticket, name.clone());
        if is_first && let Err(error) = self.tell(name, crate::Command::Acquire, out) {
            self.lock(name).waiting.remove(&ticket);
            self.names.remove(&ticket);
            return Err(error);
        }
        Ok(())
    }

    fn release(&mut self, ticket: Ticket, out: &mut impl Sink<Self>) {
        let Some(name) = self.names.remove(&ticket) else { return };
        out.cancel_timer(ticket);
        let lock = self.lock(&name);
        lock.waiting.remove(&ticket);
        let commands: &[_] = match (lock.holder, lock.waiting.is_empty()) {
            (Some(holder), true) if holder == ticket => &[crate::Command::Release],
            (Some(holder), false) if holder == ticket => {
                &[crate::Command::Release, crate::Command::Acquire]
            }
            (None, true) => &[crate::Command::Cancel],
            _ => &[],
        };
        lock.holder.take_if(|holder| *holder == ticket);
        for &command in commands {
            if self.failure.is_none() && self.tell(&name, command, out).is_err() {
                self.fail(GroupFailure::Faulty(self.group.me()), out);
            }
        }
    }

    fn tell(
        &mut self,
        name: &Name,
        command: crate::Command,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        self.feed(name, Input::Command(command), out)
    }

    fn feed(
        &mut self,
        name: &Name,
        input: Input<Mutex<A>>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        let Lock { mutex, holder, waiting } = self.lock(name);
        let mut failure = None;
        mutex.handle(Now::default(), input, &mut |effect| match effect {
            Effect::Send { to, message: Envelope::Algorithm(message) } => {
                out.send(to, Envelope::Algorithm((name.clone(), message)));
            }
            Effect::Emit(crate::Event::Granted(token)) => {
                *holder = waiting.pop_first();
                if let Some(ticket) = *holder {
                    out.cancel_timer(ticket);
                    out.emit(Event::Granted { ticket, token, slot: None, until: Duration::MAX });
                }
            }
            Effect::Emit(crate::Event::Failed(cause)) => failure = Some(cause),
            _ => {}
        })?;
        if let Some(failure) = failure {
            self.fail(failure, out);
        }
        Ok(())
    }

    fn lock(&mut self, name: &Name) -> &mut Lock<A> {
        self.locks.entry(name.clone()).or_insert_with(|| Lock {
            mutex: Mutex::started((self.build)(self.group)),
            holder: None,
            waiting: BTreeSet::new(),
        })
    }

    /// Tells the other members too: one that cannot see the failure would wait for ever.
    fn fail(&mut self, failure: GroupFailure, out: &mut impl Sink<Self>) {
        if self.failure.is_none() {
            self.group.others().for_each(|peer| out.send(peer, Envelope::Failed(failure)));
            self.stop(failure, out);
        }
    }

    fn stop(&mut self, failure: GroupFailure, out: &mut impl Sink<Self>) {
        self.failure = Some(failure);
        let waiting = self.locks.values_mut().flat_map(|lock| mem::take(&mut lock.waiting));
        for ticket in waiting.collect::<Vec<_>>() {
            self.deny(ticket, Denial::Failed(failure), out);
        }
    }

    fn deny(&mut self, ticket: Ticket, denial: Denial, out: &mut impl Sink<Self>) {
        self.release(ticket, out);
        out.emit(Event::Denied(ticket, denial));
    }

    fn on_command(&mut self, command: Command, out: &mut impl Sink<Self>) -> Result<(), Error> {
        match (command, self.failure) {
            (Command::Acquire { ticket, .. }, _) if self.names.contains_key(&ticket) => {
                return Err(Error::AlreadyWaiting);
            }
            (Command::Acquire { ticket, .. }, Some(failure)) => {
                out.emit(Event::Denied(ticket, Denial::Failed(failure)));
            }
            (Command::Acquire { ticket, target: Target::Lock(name), wait }, None) => {
                self.acquire(ticket, &name, out)?;
                match wait {
                    _ if !self.lock(&name).waiting.contains(&ticket) => {}
                    Wait::Try => out.set_timer(ticket, TRY_FOR),
                    Wait::AtMost(timeout) => out.set_timer(ticket, timeout),
                    Wait::WhileReachable(_) => {}
                }
            }
            (Command::Acquire { .. } | Command::Observe(..), _) => return Err(Error::OnlyLocks),
            (Command::Release(ticket), _) => self.release(ticket, out),
            (Command::Stop(ticket), _) => out.emit(Event::Stopped(ticket)),
            _ => return Err(Error::NoVoters),
        }
        Ok(())
    }
}

impl<A: Algorithm, F: FnMut(Group) -> A> Protocol for PerName<A, F> {
    type Command = Command;
    type Message = Envelope<(Name, A::Message)>;
    type Event = Event;
    type Timer = Ticket;
    type Record = Infallible;
    type Error = Error;

    fn needs(&self) -> Needs {
        A::LINKS.with_roll_call()
    }

    fn handle(
        &mut self,
        _: Now,
        input: Input<Self>,
        out: &mut impl Sink<Self>,
    ) -> Result<(), Error> {
        let group = self.group;
        match input {
            Input::Command(command) => self.on_command(command, out)?,
            Input::Timer(ticket) => self.deny(ticket, Denial::Busy(None), out),
            Input::Message { from, message } => {
                group.check(from)?;
                match message {
                    _ if self.failure.is_some() => {}
                    Envelope::Failed(failure) => self.stop(failure, out),
                    Envelope::Algorithm((name, message)) => {
                        let message = Envelope::Algorithm(message);
                        self.feed(&name, Input::Message { from, message }, out)?;
                    }
                }
            }
            other => {
                if let Some(failure) = GroupFailure::shown_by(&other, group) {
                    self.fail(failure, out);
                }
            }
        }
        Ok(())
    }
}

impl<A: Algorithm, F> fmt::Debug for PerName<A, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerName").field("group", &self.group).finish_non_exhaustive()
    }
}
