"""Comparisons of the service's answers."""

import pytest


def answer(result):
    """A result without what differs from call to call."""
    return {name: value for name, value in result.items() if name not in ("request_id", "latency_ms")}


def assert_same_sign(result, clean):
    assert (result["status"], result["label"]) == ("ok", clean["label"])
    assert result["hands"][0]["handedness"] == clean["hands"][0]["handedness"]
    assert result["hands"][0]["box"] == pytest.approx(clean["hands"][0]["box"], abs=0.03)


def assert_problem(response, status, code, *words):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["code"]) == (status, code)
    for word in words:
        assert word in problem["detail"]
