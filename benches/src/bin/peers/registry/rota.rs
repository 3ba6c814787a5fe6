//! Name servers with their default settings, on a runtime like that of `rota name serve`.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use name_server::naming_core::service::Caching;
use name_server::{Client, ClientConfig, Server, ServerAddress, ServerConfig, Update};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use crate::case::Failure;
use crate::registry::{self, Read, Registry, address, name};
use crate::server::free_addresses;
use crate::workers::{Process, Role, Setup, Workers, report_ready};

const SERVER: Role = ("name-server", serve);
pub(crate) const ROLES: &[Role] = &[SERVER];

pub(crate) struct Rota {
    workers: Workers,
    data: TempDir,
}

impl Rota {
    fn spawn(size: usize, data: &TempDir) -> Result<Workers, Failure> {
        let mut workers = Workers::spawn(SERVER, size)?;
        workers.set_up(&data.path().to_string_lossy())?;
        Ok(workers)
    }

    fn client(&self) -> Result<Client, Failure> {
        let mut config = ClientConfig::new(parse_all(&self.workers.addresses)?);
        (config.caching, config.timeout) = (Caching::None, Duration::from_secs(30));
        Client::new(config).map_err(Failure::other)
    }
}

impl Registry for Rota {
    type Client = Client;

    fn start(size: usize) -> Result<Self, Failure> {
        let data = tempfile::tempdir()?;
        Ok(Self { workers: Self::spawn(size, &data)?, data })
    }

    async fn client_sets(&self) -> Result<Vec<Vec<Client>>, Failure> {
        let (client, context) = (self.client()?, Update::new().create_context_all("/svc"));
        client.update(context.map_err(Failure::other)?).await.map_err(Failure::other)?;
        Ok(vec![vec![client]])
    }

    async fn fail_over(&mut self, number: usize) -> Result<(), Failure> {
        let mut client = self.client()?;
        let is_primary = |status: &name_server::Status| status.role == name_server::Role::Primary;
        let primary =
            client.status().await.iter().position(|(_, it)| it.as_ref().is_ok_and(is_primary));
        drop(
            self.workers
                .members
                .remove(primary.ok_or_else(|| Failure::other("there is no leader"))?),
        );
        registry::Client::bind(&mut client, number..number + 1).await
    }

    async fn restart(&mut self) -> Result<Client, Failure> {
        self.workers.members.clear();
        self.workers = Self::spawn(1, &self.data)?;
        self.client()
    }

    fn process(&self) -> &Process {
        &self.workers.members[0].process
    }
}

impl registry::Client for Client {
    async fn bind(&mut self, numbers: Range<usize>) -> Result<(), Failure> {
        let mut update = Update::new();
        for number in numbers {
            let address = address(number).parse().map_err(Failure::other)?;
            update = update.bind(name(number), address).map_err(Failure::other)?;
        }
        self.update(update).await.map(drop).map_err(Failure::other)
    }

    async fn holds(&mut self, number: usize, read: Read) -> Result<bool, Failure> {
        let client = if read == Read::Stale { self.stale() } else { self.clone() };
        let record = client.resolve(name(number)).await.map_err(Failure::other)?;
        Ok(matches!(record.addresses(), [only] if only.as_str() == address(number)))
    }
}

fn serve(number: usize) -> Result<(), Failure> {
    serve_with(ServerConfig::default(), number)
}

/// Runs one member of a group. With an HTTP port, it prints that port's address before it is ready.
#[tokio::main]
pub(crate) async fn serve_with(mut config: ServerConfig, number: usize) -> Result<(), Failure> {
    config.listen = free_addresses(1)?[0].into();
    let Setup { setting, addresses } = Setup::get(&config.listen.to_string())?;
    (config.data, config.group) =
        (Path::new(&setting).join(number.to_string()), parse_all(&addresses)?);
    let server = Server::start(config).await.map_err(Failure::other)?;
    server.http_addr().inspect(|address| println!("{address}"));
    Ok(spawn_blocking(report_ready).await.map_err(Failure::other)?.map(drop)?)
}

fn parse_all(addresses: &str) -> Result<Vec<ServerAddress>, Failure> {
    addresses.split(',').map(|it| it.parse().map_err(Failure::other)).collect()
}
