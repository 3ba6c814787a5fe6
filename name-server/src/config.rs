//! The settings of a server.

mod file;
mod network;

use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use naming_core::Name;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

pub use self::file::ConfigFile;
pub use self::network::Network;
use crate::error::ConfigError;
use name_client::{DEFAULT_SERVER, PublicKey, ServerAddress, Tls};
use name_model::CASE;
use name_model::reserved::revocations;

const MAX_MEMBERS: usize = 16;

/// The settings of a [`Server`](crate::Server). Start from the default, and set fields.
///
/// In a [TOML file](Self::load) the keys have hyphens for underscores, and durations are written
/// `"500ms"` or `"2h"`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct ServerConfig {
    /// Where to accept connections; [`DEFAULT_SERVER`] by default.
    pub listen: ServerAddress,
    /// The address by which others know this server, if `listen` does not tell.
    pub advertise: Option<ServerAddress>,
    /// The data directory; `rota-names` by default.
    pub data: PathBuf,
    /// The members of the group, this one included. Without any, it is alone. In a group with a
    /// primary, this counts only until the server has become a member.
    pub group: Vec<ServerAddress>,
    /// How the group replicates; with a primary by default.
    pub mode: Mode,
    /// The top of the zone that the group holds; the root by default.
    pub zone: Name,
    /// The servers that get the names outside the zone.
    pub parent_servers: Vec<ServerAddress>,
    /// The server's certificate, from [`Tls::load_host`] for the host by which others know it. In a
    /// file, this is a folder of [`make_certificates`](crate::make_certificates).
    #[serde(skip)]
    pub tls: Option<Tls>,
    /// With a key, every request needs a token that was issued under it. In a file, this is the path
    /// of a `token.pub`.
    #[serde(skip)]
    pub token_key: Option<PublicKey>,
    /// Lets the server go beyond loopback without TLS, or without tokens.
    pub insecure: bool,
    /// Where to serve Prometheus metrics, over plain HTTP and to anyone.
    pub metrics: Option<ServerAddress>,
    /// Where to answer DNS, over UDP and TCP and to anyone. It needs the feature `dns`.
    pub dns: Option<ServerAddress>,
    /// The addresses that may transfer DNS zones; none by default.
    pub dns_transfer: Vec<IpAddr>,
    /// A file of TSIG keys, with one of which a zone transfer must be signed. With it, and with no
    /// `dns_transfer`, any address may ask.
    pub dns_transfer_keys: Option<PathBuf>,
    /// The secondary DNS servers that are told of each change.
    pub dns_notify: Vec<ServerAddress>,
    /// Where to answer LDAP, to anyone. It needs the feature `ldap`.
    pub ldap: Option<ServerAddress>,
    /// Where to serve Consul's HTTP API. It needs the feature `consul`.
    pub http: Option<ServerAddress>,
    /// The context of that API's services; `services` in the zone by default.
    pub http_services: Option<Name>,
    /// The context of that API's keys; `kv` in the zone by default.
    pub http_keys: Option<Name>,
    /// The networks that HTTP and TCP checks may dial; none by default. The primary runs the checks, so
    /// give all members the same list.
    pub http_check_networks: Vec<Network>,
    /// The attributes to index for searches.
    pub indexes: Vec<String>,
    /// For how many updates a watch can be behind; 10,000 by default. The log is compacted down to
    /// that many updates whenever it has twice as many.
    pub history: usize,
    /// How often the leader (the primary) sends a heartbeat; 100 ms by default. After 9 to 12
    /// missed ones, the followers elect another. Give all members the same value.
    #[serde(with = "humantime_serde")]
    pub heartbeat: Duration,
    /// For how long a member that is cut off still answers stale reads; 60 s by default.
    #[serde(with = "humantime_serde")]
    pub max_staleness: Duration,
    /// The longest that anyone may cache an answer; 30 s by default. For "not found" it is at most 5 s.
    #[serde(with = "humantime_serde")]
    pub cache_lifetime: Duration,
    /// Past this many connections, the longest idle is closed; 10,000 by default.
    pub max_connections: usize,
    /// The most bytes of imports under way, in their binary form; 256 MiB by default, and at most a
    /// sixth of the memory that the process may use.
    pub max_import: usize,
    /// The most bytes of memory that the names may take. By default it is a sixth of what the process
    /// may use, and in a symmetric group a fortieth. In a group with a primary, the lowest limit of
    /// any member holds.
    pub max_zone: Option<usize>,
}

/// How a group replicates its zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// Raft: an elected leader, called the primary, takes the updates while a majority is up.
    Primary,
    /// Every member takes updates, also when it is cut off. Each field of an entry is merged by itself.
    Symmetric,
}

impl ServerConfig {
    /// Reads a TOML file, and the certificate and the key that it names. Relative paths in it start
    /// from its folder.
    ///
    /// # Errors
    ///
    /// As for [`ConfigFile::read`] and [`ConfigFile::into_config`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        ConfigFile::read(path)?.into_config()
    }

    /// Returns the server's own address.
    pub(crate) fn check(&self, listening: SocketAddr) -> Result<ServerAddress, ConfigError> {
        let require = |holds, rule| if holds { Ok(()) } else { Err(ConfigError::Setting(rule)) };
        let heartbeats = Duration::from_millis(10)..=Duration::from_mins(1);
        require(heartbeats.contains(&self.heartbeat), "heartbeat must be from 10 ms to 1 minute")?;
        require(
            self.max_staleness >= 10 * self.heartbeat,
            "max-staleness must be at least ten heartbeats",
        )?;
        require(self.history > 0, "history must not be zero")?;
        require(self.max_zone != Some(0), "max-zone must not be zero")?;
        require(self.max_connections > 0, "max-connections must not be zero")?;
        require(self.zone.is_absolute(), "zone must be a full name, such as /eu")?;
        require(
            revocations(&self.zone).and_then(|list| list.child(&"0".repeat(32))).is_ok(),
            "zone is so long or deep that it has no room for revocations",
        )?;
        require(self.group.len() <= MAX_MEMBERS, "a group has at most 16 members")?;
        require(self.members().len() == self.group.len(), "the group lists an address twice")?;
        require(
            self.mode != Mode::Symmetric || !self.group.is_empty(),
            "symmetric mode needs a group",
        )?;
        require(
            cfg!(feature = "dns") || self.dns.is_none(),
            "dns needs a build with that feature",
        )?;
        require(
            cfg!(feature = "ldap") || self.ldap.is_none(),
            "ldap needs a build with that feature",
        )?;
        require(self.dns.is_some() || self.dns_transfer.is_empty(), "dns-transfer needs dns")?;
        require(
            self.dns.is_some() || self.dns_transfer_keys.is_none() && self.dns_notify.is_empty(),
            "dns-transfer-keys and dns-notify need dns",
        )?;
        require(
            cfg!(feature = "consul") || self.http.is_none(),
            "http needs a build with the feature consul",
        )?;

        self.check_exposure(listening)?;
        let address = self.own_address(listening);
        if !self.group.is_empty() && !self.group.contains(&address) {
            return Err(ConfigError::NotInGroup(address));
        }
        if let Some(tls) = &self.tls {
            Self::check_has_host(&address, listening)?;
            if !tls.is_valid_for(address.host()) {
                return Err(ConfigError::WrongCertificate(address));
            }
        }
        Ok(address)
    }

    /// Checks a port through which names can be changed.
    pub(crate) fn check_exposure(&self, listening: SocketAddr) -> Result<(), ConfigError> {
        let is_exposed = !listening.ip().to_canonical().is_loopback() && !self.insecure;
        if is_exposed && (self.tls.is_none() || self.token_key.is_none()) {
            return Err(ConfigError::Exposed(listening));
        }
        Ok(())
    }

    /// The attributes to index, with those that the Consul gateway looks up. Any member may come to lead,
    /// and so to keep that gateway's timers.
    pub(crate) fn all_indexes(&self) -> impl Iterator<Item = &str> {
        let own = self.indexes.iter().map(String::as_str);
        #[cfg(feature = "consul")]
        let own = own.chain(gateway_consul::INDEXES);
        own
    }

    /// A certificate is for a host, which a server on every interface cannot guess.
    fn check_has_host(address: &ServerAddress, listening: SocketAddr) -> Result<(), ConfigError> {
        if listening.ip().is_unspecified() && *address == listening.into() {
            return Err(ConfigError::Setting(
                "to find its certificate, a server on every interface needs advertise",
            ));
        }
        Ok(())
    }

    /// The limits on the zone and on the imports under way, for a process that may use `memory`.
    pub(crate) fn size_limits(&self, memory: usize) -> (usize, usize) {
        // During large jobs, a member may hold the names as they are, as they will be, and as an
        // export sees them, and also an upload and its log. A symmetric one keeps stamps for each
        // name, and copies all of an update.
        let share = memory / if self.mode == Mode::Primary { 6 } else { 40 };
        (self.max_zone.unwrap_or(share), self.max_import.min(share))
    }

    pub(crate) fn members(&self) -> BTreeSet<ServerAddress> {
        self.group.iter().cloned().collect()
    }

    pub(crate) fn holds(&self, zone: &Name) -> bool {
        self.zone.sort_key(CASE) == zone.sort_key(CASE)
    }

    fn own_address(&self, listening: SocketAddr) -> ServerAddress {
        match self.advertise.as_ref().or(ServerAddress::find_by_port(&self.group, listening)) {
            Some(known) => known.clone(),
            None if self.listen.port() == 0 => listening.into(),
            None => self.listen.clone(),
        }
    }
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            listen: DEFAULT_SERVER.into(),
            advertise: None,
            data: "rota-names".into(),
            group: Vec::new(),
            mode: Mode::Primary,
            zone: Name::root(),
            parent_servers: Vec::new(),
            tls: None,
            token_key: None,
            insecure: false,
            metrics: None,
            dns: None,
            dns_transfer: Vec::new(),
            dns_transfer_keys: None,
            dns_notify: Vec::new(),
            ldap: None,
            http: None,
            http_services: None,
            http_keys: None,
            http_check_networks: Vec::new(),
            indexes: Vec::new(),
            history: 10_000,
            heartbeat: Duration::from_millis(100),
            max_staleness: Duration::from_mins(1),
            cache_lifetime: Duration::from_secs(30),
            max_connections: 10_000,
            max_import: 256 << 20,
            max_zone: None,
        }
    }
}

impl FromStr for Mode {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        Self::deserialize(text.into_deserializer()).map_err(|_: serde::de::value::Error| {
            ConfigError::Setting("mode must be primary or symmetric")
        })
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Primary => "primary",
            Self::Symmetric => "symmetric",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beyond_loopback_it_takes_both_tls_and_tokens_or_a_waiver() {
        let folder = tempfile::tempdir().unwrap();
        crate::make_certificates(folder.path(), ["127.0.0.1"]).unwrap();
        let is_exposed = |listening: &str, [tls, tokens, insecure]: [bool; 3]| {
            let tls = tls.then(|| Tls::load_host(folder.path(), "127.0.0.1").unwrap());
            let token_key = tokens.then(|| crate::SigningKey::generate().public());
            let config = ServerConfig { tls, token_key, insecure, ..ServerConfig::default() };
            matches!(config.check(listening.parse().unwrap()), Err(ConfigError::Exposed(_)))
        };
        for open in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            let settings = [
                [false; 3],
                [true, false, false],
                [false, true, false],
                [true, true, false],
                [false, false, true],
            ];
            assert_eq!(settings.map(|it| is_exposed(open, it)), [true, true, true, false, false]);
        }
        assert!(!is_exposed("127.0.0.1:1", [false; 3]) && !is_exposed("[::1]:1", [false; 3]));
    }
}
