//! Matches a filter against one entry, within a budget.

use std::cell::Cell;

use crate::dn::Rdn;
use crate::entry::LdapEntry;
use crate::filter::{Condition, Source, Subject};
use crate::protocol::{Code, Outcome};
use crate::tree::Tree;

/// How much of one entry's values a filter may read, since writers are blocked meanwhile.
const MAX_MATCHED_BYTES: usize = 32 << 20;
const VALUE_OVERHEAD: usize = 32;

struct Metered<'a> {
    tree: &'a Tree<'a>,
    ldap_entry: &'a LdapEntry<'a>,
    bytes: Cell<usize>,
}

/// `None` if the condition is undefined.
pub(super) fn matches(
    condition: &Condition,
    tree: &Tree<'_>,
    ldap_entry: &LdapEntry<'_>,
) -> Result<Option<bool>, Outcome> {
    let subject = Metered { tree, ldap_entry, bytes: Cell::new(0) };
    let holds = condition.holds(&subject);
    if subject.is_spent() {
        return Err(Code::AdminLimitExceeded.because("a filter reads at most 32 MiB of one entry"));
    }
    Ok(holds)
}

impl Metered<'_> {
    fn is_spent(&self) -> bool {
        self.bytes.get() > MAX_MATCHED_BYTES
    }
}

impl Subject for Metered<'_> {
    fn shows(&self, key: &str) -> bool {
        self.ldap_entry.may_show(key)
    }

    fn any(
        &self,
        source: Source,
        selects: &dyn Fn(&str) -> bool,
        accepts: &dyn Fn(&[u8]) -> bool,
    ) -> bool {
        let Self { tree, ldap_entry, bytes } = self;
        let ends_search = |value: &[u8]| {
            bytes.update(|it| it + value.len() + VALUE_OVERHEAD);
            self.is_spent() || accepts(value)
        };
        match source {
            _ if self.is_spent() => false,
            Source::Attributes => {
                ldap_entry.values(selects).any(ends_search)
                    || ldap_entry
                        .operational(tree, selects)
                        .any(|(_, it)| ends_search(it.as_bytes()))
            }
            Source::Dn => {
                let own = ldap_entry.name.labels().skip(tree.depth()).map(Rdn::of_label);
                let mut parts = own.chain(tree.base.parts.iter().cloned()).flat_map(|rdn| rdn.0);
                parts.any(|(key, value)| selects(&key) && ends_search(value.as_bytes()))
            }
        }
    }
}
