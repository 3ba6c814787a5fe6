//! `rota name conflicts`.

use std::time::Duration;

use name_server::{Address, HOLDER, LostWrite, Update};
use naming_core::service::{Conflict, Field, Value};
use naming_core::{Binding, Name, printable};
use serde_json::json;

use super::connect::ReadOptions;
use super::print::{self, timestamp};
use crate::failure::Failure;
use crate::output::{print_json, print_line};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Only the conflicts at and below this name
    #[arg(default_value = "/")]
    context: Name,
    /// Print one JSON object a conflict
    #[arg(long)]
    json: bool,
    /// Keep the binding that the name shows, and drop those that lost. This also works on a context
    #[arg(long, conflicts_with = "json")]
    keep: bool,
    #[command(flatten)]
    options: ReadOptions,
}

impl Args {
    pub(super) async fn run(self) -> Result<(), Failure> {
        let client = self.options.client()?;
        if self.keep {
            let binding = client.entry(&self.context).await?.binding;
            client
                .update(Update::new().overwrite(&self.context, binding).map_err(Failure::input)?)
                .await?;
            return Ok(());
        }
        let all = client.conflicts(&self.context).await?;
        all.iter().try_for_each(if self.json { print_object } else { print_text })
    }
}

fn print_text(LostWrite { conflict, server, .. }: &LostWrite) -> Result<(), Failure> {
    let Conflict { name, field, stamp, lost, kept, .. } = conflict;
    let (field, none) = match (field, key(conflict)) {
        (_, Some(HOLDER)) => return Ok(()),
        (_, Some(key)) => (format!("attribute {}", printable(key)), "  (not set)"),
        (Field::Lease, _) => ("lease".into(), "  (none)"),
        _ => ("binding".into(), "  (unbound)"),
    };
    let text = |value: &Option<Value<Address>>| match value {
        Some(Value::Binding(Binding::Context(addresses))) if addresses.is_empty() => {
            "  (a context)".into()
        }
        Some(Value::Binding(binding)) => print::binding(binding),
        Some(Value::Attribute(attribute)) => {
            attribute.values().map(|it| ["  ", &print::value(it)].concat()).collect()
        }
        Some(Value::Lease(end)) => format!("  until {}", timestamp(*end)),
        _ => none.to_owned(),
    };
    let time = timestamp(Duration::from_nanos(stamp.counter()));
    let place = server.as_ref().map(|server| format!(" at {server}")).unwrap_or_default();
    print_line(format_args!(
        "{name}  {field}\n    kept{}\n    lost{}  (written {time}{place})",
        text(kept),
        text(lost)
    ))
}

fn print_object(LostWrite { conflict, server, .. }: &LostWrite) -> Result<(), Failure> {
    let value = |value: &Option<Value<Address>>| match value {
        Some(Value::Binding(binding)) => json!(binding),
        // An attribute is a pair of its key and its values.
        Some(Value::Attribute(attribute)) => json!(attribute)[1].take(),
        Some(Value::Lease(end)) => json!(timestamp(*end).to_string()),
        _ => json!(null),
    };
    print_json(&json!({
        "name": conflict.name,
        "field": match conflict.field {
            Field::Binding => "binding",
            Field::Lease => "lease",
            _ => "attribute",
        },
        "key": key(conflict),
        "kept": value(&conflict.kept),
        "lost": value(&conflict.lost),
        "time": timestamp(Duration::from_nanos(conflict.stamp.counter())).to_string(),
        "server": server.as_ref().map(ToString::to_string),
    }))
}

/// The attribute's key, as it was spelled.
fn key(conflict: &Conflict<Address>) -> Option<&str> {
    match (conflict.kept.as_ref().or(conflict.lost.as_ref()), &conflict.field) {
        (Some(Value::Attribute(attribute)), _) => Some(attribute.key()),
        (_, Field::Attribute(key)) => Some(key),
        _ => None,
    }
}
