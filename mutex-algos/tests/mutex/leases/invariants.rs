//! What must hold of all grants and observations, whatever the faults. Times are real ones.

use std::collections::BTreeMap;
use std::time::Duration;

use mutex_algos::FencingToken;
use mutex_algos::named::{Name, Observation, Target, Ticket, Value};

#[derive(Debug, Clone, Default, Hash)]
pub(crate) struct Invariants {
    /// One that has crashed or stalled counts until its lease ends.
    holders: BTreeMap<Ticket, Holder>,
    /// The highest token so far.
    tokens: BTreeMap<(Name, Role), FencingToken>,
    /// The values of each term, by version.
    terms: BTreeMap<(Name, FencingToken), Vec<Value>>,
    /// What each observer has seen last, and the token and version of its last leader.
    observers: BTreeMap<Ticket, (Observation, Option<(FencingToken, u64)>)>,
}

#[derive(Debug, Clone, Hash)]
struct Holder {
    target: Target,
    role: Role,
    token: FencingToken,
    until: Duration,
    /// One that it excludes has entered since.
    is_followed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Role {
    Writer,
    Reader,
    Permit { permits: usize, slot: usize },
}

type Verdict = Result<(), &'static str>;

impl Role {
    /// What is wrong if both hold one name at once.
    fn clash(self, other: Self) -> Option<&'static str> {
        use Role::{Permit, Reader, Writer};
        match (self, other) {
            (Reader, Reader) => None,
            (Writer, Writer) => Some("two holders"),
            (Reader, Writer) | (Writer, Reader) => Some("a reader beside a writer"),
            (Permit { permits, .. }, Permit { permits: same, .. }) if permits == same => {
                (self == other).then_some("two holders of one slot")
            }
            _ => Some("holders that disagree on the permits"),
        }
    }
}

impl Invariants {
    pub(crate) fn on_grant(
        &mut self,
        (ticket, target): (Ticket, &Target),
        (token, slot): (FencingToken, Option<usize>),
        (now, until): (Duration, Duration),
    ) -> Verdict {
        let role = match (target, slot) {
            (Target::Permit(_, permits), Some(slot)) if slot < permits.get() => {
                Role::Permit { permits: permits.get(), slot }
            }
            (Target::Permit(..), _) | (_, Some(_)) => return Err("more holders than permits"),
            (Target::Read(_), _) => Role::Reader,
            _ => Role::Writer,
        };
        for name in target.names() {
            for earlier in self.holders.values_mut().filter(|it| it.target.names().contains(name)) {
                if let Some(clash) = role.clash(earlier.role) {
                    earlier.is_followed = true;
                    if earlier.until > now {
                        return Err(clash);
                    }
                }
            }
            let mut earlier = self.tokens.iter().filter(|((of, _), _)| of == name);
            if earlier.any(|(&(_, other), &used)| role.clash(other).is_some() && used >= token) {
                return Err("a stale token");
            }
        }
        for name in target.names() {
            let highest = self.tokens.entry((name.clone(), role)).or_default();
            *highest = token.max(*highest);
        }
        if let Target::Leadership(_, value) = target {
            self.terms
                .extend(target.names().iter().map(|it| ((it.clone(), token), vec![value.clone()])));
        }
        let target = target.clone();
        self.holders.insert(ticket, Holder { target, role, token, until, is_followed: false });
        Ok(())
    }

    pub(crate) fn on_renewal(
        &mut self,
        is_renewed: impl Fn(Ticket) -> bool,
        until: Duration,
    ) -> Verdict {
        for (_, holder) in self.holders.iter_mut().filter(|(ticket, _)| is_renewed(**ticket)) {
            if holder.is_followed {
                return Err("a renewal after the next grant");
            }
            holder.until = until;
        }
        Ok(())
    }

    /// It has stopped its work.
    pub(crate) fn on_end(&mut self, ticket: Ticket) {
        self.holders.remove(&ticket);
    }

    pub(crate) fn on_publish(&mut self, ticket: Ticket, value: &Value) {
        let Some(Holder { target, token, .. }) = self.holders.get(&ticket) else { return };
        for name in target.names() {
            self.terms.entry((name.clone(), *token)).and_modify(|it| it.push(value.clone()));
        }
    }

    pub(crate) fn on_observation(
        &mut self,
        ticket: Ticket,
        name: &Name,
        seen: &Observation,
    ) -> Verdict {
        let before = self.observers.remove(&ticket);
        let mut latest = before.as_ref().and_then(|&(_, latest)| latest);
        if before.is_some_and(|(shown, _)| shown == *seen) {
            return Err("an observation that is no change");
        }
        if let Some(leader) = seen.leader() {
            let values = self.terms.get(&(name.clone(), leader.token));
            if values.and_then(|it| it.get(leader.version as usize)) != Some(&leader.value) {
                return Err("a leader or a value that never was");
            }
            if latest.replace((leader.token, leader.version)) > latest {
                return Err("leaders out of order");
            }
        }
        self.observers.insert(ticket, (seen.clone(), latest));
        Ok(())
    }

    /// Whether the observer shows the present leader and its latest value, or that there is none.
    pub(crate) fn is_up_to_date(&self, observer: Ticket, name: &Name, now: Duration) -> bool {
        let leads = |it: &&Holder| {
            let is_term = matches!(it.target, Target::Leadership(..));
            is_term && it.until > now && it.target.names().contains(name)
        };
        let leader = self.holders.values().find(leads).map(|it| it.token);
        let value = |token| self.terms[&(name.clone(), token)].last();
        match self.observers.get(&observer) {
            Some((Observation::Leader(it), _)) => {
                leader == Some(it.token) && value(it.token) == Some(&it.value)
            }
            Some((Observation::NoLeader, _)) => leader.is_none(),
            _ => false,
        }
    }

    /// The latest request to have entered, of those that have not ended.
    pub(crate) fn latest_holder(&self, name: &Name) -> Option<Ticket> {
        let holders = self.holders.iter().filter(|(_, it)| it.target.names().contains(name));
        holders.max_by_key(|(_, holder)| holder.token).map(|(&ticket, _)| ticket)
    }
}
