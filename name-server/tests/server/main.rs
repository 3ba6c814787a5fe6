//! One server and its clients, in this process. The tests of `rota name` cover groups.

mod backup;
mod client;
mod config;
mod golden;
mod services;
mod store;

use std::path::Path;
use std::time::{Duration, Instant};

use name_server::{Address, Client, ClientConfig, Server, ServerConfig};
use tempfile::TempDir;

type Outcome = Result<(), Box<dyn std::error::Error>>;

struct Running {
    client: Client,
    server: Server,
    folder: TempDir,
}

fn config(data: &Path) -> ServerConfig {
    let mut config = ServerConfig::default();
    (config.listen, config.data) = ("127.0.0.1:0".parse().unwrap(), data.into());
    config
}

fn client_of(server: &Server) -> Client {
    let mut config = ClientConfig::new([server.local_addr()]);
    config.timeout = Duration::from_secs(30);
    Client::new(config).unwrap()
}

async fn start_with(change: impl FnOnce(&mut ServerConfig)) -> Running {
    let folder = tempfile::tempdir().unwrap();
    let mut config = config(folder.path());
    change(&mut config);
    let server = Server::start(config).await.unwrap();
    Running { client: client_of(&server), server, folder }
}

async fn start() -> Running {
    start_with(|_| {}).await
}

fn at(text: &str) -> Address {
    text.parse().unwrap()
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < Duration::from_mins(1), "it never came true");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
