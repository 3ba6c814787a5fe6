//! Entries with dots in their labels. `api.v2` has the name that `api` would have in a context `v2`,
//! unless there is such an entry.

use std::borrow::Cow;

use name_model::{CASE, Entry};
use naming_core::Name;
use smallvec::SmallVec;

use super::{Kind, Node, Zone, relative};
use crate::{label, name};

/// An entry on the way to a name, and the labels of that name which are left.
type Reached<'a, 'p> = SmallVec<[(Entry<'a>, &'p [&'p [u8]]); 4]>;

impl<'a> Zone<'a> {
    /// The node at `path`, if a label with dots leads there or beyond.
    pub(super) fn dotted(&self, parent: Node<'a>, path: &[&[u8]]) -> Option<Node<'a>> {
        let reached = self.reach(path);
        if let Some(&(entry, _)) = reached.iter().find(|(_, rest)| rest.is_empty()) {
            return self.node(parent, entry, Kind::Entry(entry));
        }
        let mut beyond = reached.iter().flat_map(|&(context, rest)| beyond(context, rest));
        let is_live = beyond.any(|(entry, _)| self.node(parent, entry, Kind::Empty).is_some());
        is_live.then_some(Node { kind: Kind::Empty, ..parent })
    }

    /// The labels below `node`, which is at `path`, that only [`dotted`](Self::dotted) finds.
    pub(super) fn dotted_labels(&self, node: Node<'a>, path: &[&[u8]]) -> Vec<Cow<'a, [u8]>> {
        let mut labels = Vec::new();
        for (context, rest) in self.reach(path) {
            labels.extend(beyond(context, rest).map(|(_, label)| label));
            let is_own =
                self.entry(node).is_some_and(|it| std::ptr::eq(it.label(), context.label()));
            if rest.is_empty() && !is_own {
                labels.extend(context.children().filter_map(|it| label::to_wire(it.label())));
            }
        }
        labels
    }

    /// Whether the entry with this name has lost its domain name to another.
    pub(crate) fn is_shadowed(&self, name: &Name) -> bool {
        let domain = name
            .labels()
            .any(|it| it.contains('.'))
            .then(|| relative(name, &self.top.name(), &self.origin));
        domain.flatten().is_some_and(|domain| {
            let labels = name::labels(&domain);
            let reached = self.reach(&labels[self.origin.label_count() - 1..]);
            let first = reached.iter().find(|(_, rest)| rest.is_empty());
            first.is_some_and(|(it, _)| it.name().sort_key(CASE) != name.sort_key(CASE))
        })
    }

    /// Each way to split the start of `path` into labels of entries. Fewer dots near the top come first.
    fn reach<'p>(&self, path: &'p [&'p [u8]]) -> Reached<'a, 'p> {
        let mut reached = Reached::new();
        self.reach_from(self.top, path, &mut reached);
        reached
    }

    fn reach_from<'p>(
        &self,
        entry: Entry<'a>,
        path: &'p [&'p [u8]],
        reached: &mut Reached<'a, 'p>,
    ) {
        if self.node(Node::ABOVE_TOP, entry, Kind::Empty).is_none() {
            return;
        }
        reached.push((entry, path));
        let Some((first, rest)) = path.split_first().filter(|_| entry.children().len() > 0) else {
            return;
        };
        if let Some(child) = label::find(entry, first) {
            self.reach_from(child, rest, reached);
        }
        // Each round needs a label that ends so, which keeps a long query from costing much.
        for count in
            (2..=path.len()).take_while(|count| beyond(entry, &path[..count - 1]).next().is_some())
        {
            let (start, rest) = path.split_at(count);
            if let Some(child) =
                entry.child(&label::joined(start)).filter(|it| after(*it, start).is_some())
            {
                self.reach_from(child, rest, reached);
            }
        }
    }
}

/// The entries of `context` whose labels have dots and go on after `path`, each with its next DNS label.
fn beyond<'a>(
    context: Entry<'a>,
    path: &[&[u8]],
) -> impl Iterator<Item = (Entry<'a>, Cow<'a, [u8]>)> {
    let has_any = context.children().len() > 0 && context.dotted_children("").next().is_some();
    let suffix = has_any
        .then(|| if path.is_empty() { String::new() } else { format!(".{}", label::joined(path)) });
    let entries = suffix.map(|it| context.dotted_children(&it)).into_iter().flatten();
    entries.filter_map(move |it| Some((it, after(it, path)?.next()?)))
}

/// The DNS labels of `entry` that follow `path`, if it starts with that.
fn after<'a>(
    entry: Entry<'a>,
    path: &[&[u8]],
) -> Option<impl Iterator<Item = Cow<'a, [u8]>> + use<'a>> {
    let mut segments = label::segments(entry.label())?.into_iter();
    path.iter()
        .all(|ours| segments.next().is_some_and(|it| it.eq_ignore_ascii_case(ours)))
        .then_some(segments)
}
