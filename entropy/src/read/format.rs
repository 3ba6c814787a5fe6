//! How a recording stores its samples, and where they stop.

/// How samples are stored: little-endian, interleaved, and padded at the low end.
#[derive(Debug, Clone, Copy)]
pub(super) struct Format {
    pub(super) channels: u16,
    /// Bytes a sample, 1 to 4.
    pub(super) width: usize,
    /// Significant bits a sample, from 1 to all of `width`.
    pub(super) bits: u32,
}

/// Where the samples stop.
#[derive(Debug, Clone, Copy)]
pub(super) enum End {
    /// After this many bytes.
    After(u64),
    /// With the input, on a whole frame.
    WholeFrame,
    /// With the input, wherever that is: a WAV stream may close with a pad byte, or be cut off.
    Anywhere,
}

impl Format {
    pub(super) fn frame_size(self) -> usize {
        usize::from(self.channels) * self.width
    }
}
