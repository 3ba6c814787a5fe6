#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod about;
mod browser;
mod contexts;
mod edit;
mod error;
mod keys;
mod read;
mod request;
mod services;
mod sessions;
mod timers;
mod view;
mod write;

pub use about::{About, Members};
pub use browser::{check_host, check_origin};
pub use contexts::Contexts;
pub use error::Error;
pub use name_model;
pub use read::{Answer, Consistency, Read};
pub use request::{MAX_BODY_BYTES, Request, token_in_query};
pub use services::probe::{HttpProbe, Networks, Probe, Verdict};
pub use timers::{Due, Renewal, Timers};
pub use view::{Access, Replication, View};
pub use write::{Origin, Plan, Write};

/// The attributes to [index](naming_core::Directory::add_index). Without the indexes the answers are
/// the same, but a heartbeat or the end of a session scans the directory.
pub const INDEXES: [&str; 3] = [services::ID, services::CHECK_IDS, keys::SESSION];

/// A group is one datacenter, with one node.
const DATACENTER: &str = "dc1";
const NODE: &str = "rota";

/// The check by which Consul reports that a node is up.
const NODE_CHECK: &str = "serfHealth";

type Directory = naming_core::Directory<name_model::Address>;

fn json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("every type here is plain data, with text for keys")
}
