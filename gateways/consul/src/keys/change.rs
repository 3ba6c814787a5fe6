//! Setting a key, and taking and releasing its lock.

use std::time::Duration;

use name_model::Entry;
use naming_core::{Binding, Name, Rights};

use super::{CREATE_INDEX, FLAGS, Key, LOCK_INDEX, SESSION, VALUE, can_be_key, holder, value};
use crate::edit::Edit;
use crate::sessions::{self, Id};
use crate::view::{attribute, number};
use crate::{Error, Plan, View};

#[derive(Debug)]
pub(crate) struct Put {
    pub(crate) key: Key,
    pub(crate) value: Vec<u8>,
    pub(crate) flags: u64,
    pub(crate) condition: Condition,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Condition {
    Always,
    /// The key has this index, or for 0 does not exist.
    Index(u64),
    Acquire(Id),
    /// `None` for text that is no id, and so holds no lock.
    Release(Option<Id>),
}

impl Put {
    pub(crate) fn plan(&self, view: View<'_>, now: Duration) -> Result<Plan, Error> {
        let name = self.key.name(view.contexts)?;
        view.access.require(&name, Rights::BIND)?;
        let (entry, mut edit) = (view.find(&name), Edit::new(view));
        if entry.is_some_and(|it| !can_be_key(it)) {
            return Err(Error::InTheWay(name));
        }
        let old = entry.filter(|it| value(*it).is_some());
        let (held_by, locks) = (old.and_then(|it| holder(view, it)), lock_index(old));
        edit.enter(&name)?;
        // Locks are advisory: a write without the lock succeeds. As in Consul, it resets the count.
        let (session, locks) = match self.condition {
            Condition::Always => (held_by.map(Into::into), 0),
            Condition::Index(index) => {
                view.replication.require_leader("`cas`")?;
                if index != old.map_or(0, |it| view.index_of(it)) {
                    return Ok(Plan::refusal());
                }
                edit.expect(&name, entry)?;
                (held_by.map(Into::into), 0)
            }
            Condition::Acquire(id) => {
                let session = id.to_string();
                if !sessions::may_lock(&mut edit, id, &name, now)?
                    || held_by.is_some_and(|it| it != session)
                {
                    return Ok(Plan::refusal());
                }
                edit.expect(&name, entry)?;
                (Some(session), locks.saturating_add(held_by.is_none().into()))
            }
            Condition::Release(id) => {
                view.replication.require_leader("sessions")?;
                let Some(id) = id.filter(|it| held_by == Some(&it.to_string())) else {
                    return Ok(Plan::refusal());
                };
                sessions::check_use(view, id)?;
                edit.expect(&name, entry)?;
                (None, locks)
            }
        };
        let is_same = |old| {
            (value(old), number(old, FLAGS).unwrap_or(0)) == (Some(&*self.value), self.flags)
                && (held_by, lock_index(Some(old))) == (session.as_deref(), locks)
        };
        match (old, entry) {
            (Some(old), _) if is_same(old) => return Ok(Plan::default()),
            (Some(old), _) => {
                if let Some(index) = expect_same_key(&mut edit, &name, old)? {
                    edit.set(&name, CREATE_INDEX, Some(index))?;
                }
            }
            (None, Some(_)) => edit.expect(&name, entry)?,
            (None, None) => edit.then(|it| it.bind_to(&name, Binding::Context(Vec::new())))?,
        }
        edit.set(&name, VALUE, Some(&self.value))?;
        for (key, count) in [(FLAGS, self.flags), (LOCK_INDEX, locks)] {
            if count > 0 || entry.is_some() {
                edit.set(&name, key, (count > 0).then(|| count.to_string()))?;
            }
        }
        if matches!(self.condition, Condition::Acquire(_) | Condition::Release(_)) {
            edit.set(&name, SESSION, session)?;
        }
        Ok(edit.finish())
    }
}

/// Takes the lock off a key whose session ends.
pub(crate) fn unlock<'a>(edit: &mut Edit<'a>, name: &Name, key: Entry<'a>) -> Result<(), Error> {
    let missing = expect_same_key(edit, name, key)?;
    // In this order the entry never grows, so no limit can refuse it.
    edit.set(name, SESSION, None::<&str>)?;
    missing.map_or(Ok(()), |index| edit.set(name, CREATE_INDEX, Some(index)))
}

/// Returns the key's first index, if that has yet to be stored. Once it is, it tells this key from a later
/// one of the same name, so writes that race for one key need not conflict.
fn expect_same_key<'a>(
    edit: &mut Edit<'a>,
    name: &Name,
    key: Entry<'a>,
) -> Result<Option<String>, Error> {
    let created = edit.view.created(key, number(key, CREATE_INDEX)).to_string();
    if attribute(key, CREATE_INDEX).is_some_and(|it| it.values().eq([created.as_bytes()])) {
        return edit.provided(|it| it.expect_attribute(name, CREATE_INDEX, created)).map(|()| None);
    }
    edit.expect(name, Some(key)).map(|()| Some(created))
}

fn lock_index(key: Option<Entry<'_>>) -> u64 {
    key.and_then(|it| number(it, LOCK_INDEX)).unwrap_or(0)
}
