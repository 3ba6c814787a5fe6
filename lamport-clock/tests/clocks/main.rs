//! The clocks and their timestamps, through the public interface.

mod durable;
mod hybrid;
mod leaps;
mod logical;
mod timestamp;
mod vectors;
