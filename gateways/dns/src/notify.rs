//! Tells a secondary server that zones have changed (NOTIFY, RFC 1996).

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use domain::base::iana::{Opcode, Rcode, Rtype};
use domain::base::{Message, MessageBuilder};

use super::{Domain, Keys, Zones};

/// The wait for an answer doubles each time, so these tries last for half a minute.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const TRIES: u32 = 6;

/// The most messages at a time, so that a burst does not overflow the secondary's buffer.
const MAX_BURST: usize = 64;

/// The notices for one secondary. Times are since the Unix epoch.
#[derive(Debug, Default)]
pub struct Notifier {
    keys: Keys,
    versions: HashMap<String, u32>,
    pending: BTreeMap<String, Notice>,
    /// The key that the secondary takes, as far as is known. One past the last stands for none.
    key: usize,
    last_id: u16,
}

#[derive(Debug, Default)]
struct Notice {
    /// The id and the key of the last message.
    sent: Option<(u16, usize)>,
    sent_at: Duration,
    tries: u32,
    refusals: usize,
}

/// A notice that the secondary has not taken.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotifyError {
    /// It has answered with this code, whichever key was used.
    #[error("it answers {1} to a NOTIFY for {0}")]
    Refused(String, String),
    /// It has not answered.
    #[error("it does not answer a NOTIFY for {0}")]
    Silent(String),
}

impl Notifier {
    /// A notifier that tries each of `keys`, and then no key, until the secondary takes one.
    pub fn new(keys: Keys) -> Self {
        Self { keys, ..Self::default() }
    }

    /// Queues a notice for each zone that is new, or whose serial has changed since the last call.
    pub fn note(&mut self, zones: Zones<'_>) {
        for (domain, version) in zones.versions() {
            if self.versions.get(domain) != Some(&version) {
                self.versions.insert(domain.into(), version);
                self.pending.insert(domain.into(), Notice::default());
            }
        }
    }

    /// The messages to send at `now`, and the notices that are given up.
    pub fn poll(&mut self, now: Duration) -> (Vec<Vec<u8>>, Vec<NotifyError>) {
        let is_due = |it: &Notice| {
            it.sent.is_none() || now.abs_diff(it.sent_at) >= FIRST_WAIT * (1 << it.tries) / 2
        };
        let silent = self.pending.extract_if(.., |_, it| it.tries == TRIES && is_due(it));
        let (errors, mut messages) =
            (silent.map(|(it, _)| NotifyError::Silent(it)).collect(), Vec::new());
        for (domain, notice) in self.pending.iter_mut().filter(|(_, it)| is_due(it)).take(MAX_BURST)
        {
            self.last_id = self.last_id.wrapping_add(1);
            (notice.sent, notice.sent_at, notice.tries) =
                (Some((self.last_id, self.key)), now, notice.tries + 1);
            let Ok(Domain(name)) = domain.parse() else { continue };
            let mut message = MessageBuilder::new_vec();
            message.header_mut().set_id(self.last_id);
            message.header_mut().set_opcode(Opcode::NOTIFY);
            message.header_mut().set_aa(true);
            let mut message = message.question();
            if message.push((name, Rtype::SOA)).is_err() {
                continue;
            }
            let mut message = message.additional();
            self.keys.sign_request(self.key, &mut message, now);
            messages.push(message.finish());
        }
        (messages, errors)
    }

    /// Takes a message from the secondary.
    ///
    /// # Errors
    ///
    /// If it is the last refusal of a notice.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<(), NotifyError> {
        let Some(header) =
            Message::from_octets(bytes).ok().map(|it| it.header()).filter(|it| it.qr())
        else {
            return Ok(());
        };
        let is_answered =
            |_: &String, it: &mut Notice| it.sent.is_some_and(|(id, _)| id == header.id());
        let Some((domain, notice)) = self.pending.extract_if(.., is_answered).next() else {
            return Ok(());
        };
        let used = notice.sent.map_or(0, |(_, key)| key);
        if header.rcode() == Rcode::NOERROR {
            self.key = used;
        } else if notice.refusals < self.keys.len() {
            self.key = (used + 1) % (self.keys.len() + 1);
            self.pending
                .insert(domain, Notice { refusals: notice.refusals + 1, ..Notice::default() });
        } else {
            return Err(NotifyError::Refused(domain, header.rcode().to_string()));
        }
        Ok(())
    }
}
