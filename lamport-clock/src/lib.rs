#![cfg_attr(feature = "std", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "std"), doc = "Logical clocks.")]
#![no_std]
// `sys` is the one module that may lift this.
#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod bytes;
mod clock;
#[cfg(target_has_atomic = "64")]
mod durable;
mod error;
pub mod fork;
mod hybrid;
mod lamport;
mod leap_filter;
#[cfg(target_has_atomic = "64")]
mod shared;
mod store;
#[cfg(feature = "std")]
mod sys;
#[cfg(feature = "std")]
mod system_clock;
mod timestamp;
mod unix_time;
#[cfg(feature = "alloc")]
mod vector;
mod wall_clock;

pub use bytes::NodeBytes;
pub use clock::{Clock, Counter};
pub use error::{Error, ParseError};
pub use hybrid::{DEFAULT_MAX_AHEAD, HybridClock};
pub use lamport::{DEFAULT_MAX_JUMP, LamportClock};
pub use leap_filter::LeapFilter;
pub use store::{Store, StoreError};
pub use timestamp::Timestamp;
pub use unix_time::UnixTime;
#[cfg(feature = "alloc")]
pub use vector::{Causality, DottedVersionVector, MAX_VECTOR_LEN, VectorClock, VersionVector};
pub use wall_clock::WallClock;
#[cfg(target_has_atomic = "64")]
pub use {
    durable::Durable,
    shared::{SharedClock, SharedHybridClock},
    store::Reservation,
};
#[cfg(feature = "std")]
pub use {
    store::{StateError, StateFile},
    system_clock::SystemClock,
};
