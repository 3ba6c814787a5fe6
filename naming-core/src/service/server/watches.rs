//! The watches that a server holds until there are changes. They are indexed by name, so a commit
//! costs nothing for those that it does not concern.

use alloc::collections::{BTreeMap, BTreeSet};
use core::iter::successors;

use protocol_core::NodeId;

use super::Server;
use crate::service::effects::{Effects, TimerKind};
use crate::service::message::{Ask, Done, Reply};
use crate::service::{AddressType, Answer, Outcome, Request};
use crate::{CaseRule, Name, Revision};

/// The agent, and its task.
type WatchId = (NodeId, u64);

pub(super) struct Watches<A> {
    /// Each with the key of its name.
    held: BTreeMap<WatchId, (Name, Ask<A>)>,
    by_name: BTreeMap<Name, BTreeSet<WatchId>>,
    /// For each zone: the revision up to which no commit concerns a watch that is still held.
    checked: BTreeMap<Name, Revision>,
}

impl<A> Watches<A> {
    pub(super) fn new() -> Self {
        Self { held: BTreeMap::new(), by_name: BTreeMap::new(), checked: BTreeMap::new() }
    }

    fn insert(&mut self, id: WatchId, key: Name, ask: Ask<A>) {
        self.remove(id);
        self.by_name.entry(key.clone()).or_default().insert(id);
        self.held.insert(id, (key, ask));
    }

    fn remove(&mut self, id: WatchId) -> Option<(Name, Ask<A>)> {
        let (key, ask) = self.held.remove(&id)?;
        if self.by_name.get_mut(&key).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
            self.by_name.remove(&key);
        }
        Some((key, ask))
    }

    /// The watches of `key`, and of the names above and below it.
    fn concerned_by(&self, key: &Name) -> impl Iterator<Item = WatchId> {
        let above = successors(key.parent(), Name::parent).filter_map(|it| self.by_name.get(&it));
        let within =
            self.by_name.range(key..).take_while(|(it, _)| it.is_within(key, CaseRule::Sensitive));
        above.chain(within.map(|(_, ids)| ids)).flatten().copied()
    }
}

impl<A: AddressType> Server<A> {
    /// Sends `reply`, unless it tells a watch that nothing has happened. Returns whether it is held.
    pub(super) fn hold(
        &mut self,
        agent: NodeId,
        ask: Ask<A>,
        reply: Reply<A>,
        out: &mut Effects<'_, A>,
    ) -> bool {
        match reply {
            Reply::Done(Done {
                outcome: Outcome { result: Ok(Answer::Changes(changes)), .. },
                ..
            }) if changes.commits.is_empty() => {
                if self.watches.held.len() < out.config.max_pending {
                    let (id, key) = ((agent, ask.id.task), changes.name.key(out.config.case));
                    let request = Request::Changes(changes.name, Some(changes.revision));
                    self.watches.insert(id, key, Ask { request, ..ask });
                    return true;
                }
                // The agent asks again when its time is up, and not at once.
            }
            reply => out.reply(agent, ask.id, reply),
        }
        false
    }

    /// Answers a watch that has been held for long enough.
    pub(in crate::service) fn release_watch(
        &mut self,
        agent: NodeId,
        task: u64,
        out: &mut Effects<'_, A>,
    ) {
        if let Some(ask) = self.take_watch((agent, task), out.config.case) {
            let reply = self.answer(agent, &ask, out);
            out.reply(agent, ask.id, reply);
        }
    }

    /// Answers the watches that the latest commits concern.
    pub(super) fn wake_watches(&mut self, out: &mut Effects<'_, A>) {
        let (mut woken, case) = (BTreeSet::new(), out.config.case);
        for (zone, replica) in self.replicas.iter().filter(|_| !self.watches.held.is_empty()) {
            let checked = self.watches.checked.get(zone);
            if let Some(names) = checked.and_then(|&it| replica.directory().changed_after(it)) {
                names.for_each(|name| woken.extend(self.watches.concerned_by(&name.key(case))));
            } else {
                woken.extend(self.watches.held.keys());
            }
        }
        for id @ (agent, task) in woken {
            let Some(ask) = self.take_watch(id, case) else { continue };
            let reply = self.answer(agent, &ask, out);
            if !self.hold(agent, ask, reply, out) {
                out.cancel_timer(TimerKind::Hold(agent, task));
            }
        }
        let revisions =
            self.replicas.iter().map(|(key, it)| (key.clone(), it.directory().revision()));
        self.watches.checked.extend(revisions);
    }

    /// Stops holding a watch, and moves it past the commits that are known not to concern it.
    fn take_watch(&mut self, id: WatchId, case: CaseRule) -> Option<Ask<A>> {
        let (key, mut ask) = self.watches.remove(id)?;
        let checked = self.enclosing_zone(&key, case).and_then(|it| self.watches.checked.get(&it));
        if let (Request::Changes(_, Some(after)), Some(&checked)) = (&mut ask.request, checked)
            && after.number < checked.number
        {
            *after = checked;
        }
        Some(ask)
    }
}
