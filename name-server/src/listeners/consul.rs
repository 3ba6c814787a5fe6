//! Consul's HTTP API.
//!
//! A member answers a read from its own copy, once that has all that the leader had when the read
//! arrived. It relays a write to the leader, which plans it, and which also keeps the timers.

mod connection;
mod failure;
mod leader;
mod probe;
mod reads;
mod relay;
mod timers;
mod waiters;
mod writes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use gateway_consul::{Access, Contexts, Replication};
use naming_core::Name;
use naming_core::service::Credential;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::failure::Failure;
pub(super) use self::leader::Leader;
use self::relay::Relay;
use self::waiters::Waiters;
use crate::config::ServerConfig;
use crate::consensus::{Group, HostState, Member};
use crate::error::{ConfigError, StartError};
use crate::tasks::Tasks;

/// For how long a request waits for a leader. That outlasts a failover.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_millis(10);

/// The bytes of request bodies, and of large responses, that a server holds at a time.
const BODY_BUDGET: usize = 32 << 20;
const RESPONSE_BUDGET: usize = 128 << 20;

pub(super) struct Port {
    listener: TcpListener,
    address: SocketAddr,
    contexts: Contexts,
}

struct Gateway {
    member: Arc<Member>,
    leader: Arc<Leader>,
    contexts: Arc<Contexts>,
    /// The host names that a request on loopback may have.
    own_names: Vec<String>,
    relay: Relay,
    waiters: Waiters,
    bodies: Semaphore,
    responses: Arc<Semaphore>,
}

impl Port {
    pub(super) async fn bind(config: &ServerConfig) -> Result<Option<Self>, StartError> {
        let is_set =
            config.http.is_some() || config.http_services.is_some() || config.http_keys.is_some();
        let contexts = is_set.then(|| contexts(config)).transpose()?;
        let Some((address, contexts)) = config.http.as_ref().zip(contexts) else { return Ok(None) };
        let (listener, address) = super::bind(address).await?;
        config.check_exposure(address)?;
        Ok(Some(Self { listener, address, contexts }))
    }
}

/// A member without the port still keeps the timers while it leads.
pub(super) fn serve(
    port: Option<Port>,
    leader: &Arc<Leader>,
    tasks: &mut Tasks,
) -> Option<SocketAddr> {
    tasks.spawn(Arc::clone(leader).keep_timers());
    let (Port { listener, address, contexts }, member) = (port?, &leader.member);
    let config = &member.setup.config;
    let own = [config.http.as_ref(), member.setup.me.address()].into_iter().flatten();
    let gateway = Arc::new(Gateway {
        member: Arc::clone(member),
        leader: Arc::clone(leader),
        contexts: Arc::new(contexts),
        own_names: own.map(|it| it.host().into()).collect(),
        relay: Relay::start(member, tasks),
        waiters: Waiters::default(),
        bodies: Semaphore::new(BODY_BUDGET),
        responses: Arc::new(Semaphore::new(RESPONSE_BUDGET)),
    });
    tasks.spawn(Arc::clone(&gateway).wake_waiters());
    // The other half is for the group, the native port and the checks.
    let limit = config.max_connections.min(protocol_net::open_file_limit() / 2);
    let serve = move |socket, peer, activity| Arc::clone(&gateway).run(socket, peer, activity);
    tasks.spawn(async move { protocol_net::accept(listener, limit, serve).await });
    Some(address)
}

fn contexts(config: &ServerConfig) -> Result<Contexts, ConfigError> {
    Contexts::new(&config.zone, config.http_services.as_ref(), config.http_keys.as_ref())
        .map_err(ConfigError::HttpContexts)
}

/// The rights of a token, and the names that would revoke it.
fn admit(
    member: &Member,
    node: &HostState,
    credential: &Credential,
) -> Result<(Access, Vec<Name>), Failure> {
    let (grant, revoked_by) = member.admit(node, credential)?;
    Ok((Access { subtree: grant.subtree().clone(), rights: grant.rights() }, revoked_by))
}

fn replication(member: &Member) -> Replication {
    match member.group {
        Group::Raft(_) => Replication::Leader,
        Group::Symmetric(_) => {
            let (me, group) = (member.setup.me.address(), &member.setup.config.group);
            Replication::Symmetric {
                member: group.iter().filter(|&it| Some(it) < me).count() as u8,
            }
        }
    }
}
