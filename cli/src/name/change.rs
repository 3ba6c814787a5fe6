//! `rota name bind`, `unbind`, `alias`, `set`, `move` and `delegate`.

use std::time::Duration;

use name_server::{Address, Error, HOLDER, ServerAddress, Update, delegation};
use naming_core::{Binding, Name, Revision};

use super::connect::{Connection, address};
use crate::failure::Failure;

#[derive(Debug, clap::Args)]
pub(crate) struct Bind {
    /// Such as /svc/db
    name: Name,
    /// Such as 10.0.0.5:5432, a host name or a URL
    #[arg(required = true, value_name = "ADDRESS")]
    addresses: Vec<Address>,
    /// Replace the entry only if it still has this version, as `show --json` gives it
    #[arg(long, value_name = "V")]
    if_version: Option<Revision>,
    #[command(flatten)]
    details: Details,
    #[command(flatten)]
    options: BindOptions,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Alias {
    /// The new name
    name: Name,
    /// What it stands for. A relative name starts at the alias's own context
    target: Name,
    #[command(flatten)]
    details: Details,
    #[command(flatten)]
    options: BindOptions,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Set {
    /// An entry of any kind, whose binding stays as it is
    name: Name,
    /// Give a key again for more values
    #[arg(value_name = "KEY=VALUE", value_parser = attribute, required_unless_present = "remove")]
    attributes: Vec<(String, String)>,
    /// Remove this attribute
    #[arg(long, value_name = "KEY")]
    remove: Vec<String>,
    /// If the name is not bound, create it as a context, with those above it
    #[arg(long, short)]
    parents: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Delegate {
    /// The context, which must be the --zone of the servers
    name: Name,
    /// The members of the group that holds it
    #[arg(required = true, value_name = "ADDR,...", value_delimiter = ',', value_parser = address)]
    servers: Vec<ServerAddress>,
    #[command(flatten)]
    options: BindOptions,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Unbind {
    name: Name,
    /// Also remove all below it
    #[arg(long, short)]
    recursive: bool,
    /// Remove the entry only if it still has this version, as `show --json` gives it
    #[arg(long, value_name = "V")]
    if_version: Option<Revision>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Move {
    from: Name,
    /// The new full name, which must be free
    to: Name,
    /// Create the contexts above the new name
    #[arg(long, short)]
    parents: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, clap::Args)]
struct Details {
    /// An attribute. Give a key again for more values
    #[arg(long = "attr", value_name = "KEY=VALUE", value_parser = attribute)]
    attributes: Vec<(String, String)>,
    /// Let the name vanish after this long. To renew it, bind it again with --replace and --lease
    #[arg(long, value_name = "D", value_parser = lease)]
    lease: Option<Duration>,
}

#[derive(Debug, clap::Args)]
struct BindOptions {
    /// Take the name even if it is bound, but not from a context. Attributes that are not given stay, but a lease does not
    #[arg(long)]
    replace: bool,
    /// Create the contexts above the name
    #[arg(long, short)]
    parents: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Bind {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let mut seen = std::collections::HashSet::new();
        let addresses = self.addresses.into_iter().filter(|it| seen.insert(it.clone())).collect();
        let (name, binding) = (&self.name, Binding::Object(addresses));
        let details = self.details.to_update(name)?;
        if self.if_version.is_none() {
            return self.options.bind(name, binding, details).await;
        }
        let update = condition(name, self.if_version)?.rebind_to(name, binding)?;
        Ok(self.options.connection.client()?.update(update.followed_by(details)).await.map(drop)?)
    }
}

impl Alias {
    pub(super) async fn run(self) -> Result<(), Failure> {
        self.options
            .bind(&self.name, Binding::Alias(self.target), self.details.to_update(&self.name)?)
            .await
    }
}

impl Set {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let (client, name) = (self.connection.client()?, &self.name);
        let removals = self
            .remove
            .iter()
            .try_fold(Update::new(), |all, key| all.remove_attribute(name, key))?;
        let update = removals
            .followed_by(Details { attributes: self.attributes, lease: None }.to_update(name)?);
        match client.update(update.clone()).await {
            Err(Error::Refused(naming_core::Error::NotFound { .. })) if self.parents => {
                client.update(Update::new().create_context_all(name)?.followed_by(update)).await?
            }
            outcome => outcome?,
        };
        Ok(())
    }
}

impl Delegate {
    pub(super) async fn run(self) -> Result<(), Failure> {
        self.options.bind(&self.name, delegation(self.servers), Update::new()).await
    }
}

impl Unbind {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let update = condition(&self.name, self.if_version)?;
        let update = if self.recursive {
            update.unbind_recursive(&self.name)
        } else {
            update.unbind(&self.name)
        };
        Ok(self.connection.client()?.update(update?).await.map(drop)?)
    }
}

impl Move {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let rename = Update::new().rename(&self.from, &self.to)?;
        apply(&self.connection, rename, &self.to, self.parents).await
    }
}

impl Details {
    fn to_update(&self, name: &Name) -> Result<Update, naming_core::Error> {
        let mut update = Update::new();
        if let Some(lease) = self.lease {
            // A registration that held the name must not take this entry for its own.
            update = update.lease(name, lease)?.remove_attribute(name, HOLDER)?;
        }
        for (key, _) in &self.attributes {
            update = update.remove_attribute(name, key)?;
        }
        self.attributes
            .iter()
            .try_fold(update, |update, (key, value)| update.add_attribute_value(name, key, value))
    }
}

impl BindOptions {
    async fn bind(
        &self,
        name: &Name,
        binding: Binding<Address>,
        details: Update,
    ) -> Result<(), Failure> {
        let update = Update::new();
        let update = if self.replace {
            update.rebind_to(name, binding)
        } else {
            update.bind_to(name, binding)
        };
        apply(&self.connection, update?.followed_by(details), name, self.parents).await
    }
}

async fn apply(
    connection: &Connection,
    update: Update,
    name: &Name,
    parents: bool,
) -> Result<(), Failure> {
    let client = connection.client()?;
    if parents {
        return Ok(client.update_with_parents(name, update).await.map(drop)?);
    }
    match (client.update(update).await, name.parent()) {
        (Err(Error::Refused(naming_core::Error::NotFound { at })), Some(parent))
            if Name::root()
                .join(&parent)
                .is_ok_and(|it| it.is_within(&at, naming_core::CaseRule::Insensitive)) =>
        {
            Err(Failure::negative(format!("`{at}` is not bound; --parents creates it")))
        }
        (outcome, _) => Ok(outcome.map(drop)?),
    }
}

fn condition(name: &Name, version: Option<Revision>) -> Result<Update, naming_core::Error> {
    if version.is_some() { Update::new().expect(name, version) } else { Ok(Update::new()) }
}

pub(super) fn attribute(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("it needs the form KEY=VALUE")
}

pub(super) fn lease(text: &str) -> Result<Duration, String> {
    let length = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    Some(length).filter(|it| !it.is_zero()).ok_or_else(|| "a lease must not be zero".into())
}
