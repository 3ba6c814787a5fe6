#![cfg_attr(all(feature = "std", feature = "name-based"), doc = include_str!("../README.md"))]
#![cfg_attr(not(all(feature = "std", feature = "name-based")), doc = "UUIDs and other unique ids.")]
#![no_std]
// `sys` is the one module that may lift this.
#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "std")]
extern crate std;

mod details;
mod deterministic;
mod error;
#[cfg(feature = "std")]
mod functions;
mod generator;
mod gregorian;
#[cfg(feature = "lamport")]
pub mod lamport;
#[cfg(feature = "std")]
mod reserved_time;
pub mod scoped;
mod seeded_rng;
#[cfg(feature = "std")]
mod shared_v7;
pub mod snowflake;
#[cfg(feature = "std")]
mod sys;
#[cfg(feature = "std")]
mod system_rng;
mod text;
mod timeline;
mod v4;
mod v7;
#[cfg(feature = "std")]
mod wide_chacha;

pub use lamport_clock::{self, UnixTime, WallClock};
#[cfg(feature = "std")]
pub use lamport_clock::{StateError, StateFile, SystemClock};
pub use rand_core;
pub use uuid::{self, Uuid, Variant};

pub use crate::details::{Details, ParseError, parse};
pub use crate::deterministic::v8;
#[cfg(feature = "name-based")]
pub use crate::deterministic::{v3, v5, v8_sha256};
pub use crate::error::Error;
pub use crate::generator::IdGenerator;
pub use crate::gregorian::{Gregorian, V1, V6};
pub use crate::seeded_rng::SeededRng;
pub use crate::text::{AnyId, TextError, TypeId, Ulid};
pub use crate::v4::V4;
pub use crate::v7::{RangeError, V7, v7_range};
#[cfg(feature = "std")]
pub use crate::{
    error::{OsError, SeedError},
    functions::{v1, v1_at, v4, v6, v6_at, v7, v7_at},
    shared_v7::SharedV7,
    system_rng::{SystemRng, reseed},
};
