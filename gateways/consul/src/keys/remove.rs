//! Deleting keys, and the contexts that only led to them. Any other entry stays.

use std::collections::BTreeMap;

use name_model::{CASE, Entry, Gateway, publication};
use naming_core::{EntryKind, Name, Rights};

use super::{CREATE_INDEX, FLAGS, Key, LOCK_INDEX, SESSION, VALUE, find, value};
use crate::edit::Edit;
use crate::{Error, Plan, Replication, View};

const ATTRIBUTES: [&str; 5] = [VALUE, FLAGS, SESSION, LOCK_INDEX, CREATE_INDEX];

pub(crate) struct Removal<'a> {
    /// By their sort keys.
    candidates: BTreeMap<Vec<u8>, Candidate<'a>>,
    /// The contexts that a gateway shows. A publication would end with its context.
    published: Vec<&'a Name>,
}

struct Candidate<'a> {
    entry: Entry<'a>,
    reach: Reach,
    removed_children: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// The context goes if it is left empty.
    IfEmpty,
    Key,
    Subtree,
}

pub(crate) fn delete(view: View<'_>, key: &Key, index: Option<u64>) -> Result<Plan, Error> {
    let name = key.name(view.contexts)?;
    view.access.require(&name, Rights::BIND)?;
    if index.is_some() {
        view.replication.require_leader("`cas`")?;
    }
    let Some(entry) = find(view, &name) else { return Ok(Plan::default()) };
    let (mut edit, mut removal) = (Edit::new(view), Removal::new(view));
    match index {
        Some(index) if index != view.index_of(entry) => return Ok(Plan::refusal()),
        Some(_) => edit.expect(&name, Some(entry))?,
        None => {}
    }
    removal.add_key(entry);
    removal.apply(&mut edit, &view.contexts.keys, &view.access.subtree)?;
    Ok(edit.finish())
}

pub(crate) fn delete_tree(view: View<'_>, prefix: &Key) -> Result<Plan, Error> {
    let prefix = prefix.as_prefix(view.contexts)?;
    view.access.require(&prefix.context, Rights::BIND)?;
    // In a symmetric group, the removal of a context takes with it what other members wrote there.
    let mut is_all_ours = view.replication == Replication::Leader;
    let (mut keys, mut removal) = (Vec::new(), Removal::new(view));
    prefix.walk(view, |key, entry| {
        let is_key = key.is_some() && value(entry).is_some();
        keys.extend(is_key.then_some(entry));
        let leads_on = entry.attributes().len() == 0 && entry.children().len() > 0;
        is_all_ours &= removal.is_plain(entry) && (is_key || leads_on);
    });
    if is_all_ours {
        prefix.tops(view).for_each(|top| removal.candidate(top).reach = Reach::Subtree);
    } else {
        for key in keys {
            removal.add_key(key);
        }
    }
    let mut edit = Edit::new(view);
    removal.apply(&mut edit, &view.contexts.keys, &view.access.subtree)?;
    Ok(edit.finish())
}

impl<'a> Removal<'a> {
    pub(crate) fn new(view: View<'a>) -> Self {
        let all = [Gateway::Dns, Gateway::Ldap]
            .into_iter()
            .flat_map(|it| publication::all(view.directory, it));
        let published =
            all.filter_map(|it| it.target()).filter(|it| it.is_within(&view.contexts.keys, CASE));
        Self { candidates: BTreeMap::new(), published: published.collect() }
    }

    pub(crate) fn add_key(&mut self, key: Entry<'a>) {
        self.candidate(key).reach = Reach::Key;
    }

    /// Removes the entries, innermost first. Of the contexts above them, only those go that lie below `top`, and
    /// within `scope`.
    pub(crate) fn apply(
        mut self,
        edit: &mut Edit<'a>,
        top: &Name,
        scope: &Name,
    ) -> Result<(), Error> {
        let prunes = edit.view.replication == Replication::Leader;
        while let Some((_, Candidate { entry, reach, removed_children })) =
            self.candidates.pop_last()
        {
            let name = entry.name();
            let is_empty = self.is_plain(entry) && entry.children().len() == removed_children;
            edit.enter(&name)?;
            match reach {
                Reach::IfEmpty if is_empty && entry.attributes().len() == 0 => {
                    edit.expect(&name, Some(entry))?;
                    edit.then(|it| it.unbind(&name))?;
                }
                Reach::IfEmpty => continue,
                // With `ensure_context`, it does not matter if another write has removed it first.
                Reach::Subtree => {
                    edit.then(|it| it.ensure_context(&name)?.unbind_recursive(&name))?;
                }
                Reach::Key if is_empty => {
                    edit.then(|it| it.ensure_context(&name)?.unbind(&name))?;
                }
                Reach::Key => {
                    ATTRIBUTES.iter().try_for_each(|key| edit.set(&name, key, None::<&str>))?;
                    continue;
                }
            }
            let may_go =
                |it: &Name| it.labels().len() > top.labels().len() && it.is_within(scope, CASE);
            if let Some(parent) = entry.parent().filter(|it| prunes && may_go(&it.name())) {
                self.candidate(parent).removed_children += 1;
            }
        }
        Ok(())
    }

    fn candidate(&mut self, entry: Entry<'a>) -> &mut Candidate<'a> {
        let new = Candidate { entry, reach: Reach::IfEmpty, removed_children: 0 };
        self.candidates.entry(entry.name().sort_key(CASE)).or_insert(new)
    }

    /// Whether the entry has nothing but what this API gives to a key.
    fn is_plain(&self, entry: Entry<'_>) -> bool {
        let is_ours = |key: &str| ATTRIBUTES.iter().any(|it| it.eq_ignore_ascii_case(key));
        entry.kind() == EntryKind::Context
            && entry.addresses().is_empty()
            && entry.attributes().all(|it| is_ours(it.key()))
            && !self.published.iter().any(|it| it.sort_key(CASE) == entry.name().sort_key(CASE))
    }
}
