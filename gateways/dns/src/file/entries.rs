//! Converts the records of a zone file to entries.
//!
//! A and AAAA records become addresses, and a CNAME within the zone a reference, so that they
//! resolve like any name. The rest, and each TTL but the commonest, goes into the attribute `dns`.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use domain::base::iana::Rtype;
use domain::base::rdata::ComposeRecordData;
use naming_core::limits::{MAX_ADDRESSES, MAX_ATTRIBUTE_BYTES};
use naming_core::{Binding, Name};

use super::{AnyError, ParsedRecord, ReadError};
use crate::check::{self, Problem};
use crate::name::{self, Dname};
use crate::record::{Rr, can_coexist_with_cname, is_singleton, print_type};
use crate::{ORIGIN, SyntaxError, TTL, data, label};
use name_model::ImportBuilder;
use name_model::publication::RECORDS_KEY;
use name_model::{Address, CASE, IfExists, Import};

const MAX_WARNINGS: usize = 10;

struct Converter<'a> {
    origin: &'a Dname,
    context: &'a Name,
    if_exists: IfExists,
    /// The commonest TTL. `None` for a partial zone, which has no SOA record, and must not change
    /// the TTL of the names that are there.
    default_ttl: Option<u32>,
}

pub(super) fn to_import(
    mut records: Vec<ParsedRecord>,
    origin: &Dname,
    context: &Name,
    if_exists: IfExists,
    files: &[PathBuf],
) -> Result<Import, ReadError> {
    let zone = name::print(origin);
    if let Some(soa) = records.iter().find(|it| it.rr.rtype == Rtype::SOA && it.owner != *origin) {
        let reason =
            format!("the SOA record is at {}, but the origin is {zone}", name::print(&soa.owner));
        return Err(soa.location.error(files, reason));
    }
    let outside: Vec<_> = records.extract_if(.., |it| !it.owner.ends_with(origin)).collect();
    let mut notes = vec![format!("the origin is {zone}")];
    if let Some(first) = outside.first() {
        let reason = format!("{} lies outside {zone}", name::print(&first.owner));
        let error = first.location.error(files, reason.as_str());
        if records.is_empty() {
            return Err(error);
        }
        notes.push(format!("records left out: {}; the first: {error}: {reason}", outside.len()));
    }

    records.sort_by_cached_key(|it| (sort_key(&it.owner), it.rr.rtype));
    let has_soa = records.iter().any(|it| it.rr.rtype == Rtype::SOA);
    if has_soa {
        notes.extend(check_zone(origin, &records, files)?);
    }
    let converter = Converter {
        origin,
        context,
        if_exists,
        default_ttl: has_soa.then(|| commonest_ttl(&records)),
    };
    let (mut builder, mut rest) = (ImportBuilder::new(context), records);
    // They are taken from the end, so that their memory is returned as the update grows.
    rest.reverse();
    while let Some(last) = rest.last() {
        let others = rest.iter().rposition(|it| it.owner != last.owner).map_or(0, |it| it + 1);
        let records: Vec<_> = rest.drain(others..).rev().collect();
        if rest.len() < rest.capacity() / 8 * 7 {
            rest.shrink_to_fit();
        }
        let ParsedRecord { owner, location, .. } = &records[0];
        let has_children = rest.last().is_some_and(|next| next.owner.ends_with(owner));
        let set =
            merged(&records).map_err(|(invalid, error)| invalid.location.error(files, error))?;
        converter
            .add(&mut builder, owner, set, has_children)
            .map_err(|error| location.error(files, error))?;
    }
    Ok(builder.finish(notes))
}

/// Fails where BIND would refuse the zone, and otherwise returns its warnings.
fn check_zone(
    origin: &Dname,
    records: &[ParsedRecord],
    files: &[PathBuf],
) -> Result<Vec<String>, ReadError> {
    let problems =
        check::problems(origin, |visit| records.iter().for_each(|it| visit(&it.owner, &it.rr)));
    let mut notes = Vec::new();
    for Problem { index, is_fatal, reason, .. } in problems.iter().take(MAX_WARNINGS) {
        let error = records[*index].location.error(files, reason.as_str());
        if *is_fatal {
            return Err(error);
        }
        notes.push(format!("{error}: {reason}"));
    }
    notes.extend(
        (problems.len() > MAX_WARNINGS)
            .then(|| format!("more warnings: {}", problems.len() - MAX_WARNINGS)),
    );
    let mut at_top = records.iter().take_while(|it| it.owner == *origin);
    if !at_top.any(|it| it.rr.rtype == Rtype::NS) {
        notes.push("the zone has no NS record, so the members of the group will be named".into());
    }
    Ok(notes)
}

impl Converter<'_> {
    fn add(
        &self,
        builder: &mut ImportBuilder<'_>,
        owner: &Dname,
        mut records: Vec<Rr>,
        has_children: bool,
    ) -> Result<(), AnyError> {
        let (name, is_top) = (self.name_of(owner)?, owner == self.origin);
        let can_be_leaf = !has_children && !is_top;
        let ttl = |rr: &Rr| {
            if Some(rr.ttl) == self.default_ttl { String::new() } else { format!("{} ", rr.ttl) }
        };
        if is_top && records.iter().any(|rr| rr.rtype == Rtype::CNAME) {
            return Err("the top of a zone cannot have a CNAME record".into());
        }

        let cname = records.iter().find(|rr| rr.rtype == Rtype::CNAME).filter(|_| can_be_leaf);
        let target = cname.and_then(Rr::target).and_then(|target| self.reference(&name, &target));
        let is_bound =
            |rr: &mut Rr| rr.ip().is_some() || rr.rtype == Rtype::CNAME && target.is_some();
        let bound: Vec<_> = records.extract_if(.., is_bound).take(MAX_ADDRESSES).collect();
        let addresses: Vec<Address> = bound
            .iter()
            .filter_map(Rr::ip)
            .map(|ip| ip.to_string().parse())
            .collect::<Result<_, _>>()?;
        let binding = match target {
            Some(target) => Binding::Reference(target),
            None if can_be_leaf && !addresses.is_empty() => Binding::Object(addresses),
            None => Binding::Context(addresses),
        };

        let sets = bound.chunk_by(|a, b| a.rtype == b.rtype).map(|set| &set[0]);
        let mut values: Vec<_> = sets
            .filter(|rr| !ttl(rr).is_empty())
            .map(|rr| ttl(rr) + &print_type(rr.rtype))
            .collect();
        values.extend(records.iter().map(|rr| {
            format!("{}{} {}", ttl(rr), print_type(rr.rtype), data::print(rr.rtype, &rr.data))
        }));
        if values.iter().map(String::len).sum::<usize>() > MAX_ATTRIBUTE_BYTES - 1024 {
            return Err(
                format!("the records of {} take more than 1 MiB", name::print(owner)).into()
            );
        }

        let mut update = builder.bind(&name, binding, self.if_exists)?;
        if is_top && self.default_ttl.is_none() && self.if_exists == IfExists::Fail {
            update = values
                .iter()
                .try_fold(update, |all, it| all.add_attribute_value(&name, RECORDS_KEY, it))?;
        } else if !values.is_empty() || self.if_exists == IfExists::Replace {
            update = self.if_exists.set_attribute(update, &name, RECORDS_KEY, values)?;
        }
        if let Some(ttl) = self.default_ttl.filter(|_| is_top) {
            update = self.if_exists.set_attribute(update, &name, TTL, [ttl.to_string()])?;
            update = update.set_attribute(&name, ORIGIN, self.origin.to_string())?;
        }
        Ok(builder.add(&name, update)?)
    }

    fn name_of(&self, owner: &Dname) -> Result<Name, AnyError> {
        let labels = name::labels(owner);
        let mut below = labels[self.origin.label_count() - 1..].iter();
        Ok(below
            .try_fold(self.context.clone(), |name, wire| name.child(&label::from_wire(wire)))?)
    }

    /// The target of a CNAME as a name, if it lies in the zone. It is relative where possible, so
    /// that it stays valid if the context is moved.
    fn reference(&self, from: &Name, target: &Dname) -> Option<Name> {
        let target = Some(target)
            .filter(|it| it.ends_with(self.origin))
            .and_then(|it| self.name_of(it).ok())?;
        let parent = from.parent()?;
        if !target.is_within(&parent, CASE) {
            return Some(target);
        }
        let mut below = target.labels().skip(parent.labels().len());
        below.try_fold(".".parse::<Name>().ok()?, |name, label| name.child(label).ok())
    }
}

/// Removes duplicates from the records of one owner, which are sorted by type, and checks that they
/// can coexist. Each record set takes the last TTL that it was given.
fn merged(records: &[ParsedRecord]) -> Result<Vec<Rr>, (&ParsedRecord, SyntaxError)> {
    if let [only] = records {
        return Ok(vec![only.rr.clone()]);
    }
    let cname = records.iter().find(|it| it.rr.rtype == Rtype::CNAME);
    if let Some((cname, other)) =
        cname.zip(records.iter().find(|it| !can_coexist_with_cname(it.rr.rtype)))
    {
        let reason = format!(
            "{} has a CNAME record, and so cannot have {}",
            name::print(&cname.owner),
            other.rr.rtype
        );
        return Err((if other.run < cname.run { cname } else { other }, SyntaxError::new(reason)));
    }
    let mut all = Vec::new();
    for set in records.chunk_by(|a, b| a.rr.rtype == b.rr.rtype) {
        let mut seen = HashSet::new();
        for record in set {
            let (rr, mut canonical) = (&record.rr, Vec::new());
            let Ok(()) = rr.compose_canonical_rdata(&mut canonical);
            if seen.insert(canonical) {
                let ttl = if rr.rtype == Rtype::RRSIG { rr.ttl } else { set[set.len() - 1].rr.ttl };
                all.push(Rr { ttl, ..rr.clone() });
            }
            if seen.len() > 1 && is_singleton(rr.rtype) {
                return Err((
                    record,
                    SyntaxError::new(format!(
                        "{} has a second {} record",
                        name::print(&record.owner),
                        rr.rtype
                    )),
                ));
            }
        }
    }
    Ok(all)
}

fn commonest_ttl(records: &[ParsedRecord]) -> u32 {
    let mut counts = BTreeMap::new();
    for record in records {
        *counts.entry(record.rr.ttl).or_insert(0_usize) += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(ttl, _)| ttl)
}

/// A key that sorts each name directly before its descendants.
fn sort_key(owner: &Dname) -> Box<[u8]> {
    let mut key = Vec::with_capacity(owner.len() - 1);
    for label in name::labels(owner) {
        key.push(label.len() as u8);
        key.extend(label.iter().map(u8::to_ascii_lowercase));
    }
    key.into()
}
