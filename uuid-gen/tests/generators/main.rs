//! What the generators promise, on scripted randomness and time.

mod order;
mod parsing;
mod randomness;
mod scoped_and_lamport;
mod scripted;
mod snowflake;
#[cfg(feature = "std")]
mod state;
mod text;
#[cfg(feature = "name-based")]
mod vectors;
