from tests.support.processes import metric, serving


def test_only_a_key_shows_what_was_signed(server, photo):
    key = {"Authorization": "Bearer secret"}
    with serving("--models", "asl-digits", env={"SIGNSERVE_API_KEYS": "secret"}) as client:
        assert client.post("/v1/predict", content=photo("V"), headers=key).json()["label"] == "2"
        assert metric(client, "requests_total", outcome="ok") == 1
        for accept in ("text/plain", "application/openmetrics-text"):

            def families(headers, accept=accept):
                text = client.get("/metrics", headers={"Accept": accept, **headers}).text
                assert ('label="2"' in text) == (headers == key)
                return {line.split()[2] for line in text.splitlines() if line.startswith("# TYPE")}

            hidden = families(key) - families({})
            assert hidden
            assert all(name.startswith("signserve_labels") for name in hidden)
            assert families({"X-API-Key": "wrong"}) == families({})
