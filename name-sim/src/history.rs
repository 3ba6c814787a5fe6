//! What the clients have seen, and the model against which porcupine checks it: a register for each
//! name.

use std::collections::BTreeMap;

use porcupine_rs::{Model, Operation};

#[derive(Debug, Clone)]
pub(crate) struct Registers;

/// An operation on one name. A name's address is a number that is written only once.
#[derive(Debug, Clone, Copy, Hash)]
pub(crate) struct Step {
    pub(crate) key: usize,
    pub(crate) action: Action,
}

/// A result of `None` is unknown to the client.
#[derive(Debug, Clone, Copy, Hash)]
pub(crate) enum Action {
    Read(Option<u32>),
    Write(u32),
    /// Writes only if the name is free, and tells whether it was.
    Bind(u32, Option<bool>),
    /// Tells whether the name was bound.
    Unbind(Option<bool>),
}

impl Model for Registers {
    type State = Option<u32>;
    type Op = Step;
    type Metadata = ();

    fn init() -> Option<u32> {
        None
    }

    fn step(&state: &Option<u32>, step: &Step) -> (bool, Option<u32>) {
        match step.action {
            Action::Read(seen) => (seen == state, state),
            Action::Write(value) => (true, Some(value)),
            Action::Bind(value, was_free) => {
                (was_free != Some(state.is_some()), state.or(Some(value)))
            }
            Action::Unbind(was_bound) => (was_bound != Some(state.is_none()), None),
        }
    }
}

/// The first key whose history is not linearizable. An operation with an unknown outcome never
/// returns, so it may take effect at any later time, or after all others.
pub(crate) fn find_violation(history: &[Operation<Registers>]) -> Option<usize> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for operation in history {
        by_key.entry(operation.op.key).or_default().push(operation.clone());
    }
    by_key.into_iter().find(|(_, all)| !porcupine_rs::check_operations(all)).map(|(key, _)| key)
}
