//! An endpoint's frames as the first release sends them.

use std::future::poll_fn;

use protocol_core::NodeId;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::wire::{self, Dialer, Frame};
use super::{Options, Peer, encode};
use crate::ServerAddress;
use crate::transport::frame::{self, golden};

const FRAMES: &str = include_str!("golden/frames.txt");
const GUEST: NodeId = NodeId(1 << 63 | 7);

/// This server is only named, and never dialed.
fn server() -> ServerAddress {
    "127.0.0.1:1".parse().unwrap()
}

fn released(label: &str) -> Vec<u8> {
    golden(FRAMES).into_iter().find(|(it, _)| *it == label).unwrap().1
}

fn dialers() -> [(&'static str, Peer); 2] {
    let server = Peer::server(server());
    [("hello-of-a-server", server), ("hello-of-a-guest", Peer::guest(GUEST).unwrap())]
}

async fn rest(mut socket: TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    socket.read_to_end(&mut bytes).await.unwrap();
    bytes
}

#[test]
fn every_frame_of_an_endpoint_stays_as_it_is() {
    let hello = |from| Frame::Hello { protocol: "golden/1".into(), from };
    let frames = [
        ("hello-of-a-server", hello(Dialer::Server(server())), None),
        ("hello-of-a-guest", hello(Dialer::Guest(GUEST)), None),
        ("welcome", Frame::Welcome, None),
        ("refusal", Frame::Refusal("it speaks golden/2".into()), None),
        ("pulse", Frame::Heartbeat, None),
        ("message", Frame::Message, Some("news")),
        ("call", Frame::Call(300), Some("question")),
        ("reply", Frame::Reply(300), Some("answer")),
    ];
    let encode = |header: &Frame, body: Option<&str>| {
        body.map_or_else(|| encode(header, &()), |body| encode(header, &body)).unwrap()
    };
    assert_eq!(golden(FRAMES).len(), frames.len());
    for (label, header, body) in frames {
        let bytes = released(label);
        assert_eq!(encode(&header, body), bytes, "{label}");
        let (header, rest) = frame::decode(&bytes[4..]).unwrap();
        let body = body.map(|_| frame::decode_body::<String>(rest).unwrap());
        assert_eq!(encode(&header, body.as_deref()), bytes, "{label}");
    }
}

#[tokio::test]
async fn a_released_hello_gets_the_released_answer() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let options = Options::new(Peer::server(address));
    for (hello, dialer) in dialers() {
        for (protocol, answer, peer) in
            [("golden/1", "welcome", Some(dialer)), ("golden/2", "refusal", None)]
        {
            let mut far = TcpStream::connect(address).await.unwrap();
            far.write_all(&released(hello)).await.unwrap();
            let (near, _) = listener.accept().await.unwrap();
            let mut met = None;
            if let Ok((mut connection, peer)) = wire::accept(near.into(), protocol, &options).await
            {
                poll_fn(|cx| connection.poll_flush(cx)).await.unwrap();
                met = Some(peer);
            }
            assert_eq!((met, rest(far).await), (peer, released(answer)));
        }
    }
}

#[tokio::test]
async fn a_dialer_says_the_released_hello_and_takes_the_released_welcome() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().into();
    for (hello, dialer) in dialers() {
        let options = Options::new(dialer);
        let dial = async { wire::dial(&address, "golden/1", &options).await.is_ok() };
        let answer = async {
            let (mut far, _) = listener.accept().await.unwrap();
            far.write_all(&released("welcome")).await.unwrap();
            rest(far).await
        };
        assert_eq!(tokio::join!(dial, answer), (true, released(hello)));
    }
}

/// Ids are stored in delegations and stamps. This one is from Python's `hashlib`.
#[test]
fn the_id_of_a_server_stays_as_it_is() {
    assert_eq!(Peer::server(server()).id(), NodeId(0x30c1_8abe_7c6a_3768));
}
