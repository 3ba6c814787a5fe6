//! The simulator, the checks that run scenarios, and the tutorial's code.

mod faults;
mod links;
mod probe;
mod reliable;
mod scenarios;
mod shiviz;
mod time;
mod tutorial;
