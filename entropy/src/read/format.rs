//! How a recording stores its samples, and where they stop.

/// How samples are stored: little-endian and interleaved.
#[derive(Debug, Clone, Copy)]
pub(super) struct Format {
    pub(super) channels: u16,
    /// Bytes a sample, 1 to 4.
    pub(super) width: usize,
    /// Significant bits a sample, from 1 to all of `width`.
    pub(super) bits: u32,
    pub(super) padding: Padding,
}

/// Which end of a sample's bytes is unused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Padding {
    /// With zeros, as WAV has it.
    Low,
    /// With anything, as `arecord -f S24_LE` has it.
    High,
    /// Both write the same header, so the first samples that are not silent must tell.
    Unknown,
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
