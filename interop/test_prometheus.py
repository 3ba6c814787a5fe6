"""Prometheus finds and scrapes services. The service and the settings are those of the manual."""

import os
import re
import signal
import sys
from pathlib import Path

from support import ask, free_port, until, web_server

MANUAL = (Path(__file__).parent.parent / "docs/consul.md").read_text()


def from_manual(language, file, ports):
    text = re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL).group(1)
    file.write_text(re.sub(r"\b(8500|8000)\b", lambda it: str(ports[it.group()]), text))
    return file


def test_prometheus_scrapes_a_service_and_drops_it_when_its_check_fails(group, start, tmp_path):
    ports, own = {"8500": group.ports[1], "8000": free_port()}, free_port()
    service = start(sys.executable, from_manual("python", tmp_path / "service.py", ports))
    settings = from_manual("yaml", tmp_path / "prometheus.yml", ports)
    start("prometheus", "--config.file", settings, "--web.listen-address", f"127.0.0.1:{own}")

    def api(path):
        status, answer = ask(own, "GET", f"/api/v1/{path}")
        return answer["data"] if status == 200 else {}

    def targets():
        return {it["labels"]["instance"]: it["health"] for it in api("targets").get("activeTargets", [])}

    # The command registers through the Rust client.
    other = f"127.0.0.1:{web_server('other_total 1').server_port}"
    register = ["name", "register", "/services/api/one", other, "--attr", "tag=metrics"]
    start(os.environ["ROTA"], *register, "--server", group.addresses[0], "--", "sleep", "600")
    until(lambda: targets() == {f"127.0.0.1:{ports['8000']}": "up", other: "up"})
    assert until(lambda: api("query?query=web_requests_total")["result"])[0]["metric"]["job"] == "web"

    service.send_signal(signal.SIGSTOP)
    until(lambda: list(targets()) == [other])
    service.send_signal(signal.SIGCONT)
    until(lambda: len(targets()) == 2)
