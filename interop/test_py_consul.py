"""py-consul registers, watches and locks, through different members."""

import time
from concurrent.futures import ThreadPoolExecutor, wait

import consul
import pytest


@pytest.fixture
def clients(group):
    return [consul.Consul(host="127.0.0.1", port=port) for port in group.ports]


def woken_by(change, watch):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(watch)
        assert not wait([waiting], 0.3).done
        change()
        return waiting.result(20)


def test_a_registration_is_watched_from_another_member(clients):
    one, two, three = clients
    assert one.agent.service.register(
        "web", service_id="web/1", address="10.0.0.1", port=80, tags=["v1"], check=consul.Check.ttl("1m")
    )
    index, passing = two.health.service("web", passing=True)
    assert passing == []
    later, [found] = woken_by(
        lambda: three.agent.check.ttl_pass("service:web/1", "fine"),
        lambda: two.health.service("web", index=index, wait="1m", passing=True, tag="v1"),
    )
    assert int(later) > int(index)
    assert (found["Service"]["Port"], found["Checks"][1]["Output"]) == (80, "fine")
    assert three.catalog.services()[1] == {"web": ["v1"]}
    assert two.agent.service.deregister("web/1")
    assert one.agent.services() == {}


def test_a_lock_passes_on_when_its_session_ends(clients):
    one, two, three = clients
    first, second = (client.session.create(ttl=10, lock_delay=0) for client in (one, two))
    assert one.kv.put("jobs/Leader", "one", acquire=first)
    assert not two.kv.put("jobs/Leader", "two", acquire=second)
    index, key = two.kv.get("jobs/Leader")
    assert (key["Session"], three.session.renew(first)["ID"]) == (first, first)
    _, key = woken_by(lambda: three.session.destroy(first), lambda: two.kv.get("jobs/Leader", index=index))
    assert "Session" not in key
    assert two.kv.put("jobs/Leader", "two", acquire=second)
    assert one.kv.get("jobs/", keys=True)[1] == ["jobs/Leader"]


@pytest.mark.slow
def test_a_session_that_is_not_renewed_ends_after_a_failover_too(group, clients):
    leader = group.leader()
    client, start = clients[leader - 1], time.monotonic()
    session = clients[leader].session.create(ttl=10, behavior="delete")
    assert clients[leader].kv.put("lock", "", acquire=session)
    index, _ = client.kv.get("lock")
    group.kill(leader)
    assert client.kv.get("lock", index=index, wait="1m")[1] is None
    assert time.monotonic() - start >= 20
    assert client.session.info(session)[1] is None
