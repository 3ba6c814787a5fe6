//! What the fuzzer checks of each parser: it must not panic, and what it accepts must survive a round
//! trip. Each function returns whether the input was accepted. `CONTRIBUTING.md` says how to run them.

#![expect(clippy::missing_panics_doc, reason = "a panic is how a target reports a fault")]

pub mod consul;
pub mod dns;
pub mod ldap;
pub mod names;
pub mod noise;
#[cfg(test)]
mod tests;
pub mod timestamp;

use std::time::Duration;

use name_model::{Address, CASE, Gateway, Update, publication};
use naming_core::{Directory, Name};

/// The directory that an import makes, unless the namespace refuses it.
fn applied(update: &Update) -> Option<Directory<Address>> {
    let mut directory = Directory::with_top("/", CASE).unwrap();
    directory.apply(Duration::ZERO, update).ok().map(|_| directory)
}

/// The directory that an import into the root makes, published as `name`.
fn published(update: Update, gateway: Gateway, name: &str) -> Directory<Address> {
    let list = gateway.list(&Name::root()).unwrap();
    let start = publication::start(&list.child(name).unwrap(), Name::root(), &[]).unwrap();
    applied(&update.create_context_all(list).unwrap().followed_by(start)).unwrap()
}
