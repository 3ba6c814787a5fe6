//! The lease quorum and named locks, in the simulator.

mod bad_input;
mod changes;
mod elections;
mod exhaustive;
mod exhaustive_family;
mod exhaustive_operations;
mod family;
mod fault_schedules;
mod guarantees;
mod host;
mod invariants;
mod mistakes;
mod per_name;
mod progress;
mod proxies;
mod races;
mod restarts;
mod sessions;
mod small_group;
mod tamper;
mod times;
mod world;
