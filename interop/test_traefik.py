"""Traefik routes by the catalog and by keys."""

import pytest
from support import ask, free_port, until, web_server


def traefik(start, *flags):
    port = free_port()
    start("traefik", "--global.checknewversion=false", f"--entrypoints.web.address=127.0.0.1:{port}",
          "--providers.providersthrottleduration=100ms", *flags)  # fmt: skip
    return lambda: ask(port, "GET", "/", headers={"Host": "shop.test"})


@pytest.mark.parametrize("refresh", ["refreshinterval=1s", "watch=true"])
def test_traefik_routes_to_the_instances_that_pass_their_checks(group, start, refresh):
    flags = [f"endpoint.address={group.http(1)}", refresh]
    get = traefik(start, *(f"--providers.consulcatalog.{flag}" for flag in flags))
    servers = {name: web_server(name) for name in ["blue", "green"]}
    for name, server in servers.items():
        check = {"HTTP": f"http://127.0.0.1:{server.server_port}/", "Interval": "1s"}
        tags = ["traefik.http.routers.shop.rule=Host(`shop.test`)"]
        service = {"Name": "shop", "ID": name, "Port": server.server_port, "Tags": tags, "Check": check}
        group.put("agent/service/register", service)

    def answers():
        return {get() for _ in range(6)}

    until(lambda: answers() == {(200, b"blue"), (200, b"green")})
    servers["blue"].status = 503
    until(lambda: answers() == {(200, b"green")})
    group.put("agent/service/deregister/green")
    until(lambda: get()[0] == 404)


def test_traefik_routes_by_keys_and_follows_them(group, start):
    url = "kv/traefik/http/services/shop/loadBalancer/servers/0/url"
    group.put("kv/traefik/http/routers/shop/rule", "Host(`shop.test`)")
    group.put("kv/traefik/http/routers/shop/service", "shop")
    get = traefik(start, f"--providers.consul.endpoints={group.http(2)}")
    for name in ["blue", "green"]:
        group.put(url, f"http://127.0.0.1:{web_server(name).server_port}")
        until(lambda: get() == (200, name.encode()))
