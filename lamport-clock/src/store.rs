//! Stable storage for a rising mark.

#[cfg(feature = "std")]
mod file;
#[cfg(feature = "std")]
mod record;
#[cfg(target_has_atomic = "64")]
mod reservation;

#[cfg(feature = "std")]
pub use self::file::{StateError, StateFile};
#[cfg(target_has_atomic = "64")]
pub use self::reservation::Reservation;

/// Keeps one number, the *mark*, across crashes. No counter at or above the mark has been used.
///
/// `StateFile` is one. A row in a database or a page of flash can be another:
///
/// ```
/// use core::cell::Cell;
/// use lamport_clock::{Store, StoreError};
///
/// struct Flash(Cell<u64>);
///
/// impl Store for Flash {
///     type Error = StoreError;
///
///     fn update(&self, change: impl FnOnce(u64) -> u64) -> Result<(), StoreError> {
///         self.0.set(change(self.0.get()));
///         Ok(())
///     }
/// }
/// ```
pub trait Store {
    /// Why the mark could not be read or written.
    type Error;

    /// Reads the mark, which is 0 at first, and replaces it with what `change` makes of it. It
    /// returns once that would survive a crash. If several processes share the store, the two steps
    /// must be atomic.
    ///
    /// # Errors
    ///
    /// If either step fails. The store then holds the old mark or the new one.
    fn update(&self, change: impl FnOnce(u64) -> u64) -> Result<(), Self::Error>;
}

impl<S: Store + ?Sized> Store for &S {
    type Error = S::Error;

    fn update(&self, change: impl FnOnce(u64) -> u64) -> Result<(), S::Error> {
        S::update(self, change)
    }
}

/// Why a clock's [`Store`] failed, in a form that [`Error`](crate::Error) can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The operating system reported this.
    #[cfg(feature = "std")]
    #[error("{0}")]
    Io(std::io::ErrorKind),
    /// Any other cause, in words.
    #[error("{0}")]
    Other(&'static str),
}

#[cfg(feature = "std")]
impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error.kind())
    }
}

impl From<core::convert::Infallible> for StoreError {
    fn from(never: core::convert::Infallible) -> Self {
        match never {}
    }
}
