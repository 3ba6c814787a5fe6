//! One step of a look-up: as far as this server's own zones can take it.
//!
//! The deepest zone around the name interprets it. An alias that leads out of that zone rewrites
//! the request, and the server tries again. A delegation gives a referral downward, and a name in
//! none of the zones one upward.

use alloc::borrow::Cow;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::NodeId;

use super::Server;
use crate::directory::view::access::{End, Walk};
use crate::limits::MAX_ALIASES;
use crate::service::effects::Effects;
use crate::service::message::{
    Ask, Consistency, Done, MAX_WEIGHT, Mode, Redirect, Referral, Reply,
};
use crate::service::replica::Replica;
use crate::service::zone::Replication;
use crate::service::{
    AddressType, Answer, ConflictCursor, ConflictPage, Error, Event, NotSymmetric, Outcome, Request,
};
use crate::{Authority, Binding, CaseRule, Delegate, Name, Rights, View};

impl<A: AddressType> Server<A> {
    pub(super) fn step(
        &mut self,
        from: NodeId,
        ask: &Ask<A>,
        caller: &dyn Authority,
        out: &mut Effects<'_, A>,
    ) -> Result<Reply<A>, Error> {
        let (config, now) = (out.config, self.lease_time(out));
        let (mut request, mut steps, mut lifetime) =
            (Cow::Borrowed(&ask.request), ask.steps, config.cache_lifetime);
        let mut zone = self.enclosing_zone(&request.routing_name(), config.case);
        if let Some(expected) = &ask.zone
            && zone.as_ref().is_none_or(|zone| zone.depth() < expected.depth())
        {
            return Ok(Reply::NotMine);
        }
        let referral = loop {
            if steps > MAX_ALIASES {
                return Err(Error::TooManySteps);
            }
            let Some(key) = zone else {
                break Referral { zone: None, servers: config.parents.clone(), lifetime };
            };
            let replica = &self.replicas[&key];
            let Some(lag) = replica.lag(&request, ask.consistency, out) else {
                return Ok(Reply::NotNow(replica.better_servers(out.me)));
            };
            let fresh_for = config.cache_lifetime.saturating_sub(lag);
            let view = replica.directory().view(caller);
            let (name, follow) = request.route();
            let walk = view.walk(&name, follow).map_err(|error| match error {
                crate::Error::AliasLoop { .. } | crate::Error::TooManyAliases { .. } => {
                    Error::TooManySteps
                }
                error => error.into(),
            })?;
            steps += walk.aliases.len();
            lifetime =
                lifetime.min(fresh_for).min(time_left(walk.expires(replica.directory()), now));
            match walk.end {
                _ if steps > MAX_ALIASES => return Err(Error::TooManySteps),
                End::Here(_)
                    if ask.consistency == Consistency::Fresh
                        && replica.zone().replication == Replication::Symmetric =>
                {
                    return Err(NotSymmetric::FreshRead.into());
                }
                End::Here(_) => {
                    let result = match &*request {
                        Request::Update(update) => match (replica.is_writable(out.me), ask.mode) {
                            (false, _) => return Ok(Reply::NotNow(replica.better_servers(out.me))),
                            (true, _) if let Some(log) = &self.log => {
                                return Ok(Reply::SharedTicket(
                                    log.applied.position,
                                    holder(replica, out),
                                ));
                            }
                            (true, Mode::Apply(_)) => {
                                let replica =
                                    self.replicas.get_mut(&key).expect("it was just found");
                                replica.apply(caller, update, out).map(Answer::Updated)
                            }
                            (true, _) => return Ok(Reply::Ticket(self.tickets.issue(from, out))),
                        },
                        Request::Conflicts(_, cursor) => {
                            conflicts(replica, view, (walk, cursor.as_ref()), now)
                        }
                        request => read(view, request, walk),
                    };
                    lifetime = lifetime.min(config.lifetime_of(&result).saturating_sub(lag));
                    return Ok(self.done(&key, result, lifetime, out));
                }
                End::Delegated(id) if walk.aliases.is_empty() => {
                    let entry = view.entry_at(id);
                    let Binding::Delegation(servers) = entry.binding() else {
                        unreachable!("the walk ended at one")
                    };
                    let servers = introduce(servers, out);
                    break Referral { zone: Some(entry.name()), servers, lifetime: fresh_for };
                }
                End::Delegated(_) | End::Outside => rewrite(request.to_mut(), view),
            }
            zone = self.enclosing_zone(&request.routing_name(), config.case);
        };
        let rewritten = match request {
            Cow::Owned(request) => Some(request),
            Cow::Borrowed(_) => None,
        };
        Ok(Reply::Redirect(Redirect { rewritten, lifetime, steps: steps + 1, referral }))
    }

    /// The key of the top of the deepest zone that `name` lies in.
    pub(super) fn enclosing_zone(&self, name: &Name, case: CaseRule) -> Option<Name> {
        core::iter::successors(Some(name.key(case)), Name::parent)
            .find(|key| self.replicas.contains_key(key))
    }

    pub(super) fn done(
        &self,
        zone: &Name,
        result: Result<Answer<A>, Error>,
        mut lifetime: Duration,
        out: &Effects<'_, A>,
    ) -> Reply<A> {
        if let Ok(Answer::Record(record)) = &result {
            lifetime = lifetime.min(time_left(record.expires, self.lease_time(out)));
        }
        let replica = &self.replicas[zone];
        let revision = result.is_ok().then(|| replica.directory().revision());
        let is_denied = matches!(result, Err(Error::Refused(crate::Error::Denied { .. })));
        let holder = (!is_denied).then(|| holder(replica, out));
        Reply::Done(Done {
            outcome: Outcome { result, path: Vec::new(), hit: None, revision },
            lifetime,
            holder,
            is_out_of_touch: replica.is_out_of_touch(out),
        })
    }
}

fn holder<A: AddressType>(replica: &Replica<A>, out: &Effects<'_, A>) -> Referral {
    let (zone, servers) = (Some(replica.top().clone()), replica.zone().servers().to_vec());
    Referral { zone, servers, lifetime: out.config.cache_lifetime }
}

fn introduce<A>(mut servers: Vec<Delegate>, out: &mut Effects<'_, A>) -> Vec<NodeId> {
    let ids = servers.iter().map(|server| NodeId(server.id)).collect();
    servers.retain(|server| !server.address.is_empty());
    if !servers.is_empty() {
        out.emit(Event::Introduced(servers));
    }
    ids
}

fn read<A: AddressType>(
    view: View<'_, A>,
    request: &Request<A>,
    walk: Walk,
) -> Result<Answer<A>, Error> {
    let answer = match request {
        Request::Resolve(_) | Request::BadAddress(..) => Answer::Record(view.resolve_at(walk)?),
        Request::Synonyms(name) => Answer::Synonyms(view.synonyms(name)?),
        Request::Search(base, search) => Answer::Page(view.search(base, search)?),
        Request::Changes(name, after) => Answer::Changes(view.changes(name, *after)?),
        _ => Answer::Record(view.read_at(walk)?),
    };
    match answer {
        answer if answer.weight() <= MAX_WEIGHT => Ok(answer),
        Answer::Changes(_) => Err(crate::Error::StartAgain.into()),
        _ => Err(Error::TooLarge),
    }
}

/// The base may be a name that a conflict has removed, so it must exist only if there are none.
fn conflicts<A: AddressType>(
    replica: &Replica<A>,
    view: View<'_, A>,
    (walk, cursor): (Walk, Option<&ConflictCursor>),
    now: Duration,
) -> Result<Answer<A>, Error> {
    // Only the top of a symmetric zone can have a protection.
    let protection = replica.zone().protection.as_ref();
    let may_read = |name: &Name| view.rights(name, protection).contains(Rights::READ);
    let page = replica.conflicts((&walk.name, cursor), may_read, now);
    let page = page.unwrap_or(ConflictPage { conflicts: Vec::new(), next: None });
    if page.conflicts.is_empty() && cursor.is_none() {
        view.finish_walk(walk)?.existing(Rights::READ)?;
    }
    Ok(Answer::Conflicts(page))
}

/// Replaces each name that leaves the zone with what its aliases make of it.
fn rewrite<A: AddressType>(request: &mut Request<A>, view: View<'_, A>) {
    request.change_names(|name, follow| {
        if let Ok(walk @ Walk { end: End::Delegated(_) | End::Outside, .. }) =
            view.walk(name, follow)
        {
            *name = walk.name;
        }
    });
}

fn time_left(expires: Option<Duration>, now: Duration) -> Duration {
    expires.map_or(Duration::MAX, |expires| expires.saturating_sub(now))
}
