use crate::{Error, Timestamp};

/// A logical clock: if event a happened before event b, a's stamp is lower.
///
/// Each stamp is above all that the clock has issued or observed. A call that fails changes
/// nothing, except that [`Error::Store`] may skip a stamp.
pub trait Clock {
    /// The type of the node id, which makes this clock's stamps differ from every other clock's.
    type Node;

    /// Stamps a local event, or the sending of a message.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`] if the counter can go no higher, and [`Error::Store`] if the clock has a
    /// store that fails.
    fn tick(&mut self) -> Result<Timestamp<Self::Node>, Error>;

    /// Stamps the receipt of a message that carries the stamp `remote`.
    ///
    /// # Errors
    ///
    /// [`Error::JumpTooLarge`] or [`Error::AheadOfWallTime`] if `remote` is beyond the clock's
    /// bound, and otherwise as for [`tick`](Self::tick).
    fn observe(&mut self, remote: &Timestamp<Self::Node>) -> Result<Timestamp<Self::Node>, Error>;
}

impl<C: Clock + ?Sized> Clock for &mut C {
    type Node = C::Node;

    fn tick(&mut self) -> Result<Timestamp<C::Node>, Error> {
        C::tick(self)
    }

    fn observe(&mut self, remote: &Timestamp<C::Node>) -> Result<Timestamp<C::Node>, Error> {
        C::observe(self, remote)
    }
}

/// Access to a clock's counter. With it, any [`Clock`] can be made [`Durable`](crate::Durable).
pub trait Counter {
    /// The counter of the latest stamp.
    fn counter(&self) -> u64;

    /// Makes all later stamps higher than `counter`, however far ahead that is.
    fn advance_to(&mut self, counter: u64);
}
