apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: signserve
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: signserve}
