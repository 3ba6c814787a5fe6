//! Service registration: a leased binding that a background task renews.

mod holder;

use std::time::Duration;

use naming_core::ToName;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use self::holder::Holder;
use super::{Client, absolute};
use crate::{Address, Error};

const MIN_LEASE: Duration = Duration::from_millis(100);
const MAX_RENEWAL_INTERVAL: Duration = Duration::from_hours(1);

/// The address, attributes and lease that a service registers.
#[derive(Debug, Clone)]
#[must_use]
pub struct Offer {
    address: Address,
    attributes: Vec<(String, Vec<u8>)>,
    lease: Duration,
    if_taken: IfTaken,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum IfTaken {
    Fail,
    Wait,
    TakeOver,
}

/// A registered name. It renews the binding three times in each lease, and binds the name again if
/// it was lost and is free. Dropping it removes the binding in the background; if that fails, the
/// lease ends it.
///
/// Once another has taken the name over, this neither renews, changes nor removes that entry. It knows
/// its own by the attribute `.holder`.
#[derive(Debug)]
#[must_use = "dropping it removes the binding"]
pub struct Registration {
    /// The task removes the binding when this is closed.
    changes: mpsc::Sender<AttributeChange>,
    renewer: JoinHandle<Result<(), Error>>,
    last_error: watch::Receiver<Option<Error>>,
}

/// A key, its new values, and where the outcome goes.
type AttributeChange = (String, Vec<Vec<u8>>, oneshot::Sender<Result<(), Error>>);

impl Offer {
    /// An address with no attributes, and a lease of 10 s.
    pub fn new(address: impl Into<Address>) -> Self {
        Self {
            address: address.into(),
            attributes: Vec::new(),
            lease: Duration::from_secs(10),
            if_taken: IfTaken::Fail,
        }
    }

    /// Adds a value to an attribute.
    pub fn attribute(mut self, key: &str, value: impl AsRef<[u8]>) -> Self {
        self.attributes.push((key.into(), value.as_ref().into()));
        self
    }

    /// Sets how long the binding outlasts its holder; at least 100 ms. A lease of under 4 s can
    /// lapse for a moment during a failover.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: lease.max(MIN_LEASE), ..self }
    }

    /// Makes [`Client::register`] wait until the name is free, for as long as it takes. Of several
    /// that wait, any one gets it.
    pub fn wait(self) -> Self {
        Self { if_taken: IfTaken::Wait, ..self }
    }

    /// Makes [`Client::register`] replace whatever is bound to the name, unless that is a context.
    pub fn take_over(self) -> Self {
        Self { if_taken: IfTaken::TakeOver, ..self }
    }
}

impl Client {
    /// Binds `name` under a lease, and creates the contexts above it. A leased binding to the same
    /// address is taken over, so a service can restart at once. See also [`Offer::wait`] and
    /// [`Offer::take_over`].
    ///
    /// # Errors
    ///
    /// If someone else holds the name, or as for [`update`](Self::update).
    pub async fn register(&self, name: impl ToName, offer: Offer) -> Result<Registration, Error> {
        let client = Self { consistency: super::Consistency::Current, ..self.clone() };
        let mut holder = Holder::new(client, absolute(name)?, offer)?;
        let started = Instant::now();
        holder.start().await?;
        let ((changes, asked), (errors, last_error)) = (mpsc::channel(1), watch::channel(None));
        let renewer = self.agent.runtime.spawn(keep(holder, started, asked, errors));
        Ok(Registration { changes, renewer, last_error })
    }
}

impl Registration {
    /// Why the last renewal failed, if it did. Renewals go on after a failure.
    pub fn last_error(&self) -> Option<Error> {
        self.last_error.borrow().clone()
    }

    /// Gives an attribute this one value, now and whenever the name is bound again.
    ///
    /// # Errors
    ///
    /// If someone else holds the name, or as for [`Client::update`].
    pub async fn set_attribute(&self, key: &str, value: impl AsRef<[u8]>) -> Result<(), Error> {
        self.set_attribute_values(key, [value]).await
    }

    /// Like [`set_attribute`](Self::set_attribute), with any number of values. None removes the
    /// attribute.
    ///
    /// # Errors
    ///
    /// As for [`set_attribute`](Self::set_attribute).
    pub async fn set_attribute_values(
        &self,
        key: &str,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<(), Error> {
        let (values, (done, outcome)) =
            (values.into_iter().map(|it| it.as_ref().into()).collect(), oneshot::channel());
        self.changes
            .send((key.into(), values, done))
            .await
            .map_err(|_| Error::Unavailable(Vec::new()))?;
        outcome.await.unwrap_or(Err(Error::OutcomeUnknown))
    }

    /// Removes the binding, unless the name now belongs to someone else.
    ///
    /// # Errors
    ///
    /// As for [`Client::update`].
    pub async fn release(self) -> Result<(), Error> {
        drop(self.changes);
        self.renewer.await.unwrap_or(Err(Error::OutcomeUnknown))
    }
}

/// The background task that renews a registration, and removes it at the end.
async fn keep(
    mut holder: Holder,
    mut renewed_at: Instant,
    mut changes: mpsc::Receiver<AttributeChange>,
    errors: watch::Sender<Option<Error>>,
) -> Result<(), Error> {
    loop {
        let due = renewed_at + MAX_RENEWAL_INTERVAL.min(holder.offer.lease / 3);
        tokio::select! {
            biased;
            () = sleep_until(due), if !changes.is_closed() => {
                renewed_at = Instant::now();
                let error = holder.renew().await.err();
                if let Some(error) = error.as_ref().filter(|_| *errors.borrow() != error) {
                    warn!(name = %holder.name, "cannot renew a registration: {error}");
                }
                errors.send_replace(error);
            }
            change = changes.recv() => match change {
                Some((key, values, done)) => drop(done.send(holder.set_attribute(key, values).await)),
                None => return holder.release().await,
            },
        }
    }
}
