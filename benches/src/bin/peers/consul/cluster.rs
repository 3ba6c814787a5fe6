//! Three servers of either kind, each with its data on disk.

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use name_server::ServerConfig;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;
use tempfile::TempDir;

use super::connection::Connection;
use crate::case::Failure;
use crate::registry::serve_with;
use crate::server::{Program, Server, free_addresses};
use crate::workers::{Process, Role, Workers};

const SIZE: usize = 3;
const CONSUL: Program = ("consul", "consul of conda-forge");
const SERVER: Role = ("consul-gateway", serve);
pub(crate) const ROLES: &[Role] = &[SERVER];

#[derive(Clone, Copy)]
pub(super) enum Side {
    Rota,
    Consul,
}

pub(super) struct Cluster {
    pub(super) side: Side,
    servers: Vec<(Process, SocketAddr)>,
    _data: TempDir,
}

impl Cluster {
    /// Returns once every server takes writes.
    pub(super) async fn start(side: Side) -> Result<Self, Failure> {
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).map_err(Failure::other)?;
        setrlimit(Resource::RLIMIT_NOFILE, most, most).map_err(Failure::other)?;
        let data = tempfile::tempdir()?;
        let servers = match side {
            Side::Rota => start_rota(&data),
            Side::Consul => start_consul(&data),
        };
        let cluster = Self { side, servers: servers?, _data: data };
        for connection in cluster.connect(SIZE).await? {
            let mut tries = 0..100;
            while let Err(failure) = connection.put("kv/ready", String::new()).await {
                tries.next().ok_or(failure)?;
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        Ok(cluster)
    }

    pub(super) async fn connect(&self, count: usize) -> Result<Vec<Rc<Connection>>, Failure> {
        let mut connections = Vec::new();
        for (_, address) in self.servers.iter().cycle().take(count) {
            connections.push(Connection::open(*address).await?.into());
        }
        Ok(connections)
    }

    /// The mean of the servers.
    pub(super) fn resident_bytes(&self) -> Result<f64, Failure> {
        let each = self.servers.iter().map(|(process, _)| process.resident_bytes());
        Ok(each.sum::<Result<f64, _>>()? / SIZE as f64)
    }
}

fn start_rota(data: &TempDir) -> Result<Vec<(Process, SocketAddr)>, Failure> {
    let workers = Workers::spawn(SERVER, SIZE)?;
    let setup = format!("{}\n{}", data.path().display(), workers.addresses);
    workers.members.iter().try_for_each(|worker| worker.send(&setup))?;
    let mut servers = Vec::new();
    for mut worker in workers.members {
        let address = worker.line()?.parse().map_err(Failure::other)?;
        worker.line()?;
        servers.push((worker.process, address));
    }
    Ok(servers)
}

/// With the timing that Consul's manual recommends for production, and room for the connections.
fn start_consul(data: &TempDir) -> Result<Vec<(Process, SocketAddr)>, Failure> {
    let addresses = free_addresses(3 * SIZE)?;
    let (each, _) = addresses.as_chunks::<3>();
    let gossip: Vec<_> = each.iter().map(|[.., gossip]| gossip.to_string()).collect();
    let start = |(number, [http, raft, own_gossip]): (usize, &[SocketAddr; 3])| {
        let settings = json!({
            "server": true, "bootstrap_expect": SIZE, "node_name": format!("server-{number}"),
            "data_dir": data.path().join(number.to_string()), "bind_addr": "127.0.0.1",
            "retry_join": gossip, "retry_interval": "200ms", "disable_update_check": true,
            "ports": {
                "http": http.port(), "server": raft.port(), "serf_lan": own_gossip.port(),
                "serf_wan": -1, "dns": -1,
            },
            "performance": {"raft_multiplier": 1}, "limits": {"http_max_conns_per_client": 10_000},
        });
        let file = data.path().join(format!("{number}.json"));
        std::fs::write(&file, settings.to_string())?;
        let server = Server::start(
            CONSUL,
            &["agent", "-config-file", &file.to_string_lossy()],
            "http",
            *http,
        )?;
        Ok((server.process, *http))
    };
    each.iter().enumerate().map(start).collect()
}

fn serve(number: usize) -> Result<(), Failure> {
    let mut config = ServerConfig::default();
    config.http = Some(SocketAddr::from(([127, 0, 0, 1], 0)).into());
    serve_with(config, number)
}
