//! The queues from a server's node to the tasks of its group, for each mode.

pub(super) mod primary;
pub(super) mod symmetric;
