apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: signserve
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    - {name: signserve, version: "1", autoSelect: true}
  protocolVersions: [v2]
  containers:
    - name: kserve-container
      # The place that you pushed the image to.
      image: signserve:cpu
      # KServe copies storageUri to /mnt/models, and mounts that read-only.
      args: [serve, --port=8080, --model-store=/mnt/models]
      ports:
        - {containerPort: 8080, protocol: TCP}
      # KServe's own probe only opens the port, which happens before the models are warm.
      readinessProbe:
        httpGet: {path: /v2/health/ready, port: 8080}
        periodSeconds: 2
      resources:
        requests: {cpu: "2", memory: 1Gi}
        limits: {cpu: "2", memory: 3Gi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: cache, mountPath: /cache}
  volumes:
    - name: cache
      emptyDir: {}
