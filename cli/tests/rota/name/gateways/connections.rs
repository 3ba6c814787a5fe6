//! At the limit of connections, the idlest goes.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use super::Served;

/// The oldest connection is used after each new one, which is used once.
fn assert_busy_one_stays(server: SocketAddr, limit: usize, request: &[u8]) {
    let connect = || {
        let stream = TcpStream::connect(server).unwrap();
        stream.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
        stream
    };
    let is_answered = |mut stream: &TcpStream| {
        stream.write_all(request).and_then(|()| stream.read(&mut [0; 512])).is_ok_and(|it| it > 0)
    };
    let busy = connect();
    let idle: Vec<_> = (0..limit + 10)
        .map(|_| connect())
        .inspect(|stream| assert!(is_answered(stream) && is_answered(&busy)))
        .collect();
    assert_eq!((&idle[0]).read(&mut [0]).unwrap_or(0), 0);
    assert!(!is_answered(&idle[0]) && is_answered(&idle[limit]));
}

#[test]
fn a_busy_dns_connection_outlasts_younger_ones() {
    let query = b"\0\x11\0\x01\0\0\0\x01\0\0\0\0\0\0\0\0\x01\0\x01";
    let served = Served::start("");
    assert_busy_one_stays(served.dns, 256, query);
}

#[test]
fn a_busy_ldap_connection_outlasts_younger_ones() {
    let bind = b"\x30\x0c\x02\x01\x01\x60\x07\x02\x01\x03\x04\0\x80\0";
    let served = Served::start("");
    assert_busy_one_stays(served.ldap, 512, bind);
}
