//! The settings of one member.

use alloc::string::ToString;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::NodeId;
use smol_str::SmolStr;

use super::{Contact, Nanos, nanos};
use crate::Error;

pub(super) const MILLION: u64 = 1_000_000;

/// The voters that a member lists, and its bounds on time.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Config {
    /// Sorted.
    pub(super) voters: Arc<[Contact]>,
    pub(super) lease: Option<Nanos>,
    pub(super) max_lease: Option<Nanos>,
    /// The bound on clock drift, in parts per million.
    pub(super) drift: u64,
    pub(super) label: SmolStr,
    pub(super) is_new: bool,
}

impl Config {
    /// The default of [`max_lease`](Self::max_lease).
    pub const DEFAULT_MAX_LEASE: Duration = Duration::from_secs(5);

    /// The most bytes in a [`label`](Self::label).
    pub const MAX_LABEL: usize = 128;

    const LEASES: core::ops::RangeInclusive<Duration> =
        Duration::from_millis(10)..=Duration::from_hours(24);

    /// Lists the nodes from 0 up as 1, 3 or 5 voters, of which 0, 1 or 2 may fail.
    ///
    /// # Errors
    ///
    /// For any other number of voters.
    pub fn new(voters: usize) -> Result<Self, Error> {
        Self::check_voters(voters).map(|()| Self::of(voters))
    }

    /// Lists these voters. A client may list any that lead to its group. A voter lists those with which
    /// it would found one.
    pub fn listing(voters: impl IntoIterator<Item = Contact>) -> Self {
        let mut voters: Vec<_> = voters.into_iter().collect();
        voters.sort_unstable();
        voters.dedup();
        let (voters, label) = (voters.into(), SmolStr::default());
        Self { voters, lease: None, max_lease: None, drift: MILLION / 100, label, is_new: false }
    }

    /// How long this member's locks outlast it. Its requests are denied while that is above the voters'
    /// maximum. By default it is the shorter of that and its own [`max_lease`](Self::max_lease).
    ///
    /// # Errors
    ///
    /// Unless it is from 10 ms to 24 hours.
    pub fn lease(self, lease: Duration) -> Result<Self, Error> {
        Ok(Self { lease: Some(Self::check_lease(lease)?), ..self })
    }

    /// The longest lease that a voter allows, and that a client asks for unless told otherwise. A group
    /// grants the longest that a majority of its voters allows.
    ///
    /// A voter that sets none keeps what its group knows of it. The default is otherwise 5 s. A new value
    /// takes effect through a change of the membership, which the voter makes by itself.
    ///
    /// # Errors
    ///
    /// Unless it is from 10 ms to 24 hours.
    pub fn max_lease(self, max_lease: Duration) -> Result<Self, Error> {
        Ok(Self { max_lease: Some(Self::check_lease(max_lease)?), ..self })
    }

    /// By how many millionths any monotonic clock may run fast or slow: 10,000 (1%) by default,
    /// and at most 100,000. A holder gives up twice this share of each lease.
    ///
    /// # Errors
    ///
    /// If `millionths` is above 100,000.
    pub fn drift_ppm(self, millionths: u32) -> Result<Self, Error> {
        let drift = millionths.into();
        if drift <= MILLION / 10 {
            Ok(Self { drift, ..self })
        } else {
            Err(Error::Drift(millionths))
        }
    }

    /// The name under which the voters show this member's requests.
    ///
    /// # Errors
    ///
    /// If it has more than 128 bytes, or a control character.
    pub fn label(self, label: &str) -> Result<Self, Error> {
        Self::check_label(label).map(|()| Self { label: label.into(), ..self })
    }

    /// Declares that no group has ever run at these voters' addresses. If this voter then takes part in
    /// founding one, it votes without a recovery period.
    #[must_use]
    pub fn new_group(self) -> Self {
        Self { is_new: true, ..self }
    }

    /// How many voters are listed.
    pub fn voters(&self) -> usize {
        self.voters.len()
    }

    pub(crate) fn of(voters: usize) -> Self {
        Self::listing((0..voters).map(|node| Contact::new(NodeId::from(node), &node.to_string())))
    }

    pub(crate) fn check_voters(count: usize) -> Result<(), Error> {
        if matches!(count, 1 | 3 | 5) { Ok(()) } else { Err(Error::Voters(count)) }
    }

    pub(super) fn check_lease(lease: Duration) -> Result<Nanos, Error> {
        if Self::LEASES.contains(&lease) { Ok(nanos(lease)) } else { Err(Error::Lease(lease)) }
    }

    pub(super) fn check_label(label: &str) -> Result<(), Error> {
        let fits = label.len() <= Self::MAX_LABEL && !label.contains(char::is_control);
        if fits { Ok(()) } else { Err(Error::Label) }
    }

    pub(super) fn own_lease(&self) -> Nanos {
        self.max_lease.unwrap_or(nanos(Self::DEFAULT_MAX_LEASE))
    }

    pub(super) fn contact_of(&self, node: NodeId) -> Option<&Contact> {
        self.voters.iter().find(|voter| voter.node() == node)
    }
}
