//! The two types of XDR (RFC 4506) that these protocols need.

/// The arguments end too soon.
pub(crate) struct Garbage;

pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn number(&mut self) -> Result<u32, Garbage> {
        let (number, rest) = self.0.split_first_chunk().ok_or(Garbage)?;
        self.0 = rest;
        Ok(u32::from_be_bytes(*number))
    }

    /// Names are UTF-8, so other bytes come out as the empty text, which names nothing.
    pub(crate) fn text(&mut self) -> Result<&'a str, Garbage> {
        let length = self.number()? as usize;
        let bytes = self.0.get(..length).ok_or(Garbage)?;
        self.0 = self.0.get(length.next_multiple_of(4)..).ok_or(Garbage)?;
        Ok(str::from_utf8(bytes).unwrap_or_default())
    }
}

pub(crate) fn numbers(numbers: impl IntoIterator<Item = u32>) -> Vec<u8> {
    numbers.into_iter().flat_map(u32::to_be_bytes).collect()
}
