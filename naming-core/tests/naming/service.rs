//! Servers and agents in the simulator.

mod caches;
mod conflicts;
mod faults;
mod golden;
mod guards;
mod hierarchy;
mod log;
mod lost_disks;
mod majority;
mod malformed;
mod merges;
mod models;
mod navigation;
mod primary;
mod settings;
mod shared_log;
mod symmetric;
mod tap;
mod updates;
mod watches;
mod world;
