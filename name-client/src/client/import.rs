//! Imports: updates that may be larger than a message.

use bytes::Bytes;
use name_model::CASE;
use naming_core::service::Request;
use naming_core::{Name, ToName};
use protocol_net::endpoint::CallError;
use std::time::Duration;

use super::revoke::delegations;
use super::{Client, absolute, unexpected_reply};
use crate::wire::{ClientCall, Reply, Upload, encode};
use crate::{Error, ServerAddress, Update};

/// A part is one entry of the log, behind which other updates wait. Most take a tenth of this.
pub(super) const PART_BYTES: usize = 512 << 10;

/// The parts in one call, unless a single one is larger.
const CALL_BYTES: usize = 1 << 20;

impl Client {
    /// Applies an update that may be larger than a message, atomically, in the zone that holds
    /// `context`. No name in the update may lead through an alias into another zone.
    ///
    /// Reads and other updates go on meanwhile. It waits for as long as the server works on it.
    ///
    /// # Errors
    ///
    /// As for [`update`](Self::update), but it is not tried again at another server.
    pub async fn import(&self, context: impl ToName, update: Update) -> Result<(), Error> {
        let (server, _, update) = self.route_import(absolute(context)?, update).await?;
        for delegation in delegations(&update)? {
            // A failure is ignored, since a restore must not depend on the delegated groups. They
            // also poll their parent for the revocations.
            let _ = self.copy_revocations_down(&[delegation]).await;
        }
        let parts: Vec<Bytes> =
            update.into_parts(PART_BYTES).map(|it| encode(&it).into_boxed_slice().into()).collect();
        let number = self.agent.host.lock().await.effect_handler.handler.next_id();
        let (size, mut end) = (parts.iter().map(Bytes::len).sum(), 0);
        let mut rest = parts.into_iter().peekable();
        while end < size {
            let (offset, mut parts) = (end, Vec::new());
            while let Some(part) =
                rest.next_if(|it| end == offset || end - offset + it.len() <= CALL_BYTES)
            {
                end += part.len();
                parts.push(part);
            }
            // The connection ends if the server falls silent, and the call if it loses its majority.
            let call = ClientCall::Import(Upload { number, size, offset, parts });
            match self.call(&server, call, Duration::MAX).await {
                Ok(Ok(Reply::Done)) => {}
                Ok(Err(refusal)) => return Err(refusal.into()),
                Ok(Ok(_)) | Err(CallError::Lost(_)) if end == size => {
                    return Err(Error::OutcomeUnknown);
                }
                Ok(Ok(_)) => return Err(unexpected_reply()),
                Err(error) => return Err(Error::from_call_error(&server, &error)),
            }
        }
        Ok(())
    }

    /// The server that takes the import, and its context and update without the aliases above that
    /// context. Otherwise the update could replace one of them, and its later operations would apply
    /// somewhere else.
    pub(super) async fn route_import(
        &self,
        context: Name,
        update: Update,
    ) -> Result<(ServerAddress, Name, Update), Error> {
        Ok(match self.find(Request::Entry(context.clone())).await? {
            (server, Some(real)) if real != context => {
                let update = update.rebase(&context, &real, CASE)?;
                (server, real, update)
            }
            (server, _) => (server, context, update),
        })
    }
}
