//! Servers and agents in the simulator.

mod caches;
mod consensus;
mod faults;
mod garbage;
mod golden;
mod guards;
mod hierarchy;
mod navigation;
mod primary;
mod settings;
mod symmetric;
mod tap;
mod updates;
mod watches;
mod world;
