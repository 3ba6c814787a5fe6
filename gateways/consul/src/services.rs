//! Services. The instance `ID` of the service `NAME` is the entry `NAME/ID` in their context.
//!
//! Its address, its tags and its metadata are the entry's address and attributes, so both APIs see and
//! change the same things. The attribute `.details` holds what has no such form.

mod answers;
pub(crate) mod check;
pub(crate) mod health;
pub(crate) mod probe;
pub(crate) mod register;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use name_model::Entry;
use name_model::publication::RECORDS_KEY;
use naming_core::{Attribute, Filter, Rights};
use serde::{Deserialize, Serialize};

pub(crate) use self::answers::{Listing, Selection};
use self::check::Check;
use crate::view::{attribute, search, text};
use crate::{Error, View};

pub(crate) const TAG: &str = "tag";
pub(crate) const DETAILS: &str = ".details";
/// The id of an instance that was registered through this API, as it was spelled.
pub(crate) const ID: &str = ".id";
/// The name of the service, if its context is spelled otherwise.
const SERVICE: &str = ".service";
pub(crate) const CHECK_IDS: &str = ".checks";

pub(crate) const MAX_CHECKS: usize = 32;

/// The attribute `.details`. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    /// The host that registered the instance.
    #[serde(skip_serializing_if = "Option::is_none")]
    registrar: Option<IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    create_index: Option<u64>,
    /// The entry's address, and the host and port that were given, if those do not follow from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    given: Option<(String, String, u16)>,
    /// The tags, if they are not sorted and distinct, as an attribute's values are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    /// The metadata whose keys cannot be attributes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    meta: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    weights: Option<Weights>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    enable_tag_override: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tagged_addresses: BTreeMap<String, TaggedAddress>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) checks: Vec<Check>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Weights {
    passing: u16,
    warning: u16,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TaggedAddress {
    address: String,
    port: u16,
}

impl Details {
    pub(crate) fn of(entry: Entry<'_>) -> Self {
        let stored = text(entry, DETAILS).and_then(|it| serde_json::from_str::<Self>(it).ok());
        stored.filter(|it| it.checks.len() <= MAX_CHECKS).unwrap_or_default()
    }

    /// The tags of `entry`, in the order that was given unless they have changed since.
    fn tags<'a>(&'a self, entry: Entry<'a>) -> Vec<&'a str> {
        let (given, current) = (self.tags.iter().map(String::as_str), tags(entry));
        let holds = !self.tags.is_empty()
            && given.clone().collect::<BTreeSet<_>>().into_iter().eq(current.clone());
        if holds { given.collect() } else { current.collect() }
    }

    fn meta<'a>(&'a self, entry: Entry<'a>) -> BTreeMap<&'a str, &'a str> {
        let own = entry.attributes().filter(|it| is_meta_key(it.key()));
        let own = own.filter_map(|it| Some((it.key(), it.text()?)));
        own.chain(self.meta.iter().map(|(key, value)| (&**key, &**value))).collect()
    }
}

fn tags(entry: Entry<'_>) -> impl Iterator<Item = &str> + Clone {
    attribute(entry, TAG).into_iter().flat_map(Attribute::texts)
}

fn is_meta_key(key: &str) -> bool {
    !key.starts_with('.') && !key.eq_ignore_ascii_case(TAG) && !is_for_dns(key)
}

fn is_for_dns(key: &str) -> bool {
    key.split('-').next().is_some_and(|it| it.eq_ignore_ascii_case(RECORDS_KEY))
}

/// The host and the port of an address, which may be a URL. The port is 0 if it names none.
fn host_and_port(address: &str) -> (&str, u16) {
    let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
    let authority = rest.split('/').next().filter(|_| !scheme.is_empty()).unwrap_or(rest);
    let authority = authority.rsplit('@').next().unwrap_or(authority);
    let default = match scheme {
        "http" => 80,
        "https" => 443,
        _ => 0,
    };
    let split = authority.rsplit_once(':').filter(|_| authority.parse::<IpAddr>().is_err());
    let split = split.and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let (host, port) = split.unwrap_or((authority, default));
    (host.trim_matches(['[', ']']), port)
}

fn join_host_and_port(host: &str, port: u16) -> String {
    match host.parse::<IpAddr>() {
        _ if port == 0 => host.into(),
        Ok(ip) => SocketAddr::new(ip, port).to_string(),
        Err(_) => format!("{host}:{port}"),
    }
}

/// The instances that have `value` in an indexed attribute, and that the caller may change.
fn writable<'a>(view: View<'a>, key: &str, value: &str) -> Result<Vec<Entry<'a>>, Error> {
    let top = view.access.part_of(&view.contexts.services, Rights::BIND)?;
    let mut found = search(view.directory, top, Filter::equals_exactly(key, value));
    found.retain(|it| view.contexts.has_instance(&it.name()));
    Ok(found)
}

/// Like [`writable`], for one instance. Callers that cannot see each other's may have chosen the same id.
fn only_writable<'a>(view: View<'a>, key: &str, id: &str) -> Result<Option<Entry<'a>>, Error> {
    match &*writable(view, key, id)? {
        [first, second, ..] => Err(Error::Ambiguous(id.into(), first.name(), second.name())),
        found => Ok(found.first().copied()),
    }
}
