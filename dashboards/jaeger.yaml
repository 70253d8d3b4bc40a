# The default host is for run.py, and the compose file sets the variable.
receivers:
  otlp:
    protocols:
      http:
        # The Collector has the usual port.
        endpoint: ${env:LISTEN_HOST:-127.0.0.1}:14318

exporters:
  jaeger_storage_exporter:
    trace_storage: memory

extensions:
  jaeger_storage:
    backends:
      memory:
        memory:
          max_traces: 100000
  jaeger_query:
    storage:
      traces: memory
    # Or each search would add a trace of Jaeger's own.
    enable_tracing: false
    http:
      endpoint: ${env:LISTEN_HOST:-127.0.0.1}:16686
    grpc:
      # Nothing uses this listener, but it cannot be turned off.
      endpoint: 127.0.0.1:0

service:
  telemetry:
    # Nothing reads Jaeger's own metrics, which would take another port.
    metrics:
      level: none
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
