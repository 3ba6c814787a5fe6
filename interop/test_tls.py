"""Stock clients with TLS and a token, and checks over HTTPS."""

import os
import ssl
import subprocess

import consul
import pytest
from support import Group, ask, until, web_server


@pytest.fixture
def rota(tmp_path):
    def rota(words):
        subprocess.run([os.environ["ROTA"], *words.split()], cwd=tmp_path, check=True)

    rota("certs certs --host 127.0.0.1")
    return rota


def test_clients_use_tls_and_a_token_for_some_keys(rota, start, tmp_path):
    rota("name token keygen keys")
    rota("name token issue /kv/app --rights write --key keys/token.key -o app.token")
    group = Group(start, "--tls", "certs", "--token-key", "keys/token.pub")
    token, authority = (tmp_path / "app.token").read_text().strip(), str(tmp_path / "certs/ca.pem")
    settings = {"CONSUL_HTTP_ADDR": f"https://{group.http(0)}", "CONSUL_CACERT": authority, "CONSUL_HTTP_TOKEN": token}
    assert start("consul", "lock", "app/nightly", "consul kv put app/ran yes", env=os.environ | settings).wait(60) == 0

    client = consul.Consul(host="127.0.0.1", port=group.ports[1], scheme="https", verify=authority, token=token)
    assert client.kv.get("app/ran")[1]["Value"] == b"yes"
    with pytest.raises(consul.ACLPermissionDenied):
        client.kv.put("other", "")


def test_a_check_over_https_verifies_the_certificate_unless_told_not_to(rota, start, tmp_path, monkeypatch):
    rota("certs unknown --host 127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certs/ca.pem"))
    group = Group(start)

    def status(folder, **fields):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tmp_path / folder / "host-127.0.0.1.pem")
        check = {"HTTP": f"https://127.0.0.1:{web_server('', tls).server_port}/", "Interval": "1s"} | fields
        group.put("agent/service/deregister/web")
        group.put("agent/service/register", {"Name": "web", "Check": check})
        checks = lambda: ask(group.ports[0], "GET", "/v1/health/service/web")[1][0]["Checks"]
        return until(lambda: [it["Status"] for it in checks()[1:] if it["Output"]])

    assert status("certs") == status("unknown", TLSSkipVerify=True) == ["passing"]
    assert status("unknown") == status("certs", TLSServerName="other.test") == ["critical"]
