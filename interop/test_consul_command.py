"""The `consul` command."""

import json
import os
import subprocess

import pytest
from support import until


def consul(group, member, *words, **options):
    environment = os.environ | {"CONSUL_HTTP_ADDR": group.http(member)}
    return subprocess.run(["consul", *words], env=environment, capture_output=True, timeout=60, **options)


def test_kv(group):
    def kv(*words, **options):
        return consul(group, len(words) % 3, "kv", *words, check=True, **options).stdout

    large = bytes(range(256)) * 2048
    for key in ["a", "A", "a/", "a/b"]:
        kv("put", "-flags=7", key, f"at {key}")
    kv("put", "large", "-", input=large)
    assert kv("get", "large") == large + b"\n"
    assert kv("get", "-keys").split() == [b"A", b"a", b"a/", b"large"]
    assert kv("get", "-recurse", "a").splitlines() == [b"a:at a", b"a/:at a/", b"a/b:at a/b"]

    index = dict(line.split(None, 1) for line in kv("get", "-detailed", "A").decode().splitlines())["ModifyIndex"]
    swap = ["put", "-cas", f"-modify-index={index}", "A"]
    kv(*swap, "first")
    assert consul(group, 0, "kv", *swap, "second").returncode == 1

    backup = kv("export")
    assert len(json.loads(backup)) == 5
    kv("delete", "-recurse")
    assert kv("get", "-keys") == b""
    kv("import", "-", input=backup)
    assert kv("export") == backup


def hold(group, start, member, limit, script):
    return start("consul", "lock", f"-http-addr={group.http(member)}", f"-n={limit}", "jobs/one", script)


@pytest.mark.parametrize("limit", [1, 2])
def test_lock_lets_just_so_many_run(group, start, tmp_path, limit):
    log = tmp_path / "turns"
    log.touch()
    # The first holders stay until the limit has been reached.
    script = f"echo +1 >>turns; until [ $(grep -c + turns) -ge {limit} ]; do sleep 0.1; done; sleep 0.5; echo -1 >>turns"
    holders = [hold(group, start, number % 3, limit, script) for number in range(5)]
    assert [holder.wait(60) for holder in holders] == [0] * 5
    steps = [int(step) for step in log.read_text().split()]
    assert (len(steps), max(sum(steps[:end]) for end in range(10))) == (10, limit)


def test_lock_is_kept_through_a_failover_and_lost_with_its_key(group, start, tmp_path):
    leader = group.leader()
    holder = hold(group, start, leader - 1, 1, "touch held; exec sleep 600")
    until((tmp_path / "held").exists)
    group.kill(leader)
    other = consul(group, leader - 2, "lock", "-timeout=3s", "jobs/one", "true")
    assert (other.returncode, holder.poll()) == (1, None)
    assert b"timeout" in other.stderr.lower()
    consul(group, leader - 2, "kv", "delete", "jobs/one/.lock", check=True)
    until(lambda: holder.poll() is not None)
