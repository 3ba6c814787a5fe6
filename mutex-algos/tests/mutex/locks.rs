//! `Locks`, over TCP on loopback.

mod blocking;
mod classic;
mod cluster;
mod family;
mod faults;
mod golden;
mod operations;
mod refusals;
mod usage;
#[cfg(unix)]
mod workers;
