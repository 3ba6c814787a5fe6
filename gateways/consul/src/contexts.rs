//! Where the services and the keys lie.
//!
//! The first write records that in `.consul/contexts`. Members that disagreed would each grant the same
//! lock, and a leader that serves no HTTP still has to find the checks.

use name_model::reserved::{CONSUL, is_reserved};
use name_model::{CASE, Update};
use naming_core::{Binding, Name, ReadDirectory};
use serde::{Deserialize, Serialize};

use crate::view::text;
use crate::{Directory, Error};

const RECORD: &str = "contexts";

/// The contexts that hold the services and the keys.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contexts {
    pub(crate) services: Name,
    pub(crate) keys: Name,
}

impl Contexts {
    /// The contexts in `zone`. By default they are its `services` and its `kv`.
    ///
    /// # Errors
    ///
    /// If one is not below `zone`, is reserved, or lies within the other.
    pub fn new(zone: &Name, services: Option<&Name>, keys: Option<&Name>) -> Result<Self, Error> {
        let choose = |given: Option<&Name>, label| {
            let name = given.map_or_else(|| zone.child(label), |it| Name::root().join(it))?;
            if !name.is_within(zone, CASE) || zone.is_within(&name, CASE) {
                return Err(Error::invalid("context", format!("`{name}` is not below `{zone}`")));
            }
            if name.labels().any(is_reserved) {
                return Err(Error::invalid("context", format!("`{name}` is reserved")));
            }
            Ok(name)
        };
        let (services, keys) = (choose(services, "services")?, choose(keys, "kv")?);
        if services.is_within(&keys, CASE) || keys.is_within(&services, CASE) {
            return Err(Error::invalid("context", format!("`{services}` and `{keys}` overlap")));
        }
        Ok(Self { services, keys })
    }

    /// Those that the zone has recorded, if it has had a write through this API.
    pub fn recorded(directory: &Directory) -> Option<Self> {
        let record = directory.find(directory.top())?.child(CONSUL)?.child(RECORD)?;
        Some(Self {
            services: text(record, "services")?.parse().ok()?,
            keys: text(record, "keys")?.parse().ok()?,
        })
    }

    /// Returns whether the zone has recorded these contexts, and fails if it has others.
    pub(crate) fn check(&self, directory: &Directory) -> Result<bool, Error> {
        let Some(Self { services, keys }) = Self::recorded(directory) else { return Ok(false) };
        let is_same = |a: &Name, b: &Name| a.is_within(b, CASE) && b.is_within(a, CASE);
        if is_same(&services, &self.services) && is_same(&keys, &self.keys) {
            return Ok(true);
        }
        Err(Error::OtherContexts { services, keys, record: record_name(directory)? })
    }

    /// The update that records them. It fails if another has come first.
    pub(crate) fn record(&self, directory: &Directory) -> Result<Update, Error> {
        let (name, update) = (
            record_name(directory)?,
            Update::new().ensure_context(directory.top().child(CONSUL)?)?,
        );
        let update = match directory.find(&name) {
            None => update.bind_to(&name, Binding::Context(Vec::new()))?,
            Some(_) => update,
        };
        let update = update.set_attribute(&name, "services", self.services.to_string())?;
        Ok(update.set_attribute(&name, "keys", self.keys.to_string())?)
    }

    /// Whether `name` has the place of an instance.
    pub(crate) fn has_instance(&self, name: &Name) -> bool {
        name.labels().len() == self.services.labels().len() + 2
            && name.is_within(&self.services, CASE)
    }
}

fn record_name(directory: &Directory) -> Result<Name, Error> {
    Ok(directory.top().child(CONSUL)?.child(RECORD)?)
}
