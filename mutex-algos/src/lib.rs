#![doc = include_str!("../README.md")]
#![cfg_attr(not(any(feature = "sim", feature = "tokio")), no_std)]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

extern crate alloc;

mod algorithm;
pub mod algorithms;
#[cfg(any(feature = "sim", feature = "tokio"))]
mod catalog;
#[cfg(feature = "sim")]
pub mod check;
#[cfg(any(feature = "sim", feature = "tokio"))]
pub mod compare;
mod error;
mod fenced;
#[cfg(target_has_atomic = "ptr")]
pub mod lease_quorum;
#[cfg(feature = "tokio")]
pub mod locks;
mod mutex;
#[cfg(target_has_atomic = "ptr")]
pub mod named;
#[cfg(any(feature = "sim", feature = "tokio"))]
mod referee;
mod token;

pub use algorithm::{Algorithm, Context};
pub use algorithms::{
    central::Central, lamport::Lamport, maekawa::Maekawa, naimi_trehel::NaimiTrehel,
    raymond::Raymond, ricart_agrawala::RicartAgrawala, roucairol_carvalho::RoucairolCarvalho,
    suzuki_kasami::SuzukiKasami, token_ring::TokenRing,
};
#[cfg(any(feature = "sim", feature = "tokio"))]
pub use catalog::{Builtin, UnknownAlgorithm};
pub use error::{Error, GroupFailure};
pub use fenced::{Fenced, StaleToken};
pub use lamport_clock;
#[cfg(target_has_atomic = "ptr")]
pub use lease_quorum::LeaseQuorum;
pub use mutex::{Command, Envelope, Event, Mutex, MutexProtocol};
pub use protocol_core;
#[cfg(feature = "tokio")]
pub use protocol_net;
#[cfg(feature = "sim")]
pub use protocol_sim;
pub use token::FencingToken;
