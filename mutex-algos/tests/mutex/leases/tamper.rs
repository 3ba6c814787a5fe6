//! Deliberate breaks of the rules, to show that the checks can fail. Each rewrites messages as they are sent.

use mutex_algos::lease_quorum::Message;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Tamper {
    /// Voters take every writer for a reader.
    WritersShare,
    /// Clients add up votes for any slots. Each voter thus simply votes for its first k claims.
    FirstK,
    /// Voters hear only the first name of a multi-lock.
    FirstNameOnly,
    /// Waiters never hear an inquiry, so none yields.
    NoYielding,
    /// Observers hear of leaders, but not that one has gone.
    NoVacancies,
    /// Leaders do not count the changes of their values.
    NoVersions,
    /// A voter answers any heartbeat as if it had always had the session.
    NamelessRuns,
    /// Clients count a proxy without the chair's vote.
    ProxiesAreVotes,
    /// Clients surrender a proxy without stating the holders that count on it.
    SilentSurrender,
    /// Voters give full votes while they have proxies out.
    VotesBesideProxies,
}

impl Tamper {
    pub(crate) fn apply(self, message: &Message) -> Message {
        let shown = format!("{message:?}");
        let is_idle = self != Self::NamelessRuns && matches!(&*shown, "Heartbeat" | "Echo");
        let is_spared = self == Self::SilentSurrender && !shown.contains("Surrender");
        if is_idle || is_spared || shown.contains('(') {
            return message.clone();
        }
        let mut message = serde_json::to_value(message).unwrap();
        self.rewrite(&mut message);
        serde_json::from_value(message).unwrap()
    }

    fn rewrite(self, value: &mut Value) {
        let fields = match value {
            Value::Array(items) => return items.iter_mut().for_each(|it| self.rewrite(it)),
            Value::Object(fields) => fields,
            _ => return,
        };
        match self {
            Self::WritersShare if let Some(name) = fields.get("Lock") => {
                *value = json!({"Read": name});
            }
            Self::FirstK if let Some(vote) = fields.get_mut("vote") => vote["slot"] = json!(0),
            Self::FirstNameOnly if let Some(names) = fields.get_mut("All") => {
                *names = json!([names[0]]);
            }
            Self::NoYielding if fields.contains_key("Inquiry") => *value = json!("Next"),
            Self::NoVacancies if fields.get("Leader") == Some(&Value::Null) => {
                *value = json!("Next");
            }
            Self::NoVersions if let Some(version) = fields.get_mut("version") => {
                *version = json!(0);
            }
            Self::NamelessRuns if let Some(opens) = fields.get_mut("opens") => *opens = json!(true),
            Self::NamelessRuns if let Some(instance) = fields.get_mut("instance") => {
                *instance = json!({"run": 0, "opened_at": 0});
            }
            Self::ProxiesAreVotes if let Some(proxy) = fields.get_mut("Proxy") => {
                (proxy[1]["slot"], proxy[1]["needs_chair"]) = (json!(0), json!(false));
                *value = json!({"Vote": {"yields": 0, "vote": proxy[1]}});
            }
            Self::SilentSurrender if let Some(announce) = fields.get("Announce") => {
                *value = json!({"Unwatch": announce[0]});
            }
            Self::VotesBesideProxies if let Some(needs_chair) = fields.get_mut("needs_chair") => {
                *needs_chair = json!(false);
            }
            _ => fields.values_mut().for_each(|field| self.rewrite(field)),
        }
    }
}
