//! An attribute is a key and a list of values. A value is a string where it and the format are text.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Attribute, MAX_ATTRIBUTE_BYTES};
use crate::name::checked_label;

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "an attribute's value must be a string or a list of bytes")]
enum Readable<Text, Bytes> {
    Text(Text),
    Bytes(Bytes),
}

impl Serialize for Attribute {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return (self.key(), &self.values).serialize(serializer);
        }
        let readable = |value| str::from_utf8(value).map_or(Readable::Bytes(value), Readable::Text);
        (self.key(), self.values().map(readable).collect::<Vec<_>>()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Attribute {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (key, values): (String, Vec<Box<[u8]>>) = if deserializer.is_human_readable() {
            let (key, values): (_, Vec<Readable<Box<str>, _>>) =
                Deserialize::deserialize(deserializer)?;
            let bytes = |value| match value {
                Readable::Text(text) => Box::<[u8]>::from(text),
                Readable::Bytes(bytes) => bytes,
            };
            (key, values.into_iter().map(bytes).collect())
        } else {
            Deserialize::deserialize(deserializer)?
        };
        let key = checked_label(&key, 0)
            .map_err(|error| D::Error::custom(format_args!("bad attribute key: {error}")))?;
        let attribute = Self::of_label(key, values);
        if attribute.bytes() > MAX_ATTRIBUTE_BYTES {
            return Err(D::Error::custom(format_args!(
                "an attribute is larger than {MAX_ATTRIBUTE_BYTES} bytes"
            )));
        }
        Ok(attribute)
    }
}
