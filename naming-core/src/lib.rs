#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod attributes;
mod binding;
#[cfg(feature = "sim")]
pub mod compare;
mod directory;
mod entry;
mod error;
mod filter;
mod index;
pub mod limits;
mod name;
mod namespace;
mod record;
mod rights;
mod search;
#[cfg(feature = "service")]
pub mod service;
mod tree;
mod unicode;
mod update;
mod weight;

pub use attributes::Attribute;
pub use binding::{Binding, Delegate};
pub use directory::{Changes, Directory, View};
pub use entry::{Children, Descendants, Entry, EntryKind};
pub use error::{Error, NameError};
pub use filter::{Filter, FilterError, Predicate};
pub use name::{Name, ToName};
#[cfg(feature = "fresh")]
pub use namespace::FreshError;
pub use namespace::Namespace;
pub use record::{Change, Commit, Record, Revision};
pub use rights::{Authority, Capabilities, Place, Protection, Rights, User};
pub use search::{Cursor, Page, Scope, Search};
pub use unicode::CaseRule;
pub use unicode::disturbs_a_line;
pub use update::Update;
