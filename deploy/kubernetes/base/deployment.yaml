apiVersion: apps/v1
kind: Deployment
metadata:
  name: signserve
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      # Or the Service would put SIGNSERVE_* variables into its own pods.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The preStop pause, then --drain-timeout, then some slack.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: signserve}
      containers:
        - name: signserve
          image: signserve
          ports:
            - {name: http, containerPort: 8080}
          # Any SIGNSERVE_* settings, such as SIGNSERVE_API_KEYS.
          envFrom:
            - secretRef: {name: signserve, optional: true}
          # The server sizes its workers and threads by the limits.
          resources:
            requests: {cpu: "2", memory: 1Gi}
            # Converting a new version takes about a gigabyte more for some seconds.
            limits: {cpu: "2", memory: 3Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # Lets the pod leave the Service's endpoints before it starts to refuse.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /srv/model_store, readOnly: true}
            - {name: cache, mountPath: /cache}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: signserve-models}
        - name: cache
          emptyDir: {sizeLimit: 5Gi}
