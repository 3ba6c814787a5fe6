//! What a token is good for, and the rights that this gives in a zone.

use std::time::{Duration, SystemTime};

use biscuit_auth::builder::{Fact, fact, int, string};
use naming_core::{Authority, Name, Place, Rights, ToName};
use serde::{Deserialize, Serialize};

use super::TokenError;
use crate::{CASE, LAST_MOMENT, Update, reserved};

/// Rights at a name and below it, until a time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    subtree: Name,
    rights: Rights,
    /// In seconds since the Unix epoch.
    expires: u64,
}

/// The holder of a grant, in one zone.
pub(crate) struct Caller {
    pub(crate) grant: Grant,
    /// Where it has no right, unless it administers the zone.
    barred_from: Vec<Name>,
}

impl Grant {
    /// `subtree` is a full name, in which no alias is followed. `expires` is cut to whole seconds.
    ///
    /// # Errors
    ///
    /// If `subtree` is not a name.
    pub fn new(
        subtree: impl ToName,
        rights: Rights,
        expires: SystemTime,
    ) -> Result<Self, TokenError> {
        let expires = expires.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Ok(Self {
            subtree: Name::root().join(subtree)?,
            rights,
            expires: expires.min(LAST_MOMENT).as_secs(),
        })
    }

    /// Where it holds.
    pub fn subtree(&self) -> &Name {
        &self.subtree
    }

    /// What it allows there.
    pub fn rights(&self) -> Rights {
        self.rights
    }

    /// When it ends.
    pub fn expires(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.end()
    }

    pub(crate) fn everything() -> Self {
        Self { subtree: Name::root(), rights: Rights::all(), expires: LAST_MOMENT.as_secs() }
    }

    pub(crate) fn end(&self) -> Duration {
        Duration::from_secs(self.expires).min(LAST_MOMENT)
    }

    pub(crate) fn administers(&self, zone: &Name) -> bool {
        self.rights.contains(Rights::ADMINISTER) && zone.is_within(&self.subtree, CASE)
    }

    /// Whether it can do anything in the zone above `zone`, which holds the delegation.
    pub(crate) fn reaches_above(&self, zone: &Name) -> bool {
        !self.subtree.is_within(zone, CASE)
            || self.administers(zone) && self.rights.contains(Rights::BIND)
    }

    pub(super) fn excess_over(&self, other: &Self) -> Option<&'static str> {
        let excesses = [
            ("subtree", !self.subtree.is_within(&other.subtree, CASE)),
            ("rights", !other.rights.contains(self.rights)),
            ("lifetime", self.expires > other.expires),
        ];
        excesses.into_iter().find(|&(_, exceeds)| exceeds).map(|(what, _)| what)
    }

    pub(super) fn shared_with(self, other: Self) -> Option<Self> {
        let (rights, expires) = (self.rights & other.rights, self.expires.min(other.expires));
        let subtree = match (self.subtree, other.subtree) {
            (outer, inner) | (inner, outer) if inner.is_within(&outer, CASE) => inner,
            _ => return None,
        };
        Some(Self { subtree, rights, expires })
    }

    pub(super) fn to_fact(&self) -> Fact {
        let (rights, expires) = (self.rights.bits().into(), self.end().as_secs().cast_signed());
        fact("grant", &[string(&self.subtree.to_string()), int(rights), int(expires)])
    }

    /// From a block as biscuit-auth prints it. Anything more would be on a further line, and a name
    /// cannot hold the end of a line.
    pub(super) fn from_source(source: &str) -> Option<Self> {
        let terms = source.strip_prefix("grant(\"")?.strip_suffix(");\n")?;
        let (subtree, numbers) = terms.rsplit_once("\", ")?;
        let (rights, expires) = numbers.split_once(", ")?;
        Some(Self {
            subtree: subtree.parse().ok().filter(Name::is_absolute)?,
            rights: Rights::from_bits_truncate(rights.parse().ok()?),
            expires: expires.parse().ok()?,
        })
    }
}

impl Caller {
    pub(crate) fn new(grant: Grant, zone: &Name) -> Self {
        let labels = if grant.administers(zone) { &[][..] } else { &reserved::LABELS };
        let barred_from = labels.iter().filter_map(|label| zone.child(label).ok()).collect();
        Self { grant, barred_from }
    }

    /// Refuses an update that no state of the zone would let through. An alias cannot help it: one
    /// is followed only where the caller has its rights.
    pub(crate) fn check(&self, update: &Update) -> Result<(), naming_core::Error> {
        let Grant { subtree, rights, .. } = &self.grant;
        for operation in update.operations() {
            let at = Name::root().join(operation.name)?;
            let is_barred = self.barred_from.iter().any(|name| at.is_within(name, CASE));
            if is_barred || !at.is_within(subtree, CASE) || !rights.contains(operation.needs) {
                return Err(naming_core::Error::Denied { at });
            }
        }
        if rights.intersects(Rights::BIND | Rights::ADMINISTER) {
            return Ok(());
        }
        Err(naming_core::Error::Denied { at: subtree.clone() })
    }
}

impl Authority for Caller {
    fn rights(&self, place: Place<'_>) -> Rights {
        let is_barred = self.barred_from.iter().any(|name| place.is_within(name));
        if place.is_within(&self.grant.subtree) && !is_barred {
            self.grant.rights
        } else {
            Rights::empty()
        }
    }
}
