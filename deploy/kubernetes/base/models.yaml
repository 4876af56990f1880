# Your own versions. While it is empty, the bundled models are served.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: signserve-models
spec:
  # Every replica reads it, so it needs a storage class that nodes can share.
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 2Gi}
