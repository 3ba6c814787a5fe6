//! A node's frames as the first release sends them. Lines may be added to a golden file, and never changed.

use bytes::BytesMut;
use protocol_core::NodeId;

use crate::wire::{Frame, Hello, Status};

/// A golden file has a label and the bytes in hexadecimal on each line.
pub(crate) fn lines(file: &str) -> Vec<(&str, Vec<u8>)> {
    let bytes = |hex: &str| {
        (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
            .collect()
    };
    file.lines()
        .map(|line| line.split_once(' ').unwrap())
        .map(|(label, hex)| (label, bytes(hex)))
        .collect()
}

#[test]
fn every_frame_of_a_node_stays_as_it_is() {
    let hello = |first_met| {
        let (group_name, from, to) = ("the group".into(), NodeId(2), NodeId(1));
        Frame::Hello(Hello { group_name, max_message: 1 << 20, from, to, run: u64::MAX, first_met })
    };
    let frames = [
        ("hello", hello(None), &b""[..]),
        ("hello-again", hello(Some(300)), b""),
        ("status", Frame::Status(Status { first: 1, oldest: 2, received: 300 }), b""),
        ("message", Frame::Message { number: 300 }, b"payload"),
        ("goodbye", Frame::Goodbye, b""),
        ("refusal", Frame::Refusal("why".into()), b""),
    ];
    let golden = lines(include_str!("golden/frames.txt"));
    assert_eq!(golden.len(), frames.len());
    for ((label, frame, payload), (released, bytes)) in frames.into_iter().zip(golden) {
        let mut encoded = BytesMut::new();
        frame.encode(payload, &mut encoded);
        assert_eq!((label, &encoded[..]), (released, &bytes[..]));
        assert_eq!(Frame::decode(&bytes[4..]).unwrap(), (frame, payload));
    }
}
