//! Published zones whose domains lie within another's. The upper zone delegates to them.

use domain::base::iana::Rtype;
use name_model::{CASE, Entry, Gateway, publication};
use naming_core::Name;

use super::Zone;
use crate::answer::is_cut_off;
use crate::name::{self, Dname};
use crate::record::Rr;

impl<'a> Zone<'a> {
    /// Whether the name at `path` is the top of another zone, or lies above one.
    pub(super) fn leads_to_nested(&self, path: &[&[u8]]) -> bool {
        if self.zones_below(&self.origin).next().is_none() {
            return false;
        }
        let name = path.iter().try_fold(self.origin.clone(), |parent, it| name::child(it, &parent));
        name.is_some_and(|name| {
            self.zones.enclosing(&name).next().is_some_and(|it| it.origin == name)
                || self.zones_below(&name).next().is_some()
        })
    }

    /// The zones directly below this one, unless its own records delegate them.
    pub(super) fn nested(&self) -> Vec<Self> {
        let is_direct = |zone: &Self| {
            self.zones
                .enclosing(&zone.origin)
                .nth(1)
                .is_some_and(|parent| parent.origin == self.origin)
        };
        self.zones_below(&self.origin)
            .filter(|it| is_direct(it) && !is_cut_off(self, &it.origin))
            .collect()
    }

    /// The NS records of this zone, and the addresses of those servers that lie in it.
    pub(super) fn delegation(&self) -> Vec<(Dname, Rr)> {
        let mut all = Vec::new();
        for server in self.top().into_iter().flat_map(|top| self.records(top, Rtype::NS)) {
            if let Some((host, node)) =
                server.target().and_then(|it| self.node_at(&it).map(|node| (it, node)))
            {
                let glue =
                    [Rtype::A, Rtype::AAAA].into_iter().flat_map(|it| self.records(node, it));
                all.extend(glue.map(|rr| (host.clone(), rr)));
            }
            all.push((self.origin.clone(), server));
        }
        all
    }

    /// The other context that is published as `domain`, and so hides `entry`, which has that name here.
    pub(crate) fn hiding_context(&self, entry: Entry<'a>, domain: &Dname) -> Option<&'a Name> {
        let list = self.publication.and(publication::list(self.zones.directory, Gateway::Dns))?;
        let context = list.child(&domain.to_string())?.target()?;
        (context.sort_key(CASE) != entry.name().sort_key(CASE)).then_some(context)
    }

    fn zones_below(&self, name: &Dname) -> impl Iterator<Item = Self> + use<'a> {
        let (zones, name) = (self.zones, name.clone());
        let list = publication::list(zones.directory, Gateway::Dns).filter(|_| zones.delegates);
        let list = list.filter(|it| it.children().len() > 1);
        // A top-level domain has no dot.
        let all = list.filter(|_| name.is_root()).into_iter().flat_map(|it| it.children());
        let ending =
            list.filter(|_| !name.is_root()).map(|it| it.dotted_children(&format!(".{name}")));
        let found =
            all.chain(ending.into_iter().flatten()).filter_map(move |it| zones.of_publication(it));
        found
            .filter(move |it| it.origin != name && it.origin.ends_with(&name) && it.top().is_some())
    }
}
