#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

extern crate alloc;

mod attributes;
mod binding;
mod chunked;
#[cfg(feature = "sim")]
pub mod compare;
mod directory;
mod error;
mod filter;
mod index;
pub mod limits;
mod name;
mod namespace;
mod printable;
mod read_directory;
mod record;
mod rights;
mod search;
#[cfg(feature = "service")]
pub mod service;
#[cfg(test)]
mod steps;
mod tree;
mod unicode;
mod update;
mod weight;

pub use attributes::Attribute;
pub use binding::{Binding, Delegate};
pub use directory::{Changes, Directory, Draft, LargeCommit, View};
pub use error::{Error, FilterError};
pub use filter::{Filter, Predicate};
pub use name::{Name, NameError, ToName};
#[cfg(feature = "fresh")]
pub use namespace::FreshError;
pub use namespace::{Children, Descendants, Entry, EntryKind, Namespace};
pub use printable::{is_unprintable, printable};
#[cfg(feature = "sim")]
pub use protocol_sim;
pub use read_directory::ReadDirectory;
pub use record::{Change, Commit, ParseRevisionError, Record, Revision};
pub use rights::{Authority, Capabilities, Place, Protection, Rights, User};
pub use search::{Cursor, Page, Scope, Search};
pub use unicode::CaseRule;
pub use update::{Operation, Update};
#[cfg(feature = "fresh")]
pub use uuid_gen;
#[cfg(feature = "service")]
pub use {lamport_clock, protocol_core};
