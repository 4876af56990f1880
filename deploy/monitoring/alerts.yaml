groups:
  - name: signserve
    rules:
      - alert: SignserveDown
        expr: up{job="signserve"} == 0 or absent(up{job="signserve"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A signserve instance cannot be scraped.

      - alert: SignserveFailing
        expr: |
          sum(rate(signserve_requests_total{outcome=~"internal_error|model_unavailable"}[5m]))
            / sum(rate(signserve_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of predictions fail on the server's side. Its log says why."

      - alert: SignserveOverloaded
        expr: |
          sum(rate(signserve_requests_total{outcome=~"overloaded|too_many_streams"}[5m]))
            / sum(rate(signserve_requests_total[5m])) > 0.02
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are refused for want of room. Add replicas or cores."

      - alert: SignserveQueueing
        expr: |
          histogram_quantile(0.9, sum by (le) (rate(signserve_stage_duration_seconds_bucket{stage="queue"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One request in ten waits {{ $value | humanizeDuration }} or more for a thread.

      - alert: SignserveModelNotLoaded
        # The second half catches a version that failed at the start, before the counter was first scraped.
        expr: |
          increase(signserve_model_load_failures_total[15m]) > 0
            or (signserve_model_load_failures_total > 0 unless signserve_model_load_failures_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load a version. /v1/models says which, and why."

      - alert: SignserveOftenUnsure
        # Not streams, whose frames between two signs are rightly uncertain.
        expr: |
          sum by (model, version) (rate(signserve_requests_total{outcome="uncertain", transport!="stream"}[30m]))
            / (sum by (model, version) (rate(signserve_requests_total{outcome=~"ok|uncertain", transport!="stream"}[30m])) > 0.1)
            > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }}:{{ $labels.version }} is unsure of most hands. Check clients' rotation, or roll back."
