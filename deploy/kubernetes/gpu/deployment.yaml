apiVersion: apps/v1
kind: Deployment
metadata:
  name: signserve
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: signserve
          resources:
            requests: {cpu: "4", memory: 4Gi}
            limits: {cpu: "4", memory: 8Gi, nvidia.com/gpu: "1"}
