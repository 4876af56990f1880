import json
import subprocess
from contextlib import suppress

import httpx
import yaml

from tests.support.drawing import draw_hand, encoded
from tests.support.processes import ROOT, eventually, free_port, program

MONITORING = ROOT / "deploy/monitoring"


def promtool(*arguments, **options):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_query_of_the_dashboard_returns_data(server, photo, tmp_path):
    config = yaml.safe_load((ROOT / "docker/prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "200ms", "evaluation_interval": "200ms"}
    config["rule_files"] = [str(MONITORING / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [server.base_url.netloc.decode()]
    (tmp_path / "prometheus.yaml").write_text(yaml.safe_dump(config))
    ensembles = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in ensembles for target in panel.get("targets", [])]
    unanswered = {each.replace("$model", ".*").replace("$__rate_interval", "1m") for each in queries}
    assert len(unanswered) > 10

    address, wall = f"127.0.0.1:{free_port()}", encoded(draw_hand("B", wrist=(5, 5)))
    command = [program("prometheus"), "--config.file=prometheus.yaml", "--storage.tsdb.path=data"]
    with (
        subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=tmp_path) as process,
        httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False) as prometheus,
    ):

        def all_answered():
            for body in (photo("L"), photo("open"), wall):
                server.post("/v1/predict", content=body)
            with suppress(httpx.TransportError, json.JSONDecodeError):
                for query in list(unanswered):
                    series = prometheus.get("/query", params={"query": query}).json()["data"]["result"]
                    if any(each["value"][1] != "NaN" for each in series):
                        unanswered.remove(query)
            return not unanswered

        def rules_health():
            return {rule["health"] for rule in prometheus.get("/rules").json()["data"]["groups"][0]["rules"]}

        try:
            eventually(all_answered, 30)
            eventually(lambda: rules_health() == {"ok"}, 10)
        finally:
            process.terminate()
            print("Unanswered:", unanswered)
    promtool("check", "metrics", input=server.get("/metrics").text)


def test_each_alert_fires_on_its_fault_and_none_on_a_healthy_server(tmp_path):
    def requests(outcome):
        return f'signserve_requests_total{{model="m", version="1", transport="http", outcome="{outcome}"}}'

    def waits(bound):
        return f'signserve_stage_duration_seconds_bucket{{stage="queue", le="{bound}"}}'

    up, failures, busy = 'up{job="signserve"}', "signserve_model_load_failures_total", "0+600x70"
    healthy = {
        up: "1x70",
        failures: "0x70",
        requests("ok"): busy,
        waits(0.25): busy,
        waits(1): busy,
        waits("+Inf"): busy,
    }
    faults = {
        "": {},
        "SignserveDown": {up: "0x70"},
        "SignserveFailing": {requests("internal_error"): "0+60x70"},
        "SignserveOverloaded": {requests("overloaded"): "0+60x70"},
        "SignserveQueueing": {waits(0.25): "0+100x70"},
        "SignserveModelNotLoaded": {failures: "0x55 1x15"},
        "SignserveOftenUnsure": {requests("uncertain"): "0+900x70"},
    }
    rules = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]
    assert {rule["alert"] for rule in rules} == faults.keys() - {""}
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in (healthy | changes).items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": "60m",
                    "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
                }
            ],
        }
        for alert, changes in faults.items()
    ]
    (tmp_path / "tests.yaml").write_text(
        yaml.safe_dump({"rule_files": [str(MONITORING / "alerts.yaml")], "tests": tests})
    )
    promtool("check", "rules", MONITORING / "alerts.yaml")
    promtool("test", "rules", tmp_path / "tests.yaml")
