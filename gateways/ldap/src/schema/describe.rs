//! The schema in the text form of RFC 4512, section 4.1.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::rules::RULES;
use super::{AttributeType, Class, Purpose, SCHEMA};

/// The attributes of the entry that publishes the schema.
pub(crate) fn subschema() -> &'static [(&'static str, Vec<String>)] {
    static ATTRIBUTES: LazyLock<[(&str, Vec<String>); 6]> = LazyLock::new(|| {
        let of_rules = RULES.iter().map(super::Rule::syntax);
        let syntaxes: BTreeSet<_> =
            SCHEMA.attributes.iter().map(|it| it.syntax).chain(of_rules).collect();
        let rules = RULES
            .iter()
            .map(|it| format!("( {} NAME '{}' SYNTAX {} )", it.oid, it.name, syntax(it.syntax())));
        [
            ("objectClass", vec!["top".into(), "subschema".into()]),
            ("cn", vec!["Subschema".into()]),
            (
                "ldapSyntaxes",
                syntaxes.into_iter().map(|it| format!("( {} )", syntax(it))).collect(),
            ),
            ("matchingRules", rules.collect()),
            ("attributeTypes", SCHEMA.attributes.iter().map(attribute).collect()),
            ("objectClasses", SCHEMA.classes.iter().map(class).collect()),
        ]
    });
    &*ATTRIBUTES
}

fn attribute(it: &AttributeType) -> String {
    let names: Vec<_> = it.names.iter().map(|name| format!("'{name}'")).collect();
    let rule = |word, purpose| field(word, it.rule(purpose).map(|rule| rule.name).as_slice(), "");
    describe([
        it.oid.into(),
        field("NAME", &names, " "),
        field("SUP", &[it.parent], ""),
        rule("EQUALITY", Purpose::Equality),
        rule("ORDERING", Purpose::Ordering),
        rule("SUBSTR", Purpose::Substrings),
        field("SYNTAX", &[syntax(it.syntax)], ""),
        if it.flags.contains(&"single") { "SINGLE-VALUE".into() } else { String::new() },
        field("NO-USER-MODIFICATION USAGE", it.usage().as_slice(), ""),
    ])
}

fn class(it: &Class) -> String {
    describe([
        format!("{} NAME '{}'", it.oid, it.name),
        field("SUP", &[it.parent], ""),
        it.kind.into(),
        field("MUST", &it.required, " $ "),
        field("MAY", &it.optional, " $ "),
    ])
}

fn describe(fields: impl IntoIterator<Item = String>) -> String {
    format!("( {} )", fields.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" "))
}

/// Nothing, if there is no value.
fn field(word: &str, values: &[impl AsRef<str>], separator: &str) -> String {
    match &values.iter().map(AsRef::as_ref).collect::<Vec<_>>()[..] {
        [] | [""] => String::new(),
        [only] => format!("{word} {only}"),
        all => format!("{word} ( {} )", all.join(separator)),
    }
}

fn syntax(short: &str) -> String {
    if short.contains('.') { short.into() } else { format!("1.3.6.1.4.1.1466.115.121.1.{short}") }
}
