//! Sessions, and the lock delays that they leave behind.
//!
//! A session is the entry `.consul/sessions/ID` at the top of the zone. A lock delay is a leased entry in
//! `.consul/delays`, labelled with the hash of its key's name, since the key itself may be gone.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use name_model::reserved::CONSUL;
use name_model::{CASE, Entry};
use naming_core::{Binding, Filter, Name, Rights, Search};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::edit::Edit;
use crate::keys::{self, CREATE_INDEX, Removal, SESSION};
use crate::request::fields::{Fields, invalid, to_duration};
use crate::view::{number, search, text};
use crate::{Directory, Error, NODE, NODE_CHECK, Plan, Renewal, View, json};

/// The attribute with a session's [`Stored`] form.
pub(crate) const TERMS: &str = ".terms";

const SESSIONS: &str = "sessions";
const DELAYS: &str = "delays";

const TTLS: RangeInclusive<Duration> = Duration::from_secs(10)..=Duration::from_hours(24);
const DEFAULT_LOCK_DELAY: Duration = Duration::from_secs(15);
const MAX_LOCK_DELAY: Duration = Duration::from_mins(1);
const MAX_NAME_BYTES: usize = 4096;
const FEW_LOCKS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Id(Uuid);

/// What a client asks for. With [`Stored`], this is a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Terms {
    name: String,
    /// As the client wrote it. Empty or zero for a session that does not expire.
    ttl: String,
    lock_delay: Duration,
    behavior: Behavior,
    has_node_check: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Behavior {
    #[default]
    Release,
    Delete,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    terms: Terms,
    /// The part of the keys that its creator could write. Rights there are rights to the session.
    scope: Name,
    /// The context of all keys.
    keys: Name,
}

impl Terms {
    pub(crate) fn parse(body: &[u8]) -> Result<Self, Error> {
        let mut fields = Fields::parse(body)?;
        if fields.given::<String>("Node")?.is_some_and(|it| it != NODE) {
            return Err(invalid("Node", format!("the only node is `{NODE}`")));
        }
        let mut has_node_check = None;
        for field in ["Checks", "NodeChecks"] {
            let Some(checks) = fields.given::<Vec<String>>(field)? else { continue };
            if checks.iter().any(|it| it != NODE_CHECK) {
                return Err(Error::NotServed(format!(
                    "a session that depends on a check in `{field}`"
                )));
            }
            has_node_check = has_node_check.max(Some(!checks.is_empty()));
        }
        let lock_delay = match fields.given::<Value>("LockDelay")? {
            None => DEFAULT_LOCK_DELAY,
            Some(value) => match value.as_u64() {
                // The API takes a small number for seconds.
                Some(seconds @ ..1000) => Duration::from_secs(seconds),
                _ => to_duration("LockDelay", &value)?,
            },
        };
        let terms = Self {
            name: fields.take("Name")?,
            ttl: fields.take("TTL")?,
            lock_delay,
            behavior: fields.take("Behavior")?,
            has_node_check: has_node_check.unwrap_or(true),
        };
        if terms.name.len() + terms.ttl.len() > MAX_NAME_BYTES {
            return Err(invalid("Name", format!("the limit is {MAX_NAME_BYTES} bytes")));
        }
        if terms.ttl()?.is_some_and(|it| !TTLS.contains(&it)) {
            return Err(Error::SessionTtl(terms.ttl));
        }
        fields.finish().map(|()| terms)
    }

    fn ttl(&self) -> Result<Option<Duration>, Error> {
        let given = (!self.ttl.is_empty()).then(|| to_duration("TTL", &self.ttl.as_str().into()));
        Ok(given.transpose()?.filter(|it| !it.is_zero()))
    }
}

impl Stored {
    fn of(entry: Entry<'_>) -> Option<Self> {
        serde_json::from_str(text(entry, TERMS)?).ok()
    }

    fn describe(self, view: View<'_>, entry: Entry<'_>) -> Value {
        let Terms { name, ttl, lock_delay, behavior, has_node_check } = self.terms;
        let (index, checks) = (view.created(entry, number(entry, CREATE_INDEX)), [NODE_CHECK]);
        serde_json::json!({
            "ID": entry.label(), "Name": name, "Node": NODE, "TTL": ttl, "Behavior": behavior,
            "LockDelay": u64::try_from(lock_delay.as_nanos()).unwrap_or(u64::MAX),
            "NodeChecks": checks[..has_node_check.into()], "ServiceChecks": null,
            "CreateIndex": index, "ModifyIndex": index,
        })
    }
}

pub(crate) fn create(view: View<'_>, id: Id, terms: &Terms) -> Result<Plan, Error> {
    view.replication.require_leader("sessions")?;
    let keys = view.contexts.keys.clone();
    let scope = view.access.part_of(&keys, Rights::BIND)?.clone();
    let (name, mut edit) = (id.name(view.directory)?, Edit::new(view));
    edit.enter(&name)?;
    edit.then(|it| it.bind_to(&name, Binding::Context(Vec::new())))?;
    edit.set(&name, TERMS, Some(json(&Stored { terms: terms.clone(), scope, keys })))?;
    Ok(edit.finish())
}

pub(crate) fn renew(view: View<'_>, id: Id) -> Result<Plan, Error> {
    let (entry, stored) =
        for_use(view, id)?.ok_or_else(|| Error::SessionNotFound(id.to_string()))?;
    let (renewal, reply) = (Renewal::of_all(&entry.name()), json(&[stored.describe(view, entry)]));
    Ok(Plan { renewal: Some(renewal), reply: Some(reply), ..Plan::default() })
}

pub(crate) fn destroy(view: View<'_>, id: Id) -> Result<Plan, Error> {
    for_use(view, id)?.map_or(Ok(Plan::default()), |(entry, _)| end(view, entry))
}

/// Removes a session, releases or deletes its keys, and starts their lock delays, all at once.
pub(crate) fn end<'a>(view: View<'a>, session: Entry<'a>) -> Result<Plan, Error> {
    let Some(Stored { terms, scope, keys }) = Stored::of(session) else {
        return Ok(Plan::default());
    };
    let (mut edit, mut removal) = (Edit::new(view), Removal::new(view));
    edit.expect(&session.name(), Some(session))?;
    edit.then(|it| it.unbind(session.name()))?;
    let held = Filter::equals_exactly(SESSION, session.label());
    let held = search(view.directory, &keys, held);
    for key in held.into_iter().filter(|it| keys::is_locked(*it)) {
        let name = key.name();
        edit.enter(&name)?;
        edit.provided(|it| it.expect_attribute(&name, SESSION, session.label()))?;
        match terms.behavior {
            Behavior::Release => keys::unlock(&mut edit, &name, key)?,
            Behavior::Delete => removal.add_key(key),
        }
        if !terms.lock_delay.is_zero() {
            let (delay, length) = (delay_of(view, &name)?, terms.lock_delay.min(MAX_LOCK_DELAY));
            let placeholder = "delayed".parse().expect("it is short, and plain text");
            edit.enter(&delay)?;
            edit.then(|it| it.rebind(&delay, placeholder)?.lease(&delay, length))?;
        }
    }
    removal.apply(&mut edit, &keys, &scope)?;
    Ok(Plan { is_urgent: true, ..edit.finish() })
}

/// Whether the session with this id holds so many locks that its end is a large job.
pub(crate) fn is_large(view: View<'_>, id: &str) -> bool {
    let held = Search::new(Filter::equals_exactly(SESSION, id)).page_size(FEW_LOCKS);
    view.directory.names().search(view.directory.top(), &held).is_ok_and(|page| page.next.is_some())
}

/// Whether the key at `name` is past its lock delay. If so, `edit` will fail should the session end
/// first, and make the plan of its end fail otherwise, since that would miss this key.
pub(crate) fn may_lock(
    edit: &mut Edit<'_>,
    id: Id,
    name: &Name,
    now: Duration,
) -> Result<bool, Error> {
    let (view, delay) = (edit.view, delay_of(edit.view, name)?);
    let session = for_use(view, id)?;
    if view.find(&delay).is_some_and(|it| view.directory.expiry(it).is_none_or(|end| end > now)) {
        return Ok(false);
    }
    let (session, _) = session.ok_or_else(|| Error::InvalidSession(id.to_string()))?;
    let created = view.created(session, number(session, CREATE_INDEX));
    edit.set(&session.name(), CREATE_INDEX, Some(created.to_string()))?;
    edit.expect(&delay, None).map(|()| true)
}

/// Fails if there is such a session, and it is not the caller's to use.
pub(crate) fn check_use(view: View<'_>, id: Id) -> Result<(), Error> {
    for_use(view, id).map(drop)
}

/// The answer about one session, or about all that the caller may list.
pub(crate) fn read(view: View<'_>, id: Option<Id>) -> Result<Vec<u8>, Error> {
    let (top, rights) =
        (view.find(&subtree(view, id)?), id.map_or(Rights::READ, |_| Rights::RESOLVE));
    let entries = top.into_iter().flat_map(|top| top.children().chain(id.map(|_| top)));
    let all = entries.filter_map(|it| Some((it, Stored::of(it)?)));
    let shown = all.filter(|(_, stored)| view.access.allows(&stored.scope, rights));
    Ok(json(&shown.map(|(entry, stored)| stored.describe(view, entry)).collect::<Vec<_>>()))
}

pub(crate) fn subtree(view: View<'_>, id: Option<Id>) -> Result<Name, Error> {
    view.replication.require_leader("sessions")?;
    view.access.part_of(&view.contexts.keys, Rights::RESOLVE)?;
    id.map_or_else(|| list(view.directory, SESSIONS), |id| id.name(view.directory))
}

/// Whether a change at `name` can alter what the caller sees of sessions. One that is gone may have
/// been the caller's.
pub(crate) fn is_shown_at(view: View<'_>, name: &Name) -> bool {
    let stored = view.find(name).and_then(Stored::of);
    stored.is_none_or(|it| view.access.allows(&it.scope, Rights::RESOLVE))
}

pub(crate) fn exists(view: View<'_>, id: &str) -> bool {
    let top = view.find(view.directory.top());
    top.and_then(|it| it.child(CONSUL)?.child(SESSIONS)?.child(id)).is_some()
}

/// For how long the session at `entry` lasts after a renewal, if it is one and expires.
///
/// That is twice its TTL, as in Consul. Patroni relies on it: it halves the TTL that it wants.
pub(crate) fn lifetime(entry: Entry<'_>) -> Option<Duration> {
    Some(2 * Stored::of(entry)?.terms.ttl().ok()??)
}

pub(crate) fn is_in_list(directory: &Directory, name: &Name) -> bool {
    list(directory, SESSIONS).is_ok_and(|it| name.is_within(&it, CASE))
}

pub(crate) fn all(directory: &Directory) -> Vec<Entry<'_>> {
    let top = list(directory, SESSIONS);
    top.map_or(Vec::new(), |top| search(directory, &top, Filter::present(TERMS)))
}

fn for_use(view: View<'_>, id: Id) -> Result<Option<(Entry<'_>, Stored)>, Error> {
    view.replication.require_leader("sessions")?;
    view.access.part_of(&view.contexts.keys, Rights::BIND)?;
    let found = view.find(&id.name(view.directory)?).and_then(|it| Some((it, Stored::of(it)?)));
    found.iter().try_for_each(|(_, stored)| view.access.require(&stored.scope, Rights::BIND))?;
    Ok(found)
}

fn list(directory: &Directory, label: &str) -> Result<Name, Error> {
    Ok(directory.top().child(CONSUL)?.child(label)?)
}

fn delay_of(view: View<'_>, key: &Name) -> Result<Name, Error> {
    let hash = base16ct::lower::encode_string(&Sha256::digest(key.sort_key(CASE)));
    Ok(list(view.directory, DELAYS)?.child(&hash)?)
}

impl Id {
    fn name(self, directory: &Directory) -> Result<Name, Error> {
        Ok(list(directory, SESSIONS)?.child(&self.to_string())?)
    }
}

impl From<u128> for Id {
    fn from(bits: u128) -> Self {
        Self(Uuid::from_u128(bits))
    }
}

impl FromStr for Id {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Uuid::try_parse(text).map(Self).map_err(|_| Error::InvalidSession(format!("{text:.60}")))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
