//! Downloads a price list, through the user's proxy if there is one.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use http::header::{LOCATION, PROXY_AUTHORIZATION, USER_AGENT};
use http::{Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use toolspan_core::url::{is_https, parse_url, split_origin};
use toolspan_core::wire::headers;
use toolspan_proxy::net::connector::{Connector, Versions};
use toolspan_proxy::net::runtime;
use toolspan_proxy::net::tls::ClientTls;
use toolspan_store::prices::MAX_LIST_BYTES;

/// This limit covers the whole download, with its redirects.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;

pub fn download(url: Uri) -> Result<Vec<u8>> {
    runtime()?.block_on(async {
        let body = tokio::time::timeout(TIME_LIMIT, follow(url)).await;
        body.map_err(|_| anyhow!("it took longer than {TIME_LIMIT:?}"))?
    })
}

async fn follow(mut url: Uri) -> Result<Vec<u8>> {
    for _ in 0..=MAX_REDIRECTS {
        let (head, body) = get(&url).await?.into_parts();
        match headers::text(&head.headers, LOCATION) {
            Some(location) if head.status.is_redirection() => url = redirect(&url, location)?,
            _ if head.status == StatusCode::OK => return read(body).await,
            _ => bail!("it answered {}", head.status),
        }
    }
    bail!("it redirected more than {MAX_REDIRECTS} times")
}

async fn get(url: &Uri) -> Result<Response<Incoming>> {
    let connector = Connector::new(url, &ClientTls::default(), Versions::Http1, false)?;
    let mut request =
        Request::get(url).header(USER_AGENT, concat!("toolspan/", env!("CARGO_PKG_VERSION")));
    if let Some(credentials) = connector.proxy_authorization() {
        request = request.header(PROXY_AUTHORIZATION, credentials);
    }
    let client = Client::builder(TokioExecutor::new()).build(connector);
    Ok(client.request(request.body(Empty::<Bytes>::new())?).await?)
}

async fn read(body: Incoming) -> Result<Vec<u8>> {
    match Limited::new(body, MAX_LIST_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes().into()),
        Err(error) if error.is::<LengthLimitError>() => {
            bail!("it is larger than {} MiB", MAX_LIST_BYTES >> 20)
        }
        Err(error) => Err(anyhow!(error).context("the download broke off")),
    }
}

/// `location` is a whole URL, or a path on the same origin.
fn redirect(from: &Uri, location: &str) -> Result<Uri> {
    let whole = from.to_string();
    let origin = if location.starts_with('/') { split_origin(&whole).0 } else { "" };
    let to = parse_url(&format!("{origin}{location}")).ok();
    let to = to.context("it redirected to something that is not a URL")?;
    ensure!(is_https(&to) || !is_https(from), "it redirected from https to http");
    Ok(to)
}

#[test]
fn a_redirect_may_not_drop_tls() {
    let from = Uri::from_static("https://a.test/list");
    assert_eq!(redirect(&from, "/new").unwrap(), "https://a.test/new");
    assert_eq!(redirect(&from, "https://b.test/new").unwrap(), "https://b.test/new");
    assert!(redirect(&from, "http://a.test/new").is_err());
}
