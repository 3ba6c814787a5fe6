//! Servers that answer with the wrong kind of reply, or not at all.

use name_client::wire::{Call, Endpoint, Envelope, NameProtocol, Refusal, Reply};
use name_client::{Client, ClientConfig, Error, ServerAddress, Update};
use protocol_net::endpoint::BoxFuture;
use protocol_net::endpoint::{Handler, Options, Peer};
use protocol_net::{ConnectionError, DialFailure};
use serde_json::{from_value, json, to_value};
use std::io::ErrorKind;
use std::sync::Arc;
use tokio::net::{TcpListener, TcpSocket};

/// Gives every request and every call an answer of the wrong kind.
struct Confused(Endpoint);

impl Handler<NameProtocol> for Confused {
    fn on_message<'a>(&'a self, from: &'a Peer, envelope: Envelope) -> BoxFuture<'a, ()> {
        let id = &to_value(&envelope.message).unwrap()["Ask"]["id"];
        let outcome = json!({"result": {"Ok": {"synonyms": []}}, "path": []});
        let done = json!({"Done": {"outcome": outcome, "lifetime": {"secs": 0, "nanos": 0}, "is_out_of_touch": false}});
        let message = from_value(json!({"Reply": [id, done]})).unwrap();
        self.0.send(from, &Envelope { message, ..envelope });
        Box::pin(async {})
    }

    fn on_call(self: Arc<Self>, _: Peer, _: Call) -> BoxFuture<'static, Result<Reply, Refusal>> {
        Box::pin(async { Ok(Reply::Revocations(Vec::new())) })
    }
}

#[tokio::test]
async fn a_change_that_gets_the_wrong_kind_of_reply_has_an_unknown_outcome() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = ServerAddress::from(listener.local_addr().unwrap());
    let server = Arc::new(Confused(Endpoint::new(Options::new(Peer::server(address.clone())))));
    server.0.serve(Arc::<Confused>::downgrade(&server), Some(listener));

    let mut config = ClientConfig::new([address.clone()]);
    config.timeout = std::time::Duration::from_secs(2);
    let client = Client::new(config).unwrap();
    assert_eq!(client.unbind("/a").await, Err(Error::OutcomeUnknown));
    assert_eq!(
        client.import("/", Update::new().unbind("/a").unwrap()).await,
        Err(Error::OutcomeUnknown)
    );
    // It finds no primary, and so sends nothing.
    assert_eq!(client.add_member(address).await, Err(Error::Unavailable(Vec::new())));
    assert_eq!(client.entry("/a").await, Err(Error::Unavailable(Vec::new())));
}

#[tokio::test]
async fn a_server_that_cannot_be_reached_is_reported_with_the_error_of_the_connection() {
    // Bound and not listening, so the port stays ours and refuses connections.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let client = Client::new(ClientConfig::new([closed.local_addr().unwrap()])).unwrap();

    let Some((_, Err(Error::Unavailable(causes)))) = client.status().await.pop() else { panic!() };
    let error = &*causes[0].1.downcast_ref::<DialFailure>().unwrap().error;
    assert!(matches!(error, ConnectionError::Io(it) if it.kind() == ErrorKind::ConnectionRefused));
}
