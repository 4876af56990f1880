apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: signs
spec:
  predictor:
    model:
      modelFormat: {name: signserve}
      protocolVersion: v2
      # A model store: it must hold at least one <name>/<version>.
      storageUri: pvc://signserve-models
