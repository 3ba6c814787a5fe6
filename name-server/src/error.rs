//! Why a server did not start, or has stopped.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use name_client::{ServerAddress, TlsError, TokenError};

pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why a [`Server`](crate::Server) did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The settings do not fit together.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A port cannot be used.
    #[error("cannot listen on {address}")]
    Listen {
        /// The address to listen on.
        address: ServerAddress,
        /// What the operating system said.
        source: io::Error,
    },
    /// The data directory cannot be used.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The server failed right after it had started.
    #[error(transparent)]
    Stopped(#[from] StopError),
}

/// What is wrong with a [`ServerConfig`](crate::ServerConfig).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The file of settings cannot be read.
    #[error("{}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        source: io::Error,
    },
    /// The file of settings is not valid.
    #[error("{}: line {line}: {reason}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong there.
        reason: String,
    },
    /// The file of TSIG keys is not valid.
    #[cfg(feature = "dns")]
    #[error("{}", path.display())]
    TransferKeys {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        source: gateway_dns::ParseKeysError,
    },
    /// The contexts of the HTTP API do not fit the zone, or each other.
    #[cfg(feature = "consul")]
    #[error("http-services or http-keys")]
    HttpContexts(#[source] gateway_consul::Error),
    /// The certificates cannot be used.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// Clients would refuse the server, since its certificate is for another host.
    #[error("the certificate is not valid for the host of this server, {0}")]
    WrongCertificate(ServerAddress),
    /// The key for tokens cannot be used.
    #[error(transparent)]
    TokenKey(#[from] TokenError),
    /// A setting breaks this rule.
    #[error("{0}")]
    Setting(&'static str),
    /// An index has a key that no attribute can have.
    #[error("cannot index {0:?}: the key of an attribute has 1 to 255 bytes")]
    Index(String),
    /// See [`ServerConfig::insecure`](crate::ServerConfig::insecure).
    #[error("listening on {0}, beyond loopback, needs TLS and tokens, or an explicit waiver")]
    Exposed(SocketAddr),
    /// The group does not list the server's own address.
    #[error("the group does not list this server, {0}")]
    NotInGroup(ServerAddress),
}

/// Why a [`Server`](crate::Server) has stopped. All that it had acknowledged is on disk.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum StopError {
    /// The store has failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A part of the server has failed, which is a fault in the program.
    #[error("the server has failed")]
    Internal(#[source] Arc<dyn std::error::Error + Send + Sync>),
}

impl StopError {
    pub(crate) fn internal(cause: impl Into<Cause>) -> Self {
        Self::Internal(cause.into().into())
    }
}

/// Why a data directory cannot be used.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "`path` is the directory, or the file in it")]
pub enum StoreError {
    /// Another server has it open.
    #[error("{} is in use by another server", path.display())]
    InUse { path: PathBuf },
    /// A file is missing, or fails its checks.
    #[error("{} is damaged, so replace this member or import a backup into a new directory", path.display())]
    Damaged { path: PathBuf, source: Arc<dyn std::error::Error + Send + Sync> },
    /// A later release has written it.
    #[error("{} has format version {found}, and this release reads version {supported}; use a newer one", path.display())]
    NewerFormat { path: PathBuf, found: u64, supported: u64 },
    /// There is no room to write.
    #[error("cannot write {}: the disk is full, or a quota is reached; free some space and start again", path.display())]
    Full { path: PathBuf },
    /// It was made with other settings.
    #[error("{} is the data of {found}, and not of {expected}", path.display())]
    Mismatch { path: PathBuf, found: String, expected: String },
    /// Any other failure of the file system.
    #[error("cannot use {}", path.display())]
    Io { path: PathBuf, source: Arc<io::Error> },
}
