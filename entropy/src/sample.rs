//! Raw values from a noise source.

/// A raw value from a noise source: an audio sample, an interval.
pub trait Sample: Copy + Eq {
    /// The length of [`to_bytes`](Self::to_bytes).
    const BYTES: usize;

    /// What the [`Conditioner`](crate::Conditioner) hashes. Different samples must have different
    /// bytes. Integers are big-endian.
    fn to_bytes(self) -> impl AsRef<[u8]>;
}

macro_rules! integer_samples {
    ($($integer:ty)*) => {$(
        impl Sample for $integer {
            const BYTES: usize = size_of::<Self>();

            fn to_bytes(self) -> impl AsRef<[u8]> {
                self.to_be_bytes()
            }
        }
    )*};
}

integer_samples!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128);

impl Sample for core::time::Duration {
    const BYTES: usize = u128::BYTES;

    fn to_bytes(self) -> impl AsRef<[u8]> {
        self.as_nanos().to_be_bytes()
    }
}
