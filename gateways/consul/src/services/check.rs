//! Checks, as they are registered and stored.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::probe::Probe;
use crate::Error;
use crate::request::fields::{Fields, invalid};

const MAX_OUTPUT_BYTES: usize = 4096;
pub(crate) const MIN_INTERVAL: Duration = Duration::from_secs(1);

/// The fields by which a check would run a program.
const SCRIPT_FIELDS: [&str; 5] = ["Args", "ScriptArgs", "Script", "Shell", "DockerContainerID"];

/// The fields that mean nothing here, or nothing unless the check is over HTTP.
const UNUSED_FIELDS: [&str; 8] = [
    "ServiceID",
    "OutputMaxSize",
    "DisableRedirects",
    "Method",
    "Header",
    "Body",
    "TLSServerName",
    "TLSSkipVerify",
];

/// This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    pub(crate) id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) notes: String,
    pub(crate) kind: Kind,
    pub(crate) status: Status,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) output: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deregister_after: Option<Duration>,
    /// In a symmetric group, the time of the last heartbeat. The other members learn of it this way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) heard_at: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Ttl(Duration),
    Probe { interval: Duration, probe: Box<Probe> },
}

/// The worst is the greatest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Passing,
    Warning,
    Critical,
}

/// A new status for a check.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Report {
    pub(super) status: Status,
    pub(super) output: String,
}

impl Check {
    /// The id is empty if none is given.
    pub(super) fn parse(mut fields: Fields) -> Result<Self, Error> {
        for field in SCRIPT_FIELDS {
            if fields
                .given::<serde_json::Value>(field)?
                .is_some_and(|it| it != serde_json::json!([]))
            {
                return Err(Error::NotServed(format!("a script check (the field `{field}`)")));
            }
        }
        let (ttl, interval) = (fields.duration("TTL")?, fields.duration("Interval")?);
        let probe = Probe::parse(&mut fields)?.map(Box::new);
        let id = fields.given("CheckID")?.or(fields.given("ID")?).unwrap_or_default();
        let (name, notes) = (fields.take("Name")?, fields.take("Notes")?);
        let status = fields.given("Status")?.unwrap_or(Status::Critical);
        let deregister_after = fields.duration("DeregisterCriticalServiceAfter")?;
        UNUSED_FIELDS.iter().try_for_each(|it| fields.given::<serde_json::Value>(it).map(drop))?;
        fields.finish()?;
        let kind = match (ttl, interval, probe) {
            (Some(ttl), None, None) => Kind::Ttl(ttl),
            (None, Some(interval), Some(probe)) => {
                Kind::Probe { interval: interval.max(MIN_INTERVAL), probe }
            }
            _ => return Err(invalid("Check", "it needs either TTL, or Interval with HTTP or TCP")),
        };
        let (output, heard_at) = Default::default();
        Ok(Self { id, name, notes, kind, status, output, deregister_after, heard_at })
    }

    pub(super) fn probe(&self) -> Option<&Probe> {
        if let Kind::Probe { probe, .. } = &self.kind { Some(probe) } else { None }
    }
}

impl Status {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Passing => "passing",
            Self::Warning => "warning",
            Self::Critical => name_model::reserved::CRITICAL,
        }
    }
}

impl FromStr for Status {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let found = [Self::Passing, Self::Warning, Self::Critical]
            .into_iter()
            .find(|it| it.as_str() == text);
        found.ok_or_else(|| Error::invalid("status", "it must be passing, warning or critical"))
    }
}

impl Report {
    pub(crate) fn new(status: Status, mut output: String) -> Self {
        output.truncate(output.floor_char_boundary(MAX_OUTPUT_BYTES));
        Self { status, output }
    }

    pub(crate) fn parse(body: &[u8]) -> Result<Self, Error> {
        let mut fields = Fields::parse(body)?;
        let report = Self::new(fields.take::<String>("Status")?.parse()?, fields.take("Output")?);
        fields.finish().map(|()| report)
    }
}
