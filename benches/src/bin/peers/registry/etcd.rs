//! etcd as a registry: a put for a bind, and a serializable or linearizable get for a resolve.

use std::ops::Range;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::case::Failure;
use crate::etcd::{Client, Etcd, messages};
use crate::registry::{self, Read, Registry, address, name};
use crate::server::Server;
use crate::workers::Process;

impl Registry for Etcd {
    type Client = Client;

    fn start(size: usize) -> Result<Self, Failure> {
        Self::start(size)
    }

    /// All to the leader, or spread over the members.
    async fn client_sets(&self) -> Result<Vec<Vec<Client>>, Failure> {
        let (_, leader) = Client::of_leader(&Server::urls(&self.members)).await?;
        Ok(vec![vec![leader], each(&self.members).await?])
    }

    /// A put that was passed to the dead leader is not retried, so a new one starts every 20 ms.
    async fn fail_over(&mut self, number: usize) -> Result<(), Failure> {
        let (leader, _) = Client::of_leader(&Server::urls(&self.members)).await?;
        drop(self.members.remove(leader));
        let mut puts = JoinSet::new();
        for mut client in each(&self.members).await?.into_iter().cycle().take(1500) {
            puts.spawn_local(async move {
                registry::Client::bind(&mut client, number..number + 1).await
            });
            if let Ok(Some(Ok(Ok(())))) = timeout(Duration::from_millis(20), puts.join_next()).await
            {
                return Ok(());
            }
        }
        Err(Failure::other("etcd took no write after losing its leader"))
    }

    async fn restart(&mut self) -> Result<Client, Failure> {
        self.members.clear();
        self.run()?;
        Client::of(&self.members[0].url).await
    }

    fn process(&self) -> &Process {
        &self.members[0].process
    }
}

impl registry::Client for Client {
    async fn bind(&mut self, numbers: Range<usize>) -> Result<(), Failure> {
        let put = |number| Put { key: name(number), value: address(number) };
        if numbers.len() == 1 {
            return self.call("/etcdserverpb.KV/Put", put(numbers.start)).await;
        }
        let success = numbers.map(|number| Operation { put: Some(put(number)) }).collect();
        self.call("/etcdserverpb.KV/Txn", Transaction { success }).await
    }

    async fn holds(&mut self, number: usize, read: Read) -> Result<bool, Failure> {
        let get = Get { key: name(number), serializable: read == Read::Stale };
        let Found { pair } = self.call("/etcdserverpb.KV/Range", get).await?;
        Ok(pair.is_some_and(|pair| pair.value == address(number)))
    }
}

async fn each(members: &[Server]) -> Result<Vec<Client>, Failure> {
    let mut clients = Vec::new();
    for member in members {
        clients.push(Client::of(&member.url).await?);
    }
    Ok(clients)
}

messages! {
    Put { key: String = [string, tag = 1], value: String = [string, tag = 2] }
    Transaction { success: Vec<Operation> = [message, repeated, tag = 2] }
    Operation { put: Option<Put> = [message, tag = 2] }
    Get { key: String = [string, tag = 1], serializable: bool = [bool, tag = 7] }
    Found { pair: Option<Pair> = [message, tag = 2] }
    Pair { value: String = [string, tag = 5] }
}
