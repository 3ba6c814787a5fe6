//! Zone files and DNS queries.

use std::sync::LazyLock;
use std::time::Duration;

use gateway_dns::{Query, ReadError, Snapshot, Transport, Zones};
use name_model::{Address, Gateway, IfExists, Import};
use naming_core::Directory;

use crate::{applied, published};

const DOMAIN: &str = "example.org";

/// What a zone file binds can be exported, and the export can be read.
pub fn zone_file(input: &[u8]) -> bool {
    if is_unsuitable(input) {
        return false;
    }
    let Some(directory) = read(input).ok().and_then(|it| applied(&it.update)) else { return false };
    let (snapshot, mut file) = (Snapshot::new(directory.records().collect()).unwrap(), Vec::new());
    snapshot.write(&DOMAIN.parse().unwrap(), &mut file).unwrap();
    read(&file).unwrap();
    true
}

/// A reply has the id of its query, and fits its transport.
pub fn query(input: &[u8]) -> bool {
    static DIRECTORY: LazyLock<Directory<Address>> = LazyLock::new(|| {
        let import = read(include_bytes!("../seeds/zone_file/example.zone")).unwrap();
        published(import.update, Gateway::Dns, DOMAIN)
    });
    let Some(query) = Query::parse(input) else { return false };
    let zones = Zones::new(&*DIRECTORY, Duration::ZERO);
    let datagram = query.reply(Some(zones), Transport::Udp, true, Vec::new());
    assert!(datagram.len() <= 1232 && datagram[..2] == input[..2]);
    let check = |it: Vec<u8>| {
        if u16::try_from(it.len()).is_ok() && it[..2] == input[..2] { Ok(()) } else { Err(it) }
    };
    if query.is_transfer() {
        query.transfer(zones, check).unwrap();
    } else {
        check(query.reply(Some(zones), Transport::Tcp, true, Vec::new())).unwrap();
    }
    true
}

fn read(file: &[u8]) -> Result<Import, ReadError> {
    gateway_dns::read(file, "input", "/", Some(&DOMAIN.parse().unwrap()), IfExists::Fail)
}

/// `$INCLUDE` would read other files, also in UTF-16, and a long `$GENERATE` takes seconds.
fn is_unsuitable(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input).to_ascii_uppercase().replace('\0', "");
    let has_large_number =
        |rest: &str| rest.as_bytes().windows(4).any(|it| it.iter().all(u8::is_ascii_digit));
    text.contains("INCLUDE") || text.split_once("GENERATE").is_some_and(|it| has_large_number(it.1))
}
