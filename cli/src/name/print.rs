//! Prints entries as text. Control characters from a server are escaped before they reach the
//! terminal.

use std::borrow::Cow;
use std::time::{Duration, SystemTime};

use name_server::{Address, HOLDER, Record, jsonl};
use naming_core::printable;
use naming_core::{Binding, Name, Revision};

use crate::failure::Failure;
use crate::output::print_line;

#[derive(Debug, clap::Args)]
pub(super) struct Style {
    /// Also print what each name is bound to, and its attributes
    #[arg(long, short)]
    long: bool,
    /// Print one JSON object an entry
    #[arg(long, conflicts_with = "long")]
    json: bool,
}

impl Style {
    /// Prints one entry. In text output, `heading` is printed in place of its name.
    pub(super) fn print(
        &self,
        heading: &str,
        record: &Record,
        revision: Revision,
    ) -> Result<(), Failure> {
        match self {
            Self { json: true, .. } => print_line(jsonl::to_listed_line(record, revision)),
            Self { long: true, .. } => print_in_full(heading, record),
            _ => print_line(heading),
        }
    }
}

pub(super) fn print_in_full(heading: &str, record: &Record) -> Result<(), Failure> {
    print_line(format_args!("{heading}{}", binding(&record.binding)))?;
    for attribute in record.attributes.iter().filter(|it| it.key() != HOLDER) {
        for value in attribute.values() {
            print_line(format_args!("    {}={}", printable(attribute.key()), self::value(value)))?;
        }
    }
    record
        .expires
        .iter()
        .try_for_each(|&end| print_line(format_args!("    (leased until {})", timestamp(end))))
}

/// One value of an attribute.
pub(super) fn value(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string().into(), printable)
}

/// An entry's binding, as the text that follows its name on a line.
pub(super) fn binding(binding: &Binding<Address>) -> String {
    let addresses = binding.addresses().iter().map(|it| ["  ", &printable(it.as_str())].concat());
    match binding {
        Binding::Alias(target) => format!("  -> {target}"),
        Binding::Reference(target) => format!("  => {target}"),
        Binding::Delegation(servers) => {
            let servers: Vec<_> = servers.iter().map(|server| printable(&server.address)).collect();
            format!("  (delegated to {})", servers.join(","))
        }
        _ => addresses.collect(),
    }
}

/// The last label, escaped as it would be in a name.
pub(super) fn label(name: &Name) -> String {
    let alone = name.label().and_then(|label| Name::root().child(label).ok());
    alone.map_or_else(|| "/".into(), |it| it.to_string()[1..].into())
}

/// Formats a time, capped at the end of the year 9999, which is the last that RFC 3339 can write.
pub(super) fn timestamp(since_epoch: Duration) -> humantime::Rfc3339Timestamp {
    humantime::format_rfc3339_seconds(
        SystemTime::UNIX_EPOCH + since_epoch.min(Duration::from_secs(253_402_300_799)),
    )
}
