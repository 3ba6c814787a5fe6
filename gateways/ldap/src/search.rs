//! Search and compare. A search runs in short slices, so that it does not block writers, and the
//! directory may change between them.

mod indexes;
mod root;
mod subject;

use name_model::{AnyDirectory, Entry};
use std::time::{Duration, Instant};

use naming_core::{Cursor, Name, Scope};

pub use self::indexes::Indexes;
use self::subject::matches;
use super::attribute::{self, Selector};
use super::dn::Dn;
use super::entry::LdapEntry;
use super::filter::Condition;
use super::protocol::{self, Code, Outcome, Page, Writer, write_attribute, write_entry};
use super::schema::{self, SUBSCHEMA};
use super::tree::Tree;
use name_model::CASE;

const SLICE_ENTRIES: usize = 256;
const SLICE_BYTES: usize = 256 << 10;
const SLICE_TIME: Duration = Duration::from_millis(1);
const MAX_SELECTED: usize = 1024;
const MAX_INDEX_RANGES: usize = 8;

/// The directory at one moment, and the client's rights in it.
pub(crate) struct ReadView<'a> {
    pub(crate) directory: &'a AnyDirectory<'a>,
    pub(crate) indexes: &'a mut Indexes,
    /// The subtree in which the client may read every attribute.
    pub(crate) readable: Option<&'a Name>,
    pub(crate) offers_tls: bool,
}

pub(crate) struct Search<'r> {
    id: u32,
    request: protocol::Search<'r>,
    base: Dn,
    condition: Condition,
    selection: Selection,
    started: Instant,
    /// How many more entries fit on the page.
    page_room: u32,
    progress: Progress,
}

/// The attributes to return.
struct Selection {
    all_user: bool,
    all_operational: bool,
    named: Vec<Selector>,
}

impl Selection {
    fn new(wanted: &[&str]) -> Self {
        Self {
            all_user: wanted.is_empty() || wanted.contains(&"*"),
            all_operational: wanted.contains(&"+"),
            named: wanted.iter().map(|it| Selector::new(&attribute::key(it))).collect(),
        }
    }

    fn has(&self, key: &str) -> bool {
        let is_operational =
            || schema::attribute(key).is_some_and(schema::AttributeType::is_operational);
        let in_all = match (self.all_user, self.all_operational) {
            (user, operational) if user == operational => user,
            (_, operational) => is_operational() == operational,
        };
        in_all || self.names(key)
    }

    fn names(&self, key: &str) -> bool {
        self.named.iter().any(|it| it.covers(key))
    }
}

/// How far a search has got. It is also the cookie of a paged search, so it must hold nothing that
/// the client may not see.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Progress {
    sent: u32,
    /// The labels from the base to the next entry.
    next: Vec<String>,
}

impl Progress {
    fn to_cookie(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("it is plain data, of known length")
    }
}

impl<'r> Search<'r> {
    pub(crate) fn new(
        id: u32,
        request: protocol::Search<'r>,
        page: Option<Page<'_>>,
    ) -> Result<Self, Outcome> {
        let (base, condition) =
            (parse_dn(request.base)?, Condition::parse(request.filter.0, request.filter.1)?);
        let progress = match page {
            // This ends a paged search.
            Some(Page { size: 0, .. }) => return Err(Code::Success.into()),
            Some(Page { cookie: cookie @ [_, ..], .. }) => {
                postcard::from_bytes(cookie).map_err(|_| bad_cookie())?
            }
            _ => Progress::default(),
        };
        if request.attributes.len() > MAX_SELECTED {
            return Err(Code::AdminLimitExceeded.because("a search names at most 1,024 attributes"));
        }
        let selection = Selection::new(&request.attributes);
        let page_room = page.map_or(u32::MAX, |page| page.size);
        Ok(Self {
            id,
            request,
            base,
            condition,
            selection,
            started: Instant::now(),
            page_room,
            progress,
        })
    }

    /// Writes the entries of one slice. `Ok` means that more slices follow. `Err` ends the search
    /// with its outcome, which may be success.
    pub(crate) fn advance(
        &mut self,
        view: &mut ReadView<'_>,
        out: &mut Writer,
    ) -> Result<(), Outcome> {
        let (started, directory) = (Instant::now(), view.directory);
        if self.request.time_limit > 0
            && (started - self.started).as_secs() >= u64::from(self.request.time_limit)
        {
            return Err(Code::TimeLimitExceeded.into());
        }
        let scope = match self.request.scope {
            0 if self.base.parts.is_empty() => {
                self.describe_server(directory, view.offers_tls, out);
                return Err(Code::Success.into());
            }
            0 | 2 if self.base.parts.len() == 1 && SUBSCHEMA.parse().as_ref() == Ok(&self.base) => {
                self.describe_schema(out);
                return Err(Code::Success.into());
            }
            0 => Scope::Base,
            1 => Scope::Children,
            2 | 3 => Scope::Subtree,
            _ => return Err(Code::ProtocolError.because("the scope is not known")),
        };
        let (tree, base) = locate(directory, &self.base)?;
        let base = base.name();
        let cursor = (self.progress.next.iter())
            .try_fold(base.clone(), |name, label| name.child(label))
            .and_then(|next| Cursor::at(&base, next))
            .map_err(|_| bad_cookie())?;
        let wanted = naming_core::Search::new(view.index_filter(&self.condition, &tree))
            .scope(scope)
            .page_size(SLICE_ENTRIES + 1);
        let candidates = directory.names().search(&base, &wanted.resume(cursor));
        let depth = base.labels().len();
        // Each slice fetches its candidates again, so spend at least as long on using them.
        let fetch_time = started.elapsed();
        let time_budget = fetch_time + fetch_time.max(SLICE_TIME);
        for (index, entry) in candidates.map_err(too_complex)?.entries.into_iter().enumerate() {
            let mut save_position =
                || self.progress.next = entry.name().labels().skip(depth).map(Into::into).collect();
            if index == SLICE_ENTRIES
                || index > 0 && (out.0.len() > SLICE_BYTES || started.elapsed() > time_budget)
            {
                save_position();
                return Ok(());
            }
            let Some(ldap_entry) = view
                .ldap_entry(&tree, entry)
                .filter(|it| self.request.scope != 3 || it.name.labels().len() > depth)
            else {
                continue;
            };
            if matches(&self.condition, &tree, &ldap_entry)? != Some(true) {
                continue;
            }
            if self.request.size_limit > 0 && self.progress.sent >= self.request.size_limit {
                return Err(Code::SizeLimitExceeded.into());
            }
            if self.page_room == 0 {
                self.progress.next = ldap_entry.name.labels().skip(depth).map(Into::into).collect();
                return Err(Outcome::from(Code::Success).with_value(self.progress.to_cookie()));
            }
            (self.page_room, self.progress.sent) =
                (self.page_room - 1, self.progress.sent.saturating_add(1));
            write_entry(out, self.id, &tree.dn(&ldap_entry.name), |out| {
                ldap_entry.each_attribute(|key, values| {
                    if self.selection.has(key) {
                        self.write(out, key, values);
                    }
                });
                let selection = &self.selection;
                for (key, value) in ldap_entry
                    .operational(&tree, |key| selection.all_operational || selection.names(key))
                {
                    self.write(out, key, std::iter::once(value.as_bytes()));
                }
            });
        }
        Err(Code::Success.into())
    }

    fn write<'v>(&self, out: &mut Writer, key: &str, values: impl Iterator<Item = &'v [u8]>) {
        write_attribute(
            out,
            &attribute::description(key),
            values.take_while(|_| self.request.wants_values),
        );
    }
}

impl ReadView<'_> {
    pub(crate) fn compare(
        &self,
        dn: &str,
        description: &str,
        value: &[u8],
    ) -> Result<Outcome, Outcome> {
        let (tree, entry) = locate(self.directory, &parse_dn(dn)?)?;
        let (ldap_entry, key) =
            (self.ldap_entry(&tree, entry).ok_or(Code::NoSuchObject)?, attribute::key(description));
        if ldap_entry.is_restricted() && !tree.is_public(&key) {
            return Err(Code::InsufficientAccessRights.into());
        }
        if matches(&Condition::present(description), &tree, &ldap_entry)? != Some(true) {
            return Err(Code::NoSuchAttribute.into());
        }
        Ok(match matches(&Condition::equals(description, value), &tree, &ldap_entry)? {
            Some(true) => Code::CompareTrue.into(),
            Some(false) => Code::CompareFalse.into(),
            None => Code::InappropriateMatching
                .because("the attribute has no rule that takes this value"),
        })
    }

    /// Whether `dn` names a published entry.
    pub(crate) fn shows(&self, dn: &[u8]) -> bool {
        let dn = str::from_utf8(dn).ok().and_then(|text| parse_dn(text).ok());
        dn.is_some_and(|dn| locate(self.directory, &dn).is_ok())
    }

    /// The entry as this client sees it.
    fn ldap_entry<'t>(&self, tree: &'t Tree<'t>, entry: Entry<'t>) -> Option<LdapEntry<'t>> {
        let mut ldap_entry = LdapEntry::new(tree, entry)?;
        if !self.may_read(&ldap_entry.name) {
            ldap_entry.restrict(tree);
        }
        Some(ldap_entry)
    }

    fn may_read(&self, name: &Name) -> bool {
        self.readable.is_some_and(|subtree| name.is_within(subtree, CASE))
    }

    fn index_filter(&mut self, condition: &Condition, tree: &Tree<'_>) -> naming_core::Filter {
        // Use no index for a hidden attribute: the response time would leak its values.
        let reads_all = self.may_read(&tree.top_name);
        let usable = self.indexes.usable(self.directory, tree);
        if usable.is_empty() {
            return naming_core::Filter::everything();
        }
        let is_indexed = |key: &str| {
            (reads_all || tree.is_public(key))
                && usable.iter().any(|other| other.eq_ignore_ascii_case(key))
        };
        condition.indexed(&is_indexed, &mut { MAX_INDEX_RANGES })
    }
}

fn locate<'a>(directory: &'a AnyDirectory<'a>, dn: &Dn) -> Result<(Tree<'a>, Entry<'a>), Outcome> {
    let tree = Tree::enclosing(directory, dn).ok_or(Code::NoSuchObject)?;
    let entry = tree
        .find(dn)
        .map_err(|last| Outcome { matched: tree.dn(&last.name()), ..Code::NoSuchObject.into() })?;
    Ok((tree, entry))
}

fn parse_dn(text: &str) -> Result<Dn, Outcome> {
    Dn::parse(text).map_err(|error| Code::InvalidDnSyntax.because(error.to_string()))
}

fn too_complex(error: impl std::error::Error) -> Outcome {
    Code::AdminLimitExceeded.because({ error }.to_string())
}

fn bad_cookie() -> Outcome {
    Code::UnwillingToPerform.because("the cookie is not one of this server")
}
