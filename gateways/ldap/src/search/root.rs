//! The two entries that describe the server: the root DSE, and the schema.

use name_model::AnyDirectory;

use super::{Search, Selection};
use crate::entry::{OBJECT_CLASS, SUBSCHEMA_SUBENTRY};
use crate::filter::{Source, Subject};
use crate::protocol::{MANAGE_DSA_IT, PAGED_RESULTS, START_TLS, WHO_AM_I, Writer, write_entry};
use crate::schema::{self, SUBSCHEMA};
use crate::tree::Tree;

/// The OIDs of two features: `+` for all operational attributes, and the filters `(&)` and `(|)`.
const FEATURES: [&str; 2] = ["1.3.6.1.4.1.4203.1.5.1", "1.3.6.1.4.1.4203.1.5.3"];

struct Fixed<'a>(&'a [(&'a str, Vec<String>)]);

impl Search<'_> {
    pub(super) fn describe_server(
        &mut self,
        directory: &AnyDirectory<'_>,
        offers_tls: bool,
        out: &mut Writer,
    ) {
        let texts = |values: &[&str]| values.iter().map(|&it| it.into()).collect();
        let attributes = [
            (OBJECT_CLASS, texts(&["top"])),
            ("namingContexts", Tree::all(directory).map(|tree| tree.base.to_string()).collect()),
            (SUBSCHEMA_SUBENTRY, texts(&[SUBSCHEMA])),
            ("supportedLDAPVersion", texts(&["3"])),
            ("supportedControl", texts(&[PAGED_RESULTS, MANAGE_DSA_IT])),
            (
                "supportedExtension",
                texts(if offers_tls { &[START_TLS, WHO_AM_I] } else { &[WHO_AM_I] }),
            ),
            ("supportedFeatures", texts(&FEATURES)),
            ("vendorName", texts(&["Rota"])),
        ];
        // Many clients ask for no attribute in particular here, and still expect these.
        let Selection { all_user, all_operational, .. } = &mut self.selection;
        *all_operational |= *all_user;
        self.write_fixed("", &attributes, out);
    }

    pub(super) fn describe_schema(&self, out: &mut Writer) {
        self.write_fixed(SUBSCHEMA, schema::subschema(), out);
    }

    fn write_fixed(&self, dn: &str, attributes: &[(&str, Vec<String>)], out: &mut Writer) {
        if self.condition.holds(&Fixed(attributes)) == Some(true) {
            let shown = attributes
                .iter()
                .filter(|(key, values)| !values.is_empty() && self.selection.has(key));
            write_entry(out, self.id, dn, |out| {
                shown.for_each(|(key, values)| {
                    self.write(out, key, values.iter().map(String::as_bytes));
                });
            });
        }
    }
}

impl Subject for Fixed<'_> {
    fn shows(&self, _: &str) -> bool {
        true
    }

    fn any(
        &self,
        _: Source,
        selects: &dyn Fn(&str) -> bool,
        accepts: &dyn Fn(&[u8]) -> bool,
    ) -> bool {
        self.0
            .iter()
            .filter(|(key, _)| selects(key))
            .flat_map(|(_, values)| values)
            .any(|it| accepts(it.as_bytes()))
    }
}
