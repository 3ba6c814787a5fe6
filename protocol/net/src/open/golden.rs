//! An endpoint's frames as the first release sends them.

use protocol_core::NodeId;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::frame::{self, Caller, Header};
use super::{Options, Peer, greeting};
use crate::golden::lines;

const FRAMES: &str = include_str!("golden/frames.txt");
const GUEST: NodeId = NodeId(1 << 63 | 7);

/// It is only named, and never dialled.
const SERVER: &str = "127.0.0.1:1";

fn released(label: &str) -> Vec<u8> {
    lines(FRAMES).into_iter().find(|(it, _)| *it == label).unwrap().1
}

fn callers() -> [(&'static str, Peer); 2] {
    let server = Peer::server(SERVER.parse().unwrap());
    [("hello-of-a-server", server), ("hello-of-a-guest", Peer::guest(GUEST).unwrap())]
}

async fn rest(mut socket: TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    socket.read_to_end(&mut bytes).await.unwrap();
    bytes
}

#[test]
fn every_frame_of_an_endpoint_stays_as_it_is() {
    let hello = |from| Header::Hello { protocol: "golden/1".into(), from };
    let frames = [
        ("hello-of-a-server", hello(Caller::Server(SERVER.parse().unwrap())), None),
        ("hello-of-a-guest", hello(Caller::Guest(GUEST)), None),
        ("welcome", Header::Welcome, None),
        ("refusal", Header::Refusal("it speaks golden/2".into()), None),
        ("pulse", Header::Pulse, None),
        ("message", Header::Message, Some("news")),
        ("call", Header::Call(300), Some("question")),
        ("reply", Header::Reply(300), Some("answer")),
    ];
    let encode = |header: &Header, body: Option<&str>| {
        body.map_or_else(|| frame::bare(header), |body| frame::encode(header, &body).unwrap())
    };
    assert_eq!(lines(FRAMES).len(), frames.len());
    for (label, header, body) in frames {
        let bytes = released(label);
        assert_eq!(encode(&header, body), bytes, "{label}");
        let (header, rest) = postcard::take_from_bytes(&bytes[4..]).unwrap();
        let body = body.map(|_| frame::decode::<String>(rest).unwrap());
        assert_eq!(encode(&header, body.as_deref()), bytes, "{label}");
    }
}

#[tokio::test]
async fn a_released_hello_gets_the_released_answer() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let options = Options::new(Peer::server(address.into()));
    for (hello, caller) in callers() {
        for (protocol, answer, peer) in
            [("golden/1", "welcome", Some(caller)), ("golden/2", "refusal", None)]
        {
            let mut far = TcpStream::connect(address).await.unwrap();
            far.write_all(&released(hello)).await.unwrap();
            let (near, _) = listener.accept().await.unwrap();
            let met = greeting::answer(near, protocol, &options).await.ok().map(|(_, peer)| peer);
            assert_eq!((met, rest(far).await), (peer, released(answer)));
        }
    }
}

#[tokio::test]
async fn a_dialler_says_the_released_hello_and_takes_the_released_welcome() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().into();
    for (hello, caller) in callers() {
        let options = Options::new(caller);
        let dial = async { greeting::dial(&address, "golden/1", &options).await.is_ok() };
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
    assert_eq!(Peer::server(SERVER.parse().unwrap()).id(), NodeId(0x30c1_8abe_7c6a_3768));
}
