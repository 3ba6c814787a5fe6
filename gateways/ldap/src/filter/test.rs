//! One condition on one attribute. A standard attribute is matched by its rules, and any other as text.

use std::cmp::Ordering::{Equal, Greater, Less};

use naming_core::Filter;
use naming_core::limits::MAX_LABEL_BYTES;

use super::assertion::{Assertion, VALUE, parse_filter};
use super::{Source, Subject};
use crate::attribute::{self, Selector, is_description, is_secret};
use crate::dn::Dn;
use crate::entry::{OBJECT_CLASS, is_derived_class};
use crate::schema::{self, AttributeType, Form, Purpose, Rule};

/// Each constructor returns `None` for a condition that is undefined.
pub(crate) struct Test {
    target: Target,
    assertion: Assertion,
    looks_at_dn: bool,
    pub(super) hint: Option<Hint>,
}

enum Target {
    Named(String, Selector),
    /// Every attribute to which this rule applies.
    Any(&'static Rule),
}

/// A filter that an index of `key` can serve, and that accepts at least the entries which pass a test.
pub(super) struct Hint {
    pub(super) key: String,
    pub(super) filter: Filter,
    pub(super) is_range: bool,
}

/// The attribute that a condition names.
struct Named {
    key: String,
    standard: Option<&'static AttributeType>,
}

impl Test {
    pub(super) fn present(description: &str) -> Option<Self> {
        let named = Named::new(description)?;
        let hint =
            named.hint(true, |key| Some(Filter::present(key)).filter(|_| key != OBJECT_CLASS));
        Some(named.test(Assertion::Present, hint))
    }

    pub(super) fn equal(description: &str, value: &[u8]) -> Option<Self> {
        let named = Named::new(description)?;
        let Some(standard) = named.standard else {
            return named
                .as_text(false, |key| Some(equal_as_text(key, value, is_secret(&named.key))));
        };
        let form = standard.rule(Purpose::Equality)?.form;
        let assertion = Assertion::equal(form, value)?;
        let hint = named.hint(false, |key| match (&assertion, form) {
            (Assertion::Present, _) => None,
            _ if is_derived_class(key, value) => None,
            (Assertion::Class(all), _)
                if all.iter().any(|[it, _]| is_derived_class(key, it.as_bytes())) =>
            {
                None
            }
            (Assertion::Class(all), _) => {
                all.iter().map(|[name, _]| Filter::equals(key, name)).reduce(|a, b| a | b)
            }
            (Assertion::Compare(_, canonical, _), Form::Dn | Form::Member) => {
                Some(Filter::equals(key, canonical))
            }
            (_, Form::Lines | Form::Digits | Form::Telephone | Form::Time) => None,
            _ => Some(Filter::equals(key, value)),
        });
        Some(named.test(assertion, hint))
    }

    /// `relation` is `>=` or `<=`.
    pub(super) fn ordered(description: &str, relation: &str, bound: &[u8]) -> Option<Self> {
        let (named, filter) =
            (Named::new(description)?, |key: &str| parse_filter(key, relation, bound));
        let Some(standard) = named.standard else { return named.as_text(true, filter) };
        let form = standard.rule(Purpose::Ordering)?.form;
        let accepted = if relation == ">=" { &[Greater, Equal] } else { &[Less, Equal] };
        let hint = named.hint(true, filter).filter(|_| form == Form::Integer);
        Some(named.test(Assertion::compare(form, bound, accepted)?, hint))
    }

    pub(super) fn substrings(description: &str, parts: &[&[u8]]) -> Option<Self> {
        let (named, filter) =
            (Named::new(description)?, |key: &str| Some(Filter::substrings(key, parts)));
        let mut test = match named.standard {
            None => named.as_text(true, filter)?,
            Some(standard) => {
                let assertion =
                    Assertion::substrings(standard.rule(Purpose::Substrings)?.form, parts)?;
                let is_text = matches!(
                    assertion,
                    Assertion::Text(_)
                        | Assertion::Substrings(Form::CaseExact | Form::CaseExactAscii, _)
                );
                named.test(assertion, named.hint(true, filter).filter(|_| is_text))
            }
        };
        test.hint.take_if(|_| parts[0].trim_ascii().is_empty());
        Some(test)
    }

    pub(super) fn extensible(
        description: Option<&str>,
        rule: Option<&str>,
        value: &[u8],
        looks_at_dn: bool,
    ) -> Option<Self> {
        let test = match (description, rule) {
            (description, None) => Self::equal(description?, value)?,
            (None, Some(rule)) => {
                let rule = Rule::find(rule)?;
                Self {
                    target: Target::Any(rule),
                    assertion: Assertion::of_rule(rule, value)?,
                    looks_at_dn,
                    hint: None,
                }
            }
            (Some(description), Some(rule)) => {
                let (named, rule) = (Named::new(description)?, Rule::find(rule)?);
                let applies = named.standard.is_none_or(|it| it.takes(rule));
                named.test(Assertion::of_rule(rule, value).filter(|_| applies)?, None)
            }
        };
        Some(Self { looks_at_dn, hint: test.hint.filter(|_| !looks_at_dn), ..test })
    }

    /// `None` if the client does not see the attribute.
    pub(super) fn holds(&self, subject: &dyn Subject) -> Option<bool> {
        let selects = |key: &str| match &self.target {
            Target::Named(_, selector) => selector.covers(key),
            Target::Any(rule) => schema::attribute(key)
                .map_or(!is_secret(key), |it| it.takes(rule) && !it.is_operational()),
        };
        if matches!(&self.target, Target::Named(key, _) if !subject.shows(key)) {
            return None;
        }
        let holds_in =
            |source| subject.any(source, &selects, &|value| self.assertion.accepts(value));
        Some(holds_in(Source::Attributes) || self.looks_at_dn && holds_in(Source::Dn))
    }
}

impl Named {
    fn new(description: &str) -> Option<Self> {
        let key = attribute::key(description);
        let is_valid = is_description(description) && key.len() <= MAX_LABEL_BYTES;
        is_valid.then(|| Self { standard: schema::attribute(&key), key: key.into() })
    }

    fn test(&self, assertion: Assertion, hint: Option<Hint>) -> Test {
        let target = Target::Named(self.key.clone(), Selector::new(&self.key));
        Test { target, assertion, looks_at_dn: false, hint }
    }

    fn as_text(&self, is_range: bool, filter: impl Fn(&str) -> Option<Filter>) -> Option<Test> {
        Some(self.test(Assertion::text(&filter(VALUE)?)?, self.hint(is_range, filter)))
    }

    /// An index of a secret would show its values in the time that a search takes.
    fn hint(&self, is_range: bool, filter: impl Fn(&str) -> Option<Filter>) -> Option<Hint> {
        let key = self.standard.map_or(&*self.key, |it| it.name());
        if self.key.contains(';')
            || is_secret(key)
            || self.standard.is_some_and(|it| it.has_subtypes() || it.is_operational())
        {
            return None;
        }
        Some(Hint { key: key.into(), filter: filter(key)?, is_range })
    }
}

/// Nothing says whether such an attribute holds DNs, and a DN has many spellings. So a value that parses
/// as one also matches its normalized form.
fn equal_as_text(key: &str, value: &[u8], is_secret: bool) -> Filter {
    let dn = str::from_utf8(value)
        .ok()
        .filter(|it| it.contains(','))
        .and_then(|it| it.parse::<Dn>().ok());
    match dn.map(|dn| dn.to_string()) {
        _ if is_secret => Filter::equals_exactly(key, value),
        Some(normalized) if normalized.as_bytes() != value => {
            Filter::equals(key, value) | Filter::equals(key, normalized)
        }
        _ => Filter::equals(key, value),
    }
}
