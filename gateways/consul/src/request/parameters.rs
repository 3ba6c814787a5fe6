//! The parameters of a query. Each is taken out as it is read, so none is ignored in silence.

use crate::Error;

/// These change nothing in the meaning of an answer.
const HARMLESS: [&str; 3] = ["cached", "pretty", "token"];

/// These restrict an answer, unless they are empty.
const HARMLESS_IF_EMPTY: [&str; 5] = ["filter", "node-meta", "ns", "partition", "peer"];

pub(super) struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub(super) fn new(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub(super) fn all(&mut self, name: &str) -> Vec<String> {
        self.0.extract_if(.., |(key, _)| key == name).map(|(_, value)| value).collect()
    }

    pub(super) fn one(&mut self, name: &str) -> Result<Option<String>, Error> {
        let mut values = self.all(name);
        values.dedup();
        if values.len() > 1 { Err(invalid(name, "it has two values")) } else { Ok(values.pop()) }
    }

    /// A parameter that is on if it is there, unless its value says otherwise.
    pub(super) fn flag(&mut self, name: &str) -> Result<bool, Error> {
        match self.one(name)?.map(|it| it.to_ascii_lowercase()).as_deref() {
            Some("" | "1" | "t" | "true") => Ok(true),
            None | Some("0" | "f" | "false") => Ok(false),
            Some(_) => Err(invalid(name, "it must be true or false")),
        }
    }

    pub(super) fn number(&mut self, name: &str) -> Result<Option<u64>, Error> {
        self.one(name)?.map(|it| it.parse().map_err(|error| invalid(name, error))).transpose()
    }

    /// Like [`number`](Self::number), but an empty value counts as none.
    pub(super) fn number_unless_empty(&mut self, name: &str) -> Result<Option<u64>, Error> {
        self.0.retain(|(key, value)| key != name || !value.is_empty());
        self.number(name)
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        let matters = |(key, value): &&(String, String)| {
            !(HARMLESS.contains(&&**key) || value.is_empty() && HARMLESS_IF_EMPTY.contains(&&**key))
        };
        match self.0.iter().find(matters) {
            Some((key, _)) => Err(Error::NotServed(format!("the parameter `{key:.100}`"))),
            None => Ok(()),
        }
    }
}

fn invalid(name: &str, reason: impl std::fmt::Display) -> Error {
    Error::invalid(&format!("parameter `{name}`"), reason)
}
