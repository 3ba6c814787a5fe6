//! A whole directory through serde: its records in order, the top first.

use alloc::vec::Vec;

use serde::de::Error as _;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Directory;
use crate::{CaseRule, Record, Revision};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Directory", deny_unknown_fields)]
struct Snapshot<Records> {
    case: CaseRule,
    revision: Revision,
    records: Records,
}

impl<A: Clone + PartialEq + Serialize> Serialize for Directory<A> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (case, revision) = (self.names.case_rule(), self.revision);
        Snapshot { case, revision, records: Records(self) }.serialize(serializer)
    }
}

impl<'de, A: Clone + PartialEq + Deserialize<'de>> Deserialize<'de> for Directory<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Snapshot::<Vec<Record<A>>> { case, revision, records } =
            Deserialize::deserialize(deserializer)?;
        let top =
            records.first().ok_or_else(|| D::Error::custom("the record of the top is missing"))?;
        let empty = Self::with_top(&top.name, case);
        empty.and_then(|empty| empty.restore(revision, records)).map_err(D::Error::custom)
    }
}

struct Records<'a, A>(&'a Directory<A>);

impl<A: Clone + PartialEq + Serialize> Serialize for Records<'_, A> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let count = self.0.names.len() + 1 - self.0.top.depth();
        let mut records = serializer.serialize_seq(Some(count))?;
        self.0.records().try_for_each(|record| records.serialize_element(&record))?;
        records.end()
    }
}
