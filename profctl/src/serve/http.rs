//! From a request to a route and back, with a bound on the work that is under way.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::{self, HeaderValue};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use tokio::sync::Semaphore;

use super::failure::{Failure, Result};
use super::guard::Guard;
use super::page::Page;
use super::query_string::QueryString;
use super::reply::Reply;
use super::routes::Route;
use super::viewer::Viewer;

/// How many requests of a lane are worked on at once, and how many more may wait.
const WORKERS: usize = 3;
const WAITING: usize = 32;

struct Server {
    viewer: Viewer,
    guard: Guard,
    /// A queue for each [`super::routes::Lane`].
    queues: [Queue; 3],
}

struct Queue {
    slots: Semaphore,
    workers: Arc<Semaphore>,
}

impl Default for Queue {
    fn default() -> Self {
        Self { slots: Semaphore::new(WORKERS + WAITING), workers: Semaphore::new(WORKERS).into() }
    }
}

impl Queue {
    /// Work that is given up while it waits never starts. Once begun, it holds its worker to the end.
    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let full = "too many requests like this one are waiting; try again soon";
        let _slot = (self.slots.try_acquire())
            .map_err(|_| Failure::new(StatusCode::SERVICE_UNAVAILABLE, full))?;
        let worker = self.workers.clone().acquire_owned().await?;
        let done = tokio::task::spawn_blocking(move || {
            let _worker = worker;
            work()
        });
        done.await
            .map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
    }
}

pub(super) fn router(viewer: Viewer, guard: Guard) -> Router {
    Router::new().fallback(handle).with_state(Arc::new(Server {
        viewer,
        guard,
        queues: Default::default(),
    }))
}

async fn handle(
    State(server): State<Arc<Server>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let mut response = respond(server, &method, &uri, &headers).await.unwrap_or_else(|failure| {
        // A person, not a program, reads what the page's own address answers.
        if uri.path() == "/" {
            return (failure.status, format!("This page cannot be shown: {}.\n", failure.message))
                .into_response();
        }
        (failure.status, [(header::CONTENT_TYPE, "application/json")], failure.to_json())
            .into_response()
    });
    let usual = [
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in usual {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn respond(
    server: Arc<Server>,
    method: &Method,
    uri: &Uri,
    headers: &HeaderMap,
) -> Result<Response> {
    let params = QueryString::parse(uri.query().unwrap_or_default());
    server.guard.admit(headers, &params)?;
    if ![Method::GET, Method::HEAD].contains(method) {
        return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "the server only reads; use GET"));
    }
    if uri.path() == "/" {
        let Page { html, policy } = Page::new(None)?;
        let policy = format!("{policy}; frame-ancestors 'none'");
        return Ok(([(header::CONTENT_SECURITY_POLICY, policy)], Html(html)).into_response());
    }
    let route = Route::find(uri.path().strip_prefix("/api/v1/").unwrap_or_default())?;
    let shared = server.clone();
    let work = move || (route.answer)(&shared.viewer, &params);
    Ok(match server.queues[route.lane as usize].run(work).await?? {
        Reply { body, file_name: None } => {
            ([(header::CONTENT_TYPE, "application/json")], body).into_response()
        }
        Reply { body, file_name: Some(name) } => {
            let name = name.replace(|c: char| !c.is_ascii(), "_");
            let saved = format!("attachment; filename=\"{name}\"");
            ([(header::CONTENT_DISPOSITION, saved)], body).into_response()
        }
    })
}

#[cfg(test)]
mod tests {
    use std::sync::RwLock;

    use super::*;

    #[test]
    fn a_full_lane_refuses_more_and_holds_up_no_other() {
        let [heavy, light] = [(); 2].map(|()| Arc::new(Queue::default()));
        let gate = Arc::new(RwLock::new(()));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let closed = gate.write().unwrap();
        let stuck = [(); WORKERS + WAITING].map(|()| {
            let (heavy, gate) = (heavy.clone(), gate.clone());
            runtime.spawn(async move { heavy.run(move || gate.read().is_ok()).await })
        });
        runtime.block_on(async {
            while heavy.slots.available_permits() > 0 {
                tokio::task::yield_now().await;
            }
            assert_eq!(heavy.run(|| ()).await.unwrap_err().status, StatusCode::SERVICE_UNAVAILABLE);
            assert_eq!(light.run(|| 1).await.unwrap(), 1);
        });
        drop(closed);
        stuck.into_iter().for_each(|one| assert!(runtime.block_on(one).unwrap().unwrap()));
    }
}
