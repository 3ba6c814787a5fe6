//! The primitive writes under all operations. They check nothing, and keep the indexes up to date.

use core::mem;

use crate::Namespace;
use crate::attributes::Attributes;
use crate::tree::{Body, Id};

impl<A> Namespace<A> {
    pub(crate) fn insert_node(&mut self, parent: Id, label: &str, body: Body<A>) -> Id {
        let is_alias = matches!(body, Body::Alias(_));
        let id = self.tree.insert(parent, label, &self.case.key(label), body);
        if is_alias {
            self.aliases.insert(id);
        }
        id
    }

    /// Removes a node with its subtree.
    pub(crate) fn remove_node(&mut self, id: Id) -> Body<A> {
        self.tree.remove(id, |id, node| {
            self.aliases.remove(&id);
            self.indexes.remove_all(id, node.attributes());
        })
    }

    /// Moves a node with its subtree, or spells its label in another way.
    pub(crate) fn relocate(&mut self, id: Id, parent: Id, label: &str) {
        self.tree.relocate(id, parent, label, &self.case.key(label));
    }

    /// A node with children must stay a context.
    pub(crate) fn set_body(&mut self, id: Id, body: Body<A>) -> Body<A> {
        match body {
            Body::Alias(_) => self.aliases.insert(id),
            _ => self.aliases.remove(&id),
        };
        self.tree.node_mut(id).body.replace(body)
    }

    pub(crate) fn set_attributes(&mut self, id: Id, attributes: Attributes) {
        let node = self.tree.node_mut(id);
        if *node.attributes() != attributes {
            self.indexes.remove_all(id, &mem::replace(node.attributes_mut(), attributes));
            self.indexes.add_all(id, node.attributes());
        }
    }
}
