//! Showing contexts through the gateways. All of this takes an administrator of the context's zone.

use naming_core::{Name, ToName};

use super::{Client, full};
use crate::{Error, Gateway, Publication, Record};

impl Client {
    /// What is published in the zone that holds `context`.
    ///
    /// # Errors
    ///
    /// If the caller does not administer that zone, or no server answers.
    pub async fn publications(&self, context: impl ToName) -> Result<Vec<Publication>, Error> {
        let (zone, _) = self.zone_of(&full(context)?).await?;
        let mut all = Vec::new();
        for gateway in [Gateway::Dns, Gateway::Ldap] {
            let records = self.listed(&zone, gateway).await?.into_iter();
            all.extend(records.filter_map(|record| Publication::from_record(gateway, record)));
        }
        Ok(all)
    }

    /// The list of a gateway's publications, and then each of them.
    async fn listed(&self, zone: &Name, gateway: Gateway) -> Result<Vec<Record>, Error> {
        match self.export(gateway.list(zone)?).await {
            Err(error) if error.is_not_found() => Ok(Vec::new()),
            outcome => outcome,
        }
    }
}

#[cfg(any(feature = "dns", feature = "ldap"))]
mod change {
    use naming_core::{Binding, Name};

    use super::{Client, Error, Gateway};
    use crate::{CASE, Taken, Update};

    impl Client {
        pub(super) async fn publish(
            &self,
            context: Name,
            gateway: Gateway,
            label: &str,
            taken: Taken,
        ) -> Result<(), Error> {
            let record = self.lookup(&context).await?;
            if let Binding::Reference(_) = record.binding {
                return Err(naming_core::Error::NotAContext { at: record.name }.into());
            }
            let (name, current) = self.publication(&record.name, gateway, label).await?;
            match current {
                Some(current) if is_same(&current, &record.name) => Ok(()),
                Some(current) if taken == Taken::Fail => {
                    Err(Error::Published(label.into(), current))
                }
                _ => {
                    let update = Update::new().rebind_to(&name, Binding::Reference(record.name))?;
                    self.update_with_parents(&name, update).await.map(drop)
                }
            }
        }

        pub(super) async fn unpublish(
            &self,
            context: Name,
            gateway: Gateway,
            label: &str,
        ) -> Result<(), Error> {
            let (_, resolved) = self.locate(&context).await?;
            match self.publication(&context, gateway, label).await? {
                (name, Some(current))
                    if is_same(&current, &resolved) || is_same(&current, &context) =>
                {
                    self.unbind(name).await.map(drop)
                }
                _ => Err(Error::NotPublished(label.into(), context)),
            }
        }

        /// Where the publication belongs, and the context that it shows now.
        async fn publication(
            &self,
            context: &Name,
            gateway: Gateway,
            label: &str,
        ) -> Result<(Name, Option<Name>), Error> {
            let (zone, _) = self.zone_of(context).await?;
            let name = gateway.list(&zone)?.child(label)?;
            let mut listed = self.listed(&zone, gateway).await?.into_iter();
            match listed.find(|record| is_same(&record.name, &name)).map(|record| record.binding) {
                Some(Binding::Reference(current)) => Ok((name, Some(current))),
                _ => Ok((name, None)),
            }
        }
    }

    fn is_same(one: &Name, other: &Name) -> bool {
        one.sort_key(CASE) == other.sort_key(CASE)
    }
}

#[cfg(feature = "dns")]
#[expect(clippy::missing_errors_doc, reason = "`publications` says it for all")]
impl Client {
    /// Shows `context` and all below it as the DNS zone `domain`, to anyone who reaches the gateway.
    pub async fn publish_dns(
        &self,
        context: impl ToName,
        domain: &crate::dns::Domain,
        taken: crate::Taken,
    ) -> Result<(), Error> {
        self.publish(full(context)?, Gateway::Dns, &domain.key(), taken).await
    }

    /// Ends what [`publish_dns`](Self::publish_dns) began.
    pub async fn unpublish_dns(
        &self,
        context: impl ToName,
        domain: &crate::dns::Domain,
    ) -> Result<(), Error> {
        self.unpublish(full(context)?, Gateway::Dns, &domain.key()).await
    }

    /// What [`export`](Self::export) gives, as a DNS zone. It needs only the right to read, but
    /// only an administrator's copy has the gateway's serial, and aliases into other zones.
    pub async fn export_dns(&self, context: impl ToName) -> Result<crate::dns::Snapshot, Error> {
        let context = full(context)?;
        let (server, _) = self.locate(&context).await?;
        let crate::wire::Reply::Status(status) =
            self.inquire(&server, crate::wire::Order::Status).await?
        else {
            return Err(super::unexpected());
        };
        // First, so that the serial is never newer than the records.
        let publications = match self.listed(&status.zone, Gateway::Dns).await {
            Err(Error::Refused(naming_core::Error::Denied { .. })) => Vec::new(),
            outcome => outcome?,
        };
        let records = self.export(&context).await?;
        Ok(crate::dns::Snapshot::in_zone(&status.zone, records, publications, status.members)?)
    }
}

#[cfg(feature = "ldap")]
#[expect(clippy::missing_errors_doc, reason = "`publications` says it for all")]
impl Client {
    /// Shows `context` and all below it under the DN `base`, to anyone who reaches the gateway.
    pub async fn publish_ldap(
        &self,
        context: impl ToName,
        base: &crate::ldap::Dn,
        taken: crate::Taken,
    ) -> Result<(), Error> {
        self.publish(full(context)?, Gateway::Ldap, &base.to_string(), taken).await
    }

    /// Ends what [`publish_ldap`](Self::publish_ldap) began.
    pub async fn unpublish_ldap(
        &self,
        context: impl ToName,
        base: &crate::ldap::Dn,
    ) -> Result<(), Error> {
        self.unpublish(full(context)?, Gateway::Ldap, &base.to_string()).await
    }
}
