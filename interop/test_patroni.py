"""Patroni runs two PostgreSQL servers on the group."""

import glob
import json
import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import psutil
import psycopg2
import pytest
from support import ask, free_port, until

TTL = 20
# PostgreSQL refuses to run as root.
USER = "postgres" if os.getuid() == 0 else None


class Node:
    def __init__(self, start, folder, name, consul):
        self.name, self.api, self.port, self.data = name, free_port(), free_port(), folder / name
        api, address = f"127.0.0.1:{self.api}", f"127.0.0.1:{self.port}"
        settings = {
            "scope": "shop",
            "name": name,
            "consul": {"host": consul, "register_service": True, "service_check_interval": "1s"},
            "restapi": {"listen": api, "connect_address": api},
            "bootstrap": {"dcs": {"ttl": TTL, "loop_wait": 2, "retry_timeout": 9}},
            "watchdog": {"mode": "off"},
            "postgresql": {
                "listen": address,
                "connect_address": address,
                "data_dir": str(self.data),
                "bin_dir": max(glob.glob("/usr/lib/postgresql/*/bin")),
                "pgpass": str(folder / f"{name}.pgpass"),
                "authentication": {"superuser": {"username": "postgres"}, "replication": {"username": "copy"}},
                "parameters": {"unix_socket_directories": str(folder)},
                "pg_hba": ["host all,replication all 127.0.0.1/32 trust", "local all all trust"],
            },
        }
        file = folder / f"{name}.yml"
        file.write_text(json.dumps(settings))
        self.patroni = start("patroni", file, user=USER, cwd=folder)

    def is_a(self, role):
        return ask(self.api, "GET", f"/{role}")[0] == 200

    def query(self, statement):
        with psycopg2.connect(host="127.0.0.1", port=self.port, user="postgres") as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall()

    def kill(self):
        self.patroni.kill()
        file = self.data / "postmaster.pid"
        if file.exists():
            server = psutil.Process(int(file.read_text().split()[0]))
            file.unlink()
            server.send_signal(signal.SIGQUIT)


@pytest.fixture
def nodes(group, start):
    # The folders of pytest are closed to other users.
    folder, leader = Path(tempfile.mkdtemp()), group.leader()
    shutil.chown(folder, USER or os.getuid())
    nodes = [Node(start, folder, f"db{step}", group.http(leader - step)) for step in (1, 2)]
    yield nodes
    for node in nodes:
        node.kill()
    shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.slow
def test_patroni_keeps_its_leader_when_a_member_dies_and_fails_over_when_that_leader_does(group, nodes):
    member = group.leader()

    def read(path):
        return ask(group.ports[member - 1], "GET", f"/v1/{path}")[1]

    def lock():
        return [(key["Value"], key["Session"], key["CreateIndex"]) for key in read("kv/service/shop/leader")]

    def primaries():
        return [it["Service"]["Port"] for it in read("health/service/shop?passing&tag=primary")]

    [name] = until(lambda: read("kv/service/shop/leader?raw").decode().split())
    primary, replica = sorted(nodes, key=lambda node: node.name != name)
    until(lambda: primary.is_a("primary") and replica.is_a("replica"), 120)
    until(lambda: primaries() == [primary.port])
    before = lock()

    group.kill(member)
    deadline = time.monotonic() + TTL + 5
    while time.monotonic() < deadline:
        assert primary.is_a("primary") and not replica.is_a("primary")
        time.sleep(0.5)
    assert lock() == before
    primary.query("create table orders as select 7 as id; select 1")
    until(lambda: replica.query("select 1 from pg_tables where tablename = 'orders'"))

    primary.kill()
    until(lambda: replica.is_a("primary"), 120)
    until(lambda: primaries() == [replica.port])
    assert replica.query("insert into orders values (8); select sum(id) from orders") == [(15,)]
