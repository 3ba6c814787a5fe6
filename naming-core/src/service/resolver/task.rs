//! One request in progress, and the servers that it is waiting for.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::NodeId;

use crate::limits::MAX_ALIASES;
use crate::service::effects::{Effects, TimerKind};
use crate::service::message::{Ask, AskId, Consistency, Done, Mode, Referral, Wire};
use crate::service::{AddressType, CacheHit, Credential, Navigation, Replicas, Request};
use crate::{Name, Revision};

/// The least wait before the servers of a hop are asked again.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);

pub(super) struct Task<A> {
    pub(super) id: AskId,
    pub(super) origin: Origin,
    pub(super) purpose: Purpose,
    pub(super) navigation: Navigation,
    pub(super) credential: Credential,
    pub(super) consistency: Consistency,
    /// The request as it came, and as aliases have rewritten it.
    pub(super) asked: Request<A>,
    pub(super) request: Request<A>,
    pub(super) hop: Hop,
    pub(super) steps: usize,
    pub(super) path: Vec<NodeId>,
    pub(super) hit: Option<CacheHit>,
    pub(super) revision: Option<Revision>,
    pub(super) deadline: Duration,
    /// When the first of the bindings that were used may no longer be cached.
    pub(super) valid_until: Duration,
    /// When the first of the cached referrals that were used expires.
    pub(super) trusted_until: Duration,
    /// How many of this node's updates had ended when the task began.
    pub(super) updates_before: u64,
    /// The first answer from a server that is out of touch. It counts if no other server has one.
    pub(super) fallback: Option<Box<(NodeId, Done<A>)>>,
    /// Whether the update went out under an earlier one's ticket, so no server has routed it.
    pub(super) has_reused_ticket: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Application(u64),
    Remote(NodeId, AskId),
}

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Answer,
    /// The flags say what the application was told last.
    Watch {
        is_live: bool,
        is_stalled: bool,
    },
}

#[derive(Default)]
pub(super) struct Hop {
    /// `None` in a broadcast that looks for any server.
    pub(super) mode: Option<Mode>,
    pub(super) zone: Option<Name>,
    /// The servers to ask, in the order in which they are tried.
    pub(super) servers: Vec<NodeId>,
    pub(super) cached_route: Option<CachedRoute>,
    pub(super) started: Duration,
    last_sent: Duration,
    /// How many of the servers have been asked in this round.
    asked: usize,
    is_first_round: bool,
    asks_all: bool,
}

/// The servers of a hop came from a cache, and may be the wrong ones by now.
pub(super) struct CachedRoute {
    until: Duration,
    pub(super) fallback: Option<Referral>,
}

impl<A: AddressType> Task<A> {
    pub(super) fn new(
        key: u64,
        origin: Origin,
        request: Request<A>,
        credential: Credential,
        out: &Effects<'_, A>,
    ) -> Self {
        Self {
            id: AskId { task: key, hop: 0 },
            origin,
            purpose: Purpose::Answer,
            navigation: out.config.navigation,
            credential,
            consistency: Consistency::Stale,
            asked: request.clone(),
            request,
            hop: Hop::default(),
            steps: 0,
            path: Vec::new(),
            hit: None,
            revision: None,
            deadline: out.now.monotonic.saturating_add(out.config.timeout),
            valid_until: Duration::MAX,
            trusted_until: Duration::MAX,
            updates_before: 0,
            fallback: None,
            has_reused_ticket: false,
        }
    }

    /// Prepares a watch for its next poll.
    pub(super) fn restart(&mut self, time_left: Duration, out: &Effects<'_, A>) {
        self.deadline = out.now.monotonic.saturating_add(time_left);
        self.trusted_until = Duration::MAX;
        self.steps = 0;
        self.path.clear();
    }

    /// Leaves a watch with no hop until its next timeout.
    pub(super) fn pause(&mut self, out: &mut Effects<'_, A>) {
        self.restart(out.config.timeout.saturating_add(out.config.retry_after), out);
        self.hop = Hop::default();
        out.set_timer(TimerKind::Retry(self.id.task), out.config.retry_after);
    }

    /// A server that has to retry switches to iterative navigation. Otherwise each retry would
    /// start a chain of servers, each of which retries too.
    pub(super) fn stop_recursing(&mut self) {
        if let (Origin::Remote(..), Some(Mode::Recurse)) = (self.origin, self.hop.mode) {
            (self.navigation, self.hop.mode) = (Navigation::Iterative, Some(Mode::Refer));
        }
    }

    pub(super) fn unicast_mode(&self) -> Mode {
        match self.navigation {
            _ if self.consistency == Consistency::Fresh => Mode::Refer,
            Navigation::ServerControlled if self.request.can_be_forwarded() => Mode::Iterate,
            Navigation::Recursive if self.request.can_be_forwarded() => Mode::Recurse,
            _ => Mode::Refer,
        }
    }

    /// Whether only a leader or a primary can answer.
    pub(super) fn needs_writer(&self) -> bool {
        self.consistency != Consistency::Stale || matches!(self.request, Request::Update(_))
    }

    /// Whether this node's caches may serve the task. Those of a server serve only stale reads.
    pub(super) fn may_use_caches(&self) -> bool {
        match self.consistency {
            Consistency::Stale => true,
            Consistency::Current => matches!(self.origin, Origin::Application(_)),
            Consistency::Fresh => false,
        }
    }

    /// Goes on to the next server, since the last one will not answer. After the last of all, an
    /// application's request pauses for a tenth of its wait so far, since an election may soon end.
    pub(super) fn move_on(&mut self, better: &[NodeId], out: &mut Effects<'_, A>) {
        self.hop.prefer(better);
        if !self.hop.has_asked_all() {
            self.send(out);
        } else if matches!((self.origin, self.purpose), (Origin::Application(_), Purpose::Answer))
            && !self.hop.asks_all
        {
            let now = out.now.monotonic;
            let waited = out.config.timeout.saturating_sub(self.deadline.saturating_sub(now));
            self.wait((waited / 10).max(SHORTEST_PAUSE).min(out.config.retry_after), out);
        }
    }

    /// Gives `server`, which is making progress, the whole timeout again.
    pub(super) fn keep_waiting_for(&mut self, server: NodeId, out: &mut Effects<'_, A>) {
        self.deadline = out.now.monotonic.saturating_add(out.config.timeout);
        (self.hop.asked, self.hop.is_first_round) = (0, false);
        self.hop.prefer(&[server]);
        self.wait(out.config.retry_after.min(out.config.timeout / 2), out);
    }

    fn wait(&self, time: Duration, out: &mut Effects<'_, A>) {
        let time_left = self.deadline.saturating_sub(out.now.monotonic);
        out.set_timer(TimerKind::Retry(self.id.task), time.min(time_left));
    }

    pub(super) fn is_applying(&self) -> bool {
        matches!(self.hop.mode, Some(Mode::Apply(_) | Mode::Propose(_)))
    }

    /// Starts a hop. Replies to earlier ones no longer count.
    pub(super) fn start_hop(mut self, hop: Hop, out: &mut Effects<'_, A>) -> Self {
        // A server that forwards asks one at a time, or the messages would multiply at each level.
        let may_ask_all =
            matches!((self.origin, self.purpose), (Origin::Application(_), Purpose::Answer));
        let asks_all = matches!(hop.mode, None | Some(Mode::KeepQuiet))
            || may_ask_all && out.config.replicas == Replicas::All;
        (self.id.hop, self.fallback) = (self.id.hop + 1, None);
        self.hop = Hop { started: out.now.monotonic, is_first_round: true, asks_all, ..hop };
        self.send(out);
        self
    }

    /// Asks the next server of the hop, or all of them.
    pub(super) fn send(&mut self, out: &mut Effects<'_, A>) {
        let (hop, now) = (&mut self.hop, out.now.monotonic);
        if hop.has_asked_all() {
            (hop.asked, hop.is_first_round) = (0, false);
        }
        let mut wait = out.config.retry_after;
        match hop.mode {
            Some(Mode::Hold(hold)) if hop.asked == 0 => wait = wait.saturating_add(hold),
            Some(Mode::Hold(_)) => hop.mode = Some(Mode::Refer),
            _ => {}
        }
        let first = hop.asked;
        hop.asked = if hop.asks_all { hop.servers.len() } else { first + 1 };
        hop.last_sent = now;
        let time_left = self.deadline.saturating_sub(now);
        for &server in &hop.servers[first..hop.asked] {
            let ask = |mode| {
                let (request, credential, zone) =
                    (self.request.clone(), self.credential.clone(), hop.zone.clone());
                Wire::Ask(Ask {
                    id: self.id,
                    mode,
                    request,
                    credential,
                    zone,
                    steps: self.steps,
                    consistency: self.consistency,
                    time_left,
                })
            };
            out.send(server, hop.mode.map_or(Wire::WhoServes(self.id), ask));
        }
        self.wait(wait, out);
    }

    /// Records a reply that ends the hop. A lifetime counts from the start of the hop, which is
    /// before the server read its data.
    pub(super) fn note_progress(&mut self, from: NodeId, beyond: Vec<NodeId>, lifetime: Duration) {
        if let (Some(cached_route), Some(_)) = (&self.hop.cached_route, &self.hop.zone) {
            self.hit = self.hit.max(Some(CacheHit::Server));
            self.trusted_until = self.trusted_until.min(cached_route.until);
        }
        self.valid_until = self.valid_until.min(self.hop.started.saturating_add(lifetime));
        self.path.push(from);
        self.path.extend(beyond.into_iter().take(MAX_ALIASES));
    }
}

impl Hop {
    /// `servers` must not be empty.
    pub(super) fn new(mode: Option<Mode>, zone: Option<Name>, servers: Vec<NodeId>) -> Self {
        Self { mode, zone, servers, ..Self::default() }
    }

    pub(super) fn with_cached_route(self, until: Duration, fallback: Option<Referral>) -> Self {
        Self { cached_route: Some(CachedRoute { until, fallback }), ..self }
    }

    pub(super) fn has_asked_all(&self) -> bool {
        self.asked >= self.servers.len()
    }

    pub(super) fn only_one_asked(&self) -> Option<NodeId> {
        self.servers[..self.asked].last().copied().filter(|_| !self.asks_all)
    }

    pub(super) fn is_last_asked(&self, server: NodeId) -> bool {
        self.only_one_asked() == Some(server)
    }

    pub(super) fn is_awaiting(&self, server: NodeId) -> bool {
        self.asks_all || self.is_last_asked(server)
    }

    /// When `server` was asked, if the time since then measures its latency.
    pub(super) fn sent_once_to(&self, server: NodeId) -> Option<Duration> {
        let is_plain =
            !matches!(self.mode, Some(Mode::Hold(_) | Mode::Apply(_) | Mode::Propose(_)));
        (is_plain && self.is_first_round && self.is_last_asked(server)).then_some(self.last_sent)
    }

    pub(super) fn is_first_try(&self) -> bool {
        self.is_first_round && self.asked == 1
    }

    pub(super) fn unasked(&self) -> &[NodeId] {
        &self.servers[self.asked..]
    }

    /// Puts those of `better` next that have not been asked in this round.
    fn prefer(&mut self, better: &[NodeId]) {
        for &better in better.iter().take(MAX_ALIASES).rev() {
            if !self.servers[..self.asked].contains(&better)
                && self.servers.len() < crate::limits::MAX_ADDRESSES
            {
                self.servers.retain(|&server| server != better);
                self.servers.insert(self.asked, better);
            }
        }
    }

    pub(super) fn remove_server(&mut self, server: NodeId) {
        self.asked -= self.servers[..self.asked].iter().filter(|&&it| it == server).count();
        self.servers.retain(|&it| it != server);
    }
}
