//! One entry as a JSON object.

use std::collections::HashSet;
use std::fmt;
use std::time::{Duration, SystemTime};

use naming_core::{Binding, Name, Protection};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    Address, DEFAULT_SERVER, IfExists, MAX_RFC3339_TIME, Record, ServerAddress, Update, delegation,
};
use name_model::CASE;
use name_model::ImportBuilder;
use name_model::reserved::HOLDER;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with the keys of an entry")]
pub(super) struct Line {
    name: Name,
    kind: Option<Kind>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    addresses: Vec<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    servers: Vec<String>,
    #[serde(default, skip_serializing_if = "Attributes::is_empty")]
    attributes: Attributes,
    #[serde(
        default,
        serialize_with = "humantime_serde::serialize",
        deserialize_with = "read_time",
        skip_serializing_if = "Option::is_none"
    )]
    expires: Option<SystemTime>,
    #[serde(skip_serializing_if = "Option::is_none")]
    protection: Option<Protection>,
    /// These two are for scripts. An import ignores them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) revision: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Object,
    Context,
    Alias,
    Reference,
    Delegation,
}

/// A list of pairs, because a map would hide that a key is given twice.
#[derive(Default)]
struct Attributes(Vec<(String, Values)>);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = r#"an attribute needs a string, {"hex":"…"}, or a list of those"#)]
enum Values {
    Many(Vec<Value>),
    One(Value),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Value {
    Text(String),
    Bytes { hex: String },
}

#[derive(Debug, thiserror::Error)]
pub(super) enum LineError {
    #[error(transparent)]
    Entry(#[from] naming_core::Error),
    #[error(transparent)]
    Name(#[from] naming_core::NameError),
    #[error(transparent)]
    Server(#[from] protocol_net::ParseServerAddressError),
    #[error("`{0}` does not lie within `{1}`")]
    Outside(Name, Name),
    #[error(
        "an object needs `addresses`, an alias or a reference `target`, and a delegation `servers`; no entry has two of these"
    )]
    Binding,
    #[error("a context or a delegation cannot expire")]
    Lease,
    #[error("the attribute {0:?} is given twice")]
    RepeatedAttribute(String),
    #[error("a value of the attribute {0:?} is not hexadecimal")]
    Hex(String),
}

impl Line {
    pub(super) fn new(name: Name, record: &Record) -> Self {
        let (kind, target, servers) = match &record.binding {
            Binding::Context(_) => (Kind::Context, None, &[][..]),
            Binding::Alias(target) => (Kind::Alias, Some(target), &[][..]),
            Binding::Reference(target) => (Kind::Reference, Some(target), &[][..]),
            Binding::Delegation(servers) => (Kind::Delegation, None, &servers[..]),
            _ => (Kind::Object, None, &[][..]),
        };
        let value = |bytes: &[u8]| match str::from_utf8(bytes) {
            Ok(text) => Value::Text(text.into()),
            Err(_) => Value::Bytes { hex: base16ct::lower::encode_string(bytes) },
        };
        let attributes = record.attributes.iter().filter(|it| it.key() != HOLDER);
        let attributes =
            attributes.map(|it| (it.key().into(), Values::Many(it.values().map(value).collect())));
        Self {
            name,
            kind: Some(kind),
            addresses: record.addresses().to_vec(),
            target: target.cloned(),
            servers: servers.iter().map(|server| server.address.clone()).collect(),
            attributes: Attributes(attributes.collect()),
            expires: record.expires.map(|end| SystemTime::UNIX_EPOCH + end.min(MAX_RFC3339_TIME)),
            protection: record.protection.clone(),
            version: None,
            revision: None,
        }
    }

    pub(super) fn lease_end(&self) -> Option<Duration> {
        // Exports of release 24e7bd1 have leases on revocations. Ignore those, since a wrong clock
        // would end them.
        let expires = self.expires.filter(|_| !self.is_revocation());
        expires.map(|end| end.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
    }

    fn is_revocation(&self) -> bool {
        self.name.labels().rev().nth(1) == Some(name_model::reserved::REVOCATIONS)
    }

    /// The entry's full name, and the update that binds it.
    pub(super) fn into_update(
        self,
        builder: &ImportBuilder<'_>,
        if_exists: IfExists,
    ) -> Result<(Name, Update), LineError> {
        // The zone may already have inherited this revocation from its parent.
        let if_exists = if self.is_revocation() { IfExists::Replace } else { if_exists };
        let context = builder.context();
        let name = context.join(&self.name)?;
        if !name.is_within(context, CASE) {
            return Err(LineError::Outside(name, context.clone()));
        }
        let is_plain = self.attributes.is_empty() && self.protection.is_none();
        let (mut update, delegation_last) = match self.binding()? {
            // A bare context only leads to other entries, so it may exist already, as if the file
            // had left it out.
            Binding::Context(addresses)
                if addresses.is_empty()
                    && is_plain
                    && if_exists == IfExists::Fail
                    && !context.is_within(&name, CASE) =>
            {
                (Update::new().ensure_context(&name)?, None)
            }
            // A delegation gets attributes and protection only from the entry that it replaces. So
            // bind a placeholder, set them there, and rebind it last.
            delegation_last @ Binding::Delegation(_) if !is_plain => {
                let bound = builder.bind(&name, delegation_last.clone(), if_exists)?;
                (bound.rebind(&name, DEFAULT_SERVER.into())?, Some(delegation_last))
            }
            binding => (builder.bind(&name, binding, if_exists)?, None),
        };
        if let Some(end) = self.lease_end() {
            update = update.lease_until(&name, end)?;
        }
        let mut keys = HashSet::new();
        for (key, values) in self.attributes.0 {
            let values = values.into_bytes().ok_or_else(|| LineError::Hex(key.clone()))?;
            update = if_exists.set_attribute(update, &name, &key, values)?;
            if !keys.insert(Name::root().child(&key)?.sort_key(CASE)) {
                return Err(LineError::RepeatedAttribute(key));
            }
        }
        if self.protection.is_some() {
            update = update.protect(&name, self.protection)?;
        }
        let update = delegation_last
            .into_iter()
            .try_fold(update, |update, it| update.rebind_to(&name, it))?;
        Ok((name, update))
    }

    /// Whether the entry can have no children.
    pub(super) fn is_leaf(&self) -> bool {
        matches!(self.binding(), Ok(Binding::Object(_) | Binding::Alias(_) | Binding::Reference(_)))
    }

    fn binding(&self) -> Result<Binding<Address>, LineError> {
        let Self { kind, addresses, target, servers, .. } = self;
        let binding = match (kind, addresses.len(), target.clone(), servers.len()) {
            (Some(Kind::Object) | None, 1.., None, 0) => Binding::Object(addresses.clone()),
            (Some(Kind::Context) | None, _, None, 0) => Binding::Context(addresses.clone()),
            (Some(Kind::Alias) | None, 0, Some(target), 0) => Binding::Alias(target),
            (Some(Kind::Reference), 0, Some(target), 0) => Binding::Reference(target),
            (Some(Kind::Delegation) | None, 0, None, 1..) => {
                let servers: Result<Vec<ServerAddress>, _> =
                    servers.iter().map(|it| it.parse()).collect();
                delegation(servers?)
            }
            _ => return Err(LineError::Binding),
        };
        match binding {
            Binding::Context(_) | Binding::Delegation(_) if self.expires.is_some() => {
                Err(LineError::Lease)
            }
            binding => Ok(binding),
        }
    }
}

impl Values {
    fn into_bytes(self) -> Option<Vec<Vec<u8>>> {
        let bytes = |value| match value {
            Value::Text(text) => Some(text.into_bytes()),
            Value::Bytes { hex } => base16ct::mixed::decode_vec(hex).ok(),
        };
        match self {
            Self::Many(values) => values.into_iter().map(bytes).collect(),
            Self::One(value) => Some(vec![bytes(value)?]),
        }
    }
}

impl Attributes {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, values)| (key, values)))
    }
}

impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Attributes {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object from keys to values")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(attribute) = map.next_entry()? {
            self.0.push(attribute);
        }
        Ok(self)
    }
}

/// RFC 3339, with any offset. A time without one is in UTC.
fn read_time<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<SystemTime>, D::Error> {
    let Some(text) = Option::<String>::deserialize(input)? else { return Ok(None) };
    let with_offset = chrono::DateTime::parse_from_rfc3339(&text)
        .map(|it| it.naive_utc().format("%FT%T%.fZ").to_string());
    let time =
        humantime_serde::re::humantime::parse_rfc3339_weak(with_offset.as_ref().unwrap_or(&text));
    time.map(Some).map_err(|_| {
        serde::de::Error::custom(
            "a time is written as 2030-03-04T11:00:00Z, or with an offset such as +01:00",
        )
    })
}
