//! Clients that idle, never read, or send garbage.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use name_server::{Client, Update};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::name::group::{at, patient};
use crate::process::{Process, rota};

/// Asks for the first page of everything, as call number 0 with no token.
const EXPORT: &[u8] = b"\x05\x00\x00\x00\x02\x01/\x00";

pub(crate) const HEARTBEAT: [u8; 1] = [3];

fn frame(body: &[u8]) -> Vec<u8> {
    [&u32::try_from(body.len()).unwrap().to_be_bytes(), body].concat()
}

pub(crate) fn read_frame(stream: &mut TcpStream) -> Vec<u8> {
    let mut length = [0; 4];
    stream.read_exact(&mut length).unwrap();
    let mut body = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut body).unwrap();
    body
}

/// A connection that the server has welcomed.
pub(crate) fn guest(server: SocketAddr, number: u16) -> TcpStream {
    let mut stream = TcpStream::connect(server).unwrap();
    // A guest's id is a varint of at least 2^63.
    let id = number.to_le_bytes().map(|byte| [0x80 | byte & 0xf, 0x80 | byte >> 4]).concat();
    let hello = [b"\x00\x0crota-names/4\x01", &id[..], b"\x80\x80\x80\x80\x80\x01"].concat();
    stream.write_all(&frame(&hello)).unwrap();
    assert_eq!(read_frame(&mut stream), [1]);
    stream
}

#[tokio::test(flavor = "multi_thread")]
async fn idlers_a_client_that_never_reads_and_garbage_leave_the_others_served() {
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let mut server = Process::start(rota("name serve --listen 127.0.0.1:0").current_dir(&folder));
    let address: SocketAddr = server.line().strip_prefix("listening on ").unwrap().parse().unwrap();
    let mut config = patient([address.into()]);
    // Less than a stalled frame is given.
    config.timeout = Duration::from_secs(15);
    let client = Client::new(config.clone()).unwrap();
    let big = Update::new().bind("/big", at("db:1")).unwrap();
    client.update(big.set_attribute("/big", "text", vec![b'x'; 60_000]).unwrap()).await.unwrap();
    let before = server.peak_bytes();

    let _idle: Vec<_> = (0..500).map(|number| guest(address, number)).collect();
    let _silent: Vec<_> = (0..500).map(|_| TcpStream::connect(address).unwrap()).collect();

    // The answers would take 6 GB.
    let mut deaf = guest(address, 1000);
    deaf.write_all(&frame(EXPORT)).unwrap();
    assert!(
        std::iter::repeat_with(|| read_frame(&mut deaf)).find(|it| *it != HEARTBEAT).unwrap().len()
            > 60_000
    );
    deaf.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    let _ = deaf.write_all(&frame(EXPORT).repeat(100_000));

    // Each starts on the longest frame, and stops. Together they have sent more than there is room for.
    let started = |(number, sent)| {
        let mut stream = guest(address, number);
        let _ = stream.write_all(&frame(&vec![0; 4 << 20])[..sent]);
        stream
    };
    let sent = [4; 40].into_iter().chain([(4 << 20) - 1; 9]);
    let _stalled: Vec<_> = (1100..).zip(sent).map(started).collect();

    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for number in 0..300 {
        let mut garbage: Vec<u8> = (0..rng.random_range(1..3000)).map(|_| rng.random()).collect();
        let mut stream = if number % 3 == 0 {
            TcpStream::connect(address).unwrap()
        } else {
            guest(address, 2000 + number)
        };
        if number % 3 == 1 {
            // As a message or a call, it gets as far as the decoder.
            garbage = frame(&[&[rng.random_range(4..6), 0], &garbage[..]].concat());
        }
        let _ = stream.write_all(&garbage);
    }

    for client in [client, Client::new(config).unwrap()] {
        let update = Update::new().rebind("/db", at("db:2")).unwrap();
        client
            .update(update.set_attribute("/db", "text", vec![b'x'; 30_000]).unwrap())
            .await
            .unwrap();
        assert_eq!(client.resolve("/db").await.unwrap().addresses(), [at("db:2")]);
    }
    let grown = server.peak_bytes() - before;
    assert!(grown < 96 << 20, "{grown} bytes");
}
