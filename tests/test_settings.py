import inspect

from signserve.cli.serve import serve
from signserve.settings import Settings


def test_options_win_over_the_environment(monkeypatch):
    monkeypatch.setenv("SIGNSERVE_PORT", "9000")
    monkeypatch.setenv("SIGNSERVE_MODELS", "a, b,")
    assert Settings.from_options(port=None).port == 9000
    assert Settings.from_options(port=9001).port == 9001
    assert Settings.from_options().models == ("a", "b")


def test_the_variable_that_kubernetes_injects_is_not_a_port(monkeypatch):
    monkeypatch.setenv("SIGNSERVE_PORT", "tcp://signserve:80")
    assert Settings.from_options().port == 8080


def test_every_setting_but_the_keys_is_an_option_of_serve():
    assert inspect.signature(serve).parameters.keys() - {"context"} == Settings.model_fields.keys() - {"api_keys"}
