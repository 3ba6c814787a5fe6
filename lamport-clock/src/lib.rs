#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(any(feature = "std", test))]
extern crate std;

mod bytes;
mod clock;
mod error;
mod hybrid;
mod lamport;
#[cfg(target_has_atomic = "64")]
mod shared;
mod timestamp;
mod wall;

pub use bytes::NodeBytes;
pub use clock::Clock;
pub use error::{Error, ParseError};
pub use hybrid::{DEFAULT_MAX_AHEAD, HybridClock};
pub use lamport::{DEFAULT_MAX_JUMP, LamportClock};
#[cfg(target_has_atomic = "64")]
pub use shared::SharedClock;
pub use timestamp::Timestamp;
#[cfg(feature = "std")]
pub use wall::SystemClock;
pub use wall::WallClock;
