//! Runs the HTTP proxy as a service: probes, signals, and an orderly stop.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use log::warn;
use prometheus::{Registry, TextEncoder};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use toolspan_export::health::Health;
use toolspan_proxy::http::listener::Listener;
use toolspan_proxy::http::{Proxy, plain_text};

const DRAIN_STEP: Duration = Duration::from_millis(20);
/// After the drain, connections get this long to write their last bytes.
const CLOSE_LIMIT: Duration = Duration::from_secs(1);

pub struct Sidecar {
    pub proxy: Arc<Proxy>,
    pub listener: Listener,
    pub admin: Option<Listener>,
    pub health: Arc<Health>,
    pub metrics: Registry,
    pub drain_limit: Duration,
    pub signals: StopSignals,
}

impl Sidecar {
    /// Serves until a signal arrives, and then drains. Returns how much of the drain time is left.
    pub async fn run(self) -> Duration {
        let Self { proxy, listener, admin, health, metrics, drain_limit, mut signals } = self;
        let draining = CancellationToken::new();
        if let Some(admin) = admin {
            let draining = draining.clone();
            let answer = move |request: http::Request<_>, _| {
                std::future::ready(admin_response(
                    request.uri().path(),
                    draining.is_cancelled(),
                    &metrics,
                ))
            };
            tokio::spawn(admin.serve(CancellationToken::new(), answer));
        }
        let forwarding = proxy.clone();
        let serving = tokio::spawn(listener.serve(draining.clone(), move |request, client| {
            forwarding.clone().forward(request, client)
        }));

        signals.next().await;
        let deadline = Instant::now() + drain_limit;
        draining.cancel();
        let span = tracing::info_span!("drain", otel.status_description = tracing::field::Empty);
        let is_drained = tokio::select! {
            () = calls_finished(&proxy, &health) => true,
            () = sleep(drain_limit) => false,
            () = signals.next() => false,
        };
        proxy.end_streams();
        if is_drained {
            _ = timeout(CLOSE_LIMIT, serving).await;
        } else {
            span.record("otel.status_description", "calls were still in flight");
            warn!("stopping with calls still in flight; see --drain-timeout");
        }
        deadline.saturating_duration_since(Instant::now())
    }
}

/// Waits until no call is in flight. The proxy cannot tell whether an open stream still has a
/// response to deliver, so this also reads the observer's count.
async fn calls_finished(proxy: &Proxy, health: &Health) {
    let mut quiet_steps = 0;
    // The check must pass twice, since the observer's count lags a moment behind the traffic.
    while quiet_steps < 2 {
        sleep(DRAIN_STEP).await;
        quiet_steps = if proxy.has_only_streams() && health.calls_in_flight.get() == 0 {
            quiet_steps + 1
        } else {
            0
        };
    }
}

fn admin_response(path: &str, is_draining: bool, metrics: &Registry) -> Response<Full<Bytes>> {
    match path {
        "/readyz" if is_draining => plain_text(StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        "/readyz" | "/healthz" => plain_text(StatusCode::OK, "ok\n"),
        "/metrics" => {
            let mut response = plain_text(
                StatusCode::OK,
                TextEncoder.encode_to_string(&metrics.gather()).unwrap_or_default(),
            );
            response
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static(prometheus::TEXT_FORMAT));
            response
        }
        _ => plain_text(StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n"),
    }
}

cfg_select! {
    unix => {
        use tokio::signal::unix::{Signal, SignalKind, signal};

        pub struct StopSignals(Signal, Signal);

        impl StopSignals {
            pub fn listen() -> io::Result<Self> {
                Ok(Self(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
            }
        }
    }
    windows => {
        use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

        pub struct StopSignals(CtrlBreak, CtrlC);

        impl StopSignals {
            pub fn listen() -> io::Result<Self> {
                Ok(Self(ctrl_break()?, ctrl_c()?))
            }
        }
    }
}

impl StopSignals {
    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
