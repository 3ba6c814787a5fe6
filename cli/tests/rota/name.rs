//! `rota name`, as real processes on loopback.

mod backups;
mod commands;
mod compare;
mod current;
mod failover;
mod gateways;
mod golden;
mod group;
mod http;
mod large;
mod members;
mod overload;
mod revocations;
mod serve;
mod services;
mod split_brain;
mod symmetric;
mod tokens;
mod zones;
