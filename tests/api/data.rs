//! Generated requests.

use serde_json::{Value, json};

pub const CSV: &str = "text/csv";
pub const FORM: &str = "multipart/form-data; boundary=B";
pub const LIBSVM: &str = "text/x-libsvm";
pub const NPY: &str = "application/x-npy";

pub fn with(body: &Value, more: Value) -> Value {
    let mut body = body.clone();
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

/// The worked example.
pub fn street() -> Value {
    json!({"id": "street", "x": [[0, 0], [2, 2], [3, 0]], "y": [-1, -1, 1], "kernel": "linear", "c": "inf"})
}

/// A linear model whose decision value at 0 is `-threshold`, which tells versions apart.
pub fn threshold(id: &str, threshold: u64) -> Value {
    let at = threshold as f64;
    json!({"id": id, "x": [[at - 1.0], [at + 1.0]], "y": [0, 1], "kernel": "linear", "c": 100, "scale": "none"})
}

/// Classes around points on a circle, which overlap if `spread` is about 1 or more.
pub fn blobs(rows: usize, classes: usize, spread: f64) -> Value {
    let mut random = fastrand::Rng::with_seed((rows * classes) as u64);
    let mut noise =
        || (spread * (random.f64() + random.f64() + random.f64() - 1.5) * 1024.0).round() / 1024.0;
    let mut point = |row: usize| {
        let (sine, cosine) =
            (std::f64::consts::TAU * (row % classes) as f64 / classes as f64).sin_cos();
        [(8.0 * cosine).round() / 8.0 + noise(), (8.0 * sine).round() / 8.0 + noise()]
    };
    json!({"x": (0..rows).map(&mut point).collect::<Vec<_>>(), "y": (0..rows).map(|row| row % classes).collect::<Vec<_>>()})
}

/// A training whose length is about proportional to `folds`: seconds for 30, minutes for 3000.
pub fn slow(id: &str, folds: u32) -> Value {
    with(&blobs(3000, 2, 4.0), json!({"id": id, "c": 300, "gamma": 1, "cv": folds}))
}

pub fn endless(id: &str) -> Value {
    with(&slow(id, 3000), json!({"c": [300, 3000, 30_000], "gamma": [1, 2, 4, 8]}))
}

pub fn sparse(x: &Value) -> Value {
    let row = |row: &Value| {
        let (indices, values): (Vec<usize>, Vec<f64>) = crate::harness::numbers(row)
            .into_iter()
            .enumerate()
            .filter(|&(_, value)| value != 0.0)
            .unzip();
        json!({"indices": indices, "values": values})
    };
    x.as_array().unwrap().iter().map(row).collect()
}

pub fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{header:117}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn warning_codes(answer: &Value) -> Vec<&str> {
    answer["warnings"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|warning| warning["code"].as_str().unwrap())
        .collect()
}

pub fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// A header and a line for each of `count` rows.
pub fn table(
    header: &str,
    count: usize,
    mut line: impl FnMut(usize, &mut fastrand::Rng) -> String,
) -> String {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).fold(format!("{header}\n"), |text, row| text + &line(row, &mut random) + "\n")
}

pub fn kinds(model: &Value) -> Vec<&str> {
    let columns = model["columns"].as_array().unwrap();
    columns.iter().map(|column| column["kind"].as_str().unwrap()).collect()
}

/// A form with one file. `part_type` may be empty.
pub fn form(file_name: &str, part_type: &str, file: &[u8]) -> Vec<u8> {
    let part_type =
        if part_type.is_empty() { String::new() } else { format!("Content-Type: {part_type}\r\n") };
    let head = format!(
        "--B\r\nContent-Disposition: form-data; name=\"data\"; filename=\"{file_name}\"\r\n{part_type}\r\n"
    );
    [head.as_bytes(), file, b"\r\n--B--\r\n"].concat()
}

/// One row in about six is a `yes`, mostly for a high `a`. `b` is noise.
pub fn churn(rows: usize) -> String {
    table("a,b,plan,y", rows, |row, random| {
        let (a, plan) = (normal(random), ["basic", "pro"][row % 2]);
        let leaves = a + 0.4 * (row % 2) as f64 + normal(random) > 1.6;
        format!(
            "{:.2},{:.2},{plan},{}",
            50.0 + 10.0 * a,
            normal(random),
            if leaves { "yes" } else { "no" }
        )
    })
}

/// A training whose model's file has about so many kilobytes.
pub fn bulky(id: &str, kilobytes: usize) -> Value {
    json!({"id": id, "x": [{"indices": [0], "values": [50]}, {"indices": [kilobytes * 64], "values": [70]}], "y": [0, 1], "scale": "standard"})
}
