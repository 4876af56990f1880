name: signserve

# Ports are published to this machine only: nothing here asks for a password.
services:
  signserve:
    image: signserve:cpu
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: cpu
      args: [TORCH_INDEX]
    ports: ["127.0.0.1:8080:8080"]
    environment: [SIGNSERVE_API_KEYS, SIGNSERVE_CORS_ORIGINS]
    volumes: ["../model_store:/srv/model_store:ro"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Longer than --drain-timeout.
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.17.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../deploy/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.4.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/signserve.json
      # Each of these would contact Grafana Labs.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/signserve.yaml:ro
      - ../deploy/monitoring/dashboard.json:/etc/grafana/dashboards/signserve.json:ro
    restart: unless-stopped
