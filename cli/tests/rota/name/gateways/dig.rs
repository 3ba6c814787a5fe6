//! Asking with `dig`, and reading what it prints.

use std::fs;
use std::net::SocketAddr;

use super::{Served, stdout, tool};
use crate::process::finish;

/// Records have single spaces between their fields, and no class.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Reply {
    pub(super) status: String,
    pub(super) flags: String,
    pub(super) answer: Vec<String>,
    pub(super) authority: Vec<String>,
    pub(super) additional: Vec<String>,
}

impl Served {
    #[track_caller]
    pub(super) fn dig(&self, question: &str) -> Reply {
        replies(&dig(self.dns, question)).remove(0)
    }

    /// The data of the answer's records, in any order.
    #[track_caller]
    pub(super) fn sorted(&self, question: &str) -> Vec<String> {
        let mut data = self.short(question);
        data.sort();
        data
    }

    /// The data of the answer's records.
    #[track_caller]
    pub(super) fn short(&self, question: &str) -> Vec<String> {
        dig(self.dns, &format!("+short {question}")).lines().map(Into::into).collect()
    }
}

#[track_caller]
pub(super) fn dig(server: SocketAddr, words: &str) -> String {
    let output = stdout(&mut tool(&command(server, words)));
    assert!(!output.contains("malformed") && !output.contains("bad packet"), "{output}");
    output
}

/// `None` while the server does not answer, or lacks the zone.
pub(super) fn serial(server: SocketAddr, domain: &str) -> Option<u32> {
    let (_, soa, _) = finish(&mut tool(&command(server, &format!("+short +tries=1 {domain} SOA"))));
    soa.split(' ').nth(2)?.parse().ok()
}

/// One reply for each question.
#[track_caller]
pub(super) fn ask_all(server: SocketAddr, questions: &[String]) -> Vec<Reply> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, questions.join("\n") + "\n").unwrap();
    // From the server's own address, `dig` may draw Knot's port, share it, and hear itself.
    let replies = replies(&dig(server, &format!("-b 127.0.0.2 -f {}", file.path().display())));
    assert_eq!(replies.len(), questions.len());
    replies
}

fn command(server: SocketAddr, words: &str) -> String {
    format!("dig -r @{} -p {} +noidnin +noidnout {words}", server.ip(), server.port())
}

fn replies(output: &str) -> Vec<Reply> {
    let reply = |text: &str| {
        let between = |start, end| text.split(start).nth(1)?.split(end).next();
        let section = |name| {
            let lines = between(name, "\n\n").unwrap_or_default().lines();
            let fields = lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
            fields.map(|line| line.replacen(" IN ", " ", 1)).collect()
        };
        Reply {
            status: between("status: ", ",").unwrap().into(),
            flags: between(";; flags: ", ";").unwrap().into(),
            answer: section("ANSWER SECTION:\n"),
            authority: section("AUTHORITY SECTION:\n"),
            additional: section("ADDITIONAL SECTION:\n"),
        }
    };
    output.split("->>HEADER<<-").skip(1).map(reply).collect()
}
