//! An index holds only stored values. So it cannot serve a key under which some entry of a tree
//! shows a value that is derived, as a `cn` from its label.

use std::collections::{HashMap, HashSet};
use std::iter;

use naming_core::{Change, Directory, Name, Revision};

use crate::Address;
use crate::ldap::entry::Shown;
use crate::ldap::tree::Tree;
use crate::publication::find;

const MAX_TREES: usize = 4096;

/// For each context and base, those keys in lower case, up to a revision. A key stays until the
/// tree is read anew.
#[derive(Default)]
pub(crate) struct Unindexed(HashMap<(Name, String), (Option<Revision>, HashSet<String>)>);

impl Unindexed {
    pub(super) fn keys(
        &mut self,
        directory: &Directory<Address>,
        tree: &Tree<'_>,
    ) -> &HashSet<String> {
        if self.0.len() > MAX_TREES {
            self.0.clear();
        }
        let (seen, keys) =
            self.0.entry((tree.top_name.clone(), tree.dn(&tree.top_name))).or_default();
        let commits =
            seen.replace(directory.revision()).and_then(|it| directory.commits_after(it).ok());
        let entries: Box<dyn Iterator<Item = _>> = if let Some(commits) = commits {
            let put = commits.flat_map(|it| &it.changes).filter(|it| matches!(it, Change::Put(_)));
            Box::new(put.filter_map(|change| find(directory, change.name())))
        } else {
            keys.clear();
            Box::new(iter::once(tree.top).chain(tree.top.descendants()))
        };
        for shown in entries.filter_map(|entry| Shown::new(tree, entry)) {
            keys.extend(shown.unindexed_keys().map(str::to_ascii_lowercase));
        }
        keys
    }
}
