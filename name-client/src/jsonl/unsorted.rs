//! The entries of a file in the order of its lines. They are held encoded, so that sorting them takes
//! less memory than their names will.

use name_model::{CASE, ImportBuilder};
use naming_core::Name;

use super::ReadError;
use crate::Update;
use crate::wire::encode;

#[derive(Default)]
pub(super) struct Unsorted {
    /// Each entry's sort key, and then its line, name and update, and whether it is a leaf.
    bytes: Vec<u8>,
    /// Where each key starts and ends.
    keys: Vec<(usize, usize)>,
}

impl Unsorted {
    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    /// A leaf is an entry that can have no children.
    pub(super) fn add(&mut self, line: usize, name: &Name, update: &Update, is_leaf: bool) {
        let start = self.bytes.len();
        self.bytes.extend(name.sort_key(CASE));
        self.keys.push((start, self.bytes.len()));
        // The update nearly always starts with the name.
        let name = Some(name)
            .filter(|&it| update.operations().next().is_none_or(|first| first.name != *it));
        self.bytes.extend(encode(&(line, name, update, is_leaf)));
    }

    /// Adds the entries in order, so that an entry's first child comes right after it.
    pub(super) fn add_to(self, builder: &mut ImportBuilder<'_>) -> Result<(), ReadError> {
        let Self { bytes, mut keys } = self;
        let key = |&(start, end): &(usize, usize)| &bytes[start..end];
        keys.sort_unstable_by(|a, b| key(a).cmp(key(b)).then(a.cmp(b)));
        let mut last: Option<(&[u8], usize, Name, bool)> = None;
        for place in &keys {
            let (line, name, update, is_leaf): (usize, Option<Name>, Update, bool) =
                postcard::from_bytes(&bytes[place.1..]).expect("it has just been encoded");
            let name = name
                .or_else(|| Some(update.operations().next()?.name))
                .expect("one of them has it");
            let failed = |source| ReadError::Line { line, source };
            match last {
                Some((other, at, ..)) if other == key(place) => {
                    return Err(failed(format!("`{name}` is on line {at} already").into()));
                }
                Some((other, at, leaf, true)) if key(place).starts_with(other) => {
                    let reason = format!(
                        "`{leaf}` on line {at} is not a context, so it cannot hold `{name}`"
                    );
                    return Err(failed(reason.into()));
                }
                _ => builder.add(&name, update).map_err(|error| failed(error.into()))?,
            }
            last = Some((key(place), line, name, is_leaf));
        }
        Ok(())
    }
}
