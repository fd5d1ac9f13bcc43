use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::eventually;

#[derive(Clone)]
pub struct Client {
    pub address: String,
    agent: ureq::Agent,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl Client {
    pub fn new(address: &str) -> Self {
        Self {
            address: address.into(),
            agent: ureq::Agent::config_builder()
                .http_status_as_error(false)
                .proxy(None)
                .build()
                .into(),
        }
    }

    /// `route` is like `GET /models`.
    pub fn try_send(
        &self,
        route: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<Reply, ureq::Error> {
        let (method, path) = route.split_once(' ').unwrap();
        let request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let (parts, mut body) = self.agent.run(request.body(body.as_ref()).unwrap())?.into_parts();
        Ok(Reply {
            status: parts.status.as_u16(),
            headers: parts.headers,
            bytes: body.with_config().limit(u64::MAX).read_to_vec()?,
        })
    }

    pub fn send(&self, route: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        self.try_send(route, headers, body).unwrap()
    }

    pub fn call(&self, route: &str) -> Reply {
        self.send(route, &[], "")
    }

    pub fn get(&self, path: &str) -> Value {
        self.call(&format!("GET {path}")).expect(200)
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.upload(path, "application/json", body.to_string())
    }

    pub fn upload(&self, path: &str, media_type: &str, body: impl AsRef<[u8]>) -> Reply {
        self.send(&format!("POST {path}"), &[("content-type", media_type)], body)
    }

    pub fn train(&self, body: &Value) -> Value {
        self.post("/models", body).expect(201)
    }

    /// Trains the model `m` on a CSV whose target is `y`, replacing any before it.
    pub fn train_csv(&self, query: &str, table: &str) -> Value {
        self.upload(&format!("/models?id=m&target=y&promote=true&{query}"), "text/csv", table)
            .expect(201)
    }

    pub fn predict_csv(&self, table: &str) -> Reply {
        self.upload("/models/m/predict", "text/csv", table)
    }

    pub fn predict(&self, model: &Value, x: &Value) -> Value {
        self.post(
            &format!("/models/{}/predict", model["id"].as_str().unwrap()),
            &serde_json::json!({"x": x}),
        )
        .expect(200)
    }

    pub fn promote(&self, id: &str, version: u64) -> Reply {
        self.send(&format!("PUT /models/{id}/live"), &[], format!("{{\"version\": {version}}}"))
    }

    /// Queues a training, and returns the path of its job.
    pub fn queue(&self, body: &Value) -> String {
        format!(
            "/jobs/{}",
            self.post("/models?wait=false", body).expect(202)["id"].as_str().unwrap()
        )
    }

    pub fn until_solving(&self, job: &str) {
        eventually("the job is solving", || {
            self.get(job)["progress"]["iterations"].as_u64() > Some(0)
        });
    }

    pub fn until_ended(&self, job: &str) -> Value {
        eventually("the job ends", || !self.get(job)["finished_at"].is_null());
        self.get(job)
    }

    pub fn metric(&self, name: &str) -> f64 {
        let text = self.call("GET /metrics").text();
        text.lines()
            .find_map(|line| {
                line.strip_prefix("widelane_")?.strip_prefix(name)?.trim().parse().ok()
            })
            .unwrap_or(0.0)
    }
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    /// Checks for a JSON error with this status and code, whose message has `words` in it.
    #[track_caller]
    pub fn refused(&self, status: u16, code: &str, words: &str) -> Value {
        let error = self.expect(status);
        assert_eq!(
            (error["code"].as_str(), self.header("content-type")),
            (Some(code), "application/json"),
            "{error}"
        );
        assert!(error["error"].as_str().unwrap().contains(words), "{words:?} is not in {error}");
        error
    }
}

/// Every number in a value, in order.
pub fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        _ => vec![value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))],
    }
}

#[track_caller]
pub fn assert_close(actual: &Value, expected: &[f64], tolerance: f64) {
    let actual = numbers(actual);
    assert!(
        actual.len() == expected.len()
            && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{actual:?} is not {expected:?}"
    );
}
