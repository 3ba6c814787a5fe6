//! A cluster of etcd with its default settings, and a gRPC client of it.
//!
//! The messages have only the fields in use, under their numbers in etcd's v3 API.

use std::net::SocketAddr;

use prost::Message;
use tempfile::TempDir;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;

use crate::case::Failure;
use crate::server::{Server, free_addresses};

pub(crate) struct Etcd {
    pub(crate) members: Vec<Server>,
    /// Two for each member: its address for clients, and its address for the other members.
    addresses: Vec<SocketAddr>,
    data: TempDir,
}

/// Clones share a connection.
#[derive(Clone)]
pub(crate) struct Client(Grpc<Channel>);

impl Etcd {
    pub(crate) fn start(size: usize) -> Result<Self, Failure> {
        let (data, addresses) = (tempfile::tempdir()?, free_addresses(2 * size)?);
        let mut etcd = Self { members: Vec::new(), addresses, data };
        etcd.run()?;
        Ok(etcd)
    }

    /// Starts every member, on the data that it has.
    pub(crate) fn run(&mut self) -> Result<(), Failure> {
        let members = || self.addresses.chunks(2).enumerate();
        let cluster: Vec<_> =
            members().map(|(name, it)| format!("{name}=http://{}", it[1])).collect();
        let start = |(name, addresses): (usize, &[SocketAddr])| {
            let (client, peer) = (addresses[0], addresses[1]);
            let arguments = [
                format!("--name={name}"),
                format!("--data-dir={}/{name}", self.data.path().display()),
                format!("--listen-client-urls=http://{client}"),
                format!("--advertise-client-urls=http://{client}"),
                format!("--listen-peer-urls=http://{peer}"),
                format!("--initial-advertise-peer-urls=http://{peer}"),
                format!("--initial-cluster={}", cluster.join(",")),
            ];
            Server::start(
                ("etcd", "etcd-server"),
                &arguments.each_ref().map(String::as_str),
                "http",
                client,
            )
        };
        self.members = members().map(start).collect::<Result<_, _>>()?;
        Ok(())
    }
}

impl Client {
    pub(crate) async fn of(url: &str) -> Result<Self, Failure> {
        let endpoint = Endpoint::from_shared(url.to_owned()).map_err(Failure::other)?;
        Ok(Self(Grpc::new(endpoint.connect().await.map_err(Failure::other)?)))
    }

    /// Connects to the leader. Also returns the leader's index in `urls`.
    pub(crate) async fn of_leader(urls: &str) -> Result<(usize, Self), Failure> {
        for (place, url) in urls.split(',').enumerate().cycle().take(300) {
            let mut client = Self::of(url).await?;
            let Status { header, leader } =
                client.call("/etcdserverpb.Maintenance/Status", ()).await?;
            if header.is_some_and(|header| header.member == leader) {
                return Ok((place, client));
            }
        }
        Err(Failure::other("etcd has no leader"))
    }

    pub(crate) async fn call<Q: Message + 'static, A: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        request: Q,
    ) -> Result<A, Failure> {
        self.0.ready().await.map_err(Failure::other)?;
        let (request, path) = (tonic::Request::new(request), PathAndQuery::from_static(method));
        let answer = self.0.unary(request, path, ProstCodec::default()).await;
        Ok(answer.map_err(Failure::other)?.into_inner())
    }

    /// Calls a method that gives many answers.
    pub(crate) async fn stream<Q: Message + 'static, A: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        request: Q,
    ) -> Result<tonic::Streaming<A>, Failure> {
        self.0.ready().await.map_err(Failure::other)?;
        let (request, path) = (tonic::Request::new(request), PathAndQuery::from_static(method));
        let answers = self.0.server_streaming(request, path, ProstCodec::default()).await;
        Ok(answers.map_err(Failure::other)?.into_inner())
    }

    pub(crate) async fn grant_lease(&mut self, seconds: i64) -> Result<i64, Failure> {
        let Lease { id } =
            self.call("/etcdserverpb.Lease/LeaseGrant", LeaseGrant { seconds }).await?;
        Ok(id)
    }
}

/// Declares a protobuf message: `name: Type = [prost's attributes]`.
macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = [$($attribute:tt)+]),+ })+) => {$(
        #[derive(prost::Message)]
        struct $name { $(#[prost($($attribute)+)] $field: $type),+ }
    )+};
}
pub(crate) use messages;

messages! {
    Status { header: Option<Header> = [message, tag = 1], leader: u64 = [uint64, tag = 4] }
    LeaseGrant { seconds: i64 = [int64, tag = 1] }
    Lease { id: i64 = [int64, tag = 2] }
    Header { member: u64 = [uint64, tag = 2] }
}
