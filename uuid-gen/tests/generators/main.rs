//! What the generators promise, on scripted randomness and time.

mod names;
mod order;
mod randomness;
mod reading;
mod scripted;
#[cfg(feature = "std")]
mod state;
#[cfg(feature = "name-based")]
mod vectors;
