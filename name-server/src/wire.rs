//! What clients and servers send each other.

use bytes::Bytes;
use naming_core::service::{self, Credential};
use naming_core::{Changes, Cursor, Name, Page, Revision};
use protocol_core::NodeId;
use protocol_net::open::Wire;
use serde::{Deserialize, Serialize};

use crate::{Address, Error, MembershipError, Record, ServerAddress, Status, TokenId};

pub(crate) type Endpoint = protocol_net::open::Endpoint<Names>;

pub(crate) struct Names;

impl Wire for Names {
    const NAME: &str = "rota-names/2";
    type Message = Envelope;
    type Call = Call;
    type Reply = Result<Reply, Refusal>;
}

/// A message of the name service, and the addresses of the servers that it names.
#[derive(Serialize, Deserialize)]
pub(crate) struct Envelope {
    pub(crate) message: service::Message<Address>,
    pub(crate) servers: Vec<(NodeId, String)>,
    /// Changes when the sender is given another data directory, and with it perhaps another group.
    /// It is 0 from a client, and from a symmetric member that has yet to hear from all the others.
    pub(crate) origin: u64,
}

/// What is asked of one particular server.
#[derive(Serialize, Deserialize)]
pub(crate) enum Call {
    Client(Credential, Order),
    /// Between the members of a group with a primary, which define what it holds.
    Member(Bytes),
    /// From a server of a lower zone: the revocations, unless they have this digest.
    Inherit([u8; 32]),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Status,
    Delegations,
    /// The changes since a revision, and if that is all of them, the next page.
    Export {
        context: Name,
        since: Option<Revision>,
        cursor: Option<Cursor>,
    },
    Import(Upload),
    AddMember(ServerAddress),
    RemoveMember(ServerAddress),
    Revocations,
}

/// A part of an encoded update. The server applies it when it has all.
#[derive(Serialize, Deserialize)]
pub(crate) struct Upload {
    pub(crate) number: u64,
    pub(crate) size: usize,
    pub(crate) offset: usize,
    pub(crate) bytes: Bytes,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    Done,
    Status(Status),
    /// The zone's top, and its delegations.
    Delegations(Name, Vec<Name>),
    Export(Changes<Address>, Option<Page<Record>>),
    Member(Bytes),
    Revocations(Vec<TokenId>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Refusal {
    Service(service::Error),
    /// Nothing was done. Another server, which this may name, can be asked.
    NotPrimary(Option<ServerAddress>),
    Membership(MembershipError),
    ImportTooLarge {
        size: usize,
        limit: usize,
    },
    TooManyImports,
    /// The caller is no member, or takes this server for another.
    Stranger,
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
            Refusal::NotPrimary(_) | Refusal::Stranger => Self::Unavailable(Vec::new()),
            Refusal::Membership(error) => error.into(),
            Refusal::TooManyImports => Self::TooManyImports,
            Refusal::ImportTooLarge { size, limit } => Self::ImportTooLarge { size, limit },
        }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("every type here is plain data, of known length")
}
