//! What a name shows. It depends only on its writes, on whether it has entries below it, and on the
//! time. So servers that have the same writes agree, in whatever order they got them.
//!
//! 1. A binding is *live* until its lease ends. That is at its latest renewal. A renewal of a binding
//!    that has been replaced still counts for a successor that has a lease.
//! 2. Of the live bindings the newest wins, but an empty context is last. A removal never beats a
//!    binding that it has not seen.
//! 3. A name with entries below it is a context. Only a binding with addresses and no lease can win
//!    there. If none does, the context is empty.
//! 4. Attributes show only with a winning binding, so they revive nothing. Those that came with a
//!    leased binding show only with that one. Of the writes to each the newest wins. If together they
//!    pass an entry's limits, the newest that fit are shown.
//! 5. A write *loses* if its field shows something else, unless it has ended with a lease.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::time::Duration;

use compact_str::CompactString;

use super::{Content, Register, Stamp, Write};
use crate::limits::{MAX_ATTRIBUTE_BYTES, MAX_ATTRIBUTES};
use crate::service::{Conflict, Field, Value};
use crate::{Attribute, Binding, CaseRule, Name, Record};

/// With the losing binding, a conflict then fits in a message.
const MAX_KEPT_ADDRESSES: usize = 4096;

/// All that a view depends on, apart from the writes.
#[derive(Clone, Copy)]
pub(in crate::service) struct Setting {
    pub(in crate::service) now: Duration,
    pub(in crate::service) case: CaseRule,
    pub(in crate::service) has_children: bool,
    /// The top of the zone is a context without any write.
    pub(in crate::service) is_top: bool,
}

pub(in crate::service) struct View<'a, A> {
    name: Name,
    case: CaseRule,
    /// The stamp of the winning binding.
    pub(in crate::service) winner: Option<Stamp>,
    pub(in crate::service) binding: Option<Binding<A>>,
    expires: Option<Duration>,
    /// By their folded keys.
    attributes: BTreeMap<CompactString, &'a Attribute>,
    /// In the order of their fields, and then of their stamps.
    pub(in crate::service) losers: Vec<&'a Write<A>>,
}

struct Live<'a, A> {
    write: &'a Write<A>,
    binding: &'a Binding<A>,
    expires: Option<Duration>,
}

impl<A: Clone + PartialEq> Register<A> {
    pub(in crate::service) fn view(&self, key: &Name, setting: Setting) -> View<'_, A> {
        let Setting { now, case, has_children, is_top } = setting;
        let is_context = has_children || is_top;
        let live: Vec<_> =
            self.bindings().filter(|it| it.expires.is_none_or(|end| end > now)).collect();
        let shown_as = |it: &Live<'_, A>| match it.binding {
            binding if !is_context => Some(binding.clone()),
            Binding::Object(addresses) | Binding::Context(addresses) if it.expires.is_none() => {
                Some(Binding::Context(addresses.clone()))
            }
            _ => None,
        };
        // Rules 2 and 3.
        let empty = || Binding::Context(Vec::new());
        let candidates = live.iter().filter_map(|it| Some((it, shown_as(it)?)));
        let best = candidates.max_by_key(|(it, shown)| (*shown != empty(), it.write.stamp));
        let (winner, binding) = best.unzip();
        let binding = binding.or_else(|| is_context.then(empty));
        let expires = winner.and_then(|it| it.expires);
        // Rule 4.
        let mut hidden = self.leased_bindings();
        hidden.retain(|&stamp| winner.is_none_or(|it| it.write.stamp != stamp));
        let is_shown = winner.is_some() || is_top;
        let attributes = if is_shown { self.attributes(case, &hidden) } else { BTreeMap::new() };

        // Rule 5.
        let has_ended = live.is_empty() && self.bindings().next().is_some();
        let is_live = |stamp| live.iter().any(|it| it.write.stamp == stamp);
        let is_loser = |write: &&Write<A>| match &write.content {
            Content::Binding { binding: None, .. } => binding.is_some(),
            Content::Binding { binding: Some(it), .. } if is_context && *it == empty() => false,
            Content::Attribute(_) if hidden.contains(&write.stamp) && !is_live(write.stamp) => {
                false
            }
            Content::Binding { .. } => {
                live.iter().any(|it| it.write.stamp == write.stamp && shown_as(it) != binding)
            }
            Content::Renewal { of, .. } => {
                winner.is_some() && expires.is_none() && !self.has_binding(*of)
            }
            Content::Attribute(attribute) => {
                let shown = attributes.get(&attribute.folded_key(case));
                !has_ended && !attribute.values().eq(shown.into_iter().flat_map(|it| it.values()))
            }
            Content::Trim => false,
        };
        let mut losers: Vec<_> = self.writes.iter().filter(is_loser).collect();
        losers.sort_by_cached_key(|write| (write.field(case), write.stamp));

        let winner = winner.map(|it| it.write.stamp);
        View { name: self.name(key, winner), case, winner, binding, expires, attributes, losers }
    }

    pub(in crate::service) fn has_binding(&self, stamp: Stamp) -> bool {
        self.writes.iter().any(|it| {
            it.stamp == stamp && matches!(it.content, Content::Binding { binding: Some(_), .. })
        })
    }

    pub(in crate::service) fn leased_bindings(&self) -> Vec<Stamp> {
        self.bindings().filter(|it| it.expires.is_some()).map(|it| it.write.stamp).collect()
    }

    /// The winner, if it has a lease and another binding takes over when that ends.
    pub(in crate::service) fn passing_winner(&self, key: &Name, setting: Setting) -> Option<Stamp> {
        let view = self.view(key, setting);
        let live = self.bindings().filter(|it| it.expires.is_none_or(|end| end > setting.now));
        view.winner.filter(|_| view.expires.is_some() && live.count() > 1)
    }

    /// Rule 1: each binding, with the end of its lease.
    fn bindings(&self) -> impl Iterator<Item = Live<'_, A>> {
        self.writes.iter().filter_map(|write| {
            let Content::Binding { binding: Some(binding), expires, .. } = &write.content else {
                return None;
            };
            let own = self.renewed_until(|of| of == write.stamp).or(*expires);
            let expires = own.max(own.and_then(|_| self.renewed_until(|of| !self.has_binding(of))));
            let can_be_leased = !matches!(binding, Binding::Context(_) | Binding::Delegation(_));
            Some(Live { write, binding, expires: expires.filter(|_| can_be_leased) })
        })
    }

    fn renewed_until(&self, counts: impl Fn(Stamp) -> bool) -> Option<Duration> {
        let end = |write: &Write<A>| match write.content {
            Content::Renewal { of, expires } if counts(of) => Some(expires),
            _ => None,
        };
        self.writes.iter().filter_map(end).max()
    }

    /// Rule 4.
    fn attributes(&self, case: CaseRule, hidden: &[Stamp]) -> BTreeMap<CompactString, &Attribute> {
        let with_key = |write: &'_ Write<A>| match &write.content {
            Content::Attribute(attribute) if !hidden.contains(&write.stamp) => {
                Some((Reverse(write.stamp), attribute.folded_key(case)))
            }
            _ => None,
        };
        let mut writes: Vec<_> =
            self.writes.iter().filter_map(|it| Some((with_key(it)?, it))).collect();
        writes.sort_by(|a, b| a.0.cmp(&b.0));
        let (mut newest, mut count, mut bytes) = (BTreeMap::new(), 0, 0);
        for ((_, key), write) in writes {
            let Content::Attribute(attribute) = &write.content else { continue };
            newest.entry(key).or_insert_with(|| {
                let fits =
                    count < MAX_ATTRIBUTES && bytes + attribute.bytes() <= MAX_ATTRIBUTE_BYTES;
                (fits && !write.is_tombstone()).then(|| {
                    (count, bytes) = (count + 1, bytes + attribute.bytes());
                    attribute
                })
            });
        }
        newest.into_iter().filter_map(|(key, shown)| Some((key, shown?))).collect()
    }

    /// The key, with its last label as the winner spells it, or else the newest binding or removal.
    fn name(&self, key: &Name, winner: Option<Stamp>) -> Name {
        let labels = self.writes.iter().filter_map(|write| match &write.content {
            Content::Binding { label, .. } => {
                Some((Some(write.stamp) == winner, write.stamp, label))
            }
            _ => None,
        });
        let spelled =
            labels.max().and_then(|(.., label)| key.parent()?.child(label.as_deref()?).ok());
        spelled.unwrap_or_else(|| key.clone())
    }
}

impl<A: Clone + PartialEq> View<'_, A> {
    pub(in crate::service) fn record(&self) -> Option<Record<A>> {
        let attributes = self.attributes.values().map(|&it| it.clone()).collect();
        Some(Record {
            attributes,
            expires: self.expires,
            ..Record::new(self.name.clone(), self.binding.clone()?)
        })
    }

    pub(in crate::service) fn conflict(&self, loser: &Write<A>) -> Option<Conflict<A>> {
        let field = loser.field(self.case)?;
        let lost = match &loser.content {
            Content::Binding { binding, .. } => binding.clone().map(Value::Binding),
            Content::Renewal { expires, .. } => Some(Value::Lease(*expires)),
            Content::Attribute(it) if !loser.is_tombstone() => Some(Value::Attribute(it.clone())),
            _ => None,
        };
        let kept = match &field {
            Field::Binding => self.binding.clone().map(|mut binding| {
                if let Binding::Object(addresses) | Binding::Context(addresses) = &mut binding {
                    addresses.truncate(MAX_KEPT_ADDRESSES);
                }
                Value::Binding(binding)
            }),
            Field::Lease => self.expires.map(Value::Lease),
            Field::Attribute(key) => {
                self.attributes.get(key.as_str()).map(|&it| Value::Attribute(it.clone()))
            }
        };
        Some(Conflict { name: self.name.clone(), field, stamp: loser.stamp, lost, kept })
    }
}
