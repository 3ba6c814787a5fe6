//! From a method, a path and a body to a request.

pub(crate) mod duration;
pub(crate) mod fields;
mod parameters;

use std::time::Duration;

use percent_encoding::percent_decode_str;

use self::parameters::Parameters;
use crate::keys::{self, Condition, Key, Shape};
use crate::read::Query;
use crate::services::check::{Report, Status};
use crate::services::register::Registration;
use crate::services::{Listing, Selection};
use crate::sessions::Terms;
use crate::write::Action;
use crate::{About, Consistency, DATACENTER, Error, Read, Write};

/// The most bytes in the body of a request, and so in the value of a key.
pub const MAX_BODY_BYTES: usize = 512 << 10;

const DEFAULT_WAIT: Duration = Duration::from_mins(5);
const MAX_WAIT: Duration = Duration::from_mins(10);

/// What a client asks for.
#[derive(Debug)]
pub enum Request {
    /// A question about the group.
    About(About),
    /// A question about the names.
    Read(Read),
    /// A change, or a renewal.
    Write(Write),
}

enum Route {
    About(About),
    Read(Query),
    Write(Action),
}

impl Request {
    /// Reads a request. `target` is the path with its query, as it was sent.
    ///
    /// # Errors
    ///
    /// If it is not valid, or has a path, a parameter or a field that is not served.
    pub fn parse(method: &str, target: &str, body: &[u8]) -> Result<Self, Error> {
        if body.len() > MAX_BODY_BYTES {
            return Err(Error::TooLarge);
        }
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut parameters = Parameters::new(query);
        let route = match path.strip_prefix("/v1/kv/").or((path == "/v1/kv").then_some("")) {
            Some(key) => {
                key_route(method, percent_decode_str(key).collect(), &mut parameters, body)
            }
            None => route(method, path, &mut parameters, body),
        }?;
        // Clients that are set up with these send them with every request.
        let consistency = match (parameters.flag("stale")?, parameters.flag("consistent")?) {
            (true, true) => return Err(Error::invalid("parameters", "`stale` with `consistent`")),
            (true, false) => Consistency::Stale,
            (false, true) => Consistency::Consistent,
            (false, false) => Consistency::Default,
        };
        let index = parameters.number_unless_empty("index")?.filter(|&it| it > 0);
        let wait = parameters.one("wait")?.filter(|it| !it.is_empty());
        let wait = wait.map(|it| duration::parse("parameter `wait`", &it)).transpose()?;
        let wait = wait.filter(|it| !it.is_zero()).unwrap_or(DEFAULT_WAIT).min(MAX_WAIT);
        if let Some(other) = parameters.one("dc")?.filter(|it| !it.is_empty() && it != DATACENTER) {
            return Err(Error::Datacenter(other));
        }
        parameters.finish()?;
        Ok(match route {
            Route::About(about) => Self::About(about),
            Route::Read(query) => Self::Read(Read { query, consistency, index, wait }),
            Route::Write(action) => Self::Write(Write(action)),
        })
    }
}

/// The parameter `token` of a query. Older clients send their token there.
pub fn token_in_query(query: &str) -> Option<String> {
    Parameters::new(query).all("token").pop()
}

fn route(
    method: &str,
    path: &str,
    parameters: &mut Parameters,
    body: &[u8],
) -> Result<Route, Error> {
    let unknown = || Error::UnknownPath(format!("{path:.200}"));
    let whole = percent_decode_str(path).decode_utf8().map_err(|it| Error::invalid("path", it))?;
    let mut parts = whole.strip_prefix("/v1/").ok_or_else(unknown)?.splitn(3, '/');
    let [area, kind, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let services = |listing| Some(Route::Read(Query::Services(listing)));
    let read = match (area, kind, rest) {
        ("agent", "self", "") => Some(Route::About(About::Agent)),
        ("status", "leader", "") => Some(Route::About(About::Leader)),
        ("status", "peers", "") => Some(Route::About(About::Peers)),
        ("catalog", "datacenters", "") => Some(Route::About(About::Datacenters)),
        ("agent", "services", "") => services(Listing::Instances),
        ("catalog", "services", "") => services(Listing::Names),
        ("catalog", "service", name) => services(Listing::Catalog(selection(name, parameters)?)),
        ("health", "service", name) => {
            let is_passing = parameters.flag("passing")?;
            services(Listing::Health(Selection { is_passing, ..selection(name, parameters)? }))
        }
        ("health", "state", "any") => services(Listing::Checks(None)),
        ("health", "state", status) => services(Listing::Checks(Some(status.parse()?))),
        ("session", "list", "") => Some(Route::Read(Query::Sessions(None))),
        ("session", "info", id) => {
            Some(Route::Read(Query::Sessions(Some(present("session", id)?.parse()?))))
        }
        _ => None,
    };
    if let Some(read) = read {
        return if method == "GET" { Ok(read) } else { Err(Error::Method("GET")) };
    }
    let is_put = || if method == "PUT" { Ok(()) } else { Err(Error::Method("PUT")) };
    let mut report = |status| {
        is_put()?;
        Ok::<_, Error>(Report::new(status, parameters.one("note")?.unwrap_or_default()))
    };
    Ok(Route::Write(match (area, kind, rest.split_once('/').unwrap_or((rest, ""))) {
        ("agent", "check", ("pass", id)) => Action::Report(id.into(), report(Status::Passing)?),
        ("agent", "check", ("warn", id)) => Action::Report(id.into(), report(Status::Warning)?),
        ("agent", "check", ("fail", id)) => Action::Report(id.into(), report(Status::Critical)?),
        ("agent", "check", ("update", id)) => {
            Action::Report(id.into(), is_put().and_then(|()| Report::parse(body))?)
        }
        ("agent", "service", ("register", "")) => {
            is_put()?;
            let replaces_checks = parameters.flag("replace-existing-checks")?;
            Action::Register(Registration::parse(body, replaces_checks)?.into())
        }
        ("agent", "service", ("deregister", id)) => {
            Action::Deregister(is_put().and_then(|()| present("service ID", id))?)
        }
        ("session", "create", ("", "")) => {
            Action::CreateSession(is_put().and_then(|()| Terms::parse(body))?)
        }
        ("session", "renew", _) => Action::RenewSession(is_put().and_then(|()| rest.parse())?),
        ("session", "destroy", _) => Action::DestroySession(is_put().and_then(|()| rest.parse())?),
        _ => return Err(unknown()),
    }))
}

fn key_route(
    method: &str,
    key: Vec<u8>,
    parameters: &mut Parameters,
    body: &[u8],
) -> Result<Route, Error> {
    let key = Key::new(key)?;
    let whole = |key: Key| {
        if key.is_empty() { Err(Error::invalid("path", "the key is missing")) } else { Ok(key) }
    };
    Ok(match method {
        "GET" => {
            let (separator, is_raw) = (parameters.one("separator")?, parameters.flag("raw")?);
            let (key, shape) = match (parameters.flag("keys")?, parameters.flag("recurse")?) {
                (true, _) => (key, Shape::Names(separator.unwrap_or_default())),
                (_, true) => (key, Shape::Tree),
                _ => (whole(key)?, if is_raw { Shape::Raw } else { Shape::One }),
            };
            Route::Read(Query::Keys(key, shape))
        }
        "PUT" => {
            let (acquire, release) = (parameters.one("acquire")?, parameters.one("release")?);
            let condition = match (parameters.number("cas")?, acquire, release) {
                (None, None, None) => Condition::Always,
                (Some(index), None, None) => Condition::Index(index),
                (None, Some(session), None) => Condition::Acquire(session.parse()?),
                (None, None, Some(session)) => Condition::Release(session.parse().ok()),
                _ => {
                    let reason = "only one of `cas`, `acquire` and `release` can be given";
                    return Err(Error::invalid("parameters", reason));
                }
            };
            let flags = parameters.number("flags")?.unwrap_or(0);
            Route::Write(Action::Put(keys::Put {
                key: whole(key)?,
                value: body.into(),
                flags,
                condition,
            }))
        }
        "DELETE" => Route::Write(match (parameters.flag("recurse")?, parameters.number("cas")?) {
            (false, index) => Action::Delete(whole(key)?, index),
            (true, None) => Action::DeleteTree(key),
            (true, Some(_)) => return Err(Error::invalid("parameters", "`cas` with `recurse`")),
        }),
        _ => return Err(Error::Method("GET, PUT, DELETE")),
    })
}

fn selection(name: &str, parameters: &mut Parameters) -> Result<Selection, Error> {
    // It sorts by the distance to a node, and there is only one.
    parameters.all("near");
    Ok(Selection {
        name: present("service name", name)?,
        tags: parameters.all("tag"),
        is_passing: false,
    })
}

fn present(what: &str, text: &str) -> Result<String, Error> {
    if text.is_empty() {
        return Err(Error::invalid("path", format!("the {what} is missing")));
    }
    Ok(text.into())
}
