apiVersion: v1
kind: Service
metadata:
  name: signserve
spec:
  ports:
    - {name: http, port: 80, targetPort: http}
