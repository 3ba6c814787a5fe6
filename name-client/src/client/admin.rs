//! Administrative calls to particular servers: status, and changes of membership.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use naming_core::Name;
use naming_core::service::{self, Answer, Request};
use protocol_net::ConnectionError;
use protocol_net::endpoint::{CallError, Peer};
use tokio::time::{Instant, sleep, timeout};

use super::{Client, unexpected_reply};
use crate::wire::{Call, ClientCall, Refusal, Reply};
use crate::{Address, Error, MembershipError, Role, ServerAddress, Status};

/// The timeout for a call that makes the server do much work, or wait for another server.
const SLOW_CALL_TIMEOUT: Duration = Duration::from_mins(10);
const MAX_KNOWN: usize = 256;
pub(super) const RETRY_DELAY: Duration = Duration::from_millis(100);

impl Client {
    /// The status of each of the client's servers, and of each other member that they list.
    pub async fn status(&self) -> Vec<(ServerAddress, Result<Status, Error>)> {
        let mut all = self.status_of(self.agent.config.servers.clone()).await;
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
    /// [`Error::Membership`], or if the token does not administer the zone. It goes on at the next
    /// primary if one fails meanwhile. After [`Error::OutcomeUnknown`], call this again.
    pub async fn add_member(&self, member: ServerAddress) -> Result<(), Error> {
        self.call_leader(|| ClientCall::AddMember(member.clone())).await
    }

    /// Removes a server from the group of the client's servers.
    ///
    /// # Errors
    ///
    /// As for [`add_member`](Self::add_member).
    pub async fn remove_member(&self, member: ServerAddress) -> Result<(), Error> {
        self.call_leader(|| ClientCall::RemoveMember(member.clone())).await
    }

    /// The server that takes updates at `name`, and the name without its aliases if it is bound.
    pub(super) async fn locate(&self, name: &Name) -> Result<(ServerAddress, Name), Error> {
        let (server, found) = self.find(Request::Lookup(name.clone())).await?;
        Ok((server, found.unwrap_or_else(|| name.clone())))
    }

    /// Sends `request` as a linearizable read, if the zone allows that. Returns the server that
    /// answered, and the full name of the entry if there is one.
    pub(super) async fn find(
        &self,
        request: Request<Address>,
    ) -> Result<(ServerAddress, Option<Name>), Error> {
        let mut outcome = self.fresh().ask(request.clone()).await?;
        if let Err(service::Error::NotSymmetric(_)) = outcome.result {
            outcome = self.stale().ask(request).await?;
        }
        let name = match outcome.result {
            Ok(Answer::Record(record)) => Some(record.name),
            Ok(_) | Err(service::Error::Refused(_)) => None,
            Err(error) => return Err(self.with_causes(error)),
        };
        let node = self.agent.host.lock().await;
        let server = outcome.path.last().and_then(|&id| node.effect_handler.address(id));
        Ok((server.ok_or_else(unexpected_reply)?.clone(), name))
    }

    pub(super) async fn status_at(&self, server: &ServerAddress) -> Result<Status, Error> {
        match self.query(server, ClientCall::Status).await? {
            Reply::Status(status) => Ok(status),
            _ => Err(unexpected_reply()),
        }
    }

    /// Makes a call that changes nothing, so a lost reply is no unknown outcome.
    pub(super) async fn query(
        &self,
        server: &ServerAddress,
        call: ClientCall,
    ) -> Result<Reply, Error> {
        match self.call(server, call, self.agent.config.timeout).await {
            Ok(reply) => Ok(reply?),
            Err(error) => Err(Error::from_call_error(server, &error)),
        }
    }

    pub(super) async fn call(
        &self,
        server: &ServerAddress,
        call: ClientCall,
        limit: Duration,
    ) -> Result<Result<Reply, Refusal>, CallError> {
        let (peer, call) =
            (Peer::server(server.clone()), Call::Client(self.agent.credential.clone(), call));
        timeout(limit, self.agent.endpoint.call(&peer, &call))
            .await
            .unwrap_or(Err(CallError::Lost(ConnectionError::TimedOut.into())))
    }

    async fn status_of(
        &self,
        servers: Vec<ServerAddress>,
    ) -> Vec<(ServerAddress, Result<Status, Error>)> {
        let ask = async |server: ServerAddress| {
            let status = self.status_at(&server).await;
            (server, status)
        };
        join_all(servers.into_iter().map(ask)).await
    }

    /// Makes a call that is safe to repeat at the primary, and again at each next one until it has an
    /// outcome.
    async fn call_leader(&self, call: impl Fn() -> ClientCall) -> Result<(), Error> {
        let (started, limit, mut may_be_done) = (Instant::now(), self.agent.config.timeout, false);
        let mut known = self.agent.config.servers.clone();
        while started.elapsed() < SLOW_CALL_TIMEOUT {
            let Ok(found) = timeout(limit, self.find_primary(&mut known, |_| true)).await else {
                break;
            };
            let (server, status) = found?;
            let is_successor = |it: &Status| {
                it.revision.branch == status.revision.branch && it.address != status.address
            };
            let reply = tokio::select! {
                biased;
                reply = self.call(&server, call(), SLOW_CALL_TIMEOUT) => reply,
                Ok(_) = self.find_primary(&mut known, is_successor) => Ok(Err(service::Error::OutcomeUnknown.into())),
            };
            match reply {
                Ok(Ok(Reply::Done)) => return Ok(()),
                Ok(Err(Refusal::Membership(MembershipError::NotAMember(_)))) if may_be_done => {
                    return Ok(());
                }
                Ok(Err(Refusal::Membership(MembershipError::Busy))) if may_be_done => {}
                Ok(Err(Refusal::NotLeader(_))) | Err(CallError::Unreachable(_)) => {}
                Ok(Ok(_)) => return Err(Error::OutcomeUnknown),
                Ok(Err(Refusal::Service(service::Error::OutcomeUnknown))) | Err(_) => {
                    may_be_done = true;
                }
                Ok(Err(refusal)) => return Err(refusal.into()),
            }
            sleep(RETRY_DELAY).await;
        }
        Err(if may_be_done {
            Error::OutcomeUnknown
        } else {
            self.with_causes(service::Error::Unavailable)
        })
    }

    /// Keeps asking all `known` servers at once, and adds the members that they list, until one that
    /// `is_wanted` takes updates. So no server that hangs holds up the search.
    async fn find_primary(
        &self,
        known: &mut Vec<ServerAddress>,
        is_wanted: impl Fn(&Status) -> bool,
    ) -> Result<(ServerAddress, Status), Error> {
        let ask = async |(server, pause): (ServerAddress, Duration)| {
            sleep(pause).await;
            (self.status_at(&server).await, server)
        };
        let mut answers: FuturesUnordered<_> =
            known.iter().map(|it| ask((it.clone(), Duration::ZERO))).collect();
        while let Some((status, server)) = answers.next().await {
            match status {
                Ok(status) => {
                    for member in status.members.iter().take(MAX_KNOWN.saturating_sub(known.len()))
                    {
                        if !known.contains(member) {
                            known.push(member.clone());
                            answers.push(ask((member.clone(), Duration::ZERO)));
                        }
                    }
                    if matches!(status.role, Role::Primary | Role::Symmetric) && is_wanted(&status)
                    {
                        return Ok((server, status));
                    }
                }
                Err(Error::Unavailable(_)) => {}
                Err(error) => return Err(error),
            }
            answers.push(ask((server, RETRY_DELAY)));
        }
        Err(unexpected_reply())
    }

    /// The top of the zone that holds `name`, and the tops of the zones that it delegates to.
    pub(super) async fn zone_of(&self, name: &Name) -> Result<(Name, Vec<Name>), Error> {
        match self.query(&self.locate(name).await?.0, ClientCall::Delegations).await? {
            Reply::Delegations(top, below) => Ok((top, below)),
            _ => Err(unexpected_reply()),
        }
    }
}
