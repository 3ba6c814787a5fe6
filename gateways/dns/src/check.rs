//! The checks of a whole zone that BIND's `named-checkzone -i local` makes.

use std::collections::HashMap;

use domain::base::iana::Rtype;

use super::address::Host;
use super::name::{self, Dname};
use super::record::Rr;

/// What is wrong with one record.
pub(super) struct Problem {
    /// The place of the record among those of the zone.
    pub(super) index: usize,
    pub(super) owner: Dname,
    /// Whether BIND would refuse the zone.
    pub(super) is_fatal: bool,
    pub(super) reason: String,
}

// What a name has, of that which matters to the records that point at it.
const ADDRESS: u8 = 1;
const CNAME: u8 = 2;
const DNAME: u8 = 4;
const NS: u8 = 8;
const EXISTS: u8 = 16;

type Visit<'v> = &'v mut dyn FnMut(&Dname, &Rr);

/// `each_record` is called several times, so that only the names which records point at are kept.
pub(super) fn problems(origin: &Dname, each_record: impl Fn(Visit<'_>)) -> Vec<Problem> {
    let (mut problems, mut pointers, mut names, mut index) =
        (Vec::new(), Vec::new(), HashMap::new(), 0);
    each_record(&mut |owner, rr| {
        let own = of_record(origin, owner, rr);
        problems.extend(own.map(|(is_fatal, reason)| Problem {
            index,
            owner: owner.clone(),
            is_fatal,
            reason,
        }));
        let target =
            matches!(rr.rtype, Rtype::NS | Rtype::MX | Rtype::SRV).then(|| rr.target()).flatten();
        if let Some(target) = target.filter(|it| it.ends_with(origin) && !it.is_root()) {
            for name in above(origin, &target).chain(above(origin, owner)) {
                names.extend(name::child(b"*", &name).map(|it| (it, 0)));
                names.insert(name, 0);
            }
            pointers.push((index, owner.clone(), rr.rtype, target));
        }
        index += 1;
    });
    if !pointers.is_empty() {
        each_record(&mut |owner, rr| {
            if let Some(facts) = names.get_mut(owner) {
                *facts |= match rr.rtype {
                    Rtype::A | Rtype::AAAA => ADDRESS,
                    Rtype::CNAME => CNAME,
                    Rtype::DNAME => DNAME,
                    Rtype::NS if owner != origin => NS,
                    _ => 0,
                };
            }
        });
    }
    if names.iter().any(|(name, facts)| name.first().is_wildcard() && facts & ADDRESS != 0) {
        each_record(&mut |owner, _| {
            for name in above(origin, owner) {
                names.entry(name).and_modify(|facts| *facts |= EXISTS);
            }
        });
    }
    let has = |name: &Dname, fact| names.get(name).is_some_and(|it: &u8| it & fact != 0);
    for (index, owner, rtype, target) in pointers {
        let is_delegated = |name| above(origin, name).any(|it| has(&it, NS));
        let closest = above(origin, &target).find(|it| has(it, EXISTS));
        let wildcard = closest.filter(|it| *it != target).and_then(|it| name::child(b"*", &it));
        let is_glue = rtype == Rtype::NS && owner != *origin && target.ends_with(&owner);
        let fault = match () {
            () if is_delegated(&target) && !is_glue
                || rtype != Rtype::NS && is_delegated(&owner) =>
            {
                continue;
            }
            () if above(origin, &target).skip(1).any(|it| has(&it, DNAME)) => {
                "lies below a DNAME record"
            }
            () if has(&target, CNAME) => "is a CNAME",
            () if has(&target, ADDRESS)
                || !is_glue && wildcard.is_some_and(|it| has(&it, ADDRESS)) =>
            {
                continue;
            }
            () => "has no address; is a final dot missing?",
        };
        let reason = format!(
            "the {rtype} record of {} names {}, which {fault}",
            name::print(&owner),
            name::print(&target)
        );
        problems.push(Problem {
            index,
            is_fatal: rtype == Rtype::NS && owner == *origin,
            owner,
            reason,
        });
    }
    problems.sort_by_key(|it| !it.is_fatal);
    problems
}

/// What is wrong with a record by itself, and whether that is fatal.
fn of_record(origin: &Dname, owner: &Dname, rr: &Rr) -> Option<(bool, String)> {
    let is_hashed = || owner.label_count() == origin.label_count() + 1 && owner.first().len() == 32;
    let is_host = |name: &Dname| {
        let labels = name
            .iter()
            .skip(name.first().is_wildcard().into())
            .map(domain::base::name::Label::as_slice);
        labels.filter(|it| !it.is_empty()).all(|label| {
            label.iter().all(|&it| it.is_ascii_alphanumeric() || it == b'-')
                && label[0] != b'-'
                && label[label.len() - 1] != b'-'
        })
    };
    let is_address = |it: Dname| Host::parse(&it.to_string()).is_some_and(|it| it.ip().is_some());
    let (is_fatal, fault) = match rr.rtype {
        Rtype::DS if owner == origin => (true, "belongs in the parent zone"),
        Rtype::NS if owner.first().is_wildcard() => (true, "cannot be at a wildcard"),
        Rtype::NSEC3 if !is_hashed() => (true, "must be at a hash, directly below the top"),
        Rtype::NS | Rtype::MX if rr.target().is_some_and(is_address) => {
            (false, "has an IP address where a name belongs")
        }
        Rtype::A | Rtype::AAAA | Rtype::MX if !is_host(owner) => {
            (false, "is at a name that is no host name")
        }
        Rtype::NS | Rtype::MX | Rtype::SRV if !rr.target().is_some_and(|it| is_host(&it)) => {
            (false, "has a target that is no host name")
        }
        _ => return None,
    };
    Some((is_fatal, format!("the {} record of {} {fault}", rr.rtype, name::print(owner))))
}

/// `name` and the names above it, up to the top of the zone.
fn above<'n>(origin: &Dname, name: &'n Dname) -> impl Iterator<Item = Dname> + use<'n> {
    (origin.label_count() - 1..name.label_count()).rev().map(|count| name::suffix(name, count))
}
