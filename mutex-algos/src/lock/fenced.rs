//! Checks fencing tokens at the resource that a lock protects.

#[cfg(feature = "serde")]
mod stored;

use crate::FencingToken;

/// Data that rejects the fencing token of a holder that a later one has followed.
///
/// A holder can be paused past its lease and wake up unaware. Only the resource can stop it then:
///
/// - Go through the fence to *read*, too. Otherwise an old holder's write can land between a new
///   holder's read and its write, and is lost. A writer uses [`access`](Self::access) for both, and a
///   reader of a read-write lock uses [`read`](Self::read).
/// - Check and access are one call on `&mut self`, so keep this value behind whatever makes the
///   data atomic: a mutex, a file lock, a transaction.
/// - Store it whole, with the fence, and after reads too. It has serde forms for that.
/// - The tokens of a semaphore rise in each slot, so keep one of these for each.
///
/// ```
/// use mutex_algos::{Fenced, FencingToken};
///
/// let (old, new) = (FencingToken::try_from(7)?, FencingToken::try_from(8)?);
/// let mut counter = Fenced::new(0);
/// let seen_by_old = *counter.access(old)?;
/// let seen_by_new = *counter.access(new)?;
/// assert!(counter.access(old).map(|count| *count = seen_by_old + 1).is_err());
/// *counter.access(new)? = seen_by_new + 1;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Fenced<T> {
    /// The highest token of all.
    fence: FencingToken,
    /// The highest token of a writer.
    written: FencingToken,
    data: T,
}

/// A later holder has already accessed the resource.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[error("token {token} is stale: the resource has seen {fence}")]
#[non_exhaustive]
pub struct StaleToken {
    /// The token that was presented.
    pub token: FencingToken,
    /// The highest token that the resource has seen of a holder that excludes this one.
    pub fence: FencingToken,
}

impl<T> Fenced<T> {
    /// Data that no holder has seen yet.
    pub fn new(data: T) -> Self {
        Self { fence: FencingToken::default(), written: FencingToken::default(), data }
    }

    /// Raises the fence to `token`, and gives the data to read or write.
    ///
    /// # Errors
    ///
    /// If a writer or a reader has come with a higher token. Nothing changes.
    pub fn access(&mut self, token: FencingToken) -> Result<&mut T, StaleToken> {
        if token < self.fence {
            return Err(StaleToken { token, fence: self.fence });
        }
        (self.fence, self.written) = (token, token);
        Ok(&mut self.data)
    }

    /// Gives the data to a reader, and shuts out the writers that came before it. Readers do not shut out each
    /// other, whatever their tokens.
    ///
    /// # Errors
    ///
    /// If a writer has come with a higher token. Nothing changes.
    pub fn read(&mut self, token: FencingToken) -> Result<&T, StaleToken> {
        if token < self.written {
            return Err(StaleToken { token, fence: self.written });
        }
        self.fence = self.fence.max(token);
        Ok(&self.data)
    }

    /// Returns the data, and drops the fence.
    pub fn into_inner(self) -> T {
        self.data
    }
}
