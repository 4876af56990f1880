import numpy as np
import pytest
import safetensors.torch
import torch
import torchvision
from typer.testing import CliRunner

from signserve import Recognizer
from signserve.cli import app
from signserve.features import HandCrop
from signserve.media.frame import Frame
from signserve.networks.encoders.backbone import timm_model
from tests.support.filming import frame
from tests.support.processes import signserve

LABELS = ["B", "لا", "৩"]


def calibrated_on(crops, source):
    """Random weights, with batch norms and a head that make the answers differ from crop to crop."""
    for layer in source.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            layer.weight.data *= 0.3
    with torch.no_grad():
        source(torch.cat([crops, crops.flip(2), crops.flip(3), torch.randn_like(crops)]))
        head = [layer for layer in source.modules() if isinstance(layer, torch.nn.Linear)][-1]
        logits = source.eval()(crops)
        scale = 0.5 / logits.std(0).mean()
        head.weight *= scale
        head.bias.copy_((head.bias - logits.mean(0)) * scale)
    return source


def importing(folder, file, *arguments, labels=LABELS, check=True):
    (folder / "labels.txt").write_text("\r\n".join(labels) + "\r\n\r\n", "utf-8-sig")
    command = ["models", "import", file, "--name", "mine", "--labels", "labels.txt", "--size", 64, *arguments]
    return signserve(*command, cwd=folder, check=check)


@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_it_gives_the_source_models_probabilities(library, recognizer, tmp_path):
    frames = [Frame.of(frame(pose, wall=wall)) for pose, wall in (("B", (60, 90, 70)), ("L", (200, 200, 190)))]
    feature = HandCrop(name="hand-crop-v1", size=64)
    crops = np.array([feature.extract(each, recognizer.pipeline.detector.detect(each).hands) for each in frames])
    crops = (torch.from_numpy(crops).permute(0, 3, 1, 2) / 255 - 0.5) / torch.tensor([0.2, 0.3, 0.4]).view(3, 1, 1)
    torch.manual_seed(0)
    if library == "timm":
        architecture, file = "test_resnet", "weights.safetensors"
        source = calibrated_on(crops, timm_model(architecture, num_classes=3))
        safetensors.torch.save_file(source.state_dict(), tmp_path / file)
    else:
        architecture, file = "resnet18", "last.pt"
        source = calibrated_on(crops, torchvision.models.resnet18(num_classes=3))
        torch.save({"epoch": 3, "state_dict": torch.nn.DataParallel(source).state_dict()}, tmp_path / file)
    normalising = ["--mean", "0.5,0.5,0.5", "--std", "0.2,0.3,0.4"]
    importing(tmp_path, file, "--architecture", architecture, "--library", library, *normalising)

    imported = Recognizer("mine", model_store=tmp_path / "model_store")
    expected = source.cpu()(crops).softmax(1).detach()
    assert (expected[0] - expected[1]).abs().max() > 0.1
    for each, probabilities in zip(frames, expected.tolist(), strict=True):
        got = {prediction.label: prediction.probability for prediction in imported.predict(each.pixels).predictions}
        assert got == pytest.approx(dict(zip(LABELS, probabilities, strict=True)), abs=0.02)


@pytest.mark.parametrize(
    ("whole", "labels", "words"), [(True, LABELS, "state_dict()"), (False, LABELS[:2], "with 2 labels")]
)
def test_a_mistake_is_named_and_stores_nothing(tmp_path, whole, labels, words):
    source = timm_model("test_resnet", num_classes=3)
    torch.save(source if whole else source.state_dict(), tmp_path / "model.pt")
    done = importing(tmp_path, "model.pt", "--architecture", "test_resnet", labels=labels, check=False)
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert not (tmp_path / "model_store").exists()


def test_a_classifier_that_loses_labels_is_refused(tmp_path):
    torch.save({}, tmp_path / "model.pt")
    (tmp_path / "labels.txt").write_text("A\nB")

    def refusal(*options):
        files = [tmp_path / "model.pt", "--labels", tmp_path / "labels.txt", "--model-store", tmp_path / "store"]
        command = ["models", "import", "--name", "asl-alphabet", "--architecture", "test_resnet", *files, *options]
        return str(CliRunner().invoke(app, list(map(str, command))).exception)

    assert "would lose 24 of the labels" in refusal()
    assert "The weights are not those" in refusal("--replace")
