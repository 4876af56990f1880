import re
import runpy

from signserve.library.recognizer import FurtherSettings
from signserve.settings import Settings
from tests.support.processes import ROOT, signserve


def test_options_win_over_the_environment(monkeypatch):
    monkeypatch.setenv("SIGNSERVE_PORT", "9000")
    monkeypatch.setenv("SIGNSERVE_MODELS", "a, b,")
    assert Settings.from_options(port=None).port == 9000
    assert Settings.from_options(port=9001).port == 9001
    assert Settings.from_options().models == ("a", "b")


def test_the_variable_that_kubernetes_injects_is_not_a_port(monkeypatch):
    monkeypatch.setenv("SIGNSERVE_PORT", "tcp://signserve:80")
    assert Settings.from_options().port == 8080


def test_every_setting_but_the_keys_is_an_option_of_serve_under_its_heading():
    _, *sections = re.split(r"^(\w.*):\n", signserve("serve", "--help").stdout, flags=re.MULTILINE)
    listed = {
        heading: [option.replace("-", "_") for option in re.findall(r"^  --([\w-]+)", text, re.MULTILINE)]
        for heading, text in zip(sections[::2], sections[1::2], strict=True)
    }
    assert listed == {"Options": ["help"], **Settings.groups()}
    assert {name for names in listed.values() for name in names} ^ Settings.model_fields.keys() == {"help", "api_keys"}


def test_the_recognizers_keywords_are_settings():
    assert FurtherSettings.__annotations__.keys() <= Settings.model_fields.keys()


def test_the_manual_has_the_present_settings():
    script = runpy.run_path(str(ROOT / "scripts/write_settings_page.py"))
    assert script["SETTINGS_PAGE"].read_text("utf-8") == script["settings_page"](), "Run `make settings-page`"
