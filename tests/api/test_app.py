"""A route that is written in FastAPI's usual way keeps the service's conventions."""

from fastapi import APIRouter
from fastapi.testclient import TestClient

from signserve.api import app
from signserve.api.routes import predictions
from signserve.api.service import Service
from signserve.settings import Settings
from tests.support.answers import assert_problem


def test_a_route_with_typed_arguments_is_injected_and_answers_with_problems(monkeypatch):
    monkeypatch.setattr(predictions, "router", router := APIRouter())

    @router.post("/v1/double/{number}")
    async def double(number: int) -> int:
        return 2 * number

    client = TestClient(app.create_app(Service(Settings(device="cpu"))))
    assert client.post("/v1/double/21").json() == 42
    assert_problem(client.post("/v1/double/many"), 422, "invalid_request", "number")
