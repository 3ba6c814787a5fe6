//! Why an operation was refused.

mod filter;

use alloc::string::String;

pub use self::filter::FilterError;
use crate::limits::{
    MAX_ADDRESSES, MAX_ALIASES, MAX_ATTRIBUTE_BYTES, MAX_ATTRIBUTES, MAX_CONTEXT_MOVES,
    MAX_DELEGATE_BYTES, MAX_DEPTH, MAX_LABEL_BYTES, MAX_NAME_BYTES,
};
use crate::{Name, NameError};

/// Why an operation was refused. It then changed nothing.
///
/// `at` is the name, cut after the component at which the operation stopped. A
/// [`Namespace`](crate::Namespace) reports it as the caller gave it. A
/// [`Directory`](crate::Directory) reports it with each alias replaced by its target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
#[expect(missing_docs, reason = "`at` means the same in every variant")]
pub enum Error {
    /// The text is not a name.
    #[error(transparent)]
    InvalidName(#[from] NameError),
    /// The text is not a search filter.
    #[error(transparent)]
    InvalidFilter(#[from] FilterError),
    /// Nothing has this name.
    #[error("`{at}` is not bound")]
    NotFound { at: Name },
    /// The name is taken.
    #[error("`{at}` is already bound")]
    AlreadyBound { at: Name },
    /// The name is bound to an object, where a context is needed.
    #[error("`{at}` is not a context")]
    NotAContext { at: Name },
    /// The entry exists, but has no address to give.
    #[error("`{at}` is a context with no address")]
    NoAddress { at: Name },
    /// Rebinding does not replace a context.
    #[error("`{at}` is a context, which cannot be rebound")]
    IsAContext { at: Name },
    /// Only [`unbind_recursive`](crate::Namespace::unbind_recursive) removes a context's entries.
    #[error("the context `{at}` is not empty")]
    NotEmpty { at: Name },
    /// The operation would unbind or rename the root.
    #[error("the root cannot be unbound or renamed")]
    IsRoot,
    /// The new name of a context lies inside that context.
    #[error("`{at}` is inside the context that would move there")]
    MoveIntoItself { at: Name },
    /// The target of an alias is gone, or never existed.
    #[error("`{at}` leads by an alias to `{target}`, but `{missing}` is not bound")]
    DanglingAlias {
        at: Name,
        /// What the alias holds. In a chain of aliases, this is the one that is broken.
        target: Name,
        /// `target`, cut after the first component that is not bound.
        missing: Name,
    },
    /// An alias leads back to itself.
    #[error("`{at}` leads into a loop of aliases")]
    AliasLoop { at: Name },
    /// Resolution exceeded [`MAX_ALIASES`] without meeting a loop.
    #[error("resolving `{at}` follows more than {MAX_ALIASES} aliases")]
    TooManyAliases { at: Name },
    /// The full name of the entry, or of one below it, would exceed [`MAX_NAME_BYTES`].
    #[error("a full name at or below `{at}` would be longer than {MAX_NAME_BYTES} bytes")]
    TooLong { at: Name },
    /// The full name of the entry, or of one below it, would exceed [`MAX_DEPTH`].
    #[error("a full name at or below `{at}` would have more than {MAX_DEPTH} labels")]
    TooDeep { at: Name },
    /// An attribute key is empty, or exceeds [`MAX_LABEL_BYTES`].
    #[error("an attribute key of `{at}` must have 1 to {MAX_LABEL_BYTES} bytes")]
    InvalidAttributeKey { at: Name },
    /// The attributes of the entry would exceed [`MAX_ATTRIBUTE_BYTES`].
    #[error("the attributes of `{at}` would be larger than {MAX_ATTRIBUTE_BYTES} bytes")]
    AttributesTooLarge { at: Name },
    /// The namespace has no room for another entry.
    #[error("a namespace holds at most {} entries", u32::MAX)]
    Full,
    /// The entry would have more than [`MAX_ATTRIBUTES`] keys.
    #[error("`{at}` would have more than {MAX_ATTRIBUTES} attributes")]
    TooManyAttributes { at: Name },
    /// An attribute that was to be created is set already.
    #[error("`{at}` already has the attribute {key:?}")]
    AttributeTaken {
        at: Name,
        /// The key, as it was given.
        key: String,
    },
    /// A stored entry lists one key twice.
    #[error("`{at}` has the attribute {key:?} twice")]
    RepeatedAttribute {
        at: Name,
        /// The key, as it was spelled first.
        key: String,
    },
    /// The entry would have more than [`MAX_ADDRESSES`].
    #[error("`{at}` would have more than {MAX_ADDRESSES} addresses")]
    TooManyAddresses { at: Name },
    /// The address of a server in a delegation exceeds [`MAX_DELEGATE_BYTES`].
    #[error("a server of `{at}` has an address of more than {MAX_DELEGATE_BYTES} bytes")]
    DelegateTooLong { at: Name },
    /// An object needs an address, and a delegation a server.
    #[error("`{at}` would be bound to nothing; unbind it instead")]
    EmptyBinding { at: Name },
    /// Only objects and contexts have addresses of their own.
    #[error("`{at}` is neither an object nor a context, so it holds no addresses")]
    HoldsNoAddresses { at: Name },
    /// Other servers hold this name and those below it.
    #[error("`{at}` is delegated to other servers")]
    Delegated { at: Name },
    /// The name does not lie below the [top](crate::Directory::top) of the directory.
    #[error("`{at}` is outside this directory")]
    Outside { at: Name },
    /// The caller lacks a right. This does not say whether the name is bound.
    #[error("permission denied for `{at}`")]
    Denied { at: Name },
    /// The entry does not have the version that the update [expects](crate::Update::expect).
    #[error("`{at}` does not have the expected version")]
    Changed { at: Name },
    /// The name of an owner or a group exceeds [`MAX_LABEL_BYTES`].
    #[error("the owner or group of `{at}` is longer than {MAX_LABEL_BYTES} bytes")]
    InvalidProtection { at: Name },
    /// Contexts and delegations take no leases.
    #[error("`{at}` is a context or a delegation, so it cannot be leased")]
    CannotBeLeased { at: Name },
    /// An update exceeds [`MAX_CONTEXT_MOVES`].
    #[error(
        "one update moves at most {MAX_CONTEXT_MOVES} contexts, or large entries that it has changed"
    )]
    TooManyMoves,
    /// The changes since a revision are not available. Read the subtree again, and watch from
    /// there.
    #[error("the changes since that revision are not available; start again")]
    StartAgain,
    /// A commit does not follow the directory's revision.
    #[error("the commit does not follow the current revision")]
    OutOfSequence,
    /// The update would take the entries past their [limit](crate::Directory::limit_size).
    #[error(
        "the zone would take more than its limit of {limit} bytes; remove names, or raise the limit"
    )]
    ZoneFull {
        /// The limit, in bytes.
        limit: usize,
    },
}

impl Error {
    /// The name up to the component at which the operation stopped, if it stopped at one.
    pub fn at(&self) -> Option<&Name> {
        match self {
            Self::InvalidName(_)
            | Self::InvalidFilter(_)
            | Self::IsRoot
            | Self::Full
            | Self::TooManyMoves
            | Self::StartAgain
            | Self::OutOfSequence
            | Self::ZoneFull { .. } => None,
            Self::NotFound { at }
            | Self::AlreadyBound { at }
            | Self::NotAContext { at }
            | Self::NoAddress { at }
            | Self::IsAContext { at }
            | Self::NotEmpty { at }
            | Self::MoveIntoItself { at }
            | Self::DanglingAlias { at, .. }
            | Self::AliasLoop { at }
            | Self::TooManyAliases { at }
            | Self::TooLong { at }
            | Self::TooDeep { at }
            | Self::InvalidAttributeKey { at }
            | Self::AttributesTooLarge { at }
            | Self::TooManyAttributes { at }
            | Self::AttributeTaken { at, .. }
            | Self::RepeatedAttribute { at, .. }
            | Self::TooManyAddresses { at }
            | Self::DelegateTooLong { at }
            | Self::EmptyBinding { at }
            | Self::HoldsNoAddresses { at }
            | Self::Delegated { at }
            | Self::Outside { at }
            | Self::Denied { at }
            | Self::Changed { at }
            | Self::InvalidProtection { at }
            | Self::CannotBeLeased { at } => Some(at),
        }
    }
}
