//! The serde form of [`Fenced`]: the fields `fence` and `data`, and then `written` if a reader has raised the
//! fence above that. A binary format may not count its fields, so there the top bit of `fence` says that a third
//! follows.

use core::fmt;
use core::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Fenced;
use crate::FencingToken;

const HAS_WRITTEN: u64 = 1 << 63;

#[derive(Deserialize)]
struct Fields<T> {
    fence: u64,
    data: T,
    #[serde(default, deserialize_with = "present")]
    written: Option<FencingToken>,
}

struct FieldsVisitor<T> {
    is_text: bool,
    data: PhantomData<T>,
}

impl<T: Serialize> Serialize for Fenced<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_written = self.written != self.fence;
        let mark = if has_written && !serializer.is_human_readable() { HAS_WRITTEN } else { 0 };
        let mut fields = serializer.serialize_struct("Fenced", 2 + usize::from(has_written))?;
        fields.serialize_field("fence", &(self.fence.get() | mark))?;
        fields.serialize_field("data", &self.data)?;
        if has_written {
            fields.serialize_field("written", &self.written)?;
        }
        fields.end()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Fenced<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let visitor =
            FieldsVisitor { is_text: deserializer.is_human_readable(), data: PhantomData };
        let Fields { fence, data, written } =
            deserializer.deserialize_struct("Fenced", &["fence", "data", "written"], visitor)?;
        let fence = if written.is_some() { fence & !HAS_WRITTEN } else { fence };
        let fence = FencingToken::try_from(fence).map_err(D::Error::custom)?;
        match written.unwrap_or(fence) {
            written if written <= fence => Ok(Self { fence, written, data }),
            _ => Err(D::Error::custom("`written` is above `fence`")),
        }
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for FieldsVisitor<T> {
    type Value = Fields<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a fence and its data")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Fields<T>, A::Error> {
        let fence: u64 = fields.next_element()?.ok_or_else(|| Error::missing_field("fence"))?;
        let data = fields.next_element()?.ok_or_else(|| Error::missing_field("data"))?;
        let has_more = self.is_text || fence >= HAS_WRITTEN;
        Ok(Fields { fence, data, written: if has_more { fields.next_element()? } else { None } })
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Fields<T>, A::Error> {
        Fields::deserialize(MapAccessDeserializer::new(fields))
    }
}

/// Reads a field that is written without `Some`.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<FencingToken>, D::Error> {
    FencingToken::deserialize(deserializer).map(Some)
}
