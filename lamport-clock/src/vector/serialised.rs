//! The serde forms of vectors. Reading checks order and size, and stops at the limit.

use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{DottedVersionVector, MAX_VECTOR_LEN, Timestamp, VersionVector};

impl<N: Serialize> Serialize for VersionVector<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|(node, counter)| (counter, node)))
    }
}

impl<'de, N: Deserialize<'de> + Ord> Deserialize<'de> for VersionVector<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A `Timestamp` reads a pair, and its own form too.
        let Bounded::<Timestamp<N>>(events) = Bounded::deserialize(deserializer)?;
        let (counters, nodes): (Vec<_>, Vec<_>) =
            events.into_iter().map(Timestamp::into_parts).unzip();
        if !nodes.is_sorted_by(|a, b| a < b) || counters.contains(&0) {
            return Err(D::Error::custom(
                "a vector lists each node once, in order, with a counter above 0",
            ));
        }
        Ok(Self { nodes, counters })
    }
}

impl<N: Serialize, V: Serialize> Serialize for DottedVersionVector<N, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let siblings = self.siblings.iter().map(|(dot, value)| (dot.counter(), dot.node(), value));
        (&self.context, siblings.collect::<Vec<_>>()).serialize(serializer)
    }
}

impl<'de, N: Deserialize<'de> + Ord, V: Deserialize<'de>> Deserialize<'de>
    for DottedVersionVector<N, V>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (context, Bounded(values)): (VersionVector<N>, _) =
            Deserialize::deserialize(deserializer)?;
        let sibling = |(counter, node, value)| (Timestamp::new(counter, node), value);
        let siblings: Vec<_> = values.into_iter().map(sibling).collect();
        if !siblings.is_sorted_by(|a, b| a.0 < b.0)
            || !siblings.iter().all(|(dot, _)| dot.counter() > 0 && context.contains(dot))
        {
            return Err(D::Error::custom(
                "the dots of the values must be in order, and in the context",
            ));
        }
        Ok(Self { context, siblings })
    }
}

/// A list of at most [`MAX_VECTOR_LEN`] items.
struct Bounded<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Bounded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Items(PhantomData))
    }
}

struct Items<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
    type Value = Bounded<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of at most {MAX_VECTOR_LEN} entries")
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut list: S) -> Result<Bounded<T>, S::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            if items.len() == MAX_VECTOR_LEN {
                return Err(S::Error::invalid_length(MAX_VECTOR_LEN + 1, &self));
            }
            items.push(item);
        }
        Ok(Bounded(items))
    }
}
