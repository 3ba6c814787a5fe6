//! Indexes from attribute values to entries, and how a filter uses them.

mod ids;

use alloc::borrow::Cow;
use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry;
use alloc::vec::Vec;
use core::ops::Bound::{Included, Unbounded};

use compact_str::CompactString;

use self::ids::Ids;
use crate::attributes::Attributes;
use crate::filter::matcher::{Condition, Matcher, Range, normalised};
use crate::filter::number::Number;
use crate::tree::Id;

/// The indexes, by their attribute key under the case rule.
#[derive(Clone, Default)]
pub(crate) struct Indexes(BTreeMap<CompactString, Index>);

#[derive(Clone, Default)]
struct Index {
    present: Ids,
    /// The entries with more than one value.
    several: Ids,
    texts: BTreeMap<Vec<u8>, Ids>,
    numbers: BTreeMap<Number, Ids>,
}

impl Indexes {
    /// Returns whether the index is new, and so has yet to be filled.
    pub(crate) fn create(&mut self, key: &str) -> bool {
        !self.0.contains_key(key) && self.0.insert(key.into(), Index::default()).is_none()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(crate) fn add<'v>(
        &mut self,
        id: Id,
        key: &str,
        values: impl IntoIterator<Item = &'v [u8]>,
    ) {
        if let Some(index) = self.0.get_mut(key) {
            values.into_iter().for_each(|value| index.add(id, value));
        }
    }

    /// `values` must be all that the entry had under this key, since several may count as one.
    pub(crate) fn remove<'v>(&mut self, id: Id, key: &str, values: impl Iterator<Item = &'v [u8]>) {
        if let Some(index) = self.0.get_mut(key) {
            values.for_each(|value| index.remove(id, value));
        }
    }

    pub(crate) fn add_all(&mut self, id: Id, attributes: &Attributes) {
        for (key, index) in &mut self.0 {
            attributes.values_of(key).for_each(|value| index.add(id, value));
        }
    }

    pub(crate) fn remove_all(&mut self, id: Id, attributes: &Attributes) {
        for (key, index) in &mut self.0 {
            attributes.values_of(key).for_each(|value| index.remove(id, value));
        }
    }

    /// A set that holds every entry that `matcher` accepts, and perhaps others. There is none if
    /// no index helps, or if a condition would have to visit more than `budget` distinct values.
    pub(crate) fn candidates(&self, matcher: &Matcher, budget: usize) -> Option<Cow<'_, Ids>> {
        match matcher {
            Matcher::All(matchers) => {
                let mut sets: Vec<_> =
                    matchers.iter().filter_map(|it| self.candidates(it, budget)).collect();
                for (key, index) in &self.0 {
                    let conditions = matchers.iter().filter_map(|it| it.condition_on(key));
                    let texts = conditions.clone().filter_map(Condition::texts);
                    sets.extend(index.between(&index.texts, texts, budget));
                    let numbers = conditions.filter_map(Condition::numbers);
                    sets.extend(index.between(&index.numbers, numbers, budget));
                }
                sets.sort_by_key(|set| set.len());
                sets.into_iter().reduce(|both, set| Cow::Owned(both.intersection(&set)))
            }
            Matcher::Any(matchers) => {
                let sets: Option<Vec<_>> =
                    matchers.iter().map(|it| self.candidates(it, budget)).collect();
                Some(Cow::Owned(Ids::union(sets?.iter().map(|set| &**set))))
            }
            Matcher::Not(_) => None,
            Matcher::Value(key, condition) => self.0.get(key)?.candidates(condition, budget),
        }
    }
}

impl Index {
    fn add(&mut self, id: Id, value: &[u8]) {
        if !self.present.insert(id.0) {
            self.several.insert(id.0);
        }
        self.texts.entry(normalised(value).into_owned()).or_default().insert(id.0);
        if let Some(number) = Number::parse(value) {
            self.numbers.entry(number).or_default().insert(id.0);
        }
    }

    fn remove(&mut self, id: Id, value: &[u8]) {
        self.present.remove(id.0);
        self.several.remove(id.0);
        remove_from(self.texts.entry(normalised(value).into_owned()), id);
        if let Some(number) = Number::parse(value) {
            remove_from(self.numbers.entry(number), id);
        }
    }

    fn candidates(&self, condition: &Condition, budget: usize) -> Option<Cow<'_, Ids>> {
        match condition {
            Condition::Present => Some(Cow::Borrowed(&self.present)),
            Condition::Texts((low, high)) => {
                let range = self.texts.range::<Vec<u8>, _>((low.as_ref(), high.as_ref()));
                union(range.map(|(_, ids)| Some(ids)), budget)
            }
            Condition::Numbers((low, high)) => {
                let range = self.numbers.range((low.as_ref(), high.as_ref()));
                union(range.map(|(_, ids)| Some(ids)), budget)
            }
            Condition::SameCase(value) | Condition::SameBytes(value) => {
                Some(self.texts.get(&*normalised(value)).map(Cow::Borrowed).unwrap_or_default())
            }
            Condition::Substrings(pattern) => {
                let range = self.texts.range(pattern.prefix().to_vec()..);
                let started = range.take_while(|(text, _)| text.starts_with(pattern.prefix()));
                union(started.map(|(text, ids)| pattern.accepts(text).then_some(ids)), budget)
            }
            Condition::Never => Some(Cow::default()),
        }
    }

    /// The candidates for a lower and an upper bound together, each of which may be wide. An entry
    /// with several values can meet the bounds with two that both lie outside them.
    fn between<'r, T: Ord + 'r>(
        &self,
        values: &BTreeMap<T, Ids>,
        ranges: impl Iterator<Item = &'r Range<T>>,
        budget: usize,
    ) -> Option<Cow<'_, Ids>> {
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        for range in ranges {
            match range {
                (Included(low), Unbounded) => lows.push(low),
                (Unbounded, Included(high)) => highs.push(high),
                _ => {}
            }
        }
        let (low, high) = (lows.into_iter().max()?, highs.into_iter().min()?);
        let inside = values.range(low..).take_while(|&(value, _)| value <= high);
        let inside = union(inside.map(|(_, ids)| Some(ids)), budget)?;
        Some(Cow::Owned(Ids::union([&*inside, &self.several].into_iter())))
    }
}

fn remove_from<K: Ord>(entry: Entry<'_, K, Ids>, id: Id) {
    if let Entry::Occupied(mut ids) = entry
        && ids.get_mut().remove(id.0)
        && ids.get().len() == 0
    {
        ids.remove();
    }
}

/// `visits` has an item for each value, which holds its set if the value counts.
fn union<'a>(
    mut visits: impl Iterator<Item = Option<&'a Ids>>,
    budget: usize,
) -> Option<Cow<'a, Ids>> {
    #[cfg(test)]
    let mut visits = visits.by_ref().inspect(|_| crate::steps::add(1));
    let sets: Vec<_> = visits.by_ref().take(budget).flatten().collect();
    match sets[..] {
        _ if visits.next().is_some() => None,
        [only] => Some(Cow::Borrowed(only)),
        _ => Some(Cow::Owned(Ids::union(sets.into_iter()))),
    }
}
