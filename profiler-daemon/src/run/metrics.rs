//! Serves `/metrics` for Prometheus, and `/healthz`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use profiler_model::reasons::Loss;
use profiler_store::{PushHealth, Regression};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::deliver::Monitor;

pub(crate) async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| {
        format!("cannot serve metrics on {address}; choose a free port of this host")
    })
}

pub(crate) async fn serve(listener: TcpListener, monitor: Monitor) -> std::io::Result<()> {
    let routes = Router::new().route("/metrics", get(metrics)).route("/healthz", get(healthz));
    axum::serve(listener, routes.with_state(monitor)).await
}

async fn healthz(State(monitor): State<Monitor>) -> (StatusCode, &'static str) {
    if !monitor.is_sampling() {
        (StatusCode::SERVICE_UNAVAILABLE, "sampling has stalled\n")
    } else if monitor.writer.borrow().windows_waiting > 0 {
        (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be written\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn metrics(State(monitor): State<Monitor>) -> impl IntoResponse {
    let mut health = monitor.health();
    // A series that starts at zero lets `rate()` see its first increase.
    for loss in [Loss::BufferFull, Loss::Throttled, Loss::NotStored] {
        health.quality.losses.lost.entry(loss).or_default();
    }
    let (quality, mut registry) = (&health.quality, Registry::with_prefix("profilerd"));
    for (name, help, count) in [
        ("samples", "Samples recorded", quality.samples),
        ("frames", "Frames in those samples", quality.frames),
        (
            "lost_mappings",
            "Records of processes and mappings that were dropped",
            quality.losses.lost_mappings,
        ),
        (
            "symbolizer_restarts",
            "Times that the symbolizer died at work",
            health.symbolizer_restarts,
        ),
        ("store_errors", "Writes to the store that failed", health.store_errors),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    registry.register(
        "lost_samples",
        "Samples that were due and not recorded",
        by_reason(&quality.losses.lost),
    );
    registry.register("cut_stacks", "Samples whose stack lost its root", by_reason(&quality.cut));
    registry.register(
        "guessed_stacks",
        "Samples whose stack may lack a caller",
        by_reason(&quality.guesses),
    );
    registry.register(
        "unnamed_samples",
        "Samples whose running function has no name",
        by_reason(&quality.unnamed_samples),
    );
    registry.register("unnamed_frames", "Frames without a name", by_reason(&quality.unnamed));
    registry.register(
        "unlabeled_samples",
        "Samples that are kept without one of their labels",
        by_reason(&quality.losses.unlabeled),
    );
    registry.register(
        "cpu_seconds",
        "CPU time of the daemon and its symbolizer",
        ConstCounter::new(health.cpu_time.as_secs_f64()),
    );
    for (name, help, value) in [
        ("memory_bytes", "Resident memory of the daemon and its symbolizer", health.memory_bytes),
        ("store_bytes", "Size of the store", monitor.writer.borrow().store_bytes),
        ("windows_waiting", "Windows that the store has not taken yet", health.windows_waiting),
    ] {
        registry.register(name, help, ConstGauge::new(value as i64));
    }
    register_pushing(&mut registry, &health.push);
    register_regressions(&mut registry, &health.regressions);
    let mut text = String::new();
    let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
    let content_type =
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    encoded.map(|()| (content_type, text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

fn register_pushing(registry: &mut Registry, destinations: &[PushHealth]) {
    let [sent, dropped, failures] = [(); 3].map(|()| Family::<_, Counter>::default());
    let backlog = Family::<_, Gauge>::default();
    for push in destinations {
        let label = [("destination", label_value(&push.destination))];
        sent.get_or_create(&label).inc_by(push.sent);
        dropped.get_or_create(&label).inc_by(push.dropped);
        failures.get_or_create(&label).inc_by(push.failures);
        backlog.get_or_create(&label).set(push.backlog as i64);
    }
    registry.register("push_sent_windows", "Windows that were pushed", sent);
    registry.register("push_dropped_windows", "Windows rolled up unsent, or refused", dropped);
    registry.register("push_failures", "Attempts to push that failed", failures);
    registry.register("push_backlog_windows", "Windows that wait to be pushed", backlog);
}

fn register_regressions(registry: &mut Registry, open: &[Regression]) {
    let cores = Family::<_, Gauge<f64, AtomicU64>>::default();
    for it in open {
        let labels = [("service", label_value(&it.service)), ("function", label_value(&it.name))];
        cores.get_or_create(&labels).inc_by(it.cores);
    }
    registry.register(
        "regressions",
        "Lasting regressions that are not mended",
        ConstGauge::new(open.len() as i64),
    );
    registry.register("regression_cores", "The CPU time that each of them adds", cores);
}

/// The encoder escapes nothing.
fn label_value(text: &str) -> String {
    text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}

fn by_reason(
    counts: &BTreeMap<impl serde::Serialize, u64>,
) -> Family<[(&'static str, String); 1], Counter<u64, AtomicU64>> {
    let family = Family::<_, Counter>::default();
    for (reason, &count) in counts {
        family.get_or_create(&[("reason", reason_name(reason))]).inc_by(count);
    }
    family
}

/// A reason as the store spells it.
pub(super) fn reason_name(reason: &impl serde::Serialize) -> String {
    serde_json::to_string(reason).unwrap_or_default().replace('"', "")
}
