//! Reading the records of release 24e7bd1, in which each name was last-writer-wins.
//!
//! A name had three stamps that only rose, and a merge took the maximum of each. The newest write at
//! the name was shown, unless it was older than the removal of a context above. A newer binding below
//! the name brought it back as an empty context. Each name becomes the writes that show the same.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;

use protocol_core::NodeId;

use super::contexts_above;
use crate::service::ReplayError;
use crate::service::register::{Content, Stamp, VersionVector, Write};
use crate::service::sync_batch::{Item, Position, SyncBatch};
use crate::{Binding, Name, Record};

/// A name's stamps, with the entry of its newest write if that was shown.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename = "Write"))]
pub(in crate::service) struct OldWrite<A> {
    key: Name,
    register: OldRegister,
    record: Option<Record<A>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename = "Register"))]
struct OldRegister {
    /// The newest write that bound the name.
    bound: Option<Stamp>,
    /// The newest write that left nothing below it: a removal, or a binding that is no context.
    cleared: Option<Stamp>,
    /// The newest binding of any name below it.
    needed: Option<Stamp>,
    knew: VersionVector,
    /// Whether the newest write had not been overridden.
    stands: bool,
}

type Names<'a, A> = BTreeMap<Name, (OldRegister, Option<&'a Record<A>>)>;
type Batches<'a, 'b, A> = &'a [&'b SyncBatch<A>];

/// Returns one batch in place of all the old ones, and the batches that follow them.
pub(super) fn convert<'a, 'b, A: Clone>(
    batches: Batches<'a, 'b, A>,
    me: NodeId,
    top: &Name,
) -> Result<(SyncBatch<A>, Batches<'a, 'b, A>), ReplayError> {
    let is_old = |batch: &&SyncBatch<A>| matches!(batch.items.first(), Some(Item::OldWrite(_)));
    let (old, rest) = batches.split_at(batches.iter().rposition(is_old).map_or(0, |last| last + 1));
    let (mut names, mut seen) = (Names::new(), VersionVector::new());
    for batch in old {
        let (Position::Vector(from), Position::Vector(to)) = (&batch.from, &batch.to) else {
            return Err(ReplayError::OtherScheme);
        };
        if !from.le(&seen) {
            return Err(ReplayError::Gap);
        }
        for item in &batch.items {
            let Item::OldWrite(write) = item else { return Err(ReplayError::InvalidWrite) };
            merge(&mut names, write, &seen, top);
        }
        seen.merge(to).map_err(|_| ReplayError::OtherServers)?;
    }

    // Writes that lost were dropped without a trace, and a peer may still have them. So each name gets a
    // new stamp, which makes the peers fetch it. That stamp is the same at each start.
    let own = Stamp::new(seen.get(&me).saturating_add(1), me);
    let mut items = Vec::new();
    for (key, &(OldRegister { bound, cleared, needed, stands, .. }, record)) in &names {
        let cleared_above =
            contexts_above(key, top).filter_map(|it| names.get(&it)?.0.cleared).max();
        let (newest, is_needed) = (bound.max(cleared), needed > cleared.max(cleared_above));
        let is_shown = stands && newest > cleared_above && (bound > cleared || !is_needed);
        let mut writes = match (newest, record) {
            (Some(stamp), Some(record)) if is_shown => Write::all_of(stamp, key, record.clone()),
            _ if is_needed => {
                Write::all_of(own, key, Record::new(key.clone(), Binding::Context(Vec::new())))
            }
            (Some(stamp), _) => vec![Write::binding(
                if cleared > bound { stamp } else { own },
                key,
                key,
                None,
                None,
            )],
            (None, _) => continue,
        };
        writes.push(Write { stamp: own, content: Content::Trim });
        seen.insert(&own).map_err(|_| ReplayError::OtherServers)?;
        items.push(Item::Writes(Box::new((key.clone(), writes))));
    }
    let [from, to] = [VersionVector::new(), seen].map(Position::Vector);
    Ok((SyncBatch { from, to, items }, rest))
}

fn merge<'a, A>(
    names: &mut Names<'a, A>,
    write: &'a OldWrite<A>,
    seen: &VersionVector,
    top: &Name,
) {
    let OldWrite { key, register: theirs, record } = write;
    let [bound, cleared, needed, newest] =
        [theirs.bound, theirs.cleared, theirs.needed, theirs.bound.max(theirs.cleared)]
            .map(|stamp| stamp.filter(|stamp| !seen.contains(stamp)));
    if bound.is_none() && cleared.is_none() {
        return;
    }
    let (ours, shown) = names.entry(key.clone()).or_default();
    if newest > ours.bound.max(ours.cleared) {
        (ours.stands, *shown) = (theirs.stands, record.as_ref());
    }
    (ours.bound, ours.cleared, ours.needed) =
        (ours.bound.max(bound), ours.cleared.max(cleared), ours.needed.max(needed));
    for context in contexts_above(key, top) {
        let (above, _) = names.entry(context).or_default();
        above.needed = above.needed.max(bound).max(needed);
    }
}
