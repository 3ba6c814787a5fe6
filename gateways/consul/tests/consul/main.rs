//! The gateway on a directory, in virtual time.

mod blocking;
mod checks;
mod golden;
mod keys;
mod races;
mod requests;
mod rights;
mod services;
mod sessions;
mod zone;
