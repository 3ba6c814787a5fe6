//! The writes that have lost in a symmetric group.

use name_model::Address;
use naming_core::ToName;
use naming_core::service::{Answer, Conflict, Request};

use super::{Client, absolute, unexpected_reply};
use crate::{Error, ServerAddress};

/// A [`Conflict`], and the address of the member that took the losing write.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LostWrite {
    /// What was written, and what is shown in its place.
    pub conflict: Conflict<Address>,
    /// `None` if this client has not been told of that member.
    pub server: Option<ServerAddress>,
}

impl Client {
    /// The losing writes at and below `name`, within its zone, that one member knows of and the caller
    /// may read. A group with a primary has none.
    ///
    /// # Errors
    ///
    /// As for any read. The name need not be bound if it has a conflict.
    pub async fn conflicts(&self, name: impl ToName) -> Result<Vec<LostWrite>, Error> {
        let (name, mut all, mut cursor) = (absolute(name)?, Vec::new(), None);
        loop {
            let Answer::Conflicts(page) =
                self.answer(Request::Conflicts(name.clone(), cursor)).await?
            else {
                return Err(unexpected_reply());
            };
            let node = self.agent.host.lock().await;
            all.extend(page.conflicts.into_iter().map(|conflict| {
                let server = node.effect_handler.address(*conflict.stamp.node()).cloned();
                LostWrite { conflict, server }
            }));
            cursor = page.next;
            if cursor.is_none() {
                return Ok(all);
            }
        }
    }
}
