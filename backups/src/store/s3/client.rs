//! The connection to S3: its settings, and the threads that run the requests.

use std::collections::HashMap;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs, io};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Setting};
use object_store::{Certificate, ClientConfigKey, ClientOptions, RetryConfig};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::retry::Retries;
use crate::sync::lock;

/// The memory for chunks that have been requested ahead of need.
const AHEAD_BYTES: usize = 128 << 20;
/// How long a wait goes without looking for a stop.
const NAP: Duration = Duration::from_millis(100);

pub struct Client {
    /// It is taken only to shut it down.
    runtime: Option<Runtime>,
    settings: AmazonS3Builder,
    buckets: Mutex<HashMap<String, AmazonS3>>,
    is_stopped: Arc<dyn Fn() -> bool + Send + Sync>,
    pub retries: Arc<Retries>,
    pub room: Arc<Semaphore>,
}

/// An object or a prefix in a bucket.
#[derive(Clone)]
pub struct Place {
    pub client: Arc<Client>,
    pub bucket: AmazonS3,
    pub key: object_store::path::Path,
}

/// A request that is running. Dropping it cancels it.
pub struct Pending<T> {
    result: mpsc::Receiver<io::Result<T>>,
    task: JoinHandle<()>,
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn settings(endpoint: Option<String>) -> Result<AmazonS3Builder, String> {
    let mut client = ClientOptions::new();
    if let Some(file) = variable("AWS_CA_BUNDLE") {
        let refuse =
            |cause: &dyn std::fmt::Display| format!("AWS_CA_BUNDLE cannot be used: {cause}");
        let bundle = fs::read(file).map_err(|cause| refuse(&cause))?;
        let certificates = Certificate::from_pem_bundle(&bundle).map_err(|cause| refuse(&cause))?;
        client = certificates.into_iter().fold(client, ClientOptions::with_root_certificate);
    }
    let mut settings = AmazonS3Builder::new().with_client_options(client);
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if let (true, Ok(setting), Some(value)) =
            (name.starts_with("AWS_"), name.to_ascii_lowercase().parse(), variable(&name))
        {
            // An HTTP header cannot hold such a value, and the signer would panic on it.
            if !value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
                return Err(format!("{name} has a character that is not printable ASCII"));
            }
            settings = settings.with_config(setting, value);
        }
    }
    if let Some(region) = variable("AWS_REGION") {
        settings = settings.with_region(region);
    }
    let given =
        ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"].into_iter().find_map(variable);
    if let Some(url) = endpoint.or(given) {
        let url = if url.contains("://") { url } else { format!("https://{url}") };
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b":/.-_[]".contains(&byte);
        if !url.bytes().all(is_plain) || !url.starts_with("http") {
            return Err(
                "the endpoint must be a URL such as https://host:9000, without a user".into()
            );
        }
        let allows_http = url.starts_with("http://").to_string();
        settings = (settings.with_endpoint(&url).with_config(Setting::S3Endpoint, &url))
            .with_config(Setting::Client(ClientConfigKey::AllowHttp), allows_http);
    }
    let sources = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SKIP_SIGNATURE",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    ];
    let wants_role = variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it == "false");
    if !wants_role && sources.into_iter().find_map(variable).is_none() {
        return Err("there are no credentials for S3; set AWS_ACCESS_KEY_ID and \
                    AWS_SECRET_ACCESS_KEY, or AWS_EC2_METADATA_DISABLED=false for the role of an \
                    EC2 instance"
            .into());
    }
    Ok(settings.with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() }))
}

impl Client {
    pub fn start(
        endpoint: Option<String>,
        is_stopped: Arc<dyn Fn() -> bool + Send + Sync>,
    ) -> Result<Arc<Self>, String> {
        let settings = settings(endpoint)?;
        let threads =
            std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(threads).thread_name("pagesum-s3").enable_all();
        Ok(Arc::new(Self {
            runtime: Some(runtime.build().map_err(|cause| cause.to_string())?),
            settings,
            buckets: Mutex::default(),
            is_stopped,
            retries: Arc::default(),
            room: Arc::new(Semaphore::new(AHEAD_BYTES)),
        }))
    }

    pub fn place(self: Arc<Self>, path: &Path) -> io::Result<Place> {
        let invalid = || io::Error::other("it is not of the form s3://bucket/prefix");
        let rest = path.to_str().and_then(|it| it.strip_prefix("s3://")).ok_or_else(invalid)?;
        let mut parts = rest.split('/').filter(|part| !matches!(*part, "" | "."));
        let is_bucket =
            |name: &&str| name.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_".contains(&it));
        let name = parts.next().filter(is_bucket).ok_or_else(invalid)?;
        let key =
            object_store::path::Path::parse(Vec::from_iter(parts).join("/")).or(Err(invalid()))?;
        let mut buckets = lock(&self.buckets);
        if !buckets.contains_key(name) {
            let bucket = self.settings.clone().with_bucket_name(name).build();
            buckets
                .insert(name.into(), bucket.map_err(|error| io::Error::other(error.to_string()))?);
        }
        let bucket = buckets[name].clone();
        drop(buckets);
        Ok(Place { client: self, bucket, key })
    }

    pub fn begin<T: Send + 'static>(
        &self,
        request: impl Future<Output = io::Result<T>> + Send + 'static,
    ) -> Pending<T> {
        let (sender, result) = mpsc::sync_channel(1);
        let runtime = self.runtime.as_ref().expect("it is there until the drop");
        Pending { result, task: runtime.spawn(async move { drop(sender.send(request.await)) }) }
    }

    pub fn wait<T>(&self, pending: &Pending<T>) -> io::Result<T> {
        while !(self.is_stopped)() {
            match pending.result.recv_timeout(NAP) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::Error::other("the request failed"));
                }
            }
        }
        Err(io::Error::other("the check was stopped"))
    }
}

impl Drop for Client {
    /// A lookup of a host name cannot be cancelled, and is not waited for.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
