//! An entry as LDAP sees it: its attributes, and those that follow from its name and its binding.

use name_model::Entry;
use name_model::reserved::HOLDER;
use std::borrow::Cow;
use std::collections::HashSet;

use naming_core::{Attribute, EntryKind, Name};

use super::BASE;
use super::attribute::covers;
use super::dn::Rdn;
use super::public::public_address;
use super::tree::Tree;

pub(super) const OBJECT_CLASS: &str = "objectClass";
pub(super) const ADDRESS: &str = "rotaAddress";
pub(super) const TARGET: &str = "rotaTarget";

/// An entry without a class gets `top` and one of these.
pub(super) const CLASSES: [(EntryKind, &str); 5] = [
    (EntryKind::Object, "rotaObject"),
    (EntryKind::Context, "rotaContext"),
    (EntryKind::Alias, "rotaAlias"),
    (EntryKind::Reference, "rotaReference"),
    (EntryKind::Delegation, "rotaDelegation"),
];

/// An entry with its derived attributes, as one client sees it.
pub(super) struct LdapEntry<'a> {
    /// The tree, if the client sees only what is public in it.
    restricted_by: Option<&'a Tree<'a>>,
    pub(super) entry: Entry<'a>,
    pub(super) name: Name,
    /// Keys and values that the entry does not store. Values of the same key are adjacent.
    pub(super) derived: Vec<(Cow<'a, str>, Cow<'a, str>)>,
}

impl<'a> LdapEntry<'a> {
    /// `None` for an entry that the tree does not show.
    pub(super) fn new(tree: &Tree<'a>, entry: Entry<'a>) -> Option<Self> {
        let name = Some(entry.name()).filter(|name| tree.shows(name))?;
        let values = |key: &str| {
            stored(entry).find(|it| it.key().eq_ignore_ascii_case(key)).map(Attribute::texts)
        };
        let mut derived: Vec<(Cow<'a, str>, Cow<'a, str>)> = Vec::new();
        if values(OBJECT_CLASS).is_none() {
            let class =
                CLASSES.iter().filter(|(kind, _)| *kind == entry.kind()).map(|&(_, class)| class);
            derived.extend(
                ["top"].into_iter().chain(class).map(|it| (OBJECT_CLASS.into(), it.into())),
            );
        }
        let is_top = name.labels().len() == tree.depth();
        let rdn = tree
            .base
            .parts
            .last()
            .filter(|_| is_top)
            .cloned()
            .unwrap_or_else(|| Rdn::of_label(entry.label()));
        for (key, value) in rdn.0.into_iter().filter(|(key, _)| !is_binding_key(key)) {
            let is_same = |text: &str| {
                text == value || text.trim().to_lowercase() == value.trim().to_lowercase()
            };
            let is_repeated =
                derived.iter().any(|it| it.0.eq_ignore_ascii_case(&key) && is_same(&it.1));
            if !is_repeated && !values(&key).is_some_and(|mut texts| texts.any(is_same)) {
                derived.push((key.into(), value.into()));
            }
        }
        derived.extend(entry.addresses().iter().map(|it| (ADDRESS.into(), it.as_str().into())));
        let target =
            entry.target().and_then(|it| name.parent()?.join(it).ok()).filter(|it| tree.shows(it));
        derived.extend(target.map(|it| (TARGET.into(), tree.dn(&it).into())));
        Some(Self { restricted_by: None, entry, name, derived })
    }

    /// Hides all that a client without a token may not see.
    pub(super) fn restrict(&mut self, tree: &'a Tree<'a>) {
        self.restricted_by = Some(tree);
        self.derived.retain_mut(|(key, value)| {
            if key == ADDRESS {
                match public_address(value) {
                    Some(Cow::Borrowed(_)) => {}
                    Some(Cow::Owned(public)) => *value = public.into(),
                    None => return false,
                }
            }
            tree.is_public(key)
        });
        if self.entry.addresses().len() > 1 {
            // Removing user names can make two addresses equal, and LDAP allows no duplicate
            // values.
            let mut seen = HashSet::new();
            self.derived.retain(|(key, value)| key != ADDRESS || seen.insert(value.clone()));
        }
    }

    pub(super) fn is_restricted(&self) -> bool {
        self.restricted_by.is_some()
    }

    fn may_show(&self, key: &str) -> bool {
        self.restricted_by.is_none_or(|tree| tree.is_public(key))
    }

    /// Calls `emit` once for each key, with its values.
    pub(super) fn each_attribute(
        &self,
        mut emit: impl FnMut(&str, &mut dyn Iterator<Item = &[u8]>),
    ) {
        let derived = |key: &str| {
            let all = self.derived.iter().filter(|(ours, _)| ours.eq_ignore_ascii_case(key));
            all.map(|(_, value)| value.as_bytes()).collect::<Vec<_>>()
        };
        for set in self.derived.chunk_by(|a, b| a.0.eq_ignore_ascii_case(&b.0)) {
            if !stored(self.entry).any(|it| it.key().eq_ignore_ascii_case(&set[0].0)) {
                emit(&set[0].0, &mut set.iter().map(|(_, value)| value.as_bytes()));
            }
        }
        for attribute in stored(self.entry).filter(|it| self.may_show(it.key())) {
            let mut more = derived(attribute.key());
            more.retain(|value| !attribute.values().any(|it| it == *value));
            emit(attribute.key(), &mut attribute.values().chain(more));
        }
    }

    /// The values of every attribute that `key` covers.
    pub(super) fn values<'s>(&'s self, key: &'s str) -> impl Iterator<Item = &'s [u8]> {
        let derived = self
            .derived
            .iter()
            .filter(move |(ours, _)| covers(key, ours))
            .map(|(_, value)| value.as_bytes());
        stored(self.entry)
            .filter(move |it| covers(key, it.key()) && self.may_show(it.key()))
            .flat_map(Attribute::values)
            .chain(derived)
    }

    /// The keys under which it has values that an index of that key does not hold.
    pub(super) fn unindexed_keys(&self) -> impl Iterator<Item = &str> {
        let with_options = stored(self.entry).filter_map(|it| Some(it.key().split_once(';')?.0));
        let derived =
            self.derived.iter().filter(|(key, value)| !is_derived_class(key, value.as_bytes()));
        derived.map(|(key, _)| &**key).chain(with_options)
    }
}

pub(super) fn is_derived_class(key: &str, value: &[u8]) -> bool {
    let is = |class: &str| value.trim_ascii().eq_ignore_ascii_case(class.as_bytes());
    key.eq_ignore_ascii_case(OBJECT_CLASS)
        && (is("top") || CLASSES.iter().any(|(_, class)| is(class)))
}

/// Whether `key` is `rotaAddress` or `rotaTarget`. An import reads those as the entry's binding, so
/// neither a label nor a stored attribute may give them values.
pub(super) fn is_binding_key(key: &str) -> bool {
    key.eq_ignore_ascii_case(ADDRESS) || key.eq_ignore_ascii_case(TARGET)
}

fn stored(entry: Entry<'_>) -> impl Iterator<Item = &Attribute> {
    entry.attributes().filter(|it| ![BASE, HOLDER].contains(&it.key()) && !is_binding_key(it.key()))
}
