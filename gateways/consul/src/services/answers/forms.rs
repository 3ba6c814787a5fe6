//! An instance, and the JSON objects that show it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::IpAddr;

use name_model::Entry;
use name_model::reserved::HEALTH;
use serde::Serialize;

use crate::services::check::{Check, Status};
use crate::services::{Details, ID, SERVICE, Weights, host_and_port};
use crate::view::text;
use crate::{DATACENTER, NODE, NODE_CHECK, View};

/// One address of an entry.
pub(super) struct Instance<'a> {
    pub(super) id: Cow<'a, str>,
    pub(super) service: &'a str,
    pub(super) tags: Vec<&'a str>,
    meta: BTreeMap<&'a str, &'a str>,
    /// The host in the entry's address. It is shown as the node's.
    host: &'a str,
    /// The host as it was given, which may be empty.
    address: &'a str,
    port: u16,
    details: &'a Details,
    /// The attribute `.health`, if it does not come from checks.
    marked: Option<Status>,
    /// The name of a check that was given none.
    check_name: String,
    indexes: Indexes,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Indexes {
    create_index: u64,
    modify_index: u64,
}

#[derive(Default, Serialize)]
struct Empty {}

/// Consul shows this for a service that is no proxy.
#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Proxy {
    mesh_gateway: Empty,
    expose: Empty,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Tagged<'a> {
    address: &'a str,
    port: u16,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Node<'a> {
    #[serde(rename = "ID")]
    id: &'a str,
    #[serde(rename = "Node")]
    name: &'a str,
    address: &'a str,
    datacenter: &'a str,
    tagged_addresses: Empty,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct AtAgent<'a> {
    #[serde(rename = "ID")]
    id: &'a str,
    service: &'a str,
    tags: &'a [&'a str],
    meta: Option<&'a BTreeMap<&'a str, &'a str>>,
    address: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tagged_addresses: BTreeMap<&'a str, Tagged<'a>>,
    port: u16,
    weights: Weights,
    enable_tag_override: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct InCatalog<'a> {
    #[serde(flatten)]
    node: Node<'a>,
    node_meta: Empty,
    service_kind: &'a str,
    #[serde(rename = "ServiceID")]
    service_id: &'a str,
    service_name: &'a str,
    service_tags: &'a [&'a str],
    service_address: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    service_tagged_addresses: BTreeMap<&'a str, Tagged<'a>>,
    service_weights: Weights,
    service_meta: &'a BTreeMap<&'a str, &'a str>,
    service_port: u16,
    service_enable_tag_override: bool,
    service_proxy: Proxy,
    service_connect: Empty,
    #[serde(flatten)]
    indexes: Indexes,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct WithHealth<'a> {
    node: NodeWithMeta<'a>,
    service: ServiceWithIndexes<'a>,
    checks: Vec<CheckForm<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct NodeWithMeta<'a> {
    #[serde(flatten)]
    node: Node<'a>,
    meta: Empty,
    #[serde(flatten)]
    indexes: Indexes,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ServiceWithIndexes<'a> {
    #[serde(flatten)]
    service: AtAgent<'a>,
    proxy: Proxy,
    connect: Empty,
    #[serde(flatten)]
    indexes: Indexes,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct CheckForm<'a> {
    node: &'a str,
    #[serde(rename = "CheckID")]
    check_id: Cow<'a, str>,
    name: &'a str,
    pub(super) status: Status,
    notes: &'a str,
    output: &'a str,
    #[serde(rename = "ServiceID")]
    service_id: &'a str,
    service_name: &'a str,
    service_tags: &'a [&'a str],
    #[serde(rename = "Type")]
    kind: &'a str,
    definition: Empty,
    #[serde(flatten)]
    indexes: Indexes,
}

/// The node has been there from the start.
const OF_NODE: Indexes = Indexes { create_index: 1, modify_index: 1 };

impl<'a> Instance<'a> {
    /// The instance at the `nth` address of `entry`. After the first, ids end in `#2`, `#3` and so on.
    pub(super) fn new(
        view: View<'a>,
        service: &'a str,
        entry: Entry<'a>,
        details: &'a Details,
        nth: usize,
    ) -> Self {
        let (whole, id) =
            (entry.addresses()[nth].as_str(), text(entry, ID).unwrap_or(entry.label()));
        let (host, port) = host_and_port(whole);
        let given = details.given.as_ref().filter(|(joined, ..)| joined == whole);
        let (address, port) = given.map_or((host, port), |(_, host, port)| (host, *port));
        let service = text(entry, SERVICE).unwrap_or(service);
        let create_index = view.created(entry, details.create_index);
        Self {
            id: if nth == 0 { id.into() } else { format!("{id}#{}", nth + 1).into() },
            service,
            tags: details.tags(entry),
            meta: details.meta(entry),
            host,
            address,
            port,
            details,
            marked: text(entry, HEALTH)
                .filter(|_| details.checks.is_empty())
                .and_then(|it| it.parse().ok()),
            check_name: ["Service '", service, "' check"].concat(),
            indexes: Indexes { create_index, modify_index: view.index_of(entry) },
        }
    }

    pub(super) fn at_agent(&self) -> AtAgent<'_> {
        AtAgent {
            id: &self.id,
            service: self.service,
            tags: &self.tags,
            meta: Some(&self.meta),
            address: self.address,
            tagged_addresses: self.tagged_addresses(),
            port: self.port,
            weights: self.details.weights.unwrap_or(Weights { passing: 1, warning: 1 }),
            enable_tag_override: self.details.enable_tag_override,
        }
    }

    pub(super) fn in_catalog(&self) -> InCatalog<'_> {
        let service = self.at_agent();
        InCatalog {
            node: self.node(),
            node_meta: Empty {},
            service_kind: "",
            service_id: service.id,
            service_name: service.service,
            service_tags: service.tags,
            service_address: service.address,
            service_tagged_addresses: service.tagged_addresses,
            service_weights: service.weights,
            service_meta: &self.meta,
            service_port: service.port,
            service_enable_tag_override: service.enable_tag_override,
            service_proxy: Proxy::default(),
            service_connect: Empty {},
            indexes: self.indexes,
        }
    }

    pub(super) fn with_health(&self) -> WithHealth<'_> {
        let service =
            AtAgent { meta: Some(&self.meta).filter(|it| !it.is_empty()), ..self.at_agent() };
        let (proxy, connect) = Default::default();
        WithHealth {
            node: NodeWithMeta { node: self.node(), meta: Empty {}, indexes: OF_NODE },
            service: ServiceWithIndexes { service, proxy, connect, indexes: self.indexes },
            checks: [CheckForm::of_node()].into_iter().chain(self.checks()).collect(),
        }
    }

    pub(super) fn checks(&self) -> impl Iterator<Item = CheckForm<'_>> {
        let form = move |check_id, status, kind| CheckForm {
            check_id,
            name: &self.check_name,
            status,
            output: "",
            service_id: &self.id,
            service_name: self.service,
            service_tags: &self.tags,
            kind,
            indexes: self.indexes,
            ..CheckForm::of_node()
        };
        let of_check = move |check: &'a Check| {
            let kind =
                check.probe().map_or("ttl", |it| if it.http.is_some() { "http" } else { "tcp" });
            let form = form(check.id.as_str().into(), check.status, kind);
            let name = if check.name.is_empty() { form.name } else { &check.name };
            CheckForm { name, notes: &check.notes, output: &check.output, ..form }
        };
        let marked =
            self.marked.map(|status| form(format!("service:{}", self.id).into(), status, ""));
        self.details.checks.iter().map(of_check).chain(marked)
    }

    fn node(&self) -> Node<'_> {
        Node {
            id: "",
            name: NODE,
            address: self.host,
            datacenter: DATACENTER,
            tagged_addresses: Empty {},
        }
    }

    /// An IP address is also the default for the LAN and the WAN.
    fn tagged_addresses(&self) -> BTreeMap<&str, Tagged<'_>> {
        let defaults: &[_] = match self.address.parse() {
            Ok(IpAddr::V4(_)) => &["lan_ipv4", "wan_ipv4"],
            Ok(IpAddr::V6(_)) => &["lan_ipv6", "wan_ipv6"],
            Err(_) => &[],
        };
        let defaults = defaults.iter().map(|&tag| (tag, self.address, self.port));
        let given =
            self.details.tagged_addresses.iter().map(|(tag, it)| (&**tag, &*it.address, it.port));
        defaults.chain(given).map(|(tag, address, port)| (tag, Tagged { address, port })).collect()
    }
}

impl CheckForm<'_> {
    pub(super) fn of_node() -> Self {
        Self {
            node: NODE,
            check_id: NODE_CHECK.into(),
            name: "Serf Health Status",
            status: Status::Passing,
            notes: "",
            output: "Agent alive and reachable",
            service_id: "",
            service_name: "",
            service_tags: &[],
            kind: "",
            definition: Empty {},
            indexes: OF_NODE,
        }
    }
}
