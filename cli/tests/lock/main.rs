//! `rota lock` and `rota certs`, as real processes on loopback.

#![cfg(target_os = "linux")]

mod descendants;
mod fenced_counter;
mod group;
#[path = "../support/process.rs"]
#[expect(dead_code, reason = "other tests share it")]
mod process;
#[path = "../support/relay.rs"]
#[expect(dead_code, reason = "other tests share it")]
mod relay;
mod run;
mod serve;
