//! A server's Prometheus metrics and its health, over HTTP.
//!
//! | Path | Answer |
//! | --- | --- |
//! | `/metrics` | the metrics, as `OpenMetrics` text |
//! | `/healthz` | 200 while the server runs |
//! | `/readyz` | 200 while it can do its work, and otherwise 503 with the reason |

use std::convert::Infallible;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::time::timeout;

const MAX_SCRAPES: usize = 32;
const TIME_FOR_A_SCRAPE: Duration = Duration::from_secs(30);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

/// A server's state at one moment. Each metric is a name, a description and a value.
#[derive(Debug, Clone, PartialEq)]
pub struct Sample {
    /// What the name of each metric starts with.
    pub prefix: &'static str,
    /// The values that only rise. Their names gain `_total`.
    pub counters: Vec<(&'static str, &'static str, u64)>,
    /// The other values.
    pub gauges: Vec<(&'static str, &'static str, f64)>,
    /// Why the server cannot do its work, if it cannot.
    pub not_ready: Option<String>,
}

/// Answers requests until this future is dropped. `sample` gives `None` once the server has stopped.
pub async fn serve<F>(listener: TcpListener, sample: impl Fn() -> F + Clone + Send + 'static) -> !
where
    F: Future<Output = Option<Sample>> + Send + 'static,
{
    crate::accept(listener, MAX_SCRAPES, move |socket, _, _| {
        let sample = sample.clone();
        let service = service_fn(move |request| {
            let (uri, sample) = (request.uri().clone(), sample());
            async move { Ok::<_, Infallible>(respond(uri.path(), sample.await)) }
        });
        let mut http = http1::Builder::new();
        timeout(
            TIME_FOR_A_SCRAPE,
            http.keep_alive(false).serve_connection(TokioIo::new(socket), service),
        )
    })
    .await
}

fn respond(path: &str, sample: Option<Sample>) -> Response<String> {
    let unavailable = |why| (StatusCode::SERVICE_UNAVAILABLE, PLAIN_TEXT, format!("{why}\n"));
    let (status, kind, body) = match (path, sample) {
        (_, None) => unavailable("the server has stopped".to_owned()),
        ("/metrics", Some(sample)) => (StatusCode::OK, OPEN_METRICS, sample.text()),
        ("/readyz", Some(Sample { not_ready: Some(why), .. })) => unavailable(why),
        ("/healthz" | "/readyz", _) => (StatusCode::OK, PLAIN_TEXT, "ok\n".to_owned()),
        _ => (StatusCode::NOT_FOUND, PLAIN_TEXT, String::new()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

impl Sample {
    fn text(self) -> String {
        let mut registry = Registry::with_prefix(self.prefix);
        for (name, help, value) in self.counters {
            registry.register(name, help, ConstCounter::new(value));
        }
        for (name, help, value) in self.gauges {
            registry.register(name, help, ConstGauge::new(value));
        }
        let mut text = String::new();
        encode(&mut text, &registry).expect("a string takes all that is written to it");
        text
    }
}
