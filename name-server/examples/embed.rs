//! Runs a name server within a program, and shows that its names outlast a restart.

use std::error::Error;

use name_server::{Client, ClientConfig, Server, ServerConfig};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let data = tempfile::tempdir()?;
    let mut config = ServerConfig::default();
    config.listen = "127.0.0.1:0".parse()?;
    config.data = data.path().into();
    // To replicate, set `config.group` to the addresses of three such programs.

    let server = Server::start(config.clone()).await?;
    let client = Client::new(ClientConfig::new([server.local_addr()]))?;
    client.bind("/db", "10.0.0.5:5432".parse()?).await?;
    server.shutdown().await?;

    let server = Server::start(config).await?;
    let client = Client::new(ClientConfig::new([server.local_addr()]))?;
    println!("after a restart, /db is at {}", client.resolve("/db").await?.addresses()[0]);
    Ok(server.shutdown().await?)
}
