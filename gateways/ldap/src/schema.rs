//! The standard user schema: names, supertypes, matching rules and superclasses. It decides how values
//! are matched, and is enforced on nothing.

mod describe;
mod rules;

use std::collections::HashMap;
use std::sync::LazyLock;

use compact_str::CompactString;

pub(super) use self::describe::subschema;
pub(super) use self::rules::{Form, Purpose, Rule, integer};
use crate::attribute::without_options;

/// The DN of the entry that publishes the schema.
pub(super) const SUBSCHEMA: &str = "cn=Subschema";

static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::read);

type Names = Vec<&'static str>;

pub(super) struct AttributeType {
    oid: &'static str,
    /// The first is the usual one.
    names: Names,
    parent: &'static str,
    syntax: &'static str,
    rules: Vec<&'static Rule>,
    flags: Names,
    /// The names and OIDs of this type and of its subtypes.
    pub(super) covered: Names,
}

struct Class {
    oid: &'static str,
    name: &'static str,
    parent: &'static str,
    kind: &'static str,
    required: Names,
    optional: Names,
}

struct Schema {
    attributes: Vec<AttributeType>,
    classes: Vec<Class>,
    /// Each name as it is usually spelled and in lower case, and each OID, with its place in `attributes`.
    by_name: HashMap<String, usize, foldhash::fast::FixedState>,
}

/// The type of an attribute description, if it is a standard one.
pub(super) fn attribute(description: &str) -> Option<&'static AttributeType> {
    let index = SCHEMA.by_name.get(description).or_else(|| {
        let mut name = CompactString::from(without_options(description));
        name.make_ascii_lowercase();
        SCHEMA.by_name.get(name.as_str())
    });
    index.map(|&index| &SCHEMA.attributes[index])
}

/// The name and the OID of a standard class, and of each that is derived from it.
pub(super) fn subclasses(class: &str) -> Option<Vec<[&'static str; 2]>> {
    let mut found = Vec::<[&str; 2]>::new();
    // A class comes after its superclass.
    for it in &SCHEMA.classes {
        if it.name.eq_ignore_ascii_case(class)
            || it.oid == class
            || found.iter().any(|[name, _]| *name == it.parent)
        {
            found.push([it.name, it.oid]);
        }
    }
    Some(found).filter(|it| !it.is_empty())
}

impl AttributeType {
    pub(super) fn name(&self) -> &'static str {
        self.names[0]
    }

    /// Its names and its OID.
    pub(super) fn spellings(&self) -> &[&'static str] {
        &self.covered[..=self.names.len()]
    }

    pub(super) fn has_subtypes(&self) -> bool {
        self.covered.len() > self.spellings().len()
    }

    /// Whether a search returns it only if it is asked for.
    pub(super) fn is_operational(&self) -> bool {
        self.usage().is_some()
    }

    pub(super) fn rule(&self, purpose: Purpose) -> Option<&'static Rule> {
        self.rules.iter().copied().find(|it| it.purpose == purpose)
    }

    /// Whether an extensible match may apply `rule` to it.
    pub(super) fn takes(&self, rule: &Rule) -> bool {
        self.rules.iter().any(|it| it.oid == rule.oid)
            || rule.form.syntaxes().contains(&self.syntax)
    }

    fn usage(&self) -> Option<&'static str> {
        self.flags.iter().copied().find(|it| it.ends_with("Operation"))
    }
}

impl Schema {
    fn read() -> Self {
        let mut attributes = Vec::<AttributeType>::new();
        for [oid, names, parent, mut syntax, rules, flags] in
            rows(include_str!("schema/attributes.txt"))
        {
            let names = list(names);
            let covered = [&names[..], &[oid]].concat();
            let rule =
                |name| Rule::find(&format!("{name}Match")).expect("the table has only known rules");
            let mut rules: Vec<_> = list(rules).into_iter().map(rule).collect();
            if let Some(parent) = attributes.iter_mut().find(|it| it.name() == parent) {
                parent.covered.extend(&covered);
                rules.extend(&parent.rules);
                syntax = if syntax.is_empty() { parent.syntax } else { syntax };
            }
            attributes.push(AttributeType {
                oid,
                names,
                parent,
                syntax,
                rules,
                flags: list(flags),
                covered,
            });
        }
        let spellings = attributes.iter().enumerate().flat_map(|(index, it)| {
            it.spellings()
                .iter()
                .flat_map(move |&it| [(it.into(), index), (it.to_ascii_lowercase(), index)])
        });
        let classes = rows(include_str!("schema/classes.txt")).map(
            |[oid, name, parent, kind, required, optional]| Class {
                oid,
                name,
                parent,
                kind,
                required: list(required),
                optional: list(optional),
            },
        );
        Self { by_name: spellings.collect(), attributes, classes: classes.collect() }
    }
}

fn rows(table: &'static str) -> impl Iterator<Item = [&'static str; 6]> {
    table.lines().filter(|line| line.starts_with(|it: char| it.is_ascii_digit())).map(|line| {
        let mut cells = line.split('|').map(str::trim);
        std::array::from_fn(|_| cells.next().unwrap_or_default())
    })
}

fn list(cell: &'static str) -> Names {
    cell.split(',').filter(|it| !it.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tables_refer_only_to_what_comes_before() {
        let Schema { attributes, classes, .. } = &*SCHEMA;
        for (index, it) in attributes.iter().enumerate() {
            let parent = attributes[..index].iter().find(|other| other.name() == it.parent);
            assert_eq!(parent.map_or("", |parent| parent.parent), "", "{}", it.name());
            assert!(
                !it.syntax.is_empty() && parent.is_some() != it.parent.is_empty(),
                "{}",
                it.name()
            );
        }
        for (index, it) in classes.iter().enumerate().skip(1) {
            assert!(classes[..index].iter().any(|other| other.name == it.parent), "{}", it.name);
            assert!(it.required.iter().chain(&it.optional).all(|it| attribute(it).is_some()));
        }
    }
}
