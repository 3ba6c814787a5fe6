//! What a name costs in memory, and that resolving one allocates nothing.

use std::net::SocketAddr;
use std::time::Duration;

use allocation_counter::measure;
use naming_core::{CaseRule, Directory, Namespace, Update};

const ADDRESS: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 53);

fn rack(number: usize) -> String {
    format!("/eu/zrh{:02}/rack{:02}", number / 100, number % 100)
}

#[test]
fn resolving_from_text_allocates_nothing() {
    let mut namespace = Namespace::with_case_rule(CaseRule::Insensitive);
    let texts = [
        "/eu/zrh07/rack12/svc0042",
        "/EU/Zrh07/RACK12/Svc0042",
        "/eu/a-label-that-is-too-long-to-lie-in-a-node/x",
    ];
    for context in ["/eu/zrh07/rack12", "/eu/a-label-that-is-too-long-to-lie-in-a-node"] {
        namespace.create_context_all(context).unwrap();
    }
    for text in texts {
        namespace.rebind(text, ADDRESS).unwrap();
        let used = measure(|| assert_eq!(namespace.resolve(text), Ok(&[ADDRESS][..])));
        assert_eq!(used.count_total, 0, "{text}");
    }
}

/// Measured after each rack, so that the worst moment of every table's growth is seen.
#[test]
fn a_name_with_a_socket_address_takes_under_140_bytes_even_with_its_version() {
    let mut directory = Directory::new();
    directory.keep_history(0);
    let mut bytes = 0;
    for number in 1..=1000 {
        let used = measure(|| {
            let context = Update::new().create_context_all(rack(number));
            let bind = |update: Update<_>, index| {
                update.bind(format!("{}/svc{index:04}", rack(number)), ADDRESS)
            };
            let update = (0..100).try_fold(context.unwrap(), bind).unwrap();
            directory.apply(Duration::ZERO, &update).unwrap();
        });
        bytes += used.bytes_current;
        let each = bytes as f64 / (100 * number) as f64;
        assert!(number < 100 || each < 140.0, "{each} bytes each for {number} racks");
    }
}
