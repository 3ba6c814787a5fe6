//! A short cut for the usual name: printable ASCII, with no escape, no dot step and no alias.
//!
//! It walks the text itself, and gives up on anything else. Errors come from the full walk alone.

use crate::limits::{MAX_LABEL_BYTES, MAX_NAME_BYTES};
use crate::tree::Id;
use crate::{CaseRule, Namespace};

impl<A> Namespace<A> {
    #[inline]
    pub(super) fn find_plain(&self, text: &str) -> Option<Id> {
        let path = text.as_bytes().strip_prefix(b"/")?;
        if path.len() >= MAX_NAME_BYTES {
            return None;
        }
        let mut current = Id::ROOT;
        for label in path.split(|&byte| byte == b'/') {
            let is_plain = |&byte: &u8| matches!(byte, b' '..=b'~') && byte != b'\\';
            if !label.iter().all(is_plain)
                || matches!(label, b"." | b"..")
                || label.len() > MAX_LABEL_BYTES
            {
                return None;
            }
            current = self
                .tree
                .child(current, label)
                .or_else(|| self.child_in_any_case(current, label))?;
        }
        Some(current)
    }

    fn child_in_any_case(&self, parent: Id, label: &[u8]) -> Option<Id> {
        if self.case == CaseRule::Sensitive {
            return None;
        }
        let key = &mut [0; MAX_LABEL_BYTES][..label.len()];
        key.copy_from_slice(label);
        key.make_ascii_lowercase();
        self.tree.child(parent, key)
    }
}
