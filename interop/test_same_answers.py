"""Seeded random requests go to Consul and to the group, and must get the same answers."""

import difflib
import json
import random
import re
from urllib.parse import quote

import pytest
from support import ask, free_port, until

KEYS = ["a", "A", "a/", "a/b", "a/B", "a/b/c", "a/b/", "ab", "a-b", "a.b/é", "b", "b/%", "b/^a", "b c", "x" * 300]
PREFIXES = ["", "a", "a/", "a/b", "A", "b/", "z", "x" * 251]
SERVICES, IDS, TAGS = ["web", "db", "Cache"], ["one", "two", "a/b", "Three"], ["v1", "V2", "b", "a=b c"]
NO_SESSION = "00000000-0000-0000-0000-000000000000"

# Ids and indexes, and what describes Consul's own node.
IGNORED = {"CreateIndex", "ModifyIndex", "Node", "NodeMeta"}
OF_NODE = {"ID", "Address", "TaggedAddresses"}


def refresh_checks(entry):
    """In Consul, a check that outlives a registration goes on showing the old name and tags."""
    name, tags = entry["Service"]["Service"], entry["Service"]["Tags"]
    for check in entry["Checks"][1:]:
        check["Name"] = re.sub("^Service '.*' check$", f"Service '{name}' check", check["Name"])
        check["ServiceName"], check["ServiceTags"] = name, tags


class Side:
    """One system, and the ids that it has given out."""

    def __init__(self, ports, is_consul=False):
        self.ports, self.is_consul, self.sessions, self.turn = ports, is_consul, [NO_SESSION], 0

    def send(self, method, path, body=None):
        self.turn += 1
        return ask(self.ports[self.turn % len(self.ports)], method, f"/v1/{path}", body)

    def run(self, method, path, body):
        if "{index}" in path:
            status, found = self.send("GET", path.split("?")[0])
            path = path.replace("{index}", str(found[0]["ModifyIndex"] if status == 200 else 1))
        status, answer = self.send(method, path.format(*self.sessions), body)
        if status == 200 and path == "session/create":
            self.sessions.append(answer["ID"])
        # Errors are worded differently.
        return status, self.comparable(path, answer) if status == 200 else None

    def comparable(self, path, answer):
        def clean(value):
            if isinstance(value, dict):
                ignored = IGNORED | (OF_NODE if "ServiceKind" in value else set())
                return {key: clean(item) for key, item in value.items() if key not in ignored}
            if isinstance(value, list):
                return [clean(item) for item in value]
            return f"session {self.sessions.index(value)}" if value in self.sessions else value

        answer = clean(answer)
        if self.is_consul and path.startswith("health/"):
            for entry in answer:
                refresh_checks(entry)
        if path == "catalog/services":
            return {name: sorted(tags) for name, tags in answer.items() if name != "consul"}
        # Consul's filter shuffles the instances.
        if path.endswith("?passing"):
            return sorted(answer, key=lambda it: it["Service"]["ID"])
        return sorted(answer, key=lambda it: it["ID"]) if path == "session/list" else answer


def about_keys(rng, sessions):
    key, prefix = f"kv/{quote(rng.choice(KEYS))}", f"kv/{quote(rng.choice(PREFIXES))}"
    session = f"{{{max(0, sessions - 1 - int(rng.expovariate(0.5)))}}}"
    value, flags = rng.choice([b"", b"1", b"2", b"\0\xff"]), f"flags={rng.choice([0, 0, 7, 2**64 - 1])}"
    cas = rng.choice(["cas=0", "cas={index}", "cas={index}", "cas=999999"])
    terms = rng.choice([{}, {"Behavior": "delete"}, {"name": "n", "ttl": "1h"}, {"TTL": "1s"}, {"Checks": []}])
    return rng.choice(
        [("PUT", f"{key}?{flags}", value), ("PUT", f"{key}?{cas}&{flags}", value), ("GET", key, None)] * 2
        + [("PUT", f"{key}?acquire={session}&{flags}", value)] * 4
        + [("PUT", f"{key}?release={session}", value)] * 2
        + [("DELETE", key, None), ("DELETE", f"{key}?{cas}", None), ("GET", f"{key}?raw", None)]
        + [("GET", f"{prefix}?recurse", None), ("GET", f"{prefix}?keys", None)]
        + [("GET", f"{prefix}?keys&separator={rng.choice(['/', 'b', '/b'])}", None)]
        + [("DELETE", f"{prefix}?recurse", None)] * (rng.random() < 0.3)
        # A lock delay of a minute outlasts the test.
        + [("PUT", "session/create", terms | {"LockDelay": rng.choice(["0s"] * 9 + ["60s"])})]
        + [("PUT", f"session/{rng.choice(['renew', 'destroy'])}/{session}", None)]
        + [("GET", rng.choice(["session/list", f"session/info/{session}"]), None)]
    )


def about_services(rng, _):
    name, instance = rng.choice(SERVICES), rng.choice(IDS)
    ttl = {"TTL": "1h"} | rng.choice([{}, {"Status": "passing"}, {"Name": "mine", "Notes": "a note"}])
    fields = {
        "Address": rng.choice(["10.0.0.1", "fd00::1", "web.example"]),
        "Port": rng.choice([80, 65535]),
        "Tags": rng.choices(TAGS, k=rng.randrange(4)),
        "Meta": rng.choice([{"version": "1"}, {"K": "1", "k": "", "dns": "x", "tag": "y"}]),
        "Weights": {"Passing": 3, "Warning": rng.randrange(2)},
        "EnableTagOverride": False,
        "TaggedAddresses": {"wan": {"Address": "192.0.2.1", "Port": 8}},
    }
    service = {"Name": name, "ID": instance} | {key: it for key, it in fields.items() if rng.random() < 0.5}
    service |= rng.choice([{}, {"Check": ttl}, {"Check": ttl}, {"Checks": [ttl, {"TTL": "2h"}]}])
    check = f"service:{instance}{rng.choice(['', '', ':1', ':2'])}"
    tags = "&".join(f"tag={quote(rng.choice([tag, tag.upper()]))}" for tag in rng.sample(TAGS, rng.randrange(3)))
    update = {"Status": rng.choice(["passing", "warning", "critical", "fine"]), "Output": "said"}
    return rng.choice(
        [("PUT", f"agent/service/register{rng.choice(['', '?replace-existing-checks=true'])}", service)] * 2
        + [("PUT", f"agent/service/deregister/{instance}", None)] * (rng.random() < 0.4)
        + [("PUT", f"agent/check/{rng.choice(['pass', 'pass', 'warn', 'fail'])}/{check}?note=hello", None)] * 2
        + [("PUT", f"agent/check/update/{check}", update)]
        + [("GET", rng.choice(["agent/services", "catalog/services"]), None)]
        + [("GET", f"catalog/service/{name}?{tags}", None), ("GET", f"health/service/{name}?{tags}", None)]
        + [("GET", f"health/service/{name.upper()}{rng.choice(['', '?passing', '?passing=false'])}", None)]
    )


@pytest.fixture
def consul(start, tmp_path):
    ports = {name: free_port() for name in ["http", "server", "serf_lan"]} | {"serf_wan": -1, "dns": -1, "grpc": -1}
    settings = {"ports": ports, "disable_update_check": True, "check_update_interval": "0s"}
    (tmp_path / "consul.json").write_text(json.dumps(settings | {"connect": {"enabled": False}}))
    start("consul", "agent", "-dev", "-log-level=warn", "-config-file=consul.json")
    until(lambda: ask(ports["http"], "GET", "/v1/health/service/consul?passing")[1] not in ([], b""))
    return ports["http"]


@pytest.mark.parametrize("requests", [about_keys, about_services])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))])
def test_random_requests_get_the_same_answers(group, consul, requests, seed):
    rng, theirs, ours = random.Random(seed), Side([consul], is_consul=True), Side(group.ports)
    for _ in range(1500):
        request = requests(rng, len(ours.sessions))
        print(request)
        answers = [json.dumps(side.run(*request), indent=1, sort_keys=True, default=repr).splitlines() for side in (theirs, ours)]
        assert not (difference := "\n".join(difflib.unified_diff(*answers, "Consul", "Rota"))), difference
