//! The protocol between clients and servers, for those who write a server, a proxy or a test double.
//!
//! Look-ups, updates and watches travel as messages of [`naming_core::service`], in an
//! [`Envelope`]. A request to one particular server is a [`Call`]. These types change with the
//! protocol's version.

mod router;

use bytes::Bytes;
use naming_core::service::{self, Credential};
use naming_core::{Cursor, Name, Page, Revision};
use protocol_core::NodeId;
use protocol_net::endpoint::Wire;
use serde::{Deserialize, Serialize};

pub use self::router::{EventHandler, Host, HostState, Router, deliver};
use crate::{Address, Error, MembershipError, Record, ServerAddress, Status, TokenId};

/// The connections of one client or server.
pub type Endpoint = protocol_net::endpoint::Endpoint<NameProtocol>;

/// The name service's protocol, as a [`Wire`].
#[derive(Debug)]
pub struct NameProtocol;

impl Wire for NameProtocol {
    const NAME: &str = "rota-names/4";
    type Message = Envelope;
    type Call = Call;
    type Reply = Result<Reply, Refusal>;
}

/// A message of the name service, with what its receiver needs to route it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope {
    /// The message of the name service's state machine.
    pub message: service::Message<Address>,
    /// The addresses of the servers that the message names.
    pub servers: Vec<(NodeId, String)>,
    /// The id of the sender's data directory. If that changes, the sender may now be in another
    /// group. The id is 0 from a client, and from a symmetric member that has yet to hear from all
    /// the others.
    pub data_id: u64,
}

/// A request to one particular server.
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    /// From a client, with its token.
    Client(Credential, ClientCall),
    /// From another member of a Raft group. The server defines what the bytes hold.
    Member(Bytes),
    /// From a server of a delegated zone. Asks for the revocations, unless their digest is still
    /// this one.
    RevocationsIfChanged([u8; 32]),
    /// From the Consul gateway of another member, to the leader. The server defines what the bytes hold.
    Gateway(Bytes),
}

/// What a client asks of one particular server.
#[derive(Debug, Serialize, Deserialize)]
pub enum ClientCall {
    /// Asks for [`Reply::Status`].
    Status,
    /// Asks for [`Reply::Delegations`].
    Delegations,
    /// Asks for [`Reply::Export`].
    Export {
        /// The context to export.
        context: Name,
        /// The revision of the previous page, and where that ended.
        resume: Option<(Revision, Cursor)>,
    },
    /// Sends some parts of an import.
    Import(Upload),
    /// Adds a member to the server's group.
    AddMember(ServerAddress),
    /// Removes a member from the server's group.
    RemoveMember(ServerAddress),
    /// Asks for [`Reply::Revocations`].
    Revocations,
}

/// Consecutive parts of an import. The server applies them as one update when it has all.
#[derive(Debug, Serialize, Deserialize)]
pub struct Upload {
    /// Identifies the import among those of the same client.
    pub number: u64,
    /// The size of all parts of the import, in bytes.
    pub size: usize,
    /// The size of the parts before these, in bytes.
    pub offset: usize,
    /// Each is an [encoded](encode) update.
    pub parts: Vec<Bytes>,
}

/// The answer to a [`Call`] that has succeeded.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// There is nothing to return.
    Done,
    /// The server's status.
    Status(Status),
    /// The zone's top, and the names that it delegates.
    Delegations(Name, Vec<Name>),
    /// The revision of the snapshot that is exported, and its next page.
    Export(Revision, Page<Record>),
    /// The answer to [`Call::Member`] or [`Call::Gateway`].
    Member(Bytes),
    /// The ids of the tokens that are revoked in the zone.
    Revocations(Vec<TokenId>),
}

/// The answer to a [`Call`] that has failed.
#[derive(Debug, Serialize, Deserialize)]
pub enum Refusal {
    /// An error of the name service.
    Service(service::Error),
    /// The server is not the leader, and did nothing. The field is the leader's address, if it is
    /// known.
    NotLeader(Option<ServerAddress>),
    /// See [`Error::Membership`].
    Membership(MembershipError),
    /// See [`Error::ImportTooLarge`].
    ImportTooLarge {
        /// The size of the import, in bytes.
        size: usize,
        /// The server's limit.
        limit: usize,
    },
    /// See [`Error::TooManyImports`].
    TooManyImports,
    /// The caller is not a member of the group, or meant to call a different server.
    UnknownCaller,
}

impl<E: Into<service::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Service(error.into())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Service(error) => error.into(),
            Refusal::NotLeader(_) | Refusal::UnknownCaller => Self::Unavailable(Vec::new()),
            Refusal::Membership(error) => error.into(),
            Refusal::TooManyImports => Self::TooManyImports,
            Refusal::ImportTooLarge { size, limit } => Self::ImportTooLarge { size, limit },
        }
    }
}

/// Encodes `value` with postcard, the binary format in which it is sent and stored.
///
/// # Panics
///
/// If postcard cannot encode the type. It can encode all that Rota sends or stores.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every type here is plain data, of known length")
}
