//! What arrives at a server: messages for its node, and calls for the server itself.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use naming_core::service::{self, Credential, Rejection};
use naming_core::{Cursor, Filter, Name, Revision, Rights, Search};
use protocol_net::open::{Handler, Peer};
use tokio_util::sync::CancellationToken;

use super::desk::{Host, Hosted, Setup, directory};
use super::guard::Tokens;
use super::uploads::{STALE_AFTER, Uploads};
use super::{StopError, blocking, locked, primary, symmetric};
use crate::post::deliver;
use crate::token::Caller;
use crate::wire::{Call, Envelope, Names, Order, Refusal, Reply, Upload};
use crate::{Grant, MembershipError, Status, Update};

pub(super) struct Core {
    pub(super) setup: Setup,
    pub(super) group: Group,
    pub(super) host: Host,
    pub(super) stop: CancellationToken,
    uploads: Mutex<Uploads>,
}

pub(super) enum Group {
    Primary(Arc<primary::Group>),
    Symmetric(Arc<symmetric::Group>),
}

impl Core {
    pub(super) fn new(setup: Setup, group: Group) -> Arc<Self> {
        let host = match &group {
            Group::Primary(group) => group.host.clone(),
            Group::Symmetric(group) => group.host.clone(),
        };
        let uploads = Mutex::new(Uploads::new(setup.config.max_import));
        Arc::new(Self { setup, group, host, stop: CancellationToken::new(), uploads })
    }

    pub(super) async fn status(&self) -> Status {
        let (zone, hosted) = (&self.setup.config.zone, self.host.lock().await);
        let (role, members, current_at, log_entries) = match &self.group {
            Group::Primary(group) => group.status(&hosted),
            Group::Symmetric(group) => group.status(&hosted),
        };
        let directory = directory(&hosted, zone);
        Status {
            address: self.setup.me.address().expect("it is a server").clone(),
            zone: zone.clone(),
            role,
            members,
            revision: directory.revision(),
            names: directory.names().len() - zone.labels().len(),
            lag: current_at.map(|at| protocol_net::monotonic().saturating_sub(at)),
            log_entries,
        }
    }

    pub(super) async fn drop_stale_uploads(self: Arc<Self>) -> Result<(), StopError> {
        loop {
            tokio::time::sleep(STALE_AFTER).await;
            locked(&self.uploads).drop_stale();
        }
    }

    async fn answer(&self, from: Peer, call: Call) -> Result<Reply, Refusal> {
        let (credential, order) = match (call, &self.group) {
            (Call::Client(credential, order), _) => (credential, order),
            (Call::Member(request), Group::Primary(group)) => {
                return group.answer(&from, &request).await.map(Reply::Member);
            }
            (Call::Inherit(known), _) if from.address().is_some() => {
                self.check_recent().await?;
                return Ok(self.bequeath(known).await);
            }
            (Call::Inherit(_), _) | (Call::Member(_), Group::Symmetric(_)) => {
                return Err(Refusal::Stranger);
            }
        };
        let (grant, zone) = (self.admit(&credential).await?, &self.setup.config.zone);
        match (order, &self.group) {
            (Order::Status, _) => Ok(Reply::Status(self.status().await)),
            (Order::Export { context, since, cursor }, _) => {
                self.export(grant, &context, since, cursor).await
            }
            (Order::Import(upload), _) if grant.rights().contains(Rights::BIND) => {
                self.import(&from, credential, upload).await.map(|()| Reply::Done)
            }
            (Order::Delegations, _) if grant.administers(zone) => {
                self.check_recent().await?;
                let hosted = self.host.lock().await;
                let below = directory(&hosted, zone).view(&Rights::READ).delegations();
                Ok(Reply::Delegations(zone.clone(), below.map(|record| record.name).collect()))
            }
            // Whoever may delegate must hand them on. An id is no secret.
            (Order::Revocations, _) if grant.rights().contains(Rights::ADMINISTER) => {
                self.check_recent().await?;
                Ok(Reply::Revocations(self.revocations().await))
            }
            (Order::AddMember(member), Group::Primary(group)) if grant.administers(zone) => {
                group.add_member(member).await.map(|()| Reply::Done)
            }
            (Order::RemoveMember(member), Group::Primary(group)) if grant.administers(zone) => {
                group.remove_member(member).await.map(|()| Reply::Done)
            }
            _ if grant.administers(zone) && grant.rights().contains(Rights::BIND) => {
                Err(Refusal::Membership(MembershipError::Fixed))
            }
            _ => Err(naming_core::Error::Denied { at: zone.clone() }.into()),
        }
    }

    pub(super) async fn admit(&self, credential: &Credential) -> Result<Grant, Refusal> {
        let is_admitted =
            self.host.lock().await.machine.admit(credential, protocol_net::now().wall).is_some();
        let grant = is_admitted.then(|| Tokens::grant(self.setup.tokens.as_ref(), credential));
        Ok(grant.flatten().ok_or(service::Error::Unauthenticated)?.0)
    }

    /// A copy that is out of date may not know that a token is revoked.
    async fn check_recent(&self) -> Result<(), service::Error> {
        match self.group {
            Group::Primary(_) if !self.is_recent(&*self.host.lock().await) => {
                Err(service::Error::Unavailable)
            }
            _ => Ok(()),
        }
    }

    /// Whether this member may answer reads from its copy.
    pub(super) fn is_recent(&self, hosted: &Hosted) -> bool {
        let is_recent =
            |at| protocol_net::monotonic().saturating_sub(at) <= self.setup.config.max_staleness;
        match &self.group {
            Group::Primary(_) => hosted.surroundings.owner.standing.fresh_at.is_some_and(is_recent),
            Group::Symmetric(group) => group.is_formed(),
        }
    }

    async fn export(
        &self,
        grant: Grant,
        context: &Name,
        since: Option<Revision>,
        cursor: Option<Cursor>,
    ) -> Result<Reply, Refusal> {
        self.check_recent().await?;
        let (zone, hosted) = (&self.setup.config.zone, self.host.lock().await);
        let (directory, caller) = (directory(&hosted, zone), Caller::new(grant, zone));
        let changes = directory.view(&caller).changes(context, since)?;
        let search = Search::new(Filter::everything()).within_zone();
        let search = cursor.into_iter().fold(search, Search::resume);
        let page = (changes.revision == directory.revision())
            .then(|| directory.view(&caller).search(context, &search));
        Ok(Reply::Export(changes, page.transpose()?))
    }

    async fn import(
        &self,
        from: &Peer,
        credential: Credential,
        upload: Upload,
    ) -> Result<(), Refusal> {
        let whole = locked(&self.uploads).add(from.id(), &upload)?;
        let Some(mut whole) = whole else { return Ok(()) };
        let (size, bytes) = (whole.bytes.len(), std::mem::take(&mut whole.bytes));
        let update = blocking(move || postcard::from_bytes::<Update>(&bytes)).await;
        let update = update.map_err(|_| Refusal::Stranger)?;
        let outcome = match &self.group {
            Group::Primary(group) => group.import(&credential, update).await,
            Group::Symmetric(group) => group.import(credential, update).await,
        };
        super::heap::shrink_after(size).await;
        outcome
    }
}

impl Handler<Names> for Core {
    fn on_message<'a>(&'a self, from: &'a Peer, envelope: Envelope) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let hosted = &mut *self.host.lock().await;
            match &self.group {
                Group::Symmetric(group) if envelope.message.is_request() && !group.is_formed() => {}
                Group::Symmetric(group) => {
                    group.keep_up(hosted);
                    let _ = deliver(hosted, from, envelope);
                    group.keep_up(hosted);
                }
                Group::Primary(group) => {
                    // That is a member of a symmetric group, who takes this server for its peer.
                    // A group that has never formed has only listed the wrong address.
                    let has_formed = envelope.origin != 0;
                    if let Err(Rejection::Stranger(..)) = deliver(hosted, from, envelope)
                        && let Some(from) = from.address().filter(|_| has_formed)
                    {
                        group.note_claim(from);
                    }
                }
            }
        })
    }

    fn on_call(
        self: Arc<Self>,
        from: Peer,
        call: Call,
    ) -> BoxFuture<'static, Result<Reply, Refusal>> {
        Box::pin(async move {
            let reply = self.stop.run_until_cancelled(self.answer(from, call)).await;
            reply.unwrap_or_else(|| Err(service::Error::OutcomeUnknown.into()))
        })
    }
}
