//! Making the directory show what the registers say.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::time::Duration;

use super::Registers;
use crate::service::register::{Register, Setting};
use crate::service::replica::ZoneCopy;
use crate::service::{AddressType, Conflict};
use crate::{Change, Name, Record};

impl<A: AddressType> Registers<A> {
    /// Shows these names anew, and each context that gains or loses an entry by that. Returns the
    /// conflicts that are new.
    pub(super) fn show(
        &mut self,
        copy: &mut ZoneCopy<A>,
        keys: impl IntoIterator<Item = Name>,
        now: Duration,
    ) -> Vec<Conflict<A>> {
        // Each name has the number of entries that it gains. Those below it come first.
        let mut due: BTreeMap<Name, isize> = keys.into_iter().map(|key| (key, 0)).collect();
        let (mut removals, mut puts, mut conflicts, empty) =
            (Vec::new(), Vec::new(), Vec::new(), Register::EMPTY);
        while let Some((key, gained)) = due.pop_last() {
            let has_children = copy.children(&key).saturating_add_signed(gained) > 0;
            let setting = Setting { has_children, ..copy.setting(&key, now) };
            let view = self.by_name.get(&key).unwrap_or(&empty).view(&key, setting);

            let known = self.losers.remove(&key).unwrap_or_default();
            for loser in &view.losers {
                let id = loser.field(setting.case).map(|field| (loser.stamp, field));
                if id.as_ref().is_some_and(|id| !known.contains(id)) {
                    conflicts.extend(view.conflict(loser));
                }
                self.losers.entry(key.clone()).or_default().extend(id);
            }

            let (old, new) = (copy.record(&key), view.record());
            if let Some(parent) = key.parent().filter(|_| old.is_some() != new.is_some()) {
                *due.entry(parent).or_default() += if new.is_some() { 1 } else { -1 };
            }
            match (old, new) {
                (old, None) => {
                    removals.extend(old.map(|old| Change::Removed(old.name)));
                    self.untidy.insert(key);
                }
                (None, Some(new)) => puts.push(Change::Put(new)),
                (Some(old), Some(new)) => puts.extend(change(old, new, setting.is_top)),
            }
        }
        removals.extend(puts.into_iter().rev());
        // Only a peer that breaks the rules can make this fail, and then the directory stays as it is.
        let revision = copy.directory.next_revision();
        _ = copy.directory_mut().commit_changes(revision, &removals);
        conflicts
    }
}

impl<A: AddressType> ZoneCopy<A> {
    pub(super) fn setting(&self, key: &Name, now: Duration) -> Setting {
        let is_top = key.depth() == self.zone.top.depth();
        Setting { now, case: self.case(), has_children: self.children(key) > 0, is_top }
    }
}

/// The zone's settings give the top its spelling and its protection.
fn change<A: PartialEq>(old: Record<A>, mut new: Record<A>, is_top: bool) -> Option<Change<A>> {
    if is_top {
        (new.name, new.protection) = (old.name.clone(), old.protection);
    }
    let is_same = (&old.binding, &old.attributes, old.name.label())
        == (&new.binding, &new.attributes, new.name.label());
    match new.expires {
        expires if is_same && expires == old.expires => None,
        Some(expires) if is_same => Some(Change::Renewed(old.name, expires)),
        _ => Some(Change::Put(new)),
    }
}
