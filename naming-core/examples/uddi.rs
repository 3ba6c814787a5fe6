//! A UDDI registry: businesses by name (white pages), their services by category (yellow pages),
//! and where to call them (green pages).
//!
//! Run it with `cargo run -p rota-naming-core --example uddi`.

use naming_core::{CaseRule, Error, Filter, Namespace, Search};

/// A business, one of its services, its access point, and its categories.
const SERVICES: [(&str, &str, &str, &[&str]); 3] = [
    (
        "Example Freight",
        "tracking",
        "https://freight.example/track",
        &["transport/road", "transport/rail"],
    ),
    ("Example Freight", "invoices", "https://freight.example/pay", &["finance"]),
    ("Example Ferries", "booking", "https://ferries.example/book", &["transport/sea"]),
];

fn main() -> Result<(), Error> {
    let mut registry = Namespace::with_case_rule(CaseRule::Insensitive);
    registry.add_index("category")?;
    for (business, service, access_point, categories) in SERVICES {
        let business = registry.root().name().child(business)?;
        let service = business.child(service)?;
        registry.create_context_all(&business)?;
        registry.bind(&service, access_point)?;
        registry.set_attribute_values(&service, "category", categories)?;
    }

    let services: Vec<_> = registry.list("/example freight")?.map(|entry| entry.label()).collect();
    println!("Example Freight offers {services:?}");
    assert_eq!(services, ["invoices", "tracking"]);

    let filter: Filter = "(&(category=transport/*)(!(category=transport/sea)))".parse()?;
    let hits = registry.search("/", &Search::new(filter))?.entries;
    for hit in &hits {
        println!("transport over land: {} at {}", hit.name(), hit.addresses()[0]);
    }
    assert_eq!(
        hits.iter().map(naming_core::Entry::addresses).collect::<Vec<_>>(),
        [[SERVICES[0].2]]
    );
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
