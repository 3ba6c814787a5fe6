//! The answers about services, in Consul's forms.

mod forms;

use std::collections::{BTreeMap, BTreeSet};

use name_model::Entry;
use naming_core::{EntryKind, Name, Rights};

use self::forms::{CheckForm, Instance};
use super::check::Status;
use super::{Details, SERVICE, tags};
use crate::view::{text, weight};
use crate::{Contexts, Error, View, json};

const MAX_BYTES: usize = 128 << 20;

#[derive(Debug)]
pub(crate) enum Listing {
    /// `catalog/services`.
    Names,
    /// `agent/services`.
    Instances,
    Catalog(Selection),
    Health(Selection),
    /// `health/state`: all checks, or those with one status.
    Checks(Option<Status>),
}

#[derive(Debug)]
pub(crate) struct Selection {
    pub(crate) name: String,
    /// An instance must have all of them, in any letter case.
    pub(crate) tags: Vec<String>,
    pub(crate) is_passing: bool,
}

/// An entry with addresses, and the label of its service.
type Found<'a> = (&'a str, Entry<'a>);

impl Listing {
    pub(crate) fn top(&self, contexts: &Contexts) -> Result<Name, Error> {
        match self {
            Self::Catalog(it) | Self::Health(it) => Ok(contexts.services.child(&it.name)?),
            _ => Ok(contexts.services.clone()),
        }
    }

    pub(crate) fn answer(&self, view: View<'_>) -> Result<Vec<u8>, Error> {
        let found = self.entries(view)?;
        if let Self::Names = self {
            let mut names = BTreeMap::<_, BTreeSet<_>>::new();
            for (service, entry) in found {
                names
                    .entry(text(entry, SERVICE).unwrap_or(service))
                    .or_default()
                    .extend(tags(entry));
            }
            return Ok(json(&names));
        }
        if found.iter().fold(0, |sum, (_, it)| weight(*it).saturating_add(sum)) > MAX_BYTES {
            return Err(Error::AnswerTooLarge(MAX_BYTES >> 20));
        }
        let details: Vec<_> = found.iter().map(|(_, entry)| Details::of(*entry)).collect();
        let instances = found.iter().zip(&details).flat_map(|(&(service, entry), details)| {
            (0..entry.addresses().len())
                .map(move |nth| Instance::new(view, service, entry, details, nth))
        });
        let instances: Vec<_> = instances.filter(|it| self.selects(it)).collect();
        Ok(match self {
            Self::Catalog(_) => {
                json(&instances.iter().map(Instance::in_catalog).collect::<Vec<_>>())
            }
            Self::Health(_) => {
                json(&instances.iter().map(Instance::with_health).collect::<Vec<_>>())
            }
            Self::Checks(status) => {
                let all = [CheckForm::of_node()]
                    .into_iter()
                    .chain(instances.iter().flat_map(Instance::checks));
                json(
                    &all.filter(|it| status.is_none_or(|wanted| it.status == wanted))
                        .collect::<Vec<_>>(),
                )
            }
            Self::Names | Self::Instances => {
                let mut by_id = BTreeMap::new();
                for instance in &instances {
                    // Only this answer needs ids to be unique among all services.
                    let is_taken = by_id.contains_key(&*instance.id);
                    let prefix =
                        if is_taken { format!("{}/", instance.service) } else { String::new() };
                    by_id.insert(prefix + &instance.id, instance.at_agent());
                }
                json(&by_id)
            }
        })
    }

    /// The objects in each service's context. An object in place of such a context is a service with
    /// one instance.
    fn entries<'a>(&self, view: View<'a>) -> Result<Vec<Found<'a>>, Error> {
        let name = self.top(view.contexts)?;
        let Some(top) = view.find(&name) else { return Ok(Vec::new()) };
        let is_one = matches!(self, Self::Catalog(_) | Self::Health(_));
        let services: Vec<_> = if is_one { vec![top] } else { top.children().collect() };
        let all = services.into_iter().flat_map(|service| {
            service.children().chain([service]).map(move |entry| (service.label(), entry))
        });
        let sees_all = view.access.allows(&name, Rights::READ);
        let is_shown =
            |entry: Entry<'_>| sees_all || view.access.allows(&entry.name(), Rights::READ);
        Ok(all.filter(|&(_, it)| it.kind() == EntryKind::Object && is_shown(it)).collect())
    }

    fn selects(&self, instance: &Instance<'_>) -> bool {
        let (Self::Catalog(selection) | Self::Health(selection)) = self else { return true };
        let has =
            |tag: &String| instance.tags.iter().any(|it| it.to_lowercase() == tag.to_lowercase());
        selection.tags.iter().all(has)
            && (!selection.is_passing || instance.checks().all(|it| it.status == Status::Passing))
    }
}
