"""Checks YAML files against the models that KServe's SDK generates from its schemas, and prints their kinds."""

import re
import sys
from pathlib import Path

import kserve.models
import kubernetes.client
import yaml

# The SDK has no model for a namespaced runtime, which differs from the cluster's only in its scope.
MODELS = {"ServingRuntime": "V1alpha1ClusterServingRuntime", "InferenceService": "V1beta1InferenceService"}
PLAIN = {"str": str, "int": int, "bool": bool, "object": object}


def check(value, kind, where):
    if kind in PLAIN:
        assert isinstance(value, PLAIN[kind]), f"{where} must be {kind}"
    elif inner := re.fullmatch(r"(?:list\[|dict[(\[]str, )(.+)[)\]]", kind, re.IGNORECASE):
        for name, each in enumerate(value) if isinstance(value, list) else value.items():
            check(each, inner[1], f"{where}.{name}")
    else:
        model = getattr(kserve.models, kind, None) or getattr(kubernetes.client, kind)
        fields = {key: model.openapi_types[name] for name, key in model.attribute_map.items()}
        for name, each in value.items():
            assert name in fields, f"{where} has no field {name}"
            check(each, fields[name], f"{where}.{name}")


for file in sys.argv[1:]:
    document = yaml.safe_load(Path(file).read_text())
    check(document, MODELS[document["kind"]], document["kind"])
    print(document["kind"])
