//! Registering and deregistering an instance.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use name_model::publication::POOL_KEY;
use name_model::reserved::{HEALTH, HOLDER};
use name_model::{Address, CASE, Entry};
use naming_core::{EntryKind, Name, Rights};

use super::check::{Check, Kind, Status};
use super::{
    CHECK_IDS, Details, ID, MAX_CHECKS, SERVICE, TAG, TaggedAddress, Weights, health,
    host_and_port, is_for_dns, is_meta_key, join_host_and_port, only_writable, writable,
};
use crate::edit::Edit;
use crate::request::fields::{Fields, invalid};
use crate::view::{attribute, text};
use crate::{Error, NODE_CHECK, Origin, Plan, Renewal, Replication, View};

const MAX_BYTES: usize = 64 << 10;
const MAX_META_PAIRS: usize = 64;
const MAX_META_KEY_BYTES: usize = 128;
const MAX_META_VALUE_BYTES: usize = 512;

#[derive(Debug)]
pub(crate) struct Registration {
    service: String,
    id: Option<String>,
    host: String,
    port: u16,
    tags: Vec<String>,
    /// The metadata that becomes attributes.
    meta: BTreeMap<String, String>,
    details: Details,
    /// Otherwise the checks that an instance has are kept beside the new ones.
    replaces_checks: bool,
}

impl Registration {
    pub(crate) fn parse(body: &[u8], replaces_checks: bool) -> Result<Self, Error> {
        if body.len() > MAX_BYTES {
            return Err(Error::invalid("registration", format!("the limit is {MAX_BYTES} bytes")));
        }
        let mut fields = Fields::parse(body)?;
        let service: String =
            fields.given("Name")?.ok_or_else(|| invalid("Name", "it is missing"))?;
        let (id, host): (Option<String>, String) = (fields.given("ID")?, fields.take("Address")?);
        for (field, label) in [("Name", Some(&service)), ("ID", id.as_ref())] {
            label.map(|it| Name::root().child(it)).transpose().map_err(|it| invalid(field, it))?;
        }
        if host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_unspecified()) {
            return Err(invalid("Address", "nobody can connect to the unspecified address"));
        }
        let (meta, other_meta) = split_meta(fields.take("Meta")?)?;
        let mut details = Details {
            meta: other_meta,
            weights: fields.given("Weights")?.map(parse_weights).transpose()?.flatten(),
            enable_tag_override: fields.take("EnableTagOverride")?,
            checks: parse_checks(&mut fields, id.as_ref().unwrap_or(&service))?,
            ..Details::default()
        };
        for (tag, mut address) in fields.take::<BTreeMap<String, Fields>>("TaggedAddresses")? {
            let tagged =
                TaggedAddress { address: address.take("Address")?, port: address.take("Port")? };
            details.tagged_addresses.insert(tag, address.finish().map(|()| tagged)?);
        }
        let (port, tags): (_, Vec<String>) = (fields.take("Port")?, fields.take("Tags")?);
        if !tags.is_sorted_by(|a, b| a < b) {
            details.tags.clone_from(&tags);
        }
        fields.finish()?;
        Ok(Self { service, id, host, port, tags, meta, details, replaces_checks })
    }

    pub(crate) fn plan(&self, view: View<'_>, origin: Origin<'_>) -> Result<Plan, Error> {
        let (id, context) = (self.id(), view.contexts.services.child(&self.service)?);
        let name = context.child(id)?;
        view.access.require(&name, Rights::BIND)?;
        let mut probes = self.details.checks.iter().filter_map(Check::probe);
        probes.try_for_each(|it| origin.networks.check(it))?;
        let old = view.find(&name);
        if old.is_some_and(|it| it.kind() != EntryKind::Object) {
            return Err(Error::InTheWay(name));
        }
        let is_leased = |it| attribute(it, HOLDER).is_some() && view.directory.expiry(it).is_some();
        if old.is_some_and(is_leased) {
            return Err(Error::NotOurs(name));
        }
        // A request names an instance by its id alone. So if another service has the id, its instance
        // moves here, as it would at one agent of Consul. That of another host is in the way.
        let is_elsewhere = |it: &Entry<'_>| !it.name().is_within(&name, CASE);
        let moved: Vec<_> = writable(view, ID, id)?.into_iter().filter(is_elsewhere).collect();
        if let Some(other) =
            moved.iter().find(|it| Details::of(**it).registrar != Some(origin.host))
        {
            return Err(Error::Ambiguous(id.into(), other.name(), name));
        }
        let before = old.or(moved.first().copied()).map(Details::of).unwrap_or_default();
        let is_failing = old.and_then(|it| text(it, HEALTH)) == Some(Status::Critical.as_str());
        if self.id.is_none() && !is_failing && before.registrar.is_some_and(|it| it != origin.host)
        {
            return Err(Error::NeedsId(name));
        }
        for check in &self.details.checks {
            let mut others = writable(view, CHECK_IDS, &check.id)?.into_iter().filter(is_elsewhere);
            if let Some(other) = others.find(|it| text(*it, ID) != Some(id)) {
                return Err(Error::Ambiguous(check.id.clone(), other.name(), name));
            }
        }

        let (address, mut details) = self.details(view, origin, &before)?;
        let (renewal, mut edit) = (Some(Renewal::of_all(&name)), Edit::new(view));
        if moved.is_empty()
            && old.is_some_and(|it| self.matches(view, it, &address) && details == before)
        {
            return Ok(Plan { renewal, ..Plan::default() });
        }
        details.create_index = old.map(|it| view.created(it, before.create_index));
        moved.into_iter().try_for_each(|it| unbind(&mut edit, it))?;
        edit.enter(&name)?;
        let service = view.find(&context);
        if service.is_none_or(|it| attribute(it, POOL_KEY).is_none()) {
            edit.set(&context, POOL_KEY, Some("true"))?;
        }
        edit.expect(&name, old)?;
        edit.then(|it| it.rebind(&name, address))?;
        let outdated = old.iter().flat_map(Entry::attributes).filter(|it| !is_for_dns(it.key()));
        outdated.into_iter().try_for_each(|it| edit.set(&name, it.key(), None::<&str>))?;
        self.meta.iter().try_for_each(|(key, value)| edit.set(&name, key, Some(value)))?;
        edit.then(|it| it.set_attribute_values(&name, TAG, &self.tags))?;
        edit.then(|it| {
            it.set_attribute_values(&name, CHECK_IDS, details.checks.iter().map(|it| &it.id))
        })?;
        edit.set(&name, ID, Some(id))?;
        // Another registration may create the context first, in another spelling.
        if service.is_none_or(|it| it.label() != self.service) {
            edit.set(&name, SERVICE, Some(&self.service))?;
        }
        health::store(&mut edit, &name, &details)?;
        Ok(Plan { renewal, ..edit.finish() })
    }

    fn id(&self) -> &str {
        self.id.as_ref().unwrap_or(&self.service)
    }

    /// The address and the details of the entry. A check that was there `before` keeps its status.
    fn details(
        &self,
        view: View<'_>,
        origin: Origin<'_>,
        before: &Details,
    ) -> Result<(Address, Details), Error> {
        let host = if self.host.is_empty() { &origin.host.to_string() } else { &self.host };
        let address: Address =
            join_host_and_port(host, self.port).parse().map_err(|it| invalid("Address", it))?;
        let mut details = self.details.clone();
        (details.registrar, details.create_index) = (Some(origin.host), before.create_index);
        if host_and_port(address.as_str()) != (&self.host, self.port) {
            details.given = Some((address.to_string(), self.host.clone(), self.port));
        }
        for old in &before.checks {
            match details.checks.iter_mut().find(|it| it.id == old.id) {
                Some(new) => (new.status, new.output) = (old.status, old.output.clone()),
                None if self.replaces_checks => {}
                None => details.checks.push(old.clone()),
            }
        }
        if details.checks.len() > MAX_CHECKS {
            return Err(too_many_checks());
        }
        details.checks.sort_by_key(|it| it.id.to_lowercase());
        for check in details.checks.iter_mut().filter(|it| matches!(it.kind, Kind::Ttl(_))) {
            check.heard_at = (view.replication != Replication::Leader).then_some(origin.now);
        }
        Ok((address, details))
    }

    /// Whether the binding and the attributes of `entry` are as this would leave them.
    fn matches(&self, view: View<'_>, entry: Entry<'_>, address: &Address) -> bool {
        let meta = self.meta.iter().map(|(key, value)| (&**key, &**value));
        let tags: BTreeSet<_> = self.tags.iter().map(String::as_str).collect();
        entry.addresses() == std::slice::from_ref(address)
            && view.directory.expiry(entry).is_none()
            && text(entry, ID) == Some(self.id())
            && text(entry, SERVICE).or(entry.parent().map(|it| it.label())) == Some(&self.service)
            && super::tags(entry).eq(tags)
            && Details::default().meta(entry).into_iter().eq(meta)
    }
}

pub(crate) fn deregister(view: View<'_>, id: &str) -> Result<Plan, Error> {
    let mut edit = Edit::new(view);
    if let Some(instance) = only_writable(view, ID, id)? {
        return unbind(&mut edit, instance).map(|()| edit.finish());
    }
    // Success would tell the caller that there is no such instance, which it may have no right to know.
    view.access.require(&view.contexts.services, Rights::BIND)?;
    let services = view.find(&view.contexts.services).into_iter().flat_map(|it| it.children());
    match services.filter_map(|it| it.child(id)).find(|it| attribute(*it, ID).is_none()) {
        Some(bound) => Err(Error::NotOurs(bound.name())),
        None => Ok(Plan::default()),
    }
}

/// The service's context stays, since it may be published, or have attributes.
pub(crate) fn unbind<'a>(edit: &mut Edit<'a>, instance: Entry<'a>) -> Result<(), Error> {
    let name = instance.name();
    edit.enter(&name)?;
    edit.expect(&name, Some(instance))?;
    edit.then(|it| it.unbind(&name))
}

fn parse_checks(fields: &mut Fields, instance: &str) -> Result<Vec<Check>, Error> {
    let (one, more): (Option<Fields>, Vec<Fields>) =
        (fields.given("Check")?, fields.take("Checks")?);
    let given = one.into_iter().chain(more).filter(|it| !it.is_empty());
    let mut checks: Vec<_> = given.map(Check::parse).collect::<Result<_, _>>()?;
    let (count, mut ids) = (checks.len(), BTreeSet::from([NODE_CHECK.to_owned()]));
    if count > MAX_CHECKS {
        return Err(too_many_checks());
    }
    for (check, number) in checks.iter_mut().zip(1..) {
        if check.id.is_empty() {
            let suffix = if count > 1 { format!(":{number}") } else { String::new() };
            check.id = format!("service:{instance}{suffix}");
        }
        if !ids.insert(check.id.clone()) {
            return Err(invalid("CheckID", format!("`{}` is taken by another check", check.id)));
        }
    }
    Ok(checks)
}

fn too_many_checks() -> Error {
    invalid("Checks", format!("an instance has at most {MAX_CHECKS}"))
}

fn parse_weights(mut fields: Fields) -> Result<Option<Weights>, Error> {
    let (passing, warning) = (fields.given("Passing")?, fields.given("Warning")?);
    fields.finish()?;
    match (passing, warning) {
        (None, None) => Ok(None),
        (Some(passing @ 1..), warning) => {
            Ok(Some(Weights { passing, warning: warning.unwrap_or(0) }))
        }
        _ => Err(invalid("Weights", "Passing must be at least 1")),
    }
}

type Meta = BTreeMap<String, String>;

/// The pairs that can be attributes, and the others. Attribute keys ignore case, and some have a
/// meaning.
fn split_meta(meta: Meta) -> Result<(Meta, Meta), Error> {
    let is_valid = |(key, value): (&String, &String)| {
        (1..=MAX_META_KEY_BYTES).contains(&key.len())
            && key.bytes().all(|it| it.is_ascii_alphanumeric() || matches!(it, b'-' | b'_'))
            && value.len() <= MAX_META_VALUE_BYTES
    };
    if meta.len() > MAX_META_PAIRS || !meta.iter().all(is_valid) {
        let limits = format!(
            "it takes up to {MAX_META_PAIRS} pairs, each with a key of up to {MAX_META_KEY_BYTES} letters, \
             digits, `-` and `_`, and a value of up to {MAX_META_VALUE_BYTES} bytes"
        );
        return Err(invalid("Meta", limits));
    }
    let mut taken = BTreeSet::new();
    Ok(meta
        .into_iter()
        .partition(|(key, _)| is_meta_key(key) && taken.insert(key.to_ascii_lowercase())))
}
