//! An entry as LDAP sees it: its attributes, and those that follow from its name and its binding.

use name_model::Entry;
use name_model::reserved::{HOLDER, is_reserved};
use std::borrow::Cow;
use std::collections::HashSet;

use naming_core::{Attribute, EntryKind, Name};

use super::BASE;
use super::attribute::without_options;
use super::dn::Rdn;
use super::public::public_address;
use super::schema::{self, Form, Purpose, SUBSCHEMA};
use super::tree::Tree;

pub(super) const OBJECT_CLASS: &str = "objectClass";
pub(super) const ADDRESS: &str = "rotaAddress";
pub(super) const TARGET: &str = "rotaTarget";
pub(super) const SUBSCHEMA_SUBENTRY: &str = "subschemaSubentry";

/// The operational attributes that follow from an entry's place. A stored one of these names is ignored.
const OPERATIONAL: [&str; 3] = ["entryDN", "hasSubordinates", SUBSCHEMA_SUBENTRY];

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

    pub(super) fn may_show(&self, key: &str) -> bool {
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

    /// The values under each key that `selects` takes.
    pub(super) fn values<'s>(
        &'s self,
        selects: impl Fn(&str) -> bool + Copy + 's,
    ) -> impl Iterator<Item = &'s [u8]> {
        let derived = self
            .derived
            .iter()
            .filter(move |(key, _)| selects(key))
            .map(|(_, value)| value.as_bytes());
        let selected = self.entry.attributes().filter(move |it| selects(it.key()));
        selected
            .filter(|it| is_shown(it.key()) && self.may_show(it.key()))
            .flat_map(Attribute::values)
            .chain(derived)
    }

    /// The operational attributes that follow from its place, as far as `selects` takes them.
    pub(super) fn operational(
        &self,
        tree: &Tree<'_>,
        selects: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = (&'static str, String)> {
        let selected = OPERATIONAL.into_iter().filter(move |key| selects(key));
        selected.map(|key| match key {
            "entryDN" => (key, tree.dn(&self.name)),
            SUBSCHEMA_SUBENTRY => (key, SUBSCHEMA.into()),
            _ if self.entry.children().any(|it| !is_reserved(it.label())) => (key, "TRUE".into()),
            _ => (key, "FALSE".into()),
        })
    }

    /// The keys under which it has values that a search would not find in an index of that key.
    pub(super) fn unindexed_keys(&self) -> impl Iterator<Item = &str> {
        let is_odd = move |it: &&Attribute| {
            !usual_name(it.key()).eq_ignore_ascii_case(it.key()) || has_odd_value(it)
        };
        let derived =
            self.derived.iter().filter(|(key, value)| !is_derived_class(key, value.as_bytes()));
        let keys = derived
            .map(|(key, _)| &**key)
            .chain(stored(self.entry).filter(is_odd).map(Attribute::key));
        keys.map(usual_name)
    }
}

fn usual_name(key: &str) -> &str {
    schema::attribute(key).map_or(without_options(key), |it| it.name())
}

/// Whether a class is given by its OID, or a DN differs from its canonical spelling in more than case.
fn has_odd_value(attribute: &Attribute) -> bool {
    match schema::attribute(attribute.key())
        .and_then(|it| it.rule(Purpose::Equality))
        .map(|it| it.form)
    {
        Some(Form::Oid) => attribute.texts().any(|it| it.contains('.')),
        Some(form @ (Form::Dn | Form::Member)) => attribute.texts().any(|text| {
            form.prepare(text.as_bytes())
                .is_some_and(|it| !it.eq_ignore_ascii_case(text.to_lowercase().as_bytes()))
        }),
        _ => false,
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
    entry.attributes().filter(|it| is_shown(it.key()))
}

fn is_shown(key: &str) -> bool {
    ![BASE, HOLDER].contains(&key)
        && !is_binding_key(key)
        && !OPERATIONAL.iter().any(|it| it.eq_ignore_ascii_case(key))
}
