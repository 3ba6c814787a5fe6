//! The async client. It runs the sans-IO name agent of `naming-core` over the network.

mod admin;
mod config;
mod conflicts;
mod export;
mod import;
mod listing;
mod mirror;
mod pending;
mod plan;
mod publish;
mod registration;
mod revoke;
mod split_brain;
mod watch;

use std::fmt;
use std::sync::{Arc, Weak};

use naming_core::service::{self, Answer, CacheHit, Command, Credential, Node, Outcome, Request};
use naming_core::{Binding, Delegate, Filter, Name, Page, Revision, Search, ToName};
use protocol_core::Input;
use protocol_net::endpoint::BoxFuture;
use protocol_net::endpoint::{Handler, Options, Peer};
use tokio::runtime::Handle;

pub use self::config::ClientConfig;
pub use self::conflicts::LostWrite;
pub use self::export::Backup;
pub use self::listing::Listing;
pub use self::mirror::Mirror;
use self::pending::Pending;
pub use self::plan::{Difference, Leftovers};
pub use self::registration::{Offer, Registration};
use self::split_brain::SplitBrainGuard;
pub use self::watch::{Watch, WatchEvent};
use crate::wire::{Call, Endpoint, Envelope, Host, NameProtocol, Refusal, Reply, Router};
use crate::{Address, Error, Record, ServerAddress, Update};

/// A client of the name service. It finds the servers that hold a name, fails over between them,
/// and caches what it resolves. Clones share the connections and the caches.
///
/// A read that is not answered from the cache shows every update that was acknowledged before it. In
/// a symmetric group no member knows them all, so there it shows what one member has.
///
/// Every request fails with [`Error::Unavailable`] or [`Error::OutcomeUnknown`] once
/// [`ClientConfig::timeout`] has passed with no progress, and with [`Error::Refused`] where a
/// [`View`](naming_core::View) or a [`Directory`](naming_core::Directory) would.
#[derive(Clone)]
pub struct Client {
    agent: Arc<Agent>,
    consistency: Consistency,
}

/// How up to date a read must be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Consistency {
    /// The leader answers once a majority has confirmed it, and no cache is used.
    Fresh,
    /// The leader answers under its read lease, unless this client's cache does.
    Current,
    /// Any member or cache may answer, and an export does not wait for the peers of a symmetric
    /// member.
    Stale,
}

/// How a name was resolved.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// The result that [`Client::resolve`] would return.
    pub result: Result<Record, Error>,
    /// The servers that answered the request or passed it on, in order.
    pub path: Vec<ServerAddress>,
    /// The kind of cache that was hit, in the client or in a server on the path.
    pub hit: Option<CacheHit>,
}

/// The state that the clones of a [`Client`] share.
struct Agent {
    host: Host<Pending>,
    endpoint: Endpoint,
    runtime: Handle,
    config: ClientConfig,
    credential: Credential,
    split_brain: SplitBrainGuard,
    me: Weak<Self>,
}

/// The binding that delegates a context to `servers`. Bind it with [`Update::bind_to`].
pub fn delegation(servers: impl IntoIterator<Item = ServerAddress>) -> Binding<Address> {
    let delegate = |server: ServerAddress| {
        Delegate::new(Peer::server(server.clone()).id().0, server.to_string())
    };
    Binding::Delegation(servers.into_iter().map(delegate).collect())
}

#[expect(clippy::missing_errors_doc, reason = "the type says it once for all methods")]
impl Client {
    /// A client that connects when it is first used.
    ///
    /// # Errors
    ///
    /// If `config` has no server, or one of its durations is zero.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with I/O and time enabled.
    pub fn new(config: ClientConfig) -> Result<Self, Error> {
        let me = protocol_net::guest_id().map_err(Error::start)?;
        let peers: Vec<_> = config.servers.iter().cloned().map(Peer::server).collect();
        let node = Node::agent(me, config.to_service_config(&peers)).map_err(Error::start)?;

        let mut options = Options::new(Peer::guest(me).expect("it is a guest's id"));
        options.insecure = config.insecure || config.token.is_none();
        options.tls.clone_from(&config.tls);
        let endpoint = Endpoint::new(options);
        let router = Router::new(Pending::default(), me, 0, endpoint.clone(), &peers);
        let host = Host::start(me, node, router).map_err(Error::start)?;
        let agent = Arc::new_cyclic(|me| Agent {
            host,
            endpoint,
            runtime: Handle::current(),
            credential: config.token.as_ref().map(|it| it.credential().clone()).unwrap_or_default(),
            config,
            split_brain: SplitBrainGuard::default(),
            me: Weak::clone(me),
        });
        agent.endpoint.serve(Arc::<Agent>::downgrade(&agent), None);
        Ok(Self { agent, consistency: Consistency::Current })
    }

    /// A clone whose reads bypass every cache, and rely on no clock: the leader (the primary) first
    /// makes a round trip to a majority. A symmetric group refuses them.
    #[must_use]
    pub fn fresh(&self) -> Self {
        Self { consistency: Consistency::Fresh, ..self.clone() }
    }

    /// A clone whose reads any member answers, so they may miss updates, and go on without a
    /// majority. A member that is in touch with its leader is preferred. In a symmetric group, its
    /// exports do not wait for the member's peers.
    #[must_use]
    pub fn stale(&self) -> Self {
        Self { consistency: Consistency::Stale, ..self.clone() }
    }

    /// Resolves `name` to an entry that has addresses. No other read is cached.
    pub async fn resolve(&self, name: impl ToName) -> Result<Record, Error> {
        self.record(Request::Resolve(absolute(name)?)).await
    }

    /// Like [`resolve`](Self::resolve), after `bad` was found not to work. Each cache on the path
    /// evicts that address.
    pub async fn resolve_again(&self, name: impl ToName, bad: Address) -> Result<Record, Error> {
        self.record(Request::BadAddress(absolute(name)?, bad)).await
    }

    /// Resolves `name`, and reports the servers that the request went through, even if it failed.
    pub async fn trace(&self, name: impl ToName) -> Result<Trace, Error> {
        let Outcome { result, path, hit, .. } = self.ask(Request::Resolve(absolute(name)?)).await?;
        let result = result.map_err(|error| self.with_causes(error)).and_then(record);
        let node = self.agent.host.lock().await;
        let path = path.into_iter().filter_map(|id| node.effect_handler.address(id).cloned());
        Ok(Trace { result, path: path.collect(), hit })
    }

    /// The entry that `name` leads to, with addresses or without.
    pub async fn lookup(&self, name: impl ToName) -> Result<Record, Error> {
        self.record(Request::Lookup(absolute(name)?)).await
    }

    /// The entry bound at `name`, even if it is an alias.
    pub async fn entry(&self, name: impl ToName) -> Result<Record, Error> {
        self.record(Request::Entry(absolute(name)?)).await
    }

    /// The entries directly in a context.
    pub async fn list(&self, context: impl ToName) -> Result<Listing, Error> {
        self.all_pages(absolute(context)?, Search::children()).await
    }

    /// The entries at and below `base` that match, in all zones.
    pub async fn search(&self, base: impl ToName, filter: Filter) -> Result<Listing, Error> {
        self.all_pages(absolute(base)?, Search::new(filter)).await
    }

    /// One page of a search. A page can be empty and still not be the last.
    pub async fn search_page(
        &self,
        base: impl ToName,
        search: Search,
    ) -> Result<Page<Record>, Error> {
        Ok(self.search_page_with_revision(base, search).await?.0)
    }

    /// Like [`search_page`](Self::search_page), with the revision of the zone that has answered.
    pub async fn search_page_with_revision(
        &self,
        base: impl ToName,
        search: Search,
    ) -> Result<(Page<Record>, Revision), Error> {
        let Outcome { result, revision, .. } =
            self.ask(Request::Search(absolute(base)?, search)).await?;
        match (result.map_err(|error| self.with_causes(error))?, revision) {
            (Answer::Page(page), Some(revision)) => Ok((page, revision)),
            _ => Err(unexpected_reply()),
        }
    }

    /// Applies an update within one zone. Retries are idempotent, so it is applied only once. When
    /// this succeeds, the update is on the disks of a majority, or of one server in a symmetric
    /// group.
    ///
    /// If the update delegates a zone, this zone's revocations are first copied to that one.
    pub async fn update(&self, update: Update) -> Result<Revision, Error> {
        let delegations = revoke::delegations(&update)?;
        if delegations.is_empty() {
            return self.apply(update).await;
        }
        Box::pin(self.copy_revocations_down(&delegations)).await?;
        let revision = self.apply(update).await?;
        // A token may have been revoked meanwhile.
        Box::pin(self.copy_revocations_down(&delegations))
            .await
            .map_err(|_| Error::OutcomeUnknown)?;
        Ok(revision)
    }

    /// Like [`update`](Self::update), and creates the contexts above `name` if one is missing. It
    /// tries without creating them first, since a token for the name alone has no right to create
    /// them.
    pub async fn update_with_parents(
        &self,
        name: impl ToName,
        update: Update,
    ) -> Result<Revision, Error> {
        let parent = absolute(name)?.parent();
        match (self.update(update.clone()).await, parent) {
            (Err(error), Some(parent)) if error.is_not_found() => {
                self.update(Update::new().create_context_all(parent)?.followed_by(update)).await
            }
            (outcome, _) => outcome,
        }
    }

    /// Binds a free name, in a context that exists.
    pub async fn bind(&self, name: impl ToName, address: Address) -> Result<Revision, Error> {
        self.update(Update::new().bind(name, address)?).await
    }

    /// Removes an entry that has no children.
    pub async fn unbind(&self, name: impl ToName) -> Result<Revision, Error> {
        self.update(Update::new().unbind(name)?).await
    }

    async fn apply(&self, update: Update) -> Result<Revision, Error> {
        match self.answer(update.into()).await? {
            Answer::Updated(revision) => Ok(revision),
            _ => Err(Error::OutcomeUnknown),
        }
    }

    async fn all_pages(&self, base: Name, search: Search) -> Result<Listing, Error> {
        let (mut entries, mut lowest, mut next) = (Vec::new(), None::<Revision>, Some(search));
        while let Some(search) = next {
            let (page, revision) = self.search_page_with_revision(&base, search.clone()).await?;
            // A stale page may come from a member that is further behind than the last one was.
            if lowest.is_none_or(|it| it.branch == revision.branch && revision.number < it.number) {
                lowest = Some(revision);
            }
            entries.extend(page.entries);
            next = page.next.map(|cursor| search.resume(cursor));
        }
        Ok(Listing { entries, revision: lowest.unwrap_or_default() })
    }

    async fn record(&self, request: Request<Address>) -> Result<Record, Error> {
        record(self.answer(request).await?)
    }

    async fn answer(&self, request: Request<Address>) -> Result<Answer<Address>, Error> {
        self.ask(request).await?.result.map_err(|error| self.with_causes(error))
    }

    async fn ask(&self, request: Request<Address>) -> Result<Outcome<Address>, Error> {
        let outcome = {
            let mut node = self.agent.host.lock().await;
            let (id, outcome) = node.effect_handler.handler.add_request();
            let command = Command::ask(id, request).with_credential(self.agent.credential.clone());
            let command = match self.consistency {
                Consistency::Fresh => command.fresh(),
                Consistency::Current => command.current(),
                Consistency::Stale => command,
            };
            node.feed(Input::Command(command))
                .inspect_err(|_| node.effect_handler.handler.forget(id))?;
            outcome
        };
        outcome.await.map_err(|_| Error::OutcomeUnknown)
    }

    /// Converts `error`. If no server was available, adds why each could not be reached or trusted.
    fn with_causes(&self, error: service::Error) -> Error {
        if error != service::Error::Unavailable {
            return error.into();
        }
        let failures = self.agent.endpoint.dial_failures().into_iter();
        let failures = failures.map(|(server, failure)| (server, crate::Cause::new(failure)));
        Error::Unavailable(failures.chain(self.agent.split_brain.rejected_servers()).collect())
    }
}

impl Handler<NameProtocol> for Agent {
    fn on_message<'a>(&'a self, from: &'a Peer, envelope: Envelope) -> BoxFuture<'a, ()> {
        Box::pin(async {
            if let Some(agent) = self.me.upgrade() {
                Client { agent, consistency: Consistency::Current }.receive(from, envelope).await;
            }
        })
    }

    fn on_lost<'a>(&'a self, server: &'a Peer) -> BoxFuture<'a, ()> {
        Box::pin(async { self.host.lock().await.feed_or_log(Input::PeerLost(server.id())) })
    }

    fn on_call(self: Arc<Self>, _: Peer, _: Call) -> BoxFuture<'static, Result<Reply, Refusal>> {
        Box::pin(async { Err(Refusal::UnknownCaller) })
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.endpoint.close();
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("servers", &self.agent.config.servers)
            .finish_non_exhaustive()
    }
}

fn absolute(name: impl ToName) -> Result<Name, Error> {
    Ok(Name::root().join(name)?)
}

fn record(answer: Answer<Address>) -> Result<Record, Error> {
    match answer {
        Answer::Record(record) => Ok(record),
        _ => Err(unexpected_reply()),
    }
}

/// The error for a reply of the wrong kind to a request that changes nothing.
fn unexpected_reply() -> Error {
    Error::Unavailable(Vec::new())
}
