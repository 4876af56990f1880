apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: signserve}
    includeSelectors: true
resources:
  - deployment.yaml
  - service.yaml
  - models.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
  # Leave it out if the cluster has no Prometheus Operator.
  - service-monitor.yaml
images:
  # Give newName the place that you pushed the image to.
  - {name: signserve, newName: signserve, newTag: cpu}
