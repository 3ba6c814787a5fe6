//! An update that this server takes: it is applied to the directory, and then noted as writes.

use alloc::collections::BTreeSet;
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::Now;

use super::{Registers, check_key};
use crate::directory::Written;
use crate::service::register::{Content, Register, Stamp, Write};
use crate::service::replica::ZoneCopy;
use crate::service::sync_batch::SyncBatch;
use crate::service::{AddressType, Error, NotSymmetric};
use crate::update::Action;
use crate::{Attribute, Authority, Change, Name, Record, Update};

impl<A: AddressType> Registers<A> {
    pub(in crate::service::replica) fn apply(
        &mut self,
        copy: &mut ZoneCopy<A>,
        caller: &dyn Authority,
        update: &Update<A>,
        now: Now,
    ) -> Result<Option<SyncBatch<A>>, Error> {
        update.actions().try_for_each(check_action)?;
        self.end_leases(copy, now.wall);
        let mut batch = None;
        if !update.is_empty() {
            let (stamp, check) =
                (self.next_stamp(now)?, |key: &Name| check_key(key).map_err(Error::from));
            let (commit, mut written) =
                copy.directory_mut().apply_noting(caller, now.wall, update, check)?;
            let (mut keys, mut parents, mut unsettled) =
                (Vec::new(), BTreeSet::new(), BTreeSet::new());
            for change in commit.changes {
                let key = change.name().key(copy.case());
                if let Change::Removed(name) = change {
                    let has_parent = key.parent().is_some_and(|parent| copy.has(&parent));
                    let setting = copy.setting(&key, now.wall);
                    self.edit(&key, |it| match it.passing_winner(&key, setting) {
                        Some(winner) if has_parent => {
                            it.release(stamp, winner);
                            unsettled.insert(key.clone());
                        }
                        _ => it.writes = vec![Write::binding(stamp, &key, &name, None, None)],
                    });
                    parents.extend(key.parent());
                } else {
                    self.write(
                        copy,
                        &key,
                        &written.remove(&key).unwrap_or_default(),
                        stamp,
                        now.wall,
                    );
                }
                keys.push(key);
            }
            for key in parents {
                self.keep_binding(copy, &key, stamp, now.wall);
                // An empty context loses only where there is no entry below it.
                unsettled.extend(copy.has(&key).then(|| key.clone()));
                keys.push(key);
            }
            if !keys.is_empty() {
                keys.retain(|key| self.losers.contains_key(key) || unsettled.contains(key));
                self.show(copy, keys, now.wall);
                batch = Some(self.commit(stamp));
            }
        }
        if copy.zone.servers.len() == 1 {
            self.collect_tombstones(copy);
        }
        Ok(batch)
    }

    /// The registers decide, and not the directory: a sibling may take the place of a binding.
    fn end_leases(&mut self, copy: &mut ZoneCopy<A>, now: Duration) {
        let due = copy.directory.leases().take_while(|&(_, end)| end <= now);
        let keys: Vec<_> = due.map(|(entry, _)| entry.name().key(copy.case())).collect();
        if !keys.is_empty() {
            self.show(copy, keys, now);
            self.collected_at = None;
        }
    }

    /// Notes the fields that an update has set, even to the values that they had.
    fn write(
        &mut self,
        copy: &ZoneCopy<A>,
        key: &Name,
        written: &Written,
        stamp: Stamp,
        now: Duration,
    ) {
        let Some(record) = copy.record(key) else { return };
        let setting = copy.setting(key, now);
        let old = self.by_name.get(key).filter(|_| !written.is_new);
        let winner = old.and_then(|register| register.view(key, setting).winner);
        self.edit(key, |register| {
            let mut removed = written.attributes.clone();
            let mut set = Vec::new();
            set.extend(
                record
                    .attributes
                    .iter()
                    .filter(|it| removed.remove(&it.folded_key(setting.case)))
                    .cloned(),
            );
            if winner.is_none() && !setting.is_top {
                register.writes = Write::all_of(stamp, key, record);
            } else {
                let is_replaced =
                    |it: &Attribute| written.attributes.contains(&it.folded_key(setting.case));
                register
                    .writes
                    .retain(|it| !matches!(&it.content, Content::Attribute(it) if is_replaced(it)));
                register.writes.extend(
                    set.into_iter().map(|it| Write { stamp, content: Content::Attribute(it) }),
                );
                match winner.zip(record.expires) {
                    _ if written.binding => register.bind(stamp, winner, key, record),
                    Some((of, expires)) if written.lease => register.renew(stamp, of, expires),
                    _ => {}
                }
            }
            let removals =
                removed.into_iter().map(|key| Content::Attribute(Attribute::removal(key)));
            register.writes.extend(removals.map(|content| Write { stamp, content }));
        });
    }

    /// A context that was shown only for the entries below it stays when an update removes the last.
    fn keep_binding(&mut self, copy: &ZoneCopy<A>, key: &Name, stamp: Stamp, now: Duration) {
        let setting = copy.setting(key, now);
        let Some(record) =
            (!setting.is_top && !setting.has_children).then(|| copy.record(key)).flatten()
        else {
            return;
        };
        let view = self.by_name.get(key).map(|register| register.view(key, setting));
        if view.and_then(|it| it.binding).as_ref() != Some(&record.binding) {
            let written = Written { binding: true, ..Written::default() };
            self.write(copy, key, &written, stamp, now);
        }
    }
}

impl<A: AddressType> Register<A> {
    /// The new binding has the lease as it is now, so it replaces the renewals too.
    fn bind(&mut self, stamp: Stamp, winner: Option<Stamp>, key: &Name, record: Record<A>) {
        let leased = self.leased_bindings();
        let is_hidden = |stamp| leased.contains(&stamp) && Some(stamp) != winner;
        self.writes
            .retain(|it| matches!(it.content, Content::Attribute(_)) && !is_hidden(it.stamp));
        self.writes.push(Write::binding(
            stamp,
            key,
            &record.name,
            Some(record.binding),
            record.expires,
        ));
    }

    /// Removes a leased binding as if its lease had ended: its holder knows of no other.
    fn release(&mut self, stamp: Stamp, winner: Stamp) {
        let is_renewal =
            |it: &Write<A>| matches!(it.content, Content::Renewal { of, .. } if of == winner);
        self.writes.retain(|it| it.stamp != winner && !is_renewal(it));
        self.writes.push(Write { stamp, content: Content::Trim });
    }

    /// The renewals of a losing binding stay with that.
    fn renew(&mut self, stamp: Stamp, winner: Stamp, expires: Duration) {
        let is_binding =
            |it: &&Write<A>| matches!(it.content, Content::Binding { .. }) && it.stamp != winner;
        let siblings: Vec<_> = self.writes.iter().filter(is_binding).map(|it| it.stamp).collect();
        self.writes.retain(
            |it| !matches!(it.content, Content::Renewal { of, .. } if !siblings.contains(&of)),
        );
        self.writes.push(Write { stamp, content: Content::Renewal { of: winner, expires } });
    }
}

fn check_action<A>(action: &Action<A>) -> Result<(), NotSymmetric> {
    match action {
        Action::Expect(_) | Action::ExpectAttribute(_) => Err(NotSymmetric::Condition),
        Action::Rename(_) => Err(NotSymmetric::Move),
        Action::Protect(_) => Err(NotSymmetric::Protection),
        _ => Ok(()),
    }
}
