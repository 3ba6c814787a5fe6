//! One HTTP connection to the API.

use std::net::SocketAddr;

use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use crate::case::Failure;

pub(super) struct Connection(Mutex<SendRequest<String>>);

impl Connection {
    pub(super) async fn open(server: SocketAddr) -> Result<Self, Failure> {
        let socket = TcpStream::connect(server).await?;
        socket.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(socket)).await.map_err(Failure::other)?;
        tokio::spawn(connection);
        Ok(Self(Mutex::new(sender)))
    }

    /// The index and the body.
    pub(super) async fn get(&self, path: &str) -> Result<(u64, Bytes), Failure> {
        self.send(Method::GET, path, String::new()).await
    }

    pub(super) async fn put(&self, path: &str, body: String) -> Result<Bytes, Failure> {
        Ok(self.send(Method::PUT, path, body).await?.1)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: String,
    ) -> Result<(u64, Bytes), Failure> {
        let request = Request::builder().method(method).uri(format!("/v1/{path}"));
        let request = request.header("host", "127.0.0.1").body(body).map_err(Failure::other)?;
        let mut sender = self.0.lock().await;
        sender.ready().await.map_err(Failure::other)?;
        let (head, body) = sender.send_request(request).await.map_err(Failure::other)?.into_parts();
        let body = body.collect().await.map_err(Failure::other)?.to_bytes();
        if !head.status.is_success() {
            return Err(Failure::WrongAnswer(format!(
                "{path}: {}, {}",
                head.status,
                body.escape_ascii()
            )));
        }
        let index =
            head.headers.get("x-consul-index").and_then(|it| it.to_str().ok()?.parse().ok());
        Ok((index.unwrap_or(0), body))
    }
}
