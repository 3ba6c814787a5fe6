//! `rota lock`, as real processes on loopback.

mod descendants;
mod family;
mod fenced_counter;
pub(crate) mod group;
mod run;
mod serve;
mod steer;
