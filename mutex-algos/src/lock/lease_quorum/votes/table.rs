//! A voter's claims and locks, and the floors of rule 11. A lock is kept only while it has claims.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::hash::{BuildHasher, Hash, Hasher};
use core::ops::Bound::{self, Unbounded};
use core::ops::Index;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use slab::Slab;

use super::ClientId;
use super::claim::{Claim, Extra, Key, Mode, Place, State};
use super::queue::Queue;
use crate::FencingToken;
use crate::named::{Name, RequestId, Target, Ticket};

/// A table that is left empty gives back its room, if that is for more locks than this.
const KEPT_ROOM: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct ClaimId(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct LockId(u32);

#[derive(Debug, Clone)]
pub(super) struct Table {
    claims: Slab<Claim>,
    by_request: BTreeMap<ClientId, BTreeMap<Ticket, ClaimId>>,
    locks: Slab<Lock>,
    by_name: HashTable<LockId>,
    hasher: FixedState,
    /// The floor of every lock that is not kept.
    pub(super) idle_floor: FencingToken,
    /// The highest floor or ceiling so far.
    pub(super) highest: FencingToken,
    /// The locks on which a decision may be due. Empty between inputs.
    touched: Vec<LockId>,
}

#[derive(Debug, Clone)]
pub(super) struct Lock {
    pub(super) name: Name,
    pub(super) floor: FencingToken,
    pub(super) claims: Claims,
}

/// Most locks have one claim, and need no index.
#[derive(Debug, Clone)]
pub(super) enum Claims {
    None,
    One(ClaimId),
    Many(Box<Queue>),
}

impl Table {
    /// Names may come from anyone, so `seed` should be random.
    pub(super) fn new(seed: u64) -> Self {
        let (claims, by_request, locks, by_name, idle_floor, highest, touched) = Default::default();
        let hasher = FixedState::with_seed(seed);
        Self { claims, by_request, locks, by_name, hasher, idle_floor, highest, touched }
    }

    pub(super) fn find(&self, request: RequestId) -> Option<ClaimId> {
        self.by_request.get(&request.into())?.get(&request.ticket).copied()
    }

    pub(super) fn find_lock(&self, name: &Name) -> Option<LockId> {
        self.by_name.find(self.hasher.hash_one(name), |&lock| self[lock].name == *name).copied()
    }

    pub(super) fn locks(&self) -> impl ExactSizeIterator<Item = (LockId, &Lock)> {
        self.locks.iter().map(|(index, lock)| (LockId(index as u32), lock))
    }

    pub(super) fn claims_of(&self, client: ClientId) -> impl Iterator<Item = ClaimId> {
        self.by_request.get(&client).into_iter().flat_map(BTreeMap::values).copied()
    }

    /// In an order that does not depend on the table's history.
    pub(super) fn all_claims(&self) -> impl Iterator<Item = ClaimId> {
        self.by_request.values().flat_map(BTreeMap::values).copied()
    }

    /// The other claims that exclude `id` from this place, in all its locks.
    pub(super) fn conflicts(&self, id: ClaimId, place: Place) -> impl Iterator<Item = ClaimId> {
        let queues = self[id].locks().filter_map(|lock| self[lock].queue());
        queues.flat_map(move |queue| queue.conflicts(place)).filter(move |&other| other != id)
    }

    pub(super) fn first_queued(&self, lock: LockId) -> Option<ClaimId> {
        match &self[lock].claims {
            Claims::Many(queue) => queue.queued.values().next().copied(),
            _ => self[lock].any_claim().filter(|&id| self[id].is_queued()),
        }
    }

    pub(super) fn next_unconfirmed(&self, lock: LockId, after: Bound<Key>) -> Option<ClaimId> {
        match &self[lock].claims {
            Claims::Many(queue) if queue.unconfirmed.is_empty() => None,
            Claims::Many(queue) => {
                queue.unconfirmed.range((after, Unbounded)).next().map(|it| *it.1)
            }
            _ => {
                self[lock].any_claim().filter(|&id| after == Unbounded && self[id].is_unconfirmed())
            }
        }
    }

    pub(super) fn all_accept_proxies(&self, lock: LockId) -> bool {
        match &self[lock].claims {
            Claims::Many(queue) => queue.need_votes == 0,
            _ => self[lock].any_claim().is_none_or(|id| self[id].accepts_proxy),
        }
    }

    pub(super) fn floor_of(&self, id: ClaimId) -> FencingToken {
        self[id].locks().map(|lock| self[lock].floor).max().unwrap_or_default()
    }

    /// Adds a claim in this state, and the locks that are new.
    pub(super) fn insert(
        &mut self,
        (stamp, request): (u64, RequestId),
        target: &Target,
        state: State,
    ) -> ClaimId {
        let lock = self.open_lock(&target.names()[0]);
        let locks: Box<[_]> = target.names()[1..].iter().map(|it| self.open_lock(it)).collect();
        let value = target.value().map(|value| (value.clone(), 0));
        let extra =
            (value.is_some() || !locks.is_empty()).then(|| Box::new(Extra { locks, value }));
        let mode = Mode::of(target);
        let (yields, slot, ceiling, is_stale, accepts_proxy) = Default::default();
        let claim = Claim {
            request,
            stamp,
            mode,
            lock,
            extra,
            state,
            yields,
            slot,
            ceiling,
            is_stale,
            accepts_proxy,
        };
        let id = ClaimId(self.claims.insert(claim) as u32);
        self.by_request.entry(request.into()).or_default().insert(request.ticket, id);
        let claim = &self.claims[id.0 as usize];
        for lock in claim.locks() {
            let claims = &mut self.locks[lock.0 as usize].claims;
            if let Claims::One(other) = *claims {
                let mut queue = Box::<Queue>::default();
                queue.insert(other, &self.claims[other.0 as usize]);
                *claims = Claims::Many(queue);
            }
            match claims {
                Claims::Many(queue) => queue.insert(id, claim),
                _ => *claims = Claims::One(id),
            }
        }
        id
    }

    /// Changes a claim, but not its locks.
    pub(super) fn update(&mut self, id: ClaimId, change: impl FnOnce(&mut Claim)) {
        let claim = &mut self.claims[id.0 as usize];
        for_queues(&mut self.locks, claim, |queue| queue.remove(claim));
        change(claim);
        for_queues(&mut self.locks, claim, |queue| queue.insert(id, claim));
        self.highest = self.highest.max(claim.ceiling);
    }

    /// Removes a claim that may have used tokens up to `used`.
    pub(super) fn remove(&mut self, id: ClaimId, used: FencingToken) -> Claim {
        self.raise_floor(id, used);
        self.touch(id);
        let claim = self.claims.remove(id.0 as usize);
        for lock in claim.locks() {
            match &mut self.locks[lock.0 as usize].claims {
                Claims::Many(queue) => queue.remove(&claim),
                claims => *claims = Claims::None,
            }
        }
        if let Some(tickets) = self.by_request.get_mut(&claim.request.into()) {
            tickets.remove(&claim.request.ticket);
        }
        claim
    }

    /// Call this once the client has no claims left.
    pub(super) fn forget(&mut self, client: ClientId) {
        self.by_request.remove(&client);
    }

    pub(super) fn raise_floor(&mut self, id: ClaimId, floor: FencingToken) {
        self.highest = self.highest.max(floor);
        for lock in self.claims[id.0 as usize].locks() {
            let lock = &mut self.locks[lock.0 as usize];
            lock.floor = lock.floor.max(floor);
        }
    }

    /// Also touches the lock, if it is kept.
    pub(super) fn raise_floor_by_name(&mut self, name: &Name, floor: FencingToken) {
        let lock = self.find_lock(name);
        let known = lock.map_or(&mut self.idle_floor, |it| &mut self.locks[it.0 as usize].floor);
        *known = floor.max(*known);
        self.touched.extend(lock);
    }

    pub(super) fn raise_floors(&mut self, floor: FencingToken) {
        (self.idle_floor, self.highest) = (self.idle_floor.max(floor), self.highest.max(floor));
        self.locks.iter_mut().for_each(|(_, lock)| lock.floor = lock.floor.max(floor));
    }

    pub(super) fn touch(&mut self, id: ClaimId) {
        self.touched.extend(self.claims[id.0 as usize].locks());
    }

    pub(super) fn touch_lock(&mut self, lock: LockId) {
        self.touched.push(lock);
    }

    /// Take them all before the next [`insert`](Self::insert), which may use a forgotten lock's id again.
    pub(super) fn next_touched(&mut self) -> Option<LockId> {
        let is_kept = |lock: &LockId| self.locks.contains(lock.0 as usize);
        core::iter::from_fn(|| self.touched.pop()).find(is_kept)
    }

    pub(super) fn forget_if_idle(&mut self, id: LockId) {
        if self[id].any_claim().is_some() {
            return;
        }
        let Lock { name, floor, .. } = self.locks.remove(id.0 as usize);
        self.idle_floor = self.idle_floor.max(floor);
        if let Ok(entry) = self.by_name.find_entry(self.hasher.hash_one(name), |&it| it == id) {
            entry.remove();
        }
        if self.locks.is_empty() && self.claims.capacity().max(self.locks.capacity()) > KEPT_ROOM {
            (self.claims, self.locks, self.by_name, self.touched) = Default::default();
        }
    }

    fn open_lock(&mut self, name: &Name) -> LockId {
        let Self { locks, by_name, hasher, idle_floor, .. } = self;
        let name_of = |lock: &LockId| &locks[lock.0 as usize].name;
        let entry = by_name.entry(
            hasher.hash_one(name),
            |lock| name_of(lock) == name,
            |lock| hasher.hash_one(name_of(lock)),
        );
        let lock = || Lock { name: name.clone(), floor: *idle_floor, claims: Claims::None };
        *entry.or_insert_with(|| LockId(locks.insert(lock()) as u32)).get()
    }

    /// All that decides its future, without the ids, which depend on its history.
    fn content(&self) -> impl Hash + Eq {
        let describe = |id: ClaimId| {
            let claim @ Claim { state, yields, ceiling, .. } = &self[id];
            let flags = [claim.is_stale, claim.accepts_proxy];
            let locks: Vec<_> = claim.locks().map(|it| (&self[it].name, self[it].floor)).collect();
            (claim.key(), claim.place(), claim.value(), state, yields, ceiling, flags, locks)
        };
        (self.idle_floor, self.highest, self.all_claims().map(describe).collect::<Vec<_>>())
    }
}

fn for_queues(locks: &mut Slab<Lock>, claim: &Claim, mut act: impl FnMut(&mut Queue)) {
    for lock in claim.locks() {
        if let Claims::Many(queue) = &mut locks[lock.0 as usize].claims {
            act(queue);
        }
    }
}

impl Lock {
    pub(super) fn queue(&self) -> Option<&Queue> {
        if let Claims::Many(queue) = &self.claims { Some(queue) } else { None }
    }

    pub(super) fn any_claim(&self) -> Option<ClaimId> {
        match &self.claims {
            Claims::None => None,
            Claims::One(id) => Some(*id),
            Claims::Many(queue) => queue.any(),
        }
    }
}

impl Index<ClaimId> for Table {
    type Output = Claim;

    fn index(&self, id: ClaimId) -> &Claim {
        &self.claims[id.0 as usize]
    }
}

impl Index<LockId> for Table {
    type Output = Lock;

    fn index(&self, id: LockId) -> &Lock {
        &self.locks[id.0 as usize]
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.content() == other.content()
    }
}

impl Eq for Table {}

impl Hash for Table {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.content().hash(state);
    }
}
