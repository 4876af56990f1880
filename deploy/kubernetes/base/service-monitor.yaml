apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: signserve
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: signserve}
  endpoints:
    - {port: http, path: /metrics, interval: 15s}
