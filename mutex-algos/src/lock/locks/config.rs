//! The settings of a node of a lease quorum.

use std::path::PathBuf;
use std::time::Duration;

use protocol_net::ServerAddress;

use super::{JoinError, Voters};
use crate::Error;
use crate::lease_quorum;

/// The version of the messages. A node with another is refused.
const PROTOCOL: &str = "rota-locks/5";

/// How long a shutdown waits to deliver releases. After that, the leases must expire.
const LINGER: Duration = Duration::from_millis(250);

/// The settings of [`Locks`](super::Locks). They are checked when it starts.
#[derive(Debug, Clone)]
#[must_use]
pub struct Config {
    pub(super) voters: Voters,
    lease: Option<Duration>,
    max_lease: Option<Duration>,
    label: Option<String>,
    is_new: bool,
    drift: Option<u32>,
    pub(super) give_up_after: Duration,
    pub(super) data: Option<PathBuf>,
    #[cfg(feature = "tls")]
    tls: Option<protocol_net::Tls>,
    is_insecure: bool,
    busy_poll: Option<Duration>,
}

impl Config {
    /// The defaults, for the group that these voters lead to.
    pub fn new(voters: Voters) -> Self {
        Self {
            voters,
            lease: None,
            max_lease: None,
            label: None,
            is_new: false,
            drift: None,
            give_up_after: Duration::from_secs(30),
            data: None,
            #[cfg(feature = "tls")]
            tls: None,
            is_insecure: false,
            busy_poll: None,
        }
    }

    /// How long this node's locks stay held if it dies. The voters refuse a lease above their maximum.
    /// By default it is the shorter of theirs and this node's [`max_lease`](Self::max_lease).
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: Some(lease), ..self }
    }

    /// See [`lease_quorum::Config::max_lease`].
    pub fn max_lease(self, max_lease: Duration) -> Self {
        Self { max_lease: Some(max_lease), ..self }
    }

    /// The name under which others see this node hold or await a lock, of up to 128 bytes; `HOST:PID` by
    /// default.
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Declares that no group has ever run at these addresses, as in a test, so that its first voters need
    /// not wait for a lease. A voter that finds its group on its disk or running already is not affected.
    pub fn new_group(self) -> Self {
        Self { is_new: true, ..self }
    }

    /// See [`lease_quorum::Config::drift_ppm`].
    pub fn drift_ppm(self, millionths: u32) -> Self {
        Self { drift: Some(millionths), ..self }
    }

    /// How long [`lock`](super::Locks::lock) goes on without answers from a majority; 30 s by
    /// default, and at least one lease. [`set_voters`](super::Locks::set_voters) goes on as long without progress.
    pub fn give_up_after(self, give_up_after: Duration) -> Self {
        Self { give_up_after, ..self }
    }

    /// A directory of this voter's own, which is made if need be. It keeps the voter's group and its tokens,
    /// and after a [shutdown](super::Locks::shutdown) its votes.
    pub fn data(self, directory: impl Into<PathBuf>) -> Self {
        Self { data: Some(directory.into()), ..self }
    }

    /// Encrypts and authenticates every connection. All nodes must agree on this.
    #[cfg(feature = "tls")]
    pub fn tls(self, tls: protocol_net::Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Lets a voter listen beyond loopback without TLS. Whoever reaches it can then take any lock, and
    /// vote as another.
    pub fn insecure(self) -> Self {
        Self { is_insecure: true, ..self }
    }

    /// See [`protocol_net::Config::busy_poll`].
    pub fn busy_poll(self, busy_poll: Duration) -> Self {
        Self { busy_poll: Some(busy_poll), ..self }
    }

    pub(super) fn settings(&self) -> Result<lease_quorum::Config, Error> {
        let label = self.label.clone().unwrap_or_else(default_label);
        let mut settings = lease_quorum::Config::listing(self.voters.contacts()).label(&label)?;
        if let Some(lease) = self.lease {
            settings = settings.lease(lease)?;
        }
        if let Some(max_lease) = self.max_lease {
            settings = settings.max_lease(max_lease)?;
        }
        if self.is_new {
            settings = settings.new_group();
        }
        self.drift.into_iter().try_fold(settings, lease_quorum::Config::drift_ppm)
    }

    /// Checks that the node at `me` can vote with these settings.
    pub(super) fn check_voter(&self, me: &ServerAddress) -> Result<(), JoinError> {
        lease_quorum::Config::check_voters(self.voters.addresses().len())?;
        if !self.voters.addresses().contains(me) {
            return Err(JoinError::NotAVoter { me: me.clone(), voters: self.voters.clone() });
        }
        #[cfg(feature = "tls")]
        if self.tls.as_ref().is_some_and(|tls| !tls.is_valid_for(me.host())) {
            return Err(JoinError::Certificate(me.clone()));
        }
        Ok(())
    }

    /// The lease that this node asks for, unless the voters allow only less.
    pub(super) fn longest_lease(&self) -> Duration {
        self.lease.or(self.max_lease).unwrap_or(lease_quorum::Config::DEFAULT_MAX_LEASE)
    }

    pub(super) fn into_network(self, network: protocol_net::Config) -> protocol_net::Config {
        let mut network = network.group_name(PROTOCOL).linger(LINGER);
        if self.is_insecure {
            network = network.insecure();
        }
        if let Some(busy_poll) = self.busy_poll {
            network = network.busy_poll(busy_poll);
        }
        #[cfg(feature = "tls")]
        if let Some(tls) = self.tls {
            network = network.tls(tls);
        }
        network
    }
}

fn default_label() -> String {
    let host = gethostname::gethostname();
    let host = host.to_string_lossy();
    let host: String = host.chars().filter(char::is_ascii_graphic).take(100).collect();
    format!("{host}:{}", std::process::id())
}
