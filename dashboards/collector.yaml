# The defaults are for run.py, and the compose file sets the variables.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:LISTEN_HOST:-127.0.0.1}:4317
      http:
        endpoint: ${env:LISTEN_HOST:-127.0.0.1}:4318

processors:
  # Its refusals are retryable, so toolspan keeps the spans and sends them later.
  # There is no batch processor: toolspan batches, and a full queue must reach it as a refusal too.
  memory_limiter:
    check_interval: 1s
    limit_mib: 400

exporters:
  otlp_http/jaeger:
    endpoint: http://${env:JAEGER_HOST:-127.0.0.1}:14318
  otlp_http/prometheus:
    endpoint: http://${env:PROMETHEUS_HOST:-127.0.0.1}:9090/api/v1/otlp

service:
  telemetry:
    # Nothing reads the Collector's own metrics, which would take another port.
    metrics:
      level: none
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/jaeger]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/prometheus]
