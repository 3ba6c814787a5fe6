//! One client's connection: TLS, HTTP, and the checks that come before a request is read.

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use gateway_consul::{Error, MAX_BODY_BYTES, Request, check_host, check_origin, token_in_query};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{
    ALLOW, AUTHORIZATION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HeaderValue,
    X_CONTENT_TYPE_OPTIONS,
};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use name_client::Token;
use naming_core::service::Credential;
use protocol_net::Activity;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::SemaphorePermit;
use tokio::time::{sleep, timeout};

use super::{Failure, Gateway, admit};
use crate::listeners::TLS_HANDSHAKE;

/// For a handshake, and for a body to arrive.
const TIMEOUT: Duration = Duration::from_secs(30);

/// For a client to take a response, and to send the head of its next request.
const MAX_IDLE: Duration = Duration::from_mins(2);
const MAX_HEAD_BYTES: usize = 32 << 10;

/// So much of a body that is too large is read, or the client might never see the refusal.
const MAX_DISCARDED_BYTES: usize = 16 << 20;

/// A smaller body needs no share of the budget.
const SMALL_BODY_BYTES: usize = 16 << 10;

/// These choose another set of keys and services.
const SCOPE_HEADERS: [&str; 2] = ["X-Consul-Namespace", "X-Consul-Partition"];

pub(super) type Response = hyper::Response<Full<Bytes>>;

struct Client {
    host: IpAddr,
    /// Whether it reached loopback without TLS, as a web page could.
    is_plain_on_loopback: bool,
    lacks_tls: bool,
    activity: Activity,
}

impl Gateway {
    pub(super) async fn run(
        self: Arc<Self>,
        socket: TcpStream,
        peer: SocketAddr,
        activity: Activity,
    ) -> io::Result<()> {
        let (config, mut first) = (&self.member.setup.config, [0]);
        timeout(MAX_IDLE, socket.peek(&mut first)).await??;
        let tls = config.tls.as_ref().filter(|_| first == [TLS_HANDSHAKE]);
        let (host, own) = (peer.ip().to_canonical(), socket.local_addr()?.ip().to_canonical());
        let client = Client {
            host,
            is_plain_on_loopback: tls.is_none() && own.is_loopback(),
            lacks_tls: tls.is_none() && !own.is_loopback() && !config.insecure,
            activity,
        };
        match tls {
            Some(tls) => {
                let stream =
                    timeout(TIMEOUT, Box::pin(tls.accept_without_client_auth(socket))).await??;
                Box::pin(self.converse(&client, stream)).await;
            }
            None => self.converse(&client, socket).await,
        }
        Ok(())
    }

    async fn converse(&self, client: &Client, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(|request| {
            Box::pin(async move {
                client.activity.set_busy();
                let mut response =
                    self.respond(client, request).await.unwrap_or_else(|it| refusal(&it));
                client.activity.set_idle();
                // A page that loads a value as a script or a frame gets nothing from it.
                response
                    .headers_mut()
                    .insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
                Ok::<_, Infallible>(response)
            })
        });
        let mut http = http1::Builder::new();
        // Some clients look headers up in Consul's spelling.
        http.title_case_headers(true).max_buf_size(MAX_HEAD_BYTES);
        let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
        while client.activity.idle_for() < MAX_IDLE {
            tokio::select! {
                _ = &mut connection => return,
                () = sleep(MAX_IDLE / 8) => {}
            }
        }
    }

    async fn respond(
        &self,
        client: &Client,
        request: hyper::Request<Incoming>,
    ) -> Result<Response, Failure> {
        let (head, body) = request.into_parts();
        if client.lacks_tls {
            return Err(Failure::NeedsTls);
        }
        check_origin(&head.headers)?;
        if client.is_plain_on_loopback {
            check_host(&head.headers, &self.own_names)?;
        }
        if let Some(name) = SCOPE_HEADERS
            .into_iter()
            .find(|it| head.headers.get(*it).is_some_and(|it| !it.is_empty()))
        {
            return Err(Error::NotServed(format!("the header {name}")).into());
        }
        let credential = self.authenticate(&head).await?;
        let (body, _share) = if head.method == Method::PUT {
            self.read_body(body).await?
        } else {
            (Bytes::new(), None)
        };
        let target = head.uri.path_and_query().map_or("/", |it| it.as_str());
        match Request::parse(head.method.as_str(), target, &body)? {
            Request::About(about) => self.describe(about).await,
            Request::Read(read) => self.read(Arc::new(read), &credential).await,
            Request::Write(write) => {
                let raw = (head.method.as_str(), target, body);
                Ok(json(self.write(write, raw, credential, client.host).await?.into()))
            }
        }
    }

    /// Whoever answers checks the token again, on a copy that is known to have every revocation.
    async fn authenticate(&self, head: &Parts) -> Result<Credential, Failure> {
        if self.member.setup.tokens.is_none() {
            return Ok(Credential::default());
        }
        let header = |name: &str| head.headers.get(name)?.to_str().ok().filter(|it| !it.is_empty());
        let bearer = header(AUTHORIZATION.as_str()).and_then(|it| it.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let text = header("x-consul-token").or(bearer.map(|(_, token)| token)).map(String::from);
        let text = text.or_else(|| token_in_query(head.uri.query()?));
        let credential =
            text.and_then(|it| Token::decode(&it).ok()).ok_or(Failure::Unauthenticated)?;
        admit(&self.member, &*self.member.host.lock().await, &credential).map(|_| credential)
    }

    async fn read_body(
        &self,
        body: Incoming,
    ) -> Result<(Bytes, Option<SemaphorePermit<'_>>), Failure> {
        let size = body.size_hint().exact().map_or(MAX_BODY_BYTES, |it| it as usize);
        if size > MAX_BODY_BYTES {
            let mut rest = Limited::new(body, MAX_DISCARDED_BYTES);
            let discard = async {
                while size <= MAX_DISCARDED_BYTES && matches!(rest.frame().await, Some(Ok(_))) {}
            };
            let _ = timeout(Duration::from_secs(1), discard).await;
            return Err(Error::TooLarge.into());
        }
        let mut share = None;
        if size > SMALL_BODY_BYTES {
            let taken = timeout(TIMEOUT, self.bodies.acquire_many(size as u32)).await;
            share = Some(taken.ok().and_then(Result::ok).ok_or(Failure::Busy)?);
        }
        // Frames are copied at once, since each would keep a whole buffer of the connection.
        let (mut body, mut bytes) = (Limited::new(body, MAX_BODY_BYTES), Vec::new());
        let read = async {
            while let Some(frame) = body.frame().await.transpose()? {
                bytes.extend_from_slice(frame.data_ref().map_or(&[], |it| it));
            }
            Ok::<_, crate::error::Cause>(())
        };
        match timeout(TIMEOUT, read).await {
            Ok(Ok(())) => Ok((bytes.into(), share)),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(Error::TooLarge.into()),
            _ => Err(Failure::BrokenBody),
        }
    }
}

pub(super) fn json(body: Bytes) -> Response {
    let is_empty = body.is_empty();
    let mut response = Response::new(Full::new(body));
    if !is_empty {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    response
}

/// The text may be a user's, so no browser is to run it.
pub(super) fn plain_text(status: StatusCode, body: Bytes) -> Response {
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    response
}

fn refusal(failure: &Failure) -> Response {
    let mut response = plain_text(failure.status(), failure.to_string().into());
    if let Failure::Refused(Error::Method(allowed)) = failure {
        response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
    }
    response
}
