//! The fields of a JSON object. Each is taken out as it is read, so none is ignored in silence.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::duration;
use crate::Error;

/// Clients spell a field `ServiceID`, `serviceid` or `service_id`, and some send every field that
/// they know. So names match loosely, and a field with an empty value counts as absent.
#[derive(serde::Deserialize)]
pub(crate) struct Fields(Map<String, Value>);

impl Fields {
    pub(crate) fn parse(body: &[u8]) -> Result<Self, Error> {
        if body.trim_ascii().is_empty() {
            return Ok(Self(Map::new()));
        }
        serde_json::from_slice(body).map_err(|error| Error::invalid("JSON body", error))
    }

    /// The field, even if it is an empty list or a zero.
    pub(crate) fn given<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Error> {
        let letters = |key: &str| key.replace('_', "").to_ascii_lowercase();
        let wanted = letters(name);
        let keys: Vec<_> = self.0.keys().filter(|it| letters(it) == wanted).cloned().collect();
        let values = keys.iter().filter_map(|it| self.0.remove(it));
        let mut values: Vec<_> = values.filter(|it| !it.is_null() && it != "").collect();
        values.dedup();
        if values.len() > 1 {
            return Err(invalid(name, "it has two values"));
        }
        values.pop().map(|it| T::deserialize(it).map_err(|error| invalid(name, error))).transpose()
    }

    pub(crate) fn take<T: DeserializeOwned + Default>(&mut self, name: &str) -> Result<T, Error> {
        Ok(self.given(name)?.unwrap_or_default())
    }

    /// A duration with a unit, or a number of nanoseconds. Zero counts as absent.
    pub(crate) fn duration(&mut self, name: &str) -> Result<Option<Duration>, Error> {
        let given = self.given::<Value>(name)?.map(|it| to_duration(name, &it)).transpose()?;
        Ok(given.filter(|it| !it.is_zero()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.values().all(is_empty)
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        match self.0.iter().find(|(_, value)| !is_empty(value)) {
            Some((key, _)) => Err(Error::NotServed(format!("the field `{key:.100}`"))),
            None => Ok(()),
        }
    }
}

pub(crate) fn to_duration(name: &str, value: &Value) -> Result<Duration, Error> {
    match (value.as_str(), value.as_u64()) {
        (Some(text), _) => duration::parse(&format!("field `{name}`"), text),
        (_, Some(nanoseconds)) => Ok(Duration::from_nanos(nanoseconds)),
        _ => Err(invalid(name, "it must be a duration, such as \"10s\"")),
    }
}

pub(crate) fn invalid(name: &str, reason: impl std::fmt::Display) -> Error {
    Error::invalid(&format!("field `{name}`"), format!("{:.200}", reason.to_string()))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        // An empty object within another asks for a default, as `SidecarService` does.
        Value::Object(fields) => fields.values().all(|it| !it.is_object() && is_empty(it)),
        _ => value.is_null() || *value == false || *value == 0 || value == "",
    }
}
