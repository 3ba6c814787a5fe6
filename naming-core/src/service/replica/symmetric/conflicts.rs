//! Listing the losing writes, and keeping their number within its bound.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::Now;

use super::Registers;
use crate::service::register::{Content, Write};
use crate::service::replica::ZoneCopy;
use crate::service::sync_batch::SyncBatch;
use crate::service::{AddressType, ConflictCursor, ConflictPage, Field, MAX_CONFLICTS};
use crate::weight::PAGE_WEIGHT;
use crate::{CaseRule, Name};

impl<A: AddressType> Registers<A> {
    /// A page of the conflicts at and below `base`, at the names that `may_read`.
    pub(in crate::service::replica) fn conflicts(
        &self,
        copy: &ZoneCopy<A>,
        (base, cursor): (&Name, Option<&ConflictCursor>),
        may_read: impl Fn(&Name) -> bool,
        now: Duration,
    ) -> ConflictPage<A> {
        let base = base.key(copy.case());
        let start = cursor.map_or(&base, |cursor| (&cursor.key).max(&base));
        let keys = self.losers.range(start..).map(|(key, _)| key);
        let (mut conflicts, mut weight) = (Vec::new(), 0);
        for key in keys.take_while(|key| key.is_within(&base, CaseRule::Sensitive)) {
            let Some(register) = self.by_name.get(key).filter(|_| may_read(key)) else { continue };
            let view = register.view(key, copy.setting(key, now));
            let shown = cursor.filter(|cursor| cursor.key == *key).map_or(0, |cursor| cursor.skip);
            for (skip, loser) in view.losers.iter().enumerate().skip(shown) {
                let Some(mut conflict) = view.conflict(loser) else { continue };
                conflict.name = copy.spelled(&conflict.name);
                weight += conflict.weight();
                if weight > PAGE_WEIGHT && !conflicts.is_empty() {
                    return ConflictPage {
                        conflicts,
                        next: Some(ConflictCursor { key: key.clone(), skip }),
                    };
                }
                conflicts.push(conflict);
            }
        }
        ConflictPage { conflicts, next: None }
    }

    /// Drops the oldest losers beyond the bound. That is a write: a loser can come to be shown, so
    /// every server must drop it.
    pub(super) fn trim(&mut self, copy: &mut ZoneCopy<A>, now: Now) -> Option<SyncBatch<A>> {
        let count: usize = self.losers.values().map(BTreeSet::len).sum();
        let excess = count.checked_sub(MAX_CONFLICTS).filter(|&it| it > 0)?;
        let by_age = self
            .losers
            .iter()
            .flat_map(|(key, ids)| ids.iter().map(move |(stamp, field)| (stamp, key, field)));
        // A binding takes over when the winner's lease ends. Below a dot it may be a revocation.
        let is_leased = |key| copy.record(key).is_some_and(|it| it.expires.is_some());
        let is_reserved = |key: &'_ Name| key.labels().any(|label| label.starts_with('.'));
        let by_age = by_age.filter(|&(_, key, field)| {
            *field != Field::Binding || !(is_leased(key) || is_reserved(key))
        });
        let mut dropped = BTreeMap::<Name, BTreeSet<_>>::new();
        for (stamp, key, field) in by_age.collect::<BTreeSet<_>>().into_iter().take(excess) {
            dropped.entry(key.clone()).or_default().insert((*stamp, Some(field.clone())));
        }
        if dropped.is_empty() {
            return None;
        }
        let stamp = self.next_stamp(now).ok()?;
        for (key, ids) in &dropped {
            self.edit(key, |register| {
                register.writes.retain(|it| !ids.contains(&(it.stamp, it.field(copy.case()))));
                register.writes.push(Write { stamp, content: Content::Trim });
            });
        }
        self.show(copy, dropped.into_keys(), now.wall);
        Some(self.commit(stamp))
    }
}

impl<A: AddressType> ZoneCopy<A> {
    /// `name`, with its context spelled as in the directory if it is there.
    fn spelled(&self, name: &Name) -> Name {
        let names = self.directory.names();
        let parent = name.parent().and_then(|parent| names.find_without_aliases(&parent));
        let spelled =
            parent.and_then(|id| crate::Entry::new(names, id).name().child(name.label()?).ok());
        spelled.unwrap_or_else(|| name.clone())
    }
}
