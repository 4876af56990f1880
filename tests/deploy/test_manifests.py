import json
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from tests.support.processes import ROOT, program

KUBERNETES = "1.33"


def built(overlay):
    text = subprocess.check_output([program("kubectl"), "kustomize", ROOT / "deploy/kubernetes" / overlay])
    return {each["kind"]: each for each in yaml.safe_load_all(text)}


@pytest.mark.long
@pytest.mark.parametrize(
    ("overlay", "image", "gpus"), [("base", "signserve:cpu", None), ("gpu", "signserve:cuda", "1")]
)
def test_kubernetes_takes_the_manifests_and_the_server_their_probes(server, overlay, image, gpus):
    objects = built(overlay)
    for kind in objects.keys() - {"ServiceMonitor"}:
        kubernetes_validate.validate(objects[kind], KUBERNETES, strict=True)
    pod = objects["Deployment"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    assert (container["image"], container["resources"]["limits"].get("nvidia.com/gpu")) == (image, gpus)
    for kind in ("ServiceMonitor", "PodDisruptionBudget"):
        assert objects[kind]["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert server.get(container[probe]["httpGet"]["path"]).status_code == 200


@pytest.mark.long
def test_the_service_monitor_fits_its_schema(tmp_path):
    package = "@kubernetes-models/prometheus-operator"
    subprocess.run([program("npm"), "install", "--no-audit", "--ignore-scripts", package], cwd=tmp_path, check=True)
    script = f"""import {{ ServiceMonitor }} from "{package}/monitoring.coreos.com/v1/ServiceMonitor";
        new ServiceMonitor({json.dumps(built("base")["ServiceMonitor"])}).validate();"""
    assert subprocess.run(["node", "--input-type=module", "--eval", script], cwd=tmp_path).returncode == 0


@pytest.mark.long
def test_the_kserve_objects_fit_its_schemas(server):
    files = sorted((ROOT / "deploy/kserve").iterdir())
    check = [ROOT / ".venv-clients/bin/python", Path(__file__).with_name("kserve_schema.py"), *files]
    assert subprocess.check_output(check, text=True).split() == ["InferenceService", "ServingRuntime"]
    (container,) = yaml.safe_load(files[1].read_text())["spec"]["containers"]
    assert server.get(container["readinessProbe"]["httpGet"]["path"]).status_code == 200


def test_the_dockerfile_passes_hadolint():
    done = subprocess.run([Path(sys.executable).with_name("hadolint"), ROOT / "docker/Dockerfile"], capture_output=True)
    assert done.returncode == 0, done.stdout


def test_compose_mounts_only_what_exists():
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    sources = [volume.partition(":")[0] for service in services.values() for volume in service["volumes"]]
    assert [source for source in sources if not (ROOT / "docker" / source).exists()] == []
