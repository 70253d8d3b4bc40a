# Traces and charts for every toolspan on this machine: see docs/guides/stack.md.
# Anyone who can connect can read everything, so every port stays on loopback.
name: toolspan

services:
  collector:
    image: otel/opentelemetry-collector:0.159.0
    command: [--config=/etc/otelcol/config.yaml]
    environment:
      # Every interface of the container, so that its ports can be published.
      LISTEN_HOST: 0.0.0.0
      JAEGER_HOST: jaeger
      PROMETHEUS_HOST: prometheus
    volumes:
      - ./dashboards/collector.yaml:/etc/otelcol/config.yaml:ro
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    depends_on: [jaeger, prometheus]
    restart: unless-stopped

  jaeger:
    # 2.21 is reported to break Grafana's Jaeger data source.
    image: jaegertracing/jaeger:2.20.0
    command: [--config=/etc/jaeger/config.yaml]
    environment:
      LISTEN_HOST: 0.0.0.0
    volumes:
      - ./dashboards/jaeger.yaml:/etc/jaeger/config.yaml:ro
    ports:
      - 127.0.0.1:16686:16686
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.13.1
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.enable-otlp-receiver
    volumes:
      - ./dashboards/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/calls.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./dashboards/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./dashboards/grafana:/etc/grafana/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [jaeger, prometheus]
    restart: unless-stopped

volumes:
  prometheus:
