//! What agents and servers remember, and for how long.

use naming_core::service::{CacheHit, Caching, Command, Config, Navigation, Request};
use naming_core::{CaseRule, Update};
use protocol_core::NodeId;
use protocol_sim::Fault;

use super::hierarchy::{
    AGENT, EU, OTHER_AGENT, ROOT, UNICASTS, US, ZRH, delegation, plan, plans, start,
};
use super::world::{World, ms, name, not_found, secs, zone};

#[test]
fn a_cached_address_needs_no_message_until_its_lifetime_ends() {
    let mut world = start(plan(Navigation::Iterative, Caching::Address));
    assert_eq!(world.look_up(AGENT, "/us/web").hit, None);
    world.update(US, Update::new().rebind("/us/web", 444));
    for _ in 0..29 {
        world.wait(secs(1));
        let outcome = world.look_up(AGENT, "/us/web");
        assert_eq!((outcome.hit, outcome.path), (Some(CacheHit::Address), vec![]));
        assert_eq!(outcome.result.unwrap().addresses(), [443]);
    }
    world.wait(secs(1));
    assert_eq!(world.resolve(AGENT, "/us/web"), Ok(444));
}

#[test]
fn a_server_answers_one_agent_from_what_it_learnt_for_another() {
    for navigation in [Navigation::ServerControlled, Navigation::Recursive] {
        let mut world = start(plan(navigation, Caching::Address));
        world.look_up(AGENT, "/us/web");
        let outcome = world.look_up(OTHER_AGENT, "/us/web");
        assert_eq!((outcome.hit, outcome.path), (Some(CacheHit::Address), vec![ZRH[0]]));
    }
}

/// Two agents ask without pause, so each cache is refilled from another whenever it can be.
fn assert_all_see_within(world: &mut World, text: &str, address: u32, bound: std::time::Duration) {
    let deadline = world.sim.now() + bound;
    while world.sim.now() < deadline + secs(2) {
        for agent in [AGENT, OTHER_AGENT] {
            let is_due = world.sim.now() >= deadline;
            let answer = world.resolve(agent, text);
            assert!(answer == Ok(address) || !is_due, "{answer:?}");
            world.wait(ms(70));
        }
    }
}

#[test]
fn a_name_bound_under_constant_queries_appears_within_the_negative_lifetime() {
    for plan in plans() {
        let mut world = start(plan);
        assert_eq!(world.resolve(AGENT, "/us/new"), not_found("/us/new"));
        world.try_update(US, Update::new().bind("/us/new", 1)).unwrap();
        // The other agent first asks when the servers' entries are nearly over.
        world.wait(secs(4));
        assert_all_see_within(&mut world, "/us/new", 1, secs(1));
    }
}

#[test]
fn the_lag_of_a_secondary_counts_against_the_negative_lifetime() {
    let mut world = start(plan(Navigation::Iterative, Caching::Address));
    world.inject([Fault::Partition(vec![ZRH[0]])]);
    world.send(ZRH[0], Update::new().bind("/eu/zrh/new", 1).unwrap());
    world.wait(secs(2));
    assert_eq!(world.resolve(AGENT, "/eu/zrh/new"), not_found("/eu/zrh/new"));
    world.inject([Fault::Heal]);
    assert_all_see_within(&mut world, "/eu/zrh/new", 1, secs(3));
}

#[test]
fn not_found_is_cached_too() {
    let mut world = start(plan(Navigation::Recursive, Caching::Address));
    world.look_up(AGENT, "/us/new");
    world.update(US, Update::new().bind("/us/new", 1));
    for agent in [AGENT, OTHER_AGENT] {
        let outcome = world.look_up(agent, "/us/new");
        assert_eq!((outcome.result, outcome.hit), (not_found("/us/new"), Some(CacheHit::Address)));
    }
}

#[test]
fn a_chain_of_caches_keeps_an_answer_no_longer_than_one_does() {
    for plan in plans() {
        let mut world = start(plan);
        world.look_up(AGENT, "/us/web");
        world.try_update(US, Update::new().rebind("/us/web", 444)).unwrap();
        world.wait(secs(29));
        assert_all_see_within(&mut world, "/us/web", 444, secs(1));
    }
}

#[test]
fn no_cache_outlasts_the_lease_of_a_binding_or_of_an_alias_on_the_way() {
    for leased in ["/us/web", "/eu/zrh/west"] {
        for plan in plans() {
            let mut world = start(plan);
            world.update(AGENT, Update::new().lease(leased, secs(3)));
            assert_eq!(world.resolve(AGENT, "/eu/zrh/west/web"), Ok(443));
            world.wait(secs(3));
            for agent in [AGENT, OTHER_AGENT] {
                assert_eq!(world.resolve(agent, "/eu/zrh/west/web"), not_found(leased));
            }
        }
    }
}

#[test]
fn a_bad_address_is_dropped_by_every_cache_on_the_way() {
    for &navigation in Navigation::ALL {
        let one_way = |_, config: &mut Config| config.servers.truncate(1);
        let mut world = start(plan(navigation, Caching::Address).configure(one_way));
        world.look_up(AGENT, "/us/web");
        world.update(US, Update::new().rebind("/us/web", 444));
        assert_eq!(world.resolve(AGENT, "/us/web"), Ok(443));
        let outcome = world.ask(AGENT, Request::BadAddress(name("/us/web"), 443));
        assert_eq!(outcome.result.unwrap().addresses(), [444]);
        assert_eq!(
            [AGENT, OTHER_AGENT].map(|agent| world.resolve(agent, "/us/web")),
            [Ok(444), Ok(444)]
        );
    }
}

#[test]
fn an_agent_forgets_what_it_has_changed() {
    let plan = plan(Navigation::Iterative, Caching::Both);
    let mut world = start(plan.configure(|_, config| config.case = CaseRule::Insensitive));
    world.update(AGENT, Update::new().create_context_all("/us/qa").unwrap().bind("/us/qa/db", 1));
    assert_eq!(world.resolve(AGENT, "/US/qa/db"), Ok(1));
    assert_eq!(world.resolve(AGENT, "/us/dev/db"), not_found("/us/dev"));
    world.update(AGENT, Update::new().rename("/us/QA", "/us/dev"));
    assert_eq!(world.resolve(AGENT, "/us/qa/db"), not_found("/us/qa"));
    assert_eq!(world.resolve(AGENT, "/us/dev/db"), Ok(1));
}

#[test]
fn a_full_cache_drops_what_was_used_least_recently() {
    let plan = plan(Navigation::Iterative, Caching::Address);
    let mut world = start(plan.configure(|_, config| config.cache_size = 2));
    let names = ["/time", "/us/web", "/time", "/eu/mail", "/time", "/us/web"];
    let hits = names.map(|text| world.look_up(AGENT, text).hit.is_some());
    assert_eq!(hits, [false, false, true, false, true, false]);
}

#[test]
fn a_cached_server_is_one_round_trip_away_and_never_stale() {
    for &navigation in Navigation::ALL {
        let mut world = start(plan(navigation, Caching::Server));
        world.look_up(AGENT, "/us/web");
        world.update(US, Update::new().rebind("/us/lp", 516));
        let outcome = world.look_up(AGENT, "/us/lp");
        assert_eq!((outcome.hit, outcome.path), (Some(CacheHit::Server), vec![US]));
        assert_eq!(outcome.result.unwrap().addresses(), [516]);
    }
}

const SUCCESSOR: NodeId = NodeId(9);

/// The agent has cached the old server of `/us`, which the root no longer delegates to.
fn with_a_moved_zone(navigation: Navigation) -> World {
    let mut plan = plan(navigation, Caching::Server);
    plan.links = protocol_sim::Config::new(10);
    plan.zones.push(zone("/us", &[SUCCESSOR]));
    let mut world = start(plan);
    world.update(SUCCESSOR, Update::new().bind("/us/web", 8443));
    assert_eq!(world.resolve(AGENT, "/us/web"), Ok(443));
    world.update(ROOT[0], Update::new().rebind_to("/us", delegation(&[SUCCESSOR])));
    world
}

#[test]
fn a_cached_server_that_is_gone_is_replaced_without_an_error() {
    for navigation in UNICASTS {
        let mut world = with_a_moved_zone(navigation);
        world.inject([Fault::Crash(US)]);
        assert_eq!(world.resolve(AGENT, "/us/web"), Ok(8443), "{navigation}");
        assert_eq!(world.look_up(AGENT, "/us/web").path, [SUCCESSOR]);
    }
}

#[test]
fn a_cached_server_that_no_longer_holds_the_name_is_replaced_at_once() {
    for navigation in UNICASTS {
        let mut world = with_a_moved_zone(navigation);
        world.withdraw(US);
        world.wait(ms(100));
        let started = world.sim.now();
        assert_eq!(world.resolve(AGENT, "/us/web"), Ok(8443), "{navigation}");
        assert!(world.sim.now() < started + ms(100));
    }
}

#[test]
fn a_server_that_has_lost_its_zone_cannot_keep_itself_in_the_caches() {
    for navigation in UNICASTS {
        let mut world = with_a_moved_zone(navigation);
        assert_all_see_within(&mut world, "/us/web", 8443, secs(30));
    }
}

#[test]
fn cached_servers_get_past_a_level_that_is_down() {
    let mut world = start(plan(Navigation::Iterative, Caching::Server));
    world.look_up(AGENT, "/us/web");
    world.inject(ROOT.into_iter().chain(EU).map(Fault::Crash));
    assert_eq!(world.resolve(AGENT, "/us/lp"), Ok(515));
}

#[test]
fn a_fresh_read_trusts_neither_a_cached_answer_nor_a_cached_server() {
    let mut world = start(plan(Navigation::Iterative, Caching::Both));
    let first = world.look_up(AGENT, "/us/web");
    let read = Command::ask(77, Request::Resolve(name("/us/web")));
    world.command(AGENT, read.fresh());
    let fresh = world.outcome(77);
    assert_eq!((fresh.hit, fresh.path.len()), (None, first.path.len()));
}
