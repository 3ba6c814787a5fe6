//! Rota's own protocol: messages for the node, and calls to this server in particular.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use name_client::wire::{Call, ClientCall, Envelope, NameProtocol, Refusal, Reply, Upload};
use name_client::{Grant, MembershipError};
use naming_core::service::{self, Credential};
use naming_core::{Cursor, Filter, Name, Revision, Rights, Search};
use protocol_net::endpoint::{BoxFuture, Handler, Listener, Peer};
use tokio_util::sync::CancellationToken;

use super::exports::Exports;
use super::uploads::Uploads;
use crate::access::Caller;
use crate::consensus::{Group, Member};
use crate::storage::heap;
use crate::tasks::{Tasks, blocking, locked};

pub(crate) struct Native {
    member: Arc<Member>,
    #[cfg(feature = "consul")]
    consul: Arc<super::consul::Leader>,
    stop: CancellationToken,
    uploads: Mutex<Uploads>,
    exports: Mutex<Exports>,
}

impl Native {
    pub(crate) fn serve(
        listener: Listener,
        shared: &super::Shared,
        max_import: usize,
        stop: CancellationToken,
        tasks: &mut Tasks,
    ) {
        let member = &shared.member;
        let uploads = Mutex::new(Uploads::new(max_import));
        let exports = Mutex::new(Exports::new(member.setup.max_zone));
        let native = Arc::new(Self {
            member: Arc::clone(member),
            #[cfg(feature = "consul")]
            consul: Arc::clone(&shared.consul),
            stop,
            uploads,
            exports,
        });
        member.setup.endpoint.serve(Arc::<Self>::downgrade(&native), None);
        member.setup.endpoint.listen(listener);
        // The endpoint's reference is weak, so this task also keeps the handler alive.
        tasks.spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(5)).await;
                let unused = locked(&native.exports).drop_unused();
                free(unused);
                locked(&native.uploads).drop_stale();
            }
        });
    }

    async fn answer(&self, from: Peer, call: Call) -> Result<Reply, Refusal> {
        let (credential, call) = match (call, &self.member.group) {
            (Call::Client(credential, call), _) => (credential, call),
            (Call::Member(request), Group::Raft(group)) => {
                return group.answer(&from, &request).await.map(Reply::Member);
            }
            #[cfg(feature = "consul")]
            (Call::Gateway(request), Group::Raft(group))
                if from.address().is_some_and(|it| group.knows(it)) =>
            {
                return self.consul.answer_member(group, &request).await.map(Reply::Member);
            }
            (Call::RevocationsIfChanged(known), _) if from.address().is_some() => {
                self.check_recent().await?;
                return Ok(self.member.revocations_unless(known).await);
            }
            (Call::RevocationsIfChanged(_) | Call::Gateway(_), _)
            | (Call::Member(_), Group::Symmetric(_)) => {
                return Err(Refusal::UnknownCaller);
            }
        };
        let (grant, _) = self.member.admit(&*self.member.host.lock().await, &credential)?;
        let zone = &self.member.setup.config.zone;
        match (call, &self.member.group) {
            (ClientCall::Status, _) => Ok(Reply::Status(self.member.status().await)),
            (ClientCall::Export { context, resume }, _) => {
                self.export(grant, context, resume).await
            }
            (ClientCall::Import(upload), _) if grant.rights().contains(Rights::BIND) => {
                self.import(&from, credential, upload).await.map(|()| Reply::Done)
            }
            (ClientCall::Delegations, _) if grant.administers(zone) => {
                self.check_recent().await?;
                let node = self.member.host.lock().await;
                let below = self.member.directory(&node).view(&Rights::READ).delegations();
                Ok(Reply::Delegations(zone.clone(), below.map(|record| record.name).collect()))
            }
            // Whoever may delegate must copy them to the lower zone. An id is no secret.
            (ClientCall::Revocations, _) if grant.rights().contains(Rights::ADMINISTER) => {
                self.check_recent().await?;
                Ok(Reply::Revocations(self.member.revocations().await))
            }
            (ClientCall::AddMember(member), Group::Raft(group)) if grant.administers(zone) => {
                group.add_member(member).await.map(|()| Reply::Done)
            }
            (ClientCall::RemoveMember(member), Group::Raft(group)) if grant.administers(zone) => {
                group.remove_member(member).await.map(|()| Reply::Done)
            }
            _ if grant.administers(zone) && grant.rights().contains(Rights::BIND) => {
                Err(Refusal::Membership(MembershipError::Fixed))
            }
            _ => Err(naming_core::Error::Denied { at: zone.clone() }.into()),
        }
    }

    /// A copy that is out of date may not know that a token is revoked.
    async fn check_recent(&self) -> Result<(), service::Error> {
        match self.member.group {
            Group::Raft(_) if !self.member.is_recent(&*self.member.host.lock().await) => {
                Err(service::Error::Unavailable)
            }
            _ => Ok(()),
        }
    }

    async fn export(
        &self,
        grant: Grant,
        context: Name,
        resume: Option<(Revision, Cursor)>,
    ) -> Result<Reply, Refusal> {
        self.check_recent().await?;
        let (setup, is_first) = (&self.member.setup, resume.is_none());
        let (directory, cursor) = match resume {
            None => (setup.snapshot(&*self.member.host.lock().await), None),
            Some((revision, cursor)) => (
                locked(&self.exports).get(revision).ok_or(naming_core::Error::StartAgain)?,
                Some(cursor),
            ),
        };
        let caller = Caller::new(grant, &setup.config.zone);
        let search = Search::new(Filter::everything()).within_zone().page_size(usize::MAX);
        let search = cursor.into_iter().fold(search, Search::resume);
        let (page, revision) =
            (directory.view(&caller).search(&context, &search), directory.revision());
        let is_last = !page.as_ref().is_ok_and(|it| it.next.is_some());
        let mut exports = locked(&self.exports);
        if !is_last && !exports.has_room_for(&directory) {
            return Err(naming_core::Error::StartAgain.into());
        }
        free(exports.note_page(directory, [is_first, is_last]));
        Ok(Reply::Export(revision, page?))
    }

    async fn import(
        &self,
        from: &Peer,
        credential: Credential,
        upload: Upload,
    ) -> Result<(), Refusal> {
        let whole = locked(&self.uploads).add(from.id(), &upload)?;
        let Some(mut whole) = whole else { return Ok(()) };
        let size = upload.size;
        let outcome = self.member.import(credential, std::mem::take(&mut whole.parts)).await;
        heap::shrink_after(size).await;
        outcome
    }
}

impl Handler<NameProtocol> for Native {
    fn on_message<'a>(&'a self, from: &'a Peer, envelope: Envelope) -> BoxFuture<'a, ()> {
        Box::pin(self.member.receive(from, envelope))
    }

    fn on_lost<'a>(&'a self, server: &'a Peer) -> BoxFuture<'a, ()> {
        Box::pin(self.member.note_lost(server))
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

/// Drops snapshots on another thread.
fn free(snapshots: Vec<impl Send + 'static>) {
    if !snapshots.is_empty() {
        tokio::spawn(blocking(|| drop(snapshots)));
    }
}
