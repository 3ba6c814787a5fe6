//! The costs that theory predicts, for comparison with the measured ones.

use protocol_core::Group;

use super::{Load, Workload};
use crate::Builtin;
use crate::classic::maekawa::Grid;

/// What a [`Workload`] should cost, as far as that is known. Times are in message delays, which
/// are the simulator's milliseconds, and take every message to need exactly one.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Theory {
    /// The mean, in a long run.
    pub messages_per_entry: Option<f64>,
    /// The mean time from a release to the next grant, under high load.
    pub sync_delay: Option<f64>,
    /// The usual time from a request to its grant.
    pub wait: Option<f64>,
    /// The most overtakes that FIFO links allow, where there is a bound.
    pub max_overtakes: Option<f64>,
}

impl Theory {
    /// A prediction of only the number of messages.
    pub fn of_messages(messages_per_entry: f64) -> Self {
        Self { messages_per_entry: Some(messages_per_entry), ..Self::default() }
    }

    /// The part that also holds on a real network.
    #[must_use]
    pub fn without_times(self) -> Self {
        Self { sync_delay: None, wait: None, ..self }
    }
}

impl Builtin {
    /// What `workload` should cost with this algorithm, unless it is too small or large to tell.
    pub fn theory(self, workload: &Workload) -> Theory {
        match (workload.nodes, workload.load) {
            (2..=4096, Load::Low) => self.under_low_load(workload.nodes),
            (2..=4096, Load::High) => self.under_high_load(workload.nodes),
            _ => Theory::default(),
        }
    }

    /// The reasoning behind [`theory`](Self::theory), in a sentence or two.
    pub fn explain_theory(self) -> &'static str {
        match self {
            Self::Central => "3 messages an entry. A hand-over goes through the manager: 2 delays.",
            Self::Lamport => "3(n-1) messages an entry. A hand-over takes 1 delay.",
            Self::RicartAgrawala => {
                "2(n-1) messages an entry. A hand-over takes 1 delay, and each other node \
                 overtakes a request at most once, where none is cancelled."
            }
            Self::RoucairolCarvalho => {
                "0 to 2(n-1) messages an entry: n-1 under low load, when half the permissions are \
                 away, and 2(n-1) under high load. A hand-over takes 1 delay."
            }
            Self::Maekawa => {
                "With grid quorums of k ≈ 2√n - 1 nodes, 3(k-1) messages an entry under low load. \
                 Under high load each voter also answers that the request failed: 4(k-1), or up to \
                 about 5(k-1) with inquiries. A hand-over takes 2 delays, or 1 if the voter is one \
                 of the two nodes."
            }
            Self::SuzukiKasami => {
                "n messages an entry, or none for the last holder, so n-1 on average under low \
                 load. A hand-over takes 1 delay."
            }
            Self::Raymond => {
                "Under low load, twice the mean distance between two nodes of the tree, in \
                 messages and in delays. Under high load the privilege tours the tree: 4(n-1)/n \
                 messages an entry, and half as many delays a hand-over."
            }
            Self::NaimiTrehel => {
                "1 + 1/2 + … + 1/(n-1) messages an entry under low load, which is about ln n; no \
                 formula for high load. A hand-over takes 1 delay."
            }
            Self::TokenRing => {
                "1 message an entry under high load. Under low load a wake-up, half a lap to the \
                 requester, and a whole lap after it. A hand-over takes 1 delay, and each other \
                 node overtakes a request at most once."
            }
            Self::LeaseQuorum => {
                "3 messages an entry for each voter on another node that it asks: a majority, all \
                 after 10 ms, and only the first while it takes the lock again and again. A lone \
                 entry pays 2 more for each, to end its session. A hand-over takes 2 delays, or 1 \
                 from a voter to a voter. Waits of about 10 ms cost more, since voters then switch \
                 between proxies and votes."
            }
        }
    }

    /// A random node asks, and one time in n it is the last holder.
    fn under_low_load(self, nodes: usize) -> Theory {
        let n = nodes as f64;
        let one_after_another = |messages| (messages, messages);
        let (messages, wait) = match self {
            Self::Central => (3.0, 2.0),
            Self::Lamport => (3.0 * (n - 1.0), 2.0),
            Self::RicartAgrawala => (2.0 * (n - 1.0), 2.0),
            Self::RoucairolCarvalho | Self::SuzukiKasami => (n - 1.0, 2.0 * (n - 1.0) / n),
            Self::Maekawa => (3.0 * mean_other_voters(nodes), 2.0),
            Self::Raymond => one_after_another(2.0 * mean_distance_in_tree(nodes)),
            Self::NaimiTrehel => one_after_another((1..nodes).map(|k| 1.0 / k as f64).sum()),
            Self::TokenRing => {
                let wait = (n - 1.0) / n * (1.0 + n / 2.0);
                (wait + n, wait)
            }
            Self::LeaseQuorum => {
                // Each asks the first majority, of which it may be part.
                let asked = if n < 3.0 { 1.0 } else { 2.0 } * (n - 1.0) / n;
                (5.0 * asked, if n < 3.0 { 1.0 } else { 2.0 })
            }
        };
        Theory { wait: Some(wait), max_overtakes: Some(0.0), ..Theory::of_messages(messages) }
    }

    /// A node waits while each of the others has its turn.
    fn under_high_load(self, nodes: usize) -> Theory {
        let n = nodes as f64;
        let (messages_per_entry, sync_delay) = match self {
            Self::Central => (Some(3.0), 2.0),
            Self::Lamport => (Some(3.0 * (n - 1.0)), 1.0),
            Self::RicartAgrawala | Self::RoucairolCarvalho => (Some(2.0 * (n - 1.0)), 1.0),
            Self::Maekawa => (Some(4.0 * mean_other_voters(nodes)), 2.0),
            Self::SuzukiKasami => (Some(n), 1.0),
            Self::Raymond => (Some(4.0 * (n - 1.0) / n), 2.0 * (n - 1.0) / n),
            Self::NaimiTrehel => (None, 1.0),
            Self::TokenRing => (Some(1.0), 1.0),
            // Waits are short enough for proxies, so all goes through the first node.
            Self::LeaseQuorum if nodes <= 3 => (Some(3.0 * (n - 1.0) / n), 2.0 * (n - 1.0) / n),
            Self::LeaseQuorum => (Some(9.0 * (n - 1.0) / n), 2.0),
        };
        Theory {
            messages_per_entry,
            sync_delay: Some(sync_delay),
            wait: Some(n * sync_delay + (n - 1.0)),
            max_overtakes: matches!(self, Self::RicartAgrawala | Self::TokenRing)
                .then_some(n - 1.0),
        }
    }
}

fn mean_other_voters(nodes: usize) -> f64 {
    let others = Group::all(nodes).map(|group| Grid::row_and_column(group).len() - 1);
    others.sum::<usize>() as f64 / nodes as f64
}

/// Each edge lies between the nodes below it and all the others.
fn mean_distance_in_tree(nodes: usize) -> f64 {
    let (mut below, mut crossings) = (vec![1; nodes], 0);
    for node in (1..nodes).rev() {
        below[(node - 1) / 2] += below[node];
        crossings += 2 * below[node] * (nodes - below[node]);
    }
    crossings as f64 / (nodes * nodes) as f64
}
