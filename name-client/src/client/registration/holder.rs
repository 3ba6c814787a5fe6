//! The updates by which a registration takes, keeps and gives up its name.
//!
//! Each registration marks its entry with a random id. That tells a successor, which may have the same
//! address, from an operator who has only set an attribute.

use name_model::reserved::HOLDER;
use naming_core::Error::{AlreadyBound, Changed, IsAContext, NotFound};
use naming_core::service::Error::NotSymmetric;
use naming_core::{Binding, Change, Name, Revision};
use tokio::time::{sleep, timeout};

use super::{IfTaken, Offer};
use crate::client::admin::RETRY_DELAY;
use crate::{Client, Error, Record, Update};

/// How often an update is tried again when the entry changes between a read and that update.
const TRIES: usize = 8;

pub(super) struct Holder {
    client: Client,
    pub(super) name: Name,
    pub(super) offer: Offer,
    id: String,
    /// The version of our binding. Updates are conditional on it, so that they cannot change
    /// another holder's binding. A symmetric zone refuses such conditions.
    version: Option<Revision>,
    is_symmetric: bool,
}

impl Holder {
    pub(super) fn new(client: Client, name: Name, offer: Offer) -> Result<Self, Error> {
        let id = format!("{:016x}", protocol_net::guest_id().map_err(Error::start)?.0);
        Ok(Self { client, name, offer, id, version: None, is_symmetric: false })
    }

    /// Takes the name for the first time.
    pub(super) async fn start(&mut self) -> Result<(), Error> {
        let if_taken = self.offer.if_taken;
        let may_take = move |holder: &Self, entry: &Record| match if_taken {
            IfTaken::Fail => holder.is_like_ours(entry),
            IfTaken::Wait => holder.is_ours(entry),
            IfTaken::TakeOver => true,
        };
        let mut outcome = self.claim(may_take).await;
        if if_taken != IfTaken::Wait || !matches!(outcome, Err(Error::Refused(AlreadyBound { .. })))
        {
            return outcome;
        }
        // The servers have answered once, so from here on an outage is waited out too.
        loop {
            match outcome {
                Err(Error::Refused(AlreadyBound { .. } | Changed { .. })) => {
                    outcome = self.await_change().await;
                    if outcome.is_err() {
                        continue;
                    }
                }
                Err(Error::Unavailable(_) | Error::OutcomeUnknown) => sleep(RETRY_DELAY).await,
                outcome => return outcome,
            }
            outcome = self.claim(may_take).await;
        }
    }

    /// Returns when the name may be free.
    async fn await_change(&mut self) -> Result<(), Error> {
        let mut watch = self.client.watch(&self.name, None).await?;
        // A renewal changes nothing for us. The timeout covers an alias, which a watch follows.
        let is_renewal = |it: &Change<_>| matches!(it, Change::Renewed(..));
        let changed =
            async { while watch.next().await.is_ok_and(|it| it.changes.iter().all(is_renewal)) {} };
        match self.read().await?.map(|it| it.binding) {
            Some(Binding::Context(_)) => return Err(IsAContext { at: self.name.clone() }.into()),
            Some(_) => drop(timeout(self.offer.lease, changed).await),
            None => {}
        }
        Ok(())
    }

    pub(super) async fn renew(&mut self) -> Result<(), Error> {
        match self.update_if_ours(Update::new().lease(&self.name, self.offer.lease)?).await {
            Err(Error::Refused(Changed { .. } | NotFound { .. })) => {
                self.claim(Self::is_ours).await
            }
            outcome => outcome.map(drop),
        }
    }

    /// No values remove the attribute.
    pub(super) async fn set_attribute(
        &mut self,
        key: String,
        values: Vec<Vec<u8>>,
    ) -> Result<(), Error> {
        let update = Update::new().set_attribute_values(&self.name, &key, &values)?;
        let mut outcome = self.update_if_ours(update.clone()).await;
        if let Err(Error::Refused(Changed { .. } | NotFound { .. })) = outcome {
            self.claim(Self::is_ours).await?;
            outcome = self.update_if_ours(update).await;
        }
        // If it was made after all, the version has changed, and the next renewal states the offer again.
        self.version = Some(outcome?);
        self.offer.attributes.retain(|(other, _)| !is_same_key(other, &key));
        self.offer.attributes.extend(values.into_iter().map(|value| (key.clone(), value)));
        Ok(())
    }

    pub(super) async fn release(&mut self) -> Result<(), Error> {
        for _ in 0..TRIES {
            match self.update_if_ours(Update::new().unbind(&self.name)?).await {
                Err(Error::Refused(Changed { .. } | NotFound { .. })) => {}
                outcome => return outcome.map(drop),
            }
            let Some(entry) = self.read().await?.filter(|it| self.is_ours(it)) else {
                return Ok(());
            };
            self.version = Some(entry.version);
        }
        Err(Changed { at: self.name.clone() }.into())
    }

    /// Binds the name if it is free, or if its entry is one that we `may_take`.
    async fn claim(&mut self, may_take: impl Fn(&Self, &Record) -> bool) -> Result<(), Error> {
        let (name, address) = (self.name.clone(), self.offer.address.clone());
        for _ in 0..TRIES {
            let bind = Update::new().bind(&name, address.clone())?.followed_by(self.details()?);
            let taken = match self.client.update_with_parents(&name, bind).await {
                Err(taken @ Error::Refused(AlreadyBound { .. })) => taken,
                outcome => return outcome.map(|version| self.version = Some(version)),
            };
            let Some(entry) = self.read().await? else { continue };
            if !may_take(self, &entry) {
                return Err(taken);
            }
            let mut rebind = Update::new().rebind(&name, address.clone())?;
            // They describe whatever was at the other address.
            for attribute in entry.attributes.iter().filter(|_| !self.is_like_ours(&entry)) {
                rebind = rebind.remove_attribute(&name, attribute.key())?;
            }
            match self.update_if(Some(entry.version), rebind.followed_by(self.details()?)).await {
                Err(Error::Refused(Changed { .. })) => {}
                outcome => return outcome.map(|version| self.version = Some(version)),
            }
        }
        Err(Changed { at: name }.into())
    }

    async fn read(&mut self) -> Result<Option<Record>, Error> {
        let entry = match self.client.fresh().entry(&self.name).await {
            Err(Error::Service(NotSymmetric(_))) => {
                self.is_symmetric = true;
                self.client.entry(&self.name).await
            }
            entry => entry,
        };
        entry.map(Some).or_else(|error| if error.is_not_found() { Ok(None) } else { Err(error) })
    }

    fn is_like_ours(&self, entry: &Record) -> bool {
        entry.expires.is_some() && entry.addresses() == std::slice::from_ref(&self.offer.address)
    }

    fn is_ours(&self, entry: &Record) -> bool {
        self.is_like_ours(entry)
            && entry.attribute(HOLDER).is_some_and(|it| it.text() == Some(&self.id))
    }

    async fn update_if_ours(&mut self, update: Update) -> Result<Revision, Error> {
        if !self.is_symmetric {
            match self.update_if(self.version, update.clone()).await {
                Err(Error::Service(NotSymmetric(_))) => self.is_symmetric = true,
                outcome => return outcome,
            }
        }
        // A symmetric zone has no compare-and-set, so the best we can do is to read before writing.
        match self.read().await? {
            Some(entry) if self.is_ours(&entry) => self.client.update(update).await,
            _ => Err(Changed { at: self.name.clone() }.into()),
        }
    }

    async fn update_if(
        &self,
        version: Option<Revision>,
        update: Update,
    ) -> Result<Revision, Error> {
        let condition = if self.is_symmetric {
            Update::new()
        } else {
            Update::new().expect(&self.name, version)?
        };
        self.client.update(condition.followed_by(update)).await
    }

    /// The lease, the attributes and the mark.
    fn details(&self) -> Result<Update, Error> {
        let mut update = Update::new().lease(&self.name, self.offer.lease)?;
        for (key, _) in &self.offer.attributes {
            update = update.remove_attribute(&self.name, key)?;
        }
        for (key, value) in &self.offer.attributes {
            update = update.add_attribute_value(&self.name, key, value)?;
        }
        Ok(update.set_attribute(&self.name, HOLDER, &self.id)?)
    }
}

fn is_same_key(one: &str, other: &str) -> bool {
    name_model::reserved::label_key(one) == name_model::reserved::label_key(other)
}
