//! A part of the namespace, and the servers that hold it.

use alloc::string::String;
use alloc::vec::Vec;

use protocol_core::NodeId;

use super::AddressType;
use crate::{Binding, CaseRule, Directory, Error, Name, Protection, Record, Revision, ToName};

/// A context and all below it, down to its delegations. Each of its servers gets the same `Zone`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Zone {
    pub(super) top: Name,
    pub(super) servers: Vec<NodeId>,
    pub(super) replication: Replication,
    pub(super) waits_for_majority: bool,
    pub(super) protection: Option<Protection>,
    indexes: Vec<String>,
    history: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Replication {
    Primary,
    Symmetric,
    Log,
}

impl Zone {
    /// The zone at `top`. The first of `servers` starts as its primary, and the others are
    /// read-only secondaries. An update is confirmed once a majority of them has it on disk.
    ///
    /// # Errors
    ///
    /// If `top` is not a name.
    pub fn new(top: impl ToName, servers: impl IntoIterator<Item = NodeId>) -> Result<Self, Error> {
        Ok(Self {
            top: top.to_name()?.into_owned().into_absolute(),
            servers: servers.into_iter().collect(),
            replication: Replication::Primary,
            waits_for_majority: true,
            protection: None,
            indexes: Vec::new(),
            history: None,
        })
    }

    /// Lets the primary confirm an update as soon as its own disk has it, and a promoted server take
    /// updates at once. A promotion then loses the updates that had not reached that server.
    pub fn asynchronous(self) -> Self {
        Self { waits_for_majority: false, ..self }
    }

    /// Lets every server take updates, with no primary. Each [`Field`](super::Field) is then merged by itself.
    pub fn symmetric(self) -> Self {
        Self { replication: Replication::Symmetric, ..self }
    }

    /// The protection with which the top starts. None is inherited across a delegation.
    pub fn protection(self, protection: Protection) -> Self {
        Self { protection: Some(protection), ..self }
    }

    /// Indexes an attribute, as [`Namespace::add_index`](crate::Namespace::add_index) does.
    pub fn index(mut self, key: &str) -> Self {
        self.indexes.push(key.into());
        self
    }

    /// See [`Directory::keep_history`].
    pub fn keep_history(self, commits: usize) -> Self {
        Self { history: Some(commits), ..self }
    }

    /// The zone's top.
    pub fn top(&self) -> &Name {
        &self.top
    }

    /// The servers that hold the zone.
    pub fn servers(&self) -> &[NodeId] {
        &self.servers
    }

    /// What the zone above must bind at this one's top.
    pub fn delegation<A>(&self) -> Binding<A> {
        Binding::Delegation(self.servers.iter().map(|server| server.0.into()).collect())
    }

    /// A branch that is unique to this zone and `salt`. The hash is FNV-1a, since all servers and
    /// releases must agree on a zone's first branch.
    pub(super) fn branch(&self, case: CaseRule, salt: &[u64]) -> u64 {
        let key = self.top.key(case);
        let top = key.labels().flat_map(|label| label.bytes().chain([0xff]));
        top.chain(salt.iter().flat_map(|number| number.to_le_bytes()))
            .fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
                (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
            })
    }

    pub(super) fn first_directory<A: AddressType>(
        &self,
        case: CaseRule,
    ) -> Result<Directory<A>, Error> {
        let top = Record::new(self.top.clone(), Binding::Context(Vec::new()));
        self.directory(
            case,
            Revision { number: 0, branch: self.branch(case, &[]) },
            [Record { protection: self.protection.clone(), ..top }],
        )
    }

    pub(super) fn directory<A: AddressType>(
        &self,
        case: CaseRule,
        revision: Revision,
        records: impl IntoIterator<Item = Record<A>>,
    ) -> Result<Directory<A>, Error> {
        let mut directory = Directory::with_top(&self.top, case)?;
        self.indexes.iter().try_for_each(|key| directory.add_index(key))?;
        if let Some(commits) = self.history {
            directory.keep_history(commits);
        }
        directory.restore(revision, records)
    }
}
