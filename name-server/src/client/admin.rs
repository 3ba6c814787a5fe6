//! What operators ask of particular servers: status, members and revocations.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use naming_core::service::{self, Answer, Request};
use naming_core::{Name, ToName};
use protocol_net::open::{CallError, Peer};
use tokio::time::{Instant, sleep, timeout};

use super::{Client, full, unexpected};
use crate::reserved::revocations;
use crate::wire::{Call, Order, Refusal, Reply};
use crate::{CASE, Error, ServerAddress, Status, TokenId, Update};

/// For a call that has the server do much, or wait for another.
pub(super) const LONG_WAIT: Duration = Duration::from_mins(10);
const PAUSE: Duration = Duration::from_millis(100);

impl Client {
    /// How each of the client's servers stands, and each member that they name.
    pub async fn status(&self) -> Vec<(ServerAddress, Result<Status, Error>)> {
        let mut all = self.status_of(self.agent.servers.clone()).await;
        let answered = || all.iter().filter_map(|(_, status)| status.as_ref().ok());
        let asked = all.iter().map(|(server, _)| server).chain(answered().map(|it| &it.address));
        let mut seen: HashSet<_> = asked.collect();
        let others = answered().flat_map(|it| &it.members).filter(|member| seen.insert(member));
        let others = others.cloned().collect();
        all.extend(self.status_of(others).await);
        all
    }

    /// Adds a running server to the group of the client's servers, and waits until it has caught up.
    /// A member that had the same address and has lost its data is replaced.
    ///
    /// # Errors
    ///
    /// [`Error::Membership`], or if the token does not administer the zone. After
    /// [`Error::OutcomeUnknown`], call this again.
    pub async fn add_member(&self, member: ServerAddress) -> Result<(), Error> {
        self.tell_primary(|| Order::AddMember(member.clone())).await
    }

    /// Takes a server out of the group of the client's servers.
    ///
    /// # Errors
    ///
    /// As for [`add_member`](Self::add_member).
    pub async fn remove_member(&self, member: ServerAddress) -> Result<(), Error> {
        self.tell_primary(|| Order::RemoveMember(member.clone())).await
    }

    /// Revokes a token, and all that were narrowed from it, in the zone that holds `context` and in
    /// every zone below. The revocation is dropped at `expires`, if that is given.
    ///
    /// Returns the top of each zone, and whether it has taken the revocation.
    ///
    /// # Errors
    ///
    /// If the first zone cannot be found.
    pub async fn revoke(
        &self,
        context: impl ToName,
        token: TokenId,
        expires: Option<SystemTime>,
    ) -> Result<Vec<(Name, Result<(), Error>)>, Error> {
        let (top, mut waiting) = self.zone_of(&full(context)?).await?;
        let mut seen = HashSet::from([top.sort_key(CASE)]);
        let mut outcomes = vec![(top, Ok(()))];
        while let Some(zone) = waiting.pop() {
            if seen.insert(zone.sort_key(CASE)) {
                let found = self.zone_of(&zone).await.map(|(_, below)| waiting.extend(below));
                outcomes.push((zone, found));
            }
        }
        // From the bottom up, since the way down may need the very token that is revoked.
        for (zone, outcome) in outcomes.iter_mut().rev().filter(|(_, found)| found.is_ok()) {
            *outcome = self.revoke_in(zone, token, expires).await;
        }
        Ok(outcomes)
    }

    /// The server that takes updates at `name`, and the name without its aliases if it is bound.
    pub(super) async fn locate(&self, name: &Name) -> Result<(ServerAddress, Name), Error> {
        let mut outcome = self.fresh().ask(Request::Lookup(name.clone())).await?;
        if let Err(service::Error::NotSymmetric(_)) = outcome.result {
            let plain = Self { is_fresh: false, ..self.clone() };
            outcome = plain.ask(Request::Lookup(name.clone())).await?;
        }
        let name = match outcome.result {
            Ok(Answer::Record(record)) => record.name,
            Ok(_) | Err(service::Error::Refused(_)) => name.clone(),
            Err(error) => return Err(self.explain(error)),
        };
        let hosted = self.agent.host.lock().await;
        let server = outcome.path.last().and_then(|&id| hosted.surroundings.address(id));
        Ok((server.ok_or_else(unexpected)?.clone(), name))
    }

    /// For an order that changes nothing.
    pub(super) async fn inquire(
        &self,
        server: &ServerAddress,
        order: Order,
    ) -> Result<Reply, Error> {
        match self.call(server, order, self.agent.timeout).await {
            Ok(reply) => Ok(reply?),
            Err(error) => Err(Error::of_call(server, &error)),
        }
    }

    pub(super) async fn call(
        &self,
        server: &ServerAddress,
        order: Order,
        patience: Duration,
    ) -> Result<Result<Reply, Refusal>, CallError> {
        let (peer, call) =
            (Peer::server(server.clone()), Call::Client(self.agent.credential.clone(), order));
        timeout(patience, self.agent.endpoint.call(&peer, &call))
            .await
            .unwrap_or(Err(CallError::Lost))
    }

    async fn status_of(
        &self,
        servers: Vec<ServerAddress>,
    ) -> Vec<(ServerAddress, Result<Status, Error>)> {
        let ask = async |server: ServerAddress| match self.inquire(&server, Order::Status).await {
            Ok(Reply::Status(status)) => (server, Ok(status)),
            outcome => (server, outcome.and(Err(unexpected()))),
        };
        join_all(servers.into_iter().map(ask)).await
    }

    async fn tell_primary(&self, order: impl Fn() -> Order) -> Result<(), Error> {
        let (started, mut named) = (Instant::now(), None);
        for next in self.agent.servers.iter().cycle() {
            let server = named.take().unwrap_or_else(|| next.clone());
            match self.call(&server, order(), LONG_WAIT).await {
                Ok(Err(Refusal::NotPrimary(primary))) => named = primary,
                Err(CallError::Unreachable(_)) => {}
                Ok(reply) => return Ok(reply.map(drop)?),
                Err(_) => return Err(Error::OutcomeUnknown),
            }
            if named.is_none() && started.elapsed() >= self.agent.timeout
                || started.elapsed() >= LONG_WAIT
            {
                break;
            }
            sleep(PAUSE).await;
        }
        Err(self.explain(service::Error::Unavailable))
    }

    /// The top of the zone that holds `name`, and the tops of the zones that it delegates to.
    pub(super) async fn zone_of(&self, name: &Name) -> Result<(Name, Vec<Name>), Error> {
        match self.inquire(&self.locate(name).await?.0, Order::Delegations).await? {
            Reply::Delegations(top, below) => Ok((top, below)),
            _ => Err(unexpected()),
        }
    }

    async fn revoke_in(
        &self,
        zone: &Name,
        token: TokenId,
        expires: Option<SystemTime>,
    ) -> Result<(), Error> {
        let list = revocations(zone)?;
        let name = list.child(&token.to_string())?;
        let mark = "revoked".parse().expect("it is short, and plain text");
        let mut update = Update::new().create_context_all(list)?.rebind(&name, mark)?;
        if let Some(end) = expires.and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok()) {
            // Another member's clock may be behind that of the one which ends the lease.
            update = update.lease_until(&name, end.saturating_add(Duration::from_hours(24)))?;
        }
        self.update(update).await.map(drop)
    }
}
