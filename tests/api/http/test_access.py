import base64
from contextlib import suppress

import pytest
from starlette.requests import HTTPConnection

from signserve.api.http.access import ApiKeys
from signserve.errors import UnauthorisedError
from signserve.settings import Settings
from tests.support.answers import assert_problem
from tests.support.processes import eventually, logged, serving
from tests.support.streaming import assert_refused, next_message, streaming

APP = "https://app.example.com"
KEY = {"X-API-Key": "from-file?"}


@pytest.fixture(scope="module")
def locked(server, tmp_path_factory):
    keys = tmp_path_factory.mktemp("keys") / "keys.txt"
    keys.write_bytes(b"\xef\xbb\xbffrom-file?\r\n\r\n# old-key\r\nwith#hash\t# alice\r\n")
    arguments = ("--models", "asl-alphabet", "--api-keys-file", keys, "--cors-origins", "https://App.example.com:443/")
    with serving(*arguments, env={"SIGNSERVE_API_KEYS": "one-secret, two-secret"}) as client:
        client.keys = keys
        yield client


@pytest.mark.parametrize(
    "headers",
    [KEY, {"X-API-Key": "with#hash"}, {"Authorization": "Bearer one-secret"}, {"Authorization": "bearer two-secret"}],
)
def test_any_key_in_either_header_is_let_in(locked, photo, headers):
    assert locked.post("/v1/predict", content=photo("L"), headers=headers).json()["label"] == "L"


@pytest.mark.parametrize(
    "headers",
    [{}, {"X-API-Key": ""}, {"X-API-Key": "# old-key"}, {"X-API-Key": b"\xff"}, {"Authorization": "Basic one-secret"}],
)
def test_others_learn_nothing(locked, photo, headers):
    for response in (
        locked.post("/v1/models/unknown/predict?api_key=one-secret", content=photo("L"), headers=headers),
        locked.get("/v1/models", headers=headers),
        locked.get("/no/such/route", headers=headers),
    ):
        assert_problem(response, 401, "unauthorized")
        assert response.headers["www-authenticate"] == "Bearer"
    v2 = locked.get("/v2/models/asl-alphabet", headers=headers)
    assert (v2.status_code, list(v2.json())) == (401, ["error"])


def test_probes_need_no_key(locked):
    for path in (
        "/healthz",
        "/readyz",
        "/metrics",
        "/openapi.json",
        "/v2/health/live",
        "/v2/models/asl-alphabet/ready",
    ):
        assert locked.get(path).status_code == 200


def test_keys_change_without_a_restart(locked):
    before = locked.keys.read_bytes()
    newcomer, lasting = {"X-API-Key": "newcomer"}, {"X-API-Key": "one-secret"}
    locked.keys.write_bytes(before + b"newcomer")
    eventually(lambda: locked.get("/v1/models", headers=newcomer).status_code == 200)

    locked.keys.unlink()
    eventually(lambda: any("Cannot read the key file" in line["message"] for line in logged(locked)))
    assert locked.get("/v1/models", headers=newcomer).status_code == 200

    with (
        streaming(locked, additional_headers=newcomer) as revoked,
        streaming(locked, additional_headers=lasting) as kept,
    ):
        locked.keys.write_bytes(b"# newcomer")
        assert_refused(revoked, "unauthorized", 4401)
        kept.send('{"type": "flush"}')
        assert next_message(kept)["type"] == "result"
    assert [locked.get("/v1/models", headers=each).status_code for each in ({}, KEY, newcomer)] == [401] * 3
    locked.keys.write_bytes(before)
    eventually(lambda: locked.get("/v1/models", headers=KEY).status_code == 200)


def test_revoking_the_only_key_lets_no_one_in(tmp_path):
    (file := tmp_path / "keys.txt").write_text("only")
    keys = ApiKeys(Settings(api_keys_file=file))

    def admits(key):
        with suppress(UnauthorisedError):
            keys.check(HTTPConnection({"type": "http", "headers": [(b"x-api-key", key)]}))
            return True
        return False

    file.write_text("# only")
    keys.refresh()
    # An editor may have been caught halfway through saving.
    assert admits(b"only")
    keys.refresh()
    assert not any(map(admits, (b"only", b"# only", b"")))


def test_cors_is_for_named_origins_errors_and_preflights_included(locked, server):
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    preflight = locked.options("/v1/predict", headers={"Origin": APP, **asking})
    assert (preflight.status_code, preflight.headers["access-control-allow-headers"]) == (200, "authorization")
    for response in (preflight, *(locked.post("/v1/predict", headers={"Origin": APP, **key}) for key in ({}, KEY))):
        assert response.headers["access-control-allow-origin"] == APP
    assert "Retry-After" in response.headers["access-control-expose-headers"]
    for client, origin in ((locked, "https://other.example.com"), (server, APP)):
        assert "access-control-allow-origin" not in client.get("/healthz", headers={"Origin": origin}).headers


def test_a_stream_takes_its_key_from_a_header_or_a_subprotocol(locked):
    encoded = base64.urlsafe_b64encode(b"from-file?").decode().rstrip("=")
    with streaming(locked, subprotocols=["signserve.v1", f"bearer.{encoded}"], origin=APP) as socket:
        assert socket.subprotocol == "signserve.v1"
    with streaming(locked, additional_headers=KEY, origin=str(locked.base_url).rstrip("/")) as socket:
        assert socket.ready["model"]["name"] == "asl-alphabet"
    for subprotocols in (None, ["signserve.v1", "bearer.x"], ["signserve.v1", "bearer.eA"]):
        with streaming(locked, query="key=one-secret", await_ready=False, subprotocols=subprotocols) as socket:
            assert_refused(socket, "unauthorized", 4401)


@pytest.mark.parametrize("origin", ["https://other.example.com", "null", "http://127.0.0.1:1"])
def test_a_stream_refuses_other_pages(server, origin):
    with streaming(server, await_ready=False, origin=origin) as socket:
        assert_refused(socket, "forbidden_origin", 4403)


def test_the_log_is_json_with_the_requests_id_and_no_secret(locked, photo):
    response = locked.post("/v1/predict", content=photo("L"), headers={**KEY, "X-Request-ID": 'trace-"1"'})
    assert response.headers["x-request-id"] == response.json()["request_id"] == 'trace-"1"'
    refused = locked.get("/x%0Aforged?key=one-secret", headers={"X-Request-ID": "x" * 200})
    made_up = refused.headers["x-request-id"]
    assert len(made_up) == 32

    eventually(lambda: made_up in locked.log.read_text())
    lines = {line.get("request_id"): line for line in logged(locked)}
    assert {"status": 200, "model": "asl-alphabet:1", "outcome": "ok"}.items() <= lines['trace-"1"'].items()
    assert (lines[made_up]["path"], lines[made_up]["status"]) == ("/x\nforged", 401)
    assert not any(secret in locked.log.read_text() for secret in ("-secret", "from-file", '"L"'))
