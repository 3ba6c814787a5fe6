//! Writes, and the plans that carry them out.

use std::net::IpAddr;
use std::time::Duration;

use name_model::Update;

use crate::keys::{self, Key};
use crate::services::check::Report;
use crate::services::register::Registration;
use crate::services::{self, health};
use crate::sessions::{self, Terms};
use crate::view::is_large;
use crate::{Error, Networks, Renewal, View};

/// A change, or a renewal.
///
/// The leader makes a [plan](Self::plan), and applies its update with every right: the plan has
/// checked the caller's. If the update [meets a conflict](Plan::is_conflict), it plans again.
#[derive(Debug)]
pub struct Write(pub(crate) Action);

#[derive(Debug)]
pub(crate) enum Action {
    Put(keys::Put),
    /// With the index that the key must have.
    Delete(Key, Option<u64>),
    DeleteTree(Key),
    CreateSession(Terms),
    RenewSession(sessions::Id),
    DestroySession(sessions::Id),
    Register(Box<Registration>),
    Deregister(String),
    /// With the id of a TTL check.
    Report(String, Report),
}

/// Where and when a write arrives.
#[derive(Debug, Clone, Copy)]
pub struct Origin<'a> {
    /// The caller's address. An instance that names no address gets this one.
    pub host: IpAddr,
    /// A random number, which stays the same in each attempt. It becomes the id of a new session.
    pub nonce: u128,
    /// The time on the clock by which updates are applied.
    pub now: Duration,
    /// What HTTP and TCP checks may dial.
    pub networks: &'a Networks,
}

/// What a write comes to, in one state of the directory.
#[derive(Debug, Default)]
pub struct Plan {
    /// The update to apply. It may be empty.
    pub update: Update,
    /// Whether to apply it even if the zone is full. Such an update fails a check or ends a session, and
    /// adds at most a few hundred bytes for each check or lock.
    pub is_urgent: bool,
    /// The timers to [start again](crate::Timers::renew), before the update is applied.
    pub renewal: Option<Renewal>,
    /// The body of the response, if it is not the write's [confirmation](Write::confirmation). The
    /// update is then empty.
    pub reply: Option<Vec<u8>>,
}

impl Write {
    /// Plans the write.
    ///
    /// # Errors
    ///
    /// If it is refused.
    pub fn plan(&self, view: View<'_>, origin: Origin<'_>) -> Result<Plan, Error> {
        let is_recorded = view.contexts.check(view.directory)?;
        let mut plan = match &self.0 {
            Action::Put(put) => put.plan(view, origin.now),
            Action::Delete(key, index) => keys::delete(view, key, *index),
            Action::DeleteTree(prefix) => keys::delete_tree(view, prefix),
            Action::CreateSession(terms) => sessions::create(view, origin.nonce.into(), terms),
            Action::RenewSession(id) => sessions::renew(view, *id),
            Action::DestroySession(id) => sessions::destroy(view, *id),
            Action::Register(registration) => registration.plan(view, origin),
            Action::Deregister(id) => services::register::deregister(view, id),
            Action::Report(id, report) => health::heartbeat(view, id, report, origin.now),
        }?;
        if !is_recorded && !plan.update.is_empty() {
            plan.update = view.contexts.record(view.directory)?.followed_by(plan.update);
        }
        Ok(plan)
    }

    /// Whether the plan takes so long to make that it should be made from a snapshot.
    pub fn is_large(&self, view: View<'_>) -> bool {
        match &self.0 {
            Action::DeleteTree(prefix) => {
                prefix.as_prefix(view.contexts).is_ok_and(|it| is_large(it.tops(view)))
            }
            Action::DestroySession(id) => sessions::is_large(view, &id.to_string()),
            _ => false,
        }
    }

    /// The body of the response once the update is applied.
    pub fn confirmation(&self, nonce: u128) -> Vec<u8> {
        match self.0 {
            Action::CreateSession(_) => {
                crate::json(&serde_json::json!({"ID": sessions::Id::from(nonce).to_string()}))
            }
            Action::Register(_) | Action::Deregister(_) | Action::Report(..) => Vec::new(),
            _ => b"true".into(),
        }
    }
}

impl Plan {
    /// Whether an update failed because the directory had changed since its plan was made.
    pub fn is_conflict(error: &naming_core::Error) -> bool {
        use naming_core::Error::{AlreadyBound, Changed, NotAContext, NotEmpty, NotFound};
        matches!(
            error,
            AlreadyBound { .. }
                | Changed { .. }
                | NotAContext { .. }
                | NotEmpty { .. }
                | NotFound { .. }
        )
    }

    /// The plan of a write whose condition does not hold.
    pub(crate) fn refusal() -> Self {
        Self { reply: Some(b"false".into()), ..Self::default() }
    }
}
