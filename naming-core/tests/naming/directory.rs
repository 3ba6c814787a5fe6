//! A directory: updates, versions, leases, watches and rights.

mod drafts;
mod hidden_entries;
mod leases;
mod random;
mod restoring;
mod rights;
mod updates;
mod watches;

use std::time::Duration;

use naming_core::{Commit, Directory, Error, Name, Update};

type Built = Result<Update<u8>, Error>;

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn apply(directory: &mut Directory<u8>, update: Built) -> Result<Commit<u8>, Error> {
    directory.apply(Duration::ZERO, &update?)
}

fn names(directory: &Directory<u8>) -> Vec<String> {
    directory.records().skip(1).map(|record| record.name.to_string()).collect()
}
