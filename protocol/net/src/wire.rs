//! Frames. Each is a big-endian `u32` length, a version byte, and a [`Frame`] in postcard.

use std::io;

use bytes::{BufMut, BytesMut};
use protocol_core::{NeverSent, NodeId};
use serde::{Deserialize, Serialize};

const VERSION: u8 = 1;

pub(crate) const MAX_GROUP_NAME: usize = 2048;

/// The most that a frame takes, apart from a message's payload.
pub(crate) const MAX_HEADER: usize = MAX_GROUP_NAME + 256;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Frame {
    /// The first frame in each direction.
    Hello(Hello),
    /// The second frame, and from then on the acknowledgement and the heartbeat.
    Status(Status),
    /// The rest of the frame is the machine's message in postcard.
    Message { number: u64 },
    /// The last frame. It is answered in kind, which confirms everything before it.
    Goodbye,
    /// In place of a hello: why the dialer's is not accepted.
    Refusal(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) group_name: String,
    pub(crate) max_message: usize,
    pub(crate) from: NodeId,
    pub(crate) to: NodeId,
    pub(crate) run: Run,
    /// The first run of the receiver that the sender ever met.
    pub(crate) first_met: Option<Run>,
}

/// Drawn at random each time that a node starts.
pub(crate) type Run = u64;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Status {
    /// The number of the sender's first message to this run of the receiver.
    pub(crate) first: u64,
    /// The sender will never send a message with a lower number.
    pub(crate) oldest: u64,
    /// The sender has no use for messages with a lower number.
    pub(crate) received: u64,
}

/// Why a connection is dropped.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Broken {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the other end closed it")]
    Closed,
    #[error("it was silent for too long")]
    Silent,
    #[error("a frame has version {0}, and this node speaks version {VERSION}")]
    Version(u8),
    #[error("a frame is malformed: {0}")]
    Malformed(#[from] postcard::Error),
    #[error("a frame is out of place")]
    OutOfPlace,
    #[error(transparent)]
    NeverSent(#[from] NeverSent),
    #[error("it belongs to the group {0:?}")]
    OtherGroup(String),
    #[error("its max_message is {0}, which is not the other end's")]
    OtherLimit(usize),
    #[error("a connection from node {from} to node {to} is not expected here")]
    Stranger { from: NodeId, to: NodeId },
    #[error("the certificate shown is not that of node {0}")]
    Impostor(NodeId),
    #[error("it refused: {}", .0.replace(char::is_control, " "))]
    Refused(String),
}

impl Frame {
    pub(crate) fn encode(&self, payload: &[u8], out: &mut BytesMut) {
        let start = out.len();
        out.put_slice(&[0, 0, 0, 0, VERSION]);
        postcard::to_io(self, out.writer()).expect("a frame is plain data, and the buffer grows");
        out.put_slice(payload);
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    /// Takes a frame without its length, and returns it with its payload.
    pub(crate) fn decode(bytes: &[u8]) -> Result<(Self, &[u8]), Broken> {
        match bytes.split_first() {
            Some((&VERSION, rest)) => Ok(postcard::take_from_bytes(rest)?),
            Some((&other, _)) => Err(Broken::Version(other)),
            None => Err(postcard::Error::DeserializeUnexpectedEnd.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_hello_fits_the_handshake_limit() {
        let hello = Frame::Hello(Hello {
            group_name: "x".repeat(MAX_GROUP_NAME),
            max_message: usize::MAX,
            from: NodeId(u64::MAX),
            to: NodeId(u64::MAX),
            run: Run::MAX,
            first_met: Some(Run::MAX),
        });
        let mut bytes = BytesMut::new();
        hello.encode(&[], &mut bytes);
        assert!(bytes.len() - 4 <= MAX_HEADER);
        assert_eq!(Frame::decode(&bytes[4..]).unwrap().0, hello);
    }
}
