#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod client;
mod error;
pub mod jsonl;
mod status;
mod token;
pub mod wire;

use std::time::Duration;

pub use client::{
    Backup, Client, ClientConfig, Difference, Leftovers, Listing, LostWrite, Mirror, Offer,
    Registration, Trace, Watch, WatchEvent, delegation,
};
pub use error::{Cause, Error, MembershipError};
#[cfg(feature = "dns")]
pub use gateway_dns as dns;
#[cfg(feature = "ldap")]
pub use gateway_ldap as ldap;
pub use name_model::reserved::HOLDER;
pub use name_model::{
    Address, Commit, Gateway, IfExists, Import, ParseAddressError, Publication, Record, Skipped,
    Update,
};
pub use naming_core;
pub use protocol_net::{ServerAddress, Tls, TlsError, TlsFiles};
pub use status::{Role, Status};
pub use token::{Grant, Token, TokenError, TokenId};
#[cfg(feature = "tokens")]
pub use token::{PublicKey, SigningKey};

/// Where a server listens, and where a client looks for one, unless they are told otherwise.
pub const DEFAULT_SERVER: std::net::SocketAddr =
    std::net::SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 7353);

/// The end of the year 9999, beyond which RFC 3339 cannot write a time.
const MAX_RFC3339_TIME: Duration = Duration::from_secs(253_402_300_799);
