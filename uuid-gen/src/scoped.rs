//! Short ids that are unique within a context, and a prefix that makes them unique everywhere.
//!
//! ```
//! use uuid_gen::IdGenerator;
//! use uuid_gen::scoped::{Prefixed, Sequence};
//!
//! let mut jobs = Prefixed::new("berlin", Sequence::new());
//! assert_eq!(jobs.generate()?.to_string(), "berlin-1");
//! assert_eq!(jobs.generate()?.to_string(), "berlin-2");
//! # Ok::<(), uuid_gen::scoped::Exhausted>(())
//! ```

use core::convert::Infallible;
use core::fmt;

use crate::timeline::{Scale, Timeline};
use crate::{Error, IdGenerator, WallClock};
#[cfg(feature = "std")]
use crate::{StateFile, SystemClock};

/// Counts 1, 2, 3 and so on. It stores nothing, and both sides of a fork give the same numbers.
#[derive(Default)]
pub struct Sequence {
    last: u64,
}

impl Sequence {
    /// A sequence that starts at 1.
    pub const fn new() -> Self {
        Self::after(0)
    }

    /// A sequence that continues after `last`.
    pub const fn after(last: u64) -> Self {
        Self { last }
    }
}

impl IdGenerator for Sequence {
    type Id = u64;
    type Error = Exhausted;

    fn generate(&mut self) -> Result<u64, Exhausted> {
        self.last = self.last.checked_add(1).ok_or(Exhausted(()))?;
        Ok(self.last)
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence").finish_non_exhaustive()
    }
}

/// A [`Sequence`] has given its last number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the sequence has used all its 64-bit numbers")]
pub struct Exhausted(());

/// Gives the nanoseconds since 1970, each higher than the one before, until the year 2554.
///
/// They hold no randomness: two generators, or both sides of a fork, can give the same number
/// unless they share a state file.
pub struct Timestamps<#[cfg(feature = "std")] T = SystemClock, #[cfg(not(feature = "std"))] T> {
    clock: T,
    timeline: Timeline,
}

#[cfg(feature = "std")]
impl Timestamps {
    /// A generator on the default clock.
    pub const fn new() -> Self {
        Self::from_clock(SystemClock)
    }
}

#[cfg(feature = "std")]
impl Default for Timestamps {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: WallClock> Timestamps<T> {
    /// A generator on `clock`.
    pub const fn from_clock(clock: T) -> Self {
        const SCALE: Scale = Scale { per_milli: 1_000_000, range: 0..1 << 64 };
        Self { clock, timeline: Timeline::new(SCALE) }
    }

    /// Keeps its numbers above all that were made with `file`.
    #[cfg(feature = "std")]
    #[must_use]
    pub fn with_state(mut self, file: StateFile) -> Self {
        self.timeline.set_state_file(file);
        self
    }
}

impl<T: WallClock> IdGenerator for Timestamps<T> {
    type Id = u64;
    type Error = Error<Infallible>;

    fn generate(&mut self) -> Result<u64, Self::Error> {
        Ok(self.timeline.take(self.clock.now().as_nanos(), 1, || Ok(0))?.cast_unsigned() as u64)
    }
}

impl<T> fmt::Debug for Timestamps<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timestamps").finish_non_exhaustive()
    }
}

/// Puts the name of a context before each id of a local generator.
///
/// If no two contexts share a name, the ids are unique everywhere, with no coordination.
pub struct Prefixed<C, G> {
    context: C,
    local: G,
}

impl<C: Clone, G: IdGenerator> Prefixed<C, G> {
    /// Prefixes the ids of `local` with `context`.
    pub const fn new(context: C, local: G) -> Self {
        Self { context, local }
    }
}

impl<C: Clone, G: IdGenerator> IdGenerator for Prefixed<C, G> {
    type Id = PrefixedId<C, G::Id>;
    type Error = G::Error;

    fn generate(&mut self) -> Result<Self::Id, G::Error> {
        Ok(PrefixedId { context: self.context.clone(), local: self.local.generate()? })
    }
}

impl<C: fmt::Debug, G> fmt::Debug for Prefixed<C, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prefixed").field("context", &self.context).finish_non_exhaustive()
    }
}

/// An id of a [`Prefixed`] generator. Its text is `CONTEXT-LOCAL`, which is unambiguous for any
/// context if the local ids are unsigned numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PrefixedId<C, L> {
    /// The context in which the id was made.
    pub context: C,
    /// The id within that context.
    pub local: L,
}

impl<C: fmt::Display, L: fmt::Display> fmt::Display for PrefixedId<C, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.context, self.local)
    }
}
