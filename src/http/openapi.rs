//! The API description: what the handlers declare, completed with what all of them share and with
//! the options from the same lists that check them.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};
use utoipa::OpenApi;

use super::access::Clearance;
use super::extract::{PAGING, VERSION};
use super::{api_routes, examples, inspect, jobs, predict, transfer};
use crate::error::Details;
use crate::input::Format;
use crate::input::options::{Shape, Spec};
use crate::jobs::TRAINING_REQUEST;

#[derive(OpenApi)]
#[openapi(
    info(title = "widelane", description = "Trains and serves support vector machines."),
    components(schemas(Details))
)]
struct Base;

pub fn openapi_yaml() -> &'static str {
    static YAML: LazyLock<String> =
        LazyLock::new(|| yaml_serde::to_string(&describe()).expect("JSON is valid YAML"));
    &YAML
}

/// An operation's options, and whether its body holds rows.
fn options_of(operation: &str) -> (&'static [&'static [Spec]], bool) {
    match operation {
        "train" | "describe_table" => (TRAINING_REQUEST, true),
        "predict" => (predict::PREDICTING, true),
        "evaluate" => (predict::EVALUATING, true),
        "explain" => (predict::EXPLAINING, true),
        "drift" => (predict::COMPARING, true),
        "describe" | "importance" | "solution" => (&[VERSION], false),
        "plot" => (&[inspect::AXES, VERSION], false),
        "export" => (&[transfer::EXPORTING, VERSION], false),
        "import" => (transfer::IMPORTING, false),
        "list_models" | "list_versions" => (&[PAGING], false),
        "list_jobs" => (&[jobs::FILTERS, PAGING], false),
        _ => (&[], false),
    }
}

fn describe() -> Value {
    let mut api = json!(Base::openapi().merge_from(api_routes().into_openapi()));
    api["info"]["license"] = json!({"name": "MIT", "identifier": "MIT"});
    api["components"]["securitySchemes"] = json!({"key": {"type": "http", "scheme": "bearer", "description": "Needed if the server has `--api-key`."}});
    api["components"]["responses"] = json!({"Error": {
        "description": "What was wrong, and what would work. A 429 or 503 has `Retry-After`.",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
    }});
    for (path, item) in entries(&mut api["paths"]) {
        entries(item).for_each(|(_, operation)| complete(path, operation));
    }
    api
}

fn entries(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn complete(path: &str, operation: &mut Value) {
    let name = operation["operationId"].as_str().unwrap_or_default().to_owned();
    let (groups, takes_rows) = options_of(&name);
    let specs = || groups.iter().copied().flatten();

    let id = if path.starts_with("/jobs") { "1a2b3c4d5e60123456789abc" } else { "street" };
    let in_path = [
        (
            "id",
            json!({"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"}),
            json!(id),
        ),
        ("version", json!({"type": "integer", "minimum": 1}), json!(1)),
    ];
    let in_path = in_path.into_iter().filter(|(name, ..)| path.contains(&format!("{{{name}}}")));
    let in_path = in_path.map(|(name, schema, example)| json!({"name": name, "in": "path", "required": true, "schema": schema, "example": example}));
    let in_query = specs().map(|spec| json!({"name": spec.name, "in": "query", "description": spec.about, "schema": schema(spec, json!("string"))}));
    let declared = operation["parameters"].as_array().cloned().unwrap_or_default();
    operation["parameters"] = in_path.chain(in_query).chain(declared).collect();

    if takes_rows {
        operation["requestBody"] = rows_body(specs().filter(|spec| spec.name != "version"));
    }
    for (media_type, content) in
        operation.pointer_mut("/requestBody/content").into_iter().flat_map(entries)
    {
        add_example(content, examples::request(&name, media_type));
    }
    for (status, response) in entries(&mut operation["responses"]) {
        for (media_type, content) in response.get_mut("content").into_iter().flat_map(entries) {
            add_example(content, examples::response(&name, status, media_type));
        }
    }
    for range in ["4XX", "5XX"] {
        operation["responses"][range] = json!({"$ref": "#/components/responses/Error"});
    }
    if Clearance::of_route(path) != Clearance::Open {
        operation["security"] = json!([{"key": []}, {}]);
    }
}

fn add_example(content: &mut Value, example: Option<Value>) {
    if let Some(example) = example {
        content["example"] = example;
    }
}

/// `various` is the type of an option that may be a list or a map.
fn schema(spec: &Spec, various: Value) -> Value {
    match spec.shape {
        Shape::Text => json!({"type": "string"}),
        Shape::Number => json!({"type": "number"}),
        Shape::Whole => json!({"type": "integer", "minimum": 0}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Choice(names) => json!({"type": "string", "enum": names}),
        Shape::Various => json!({"type": various}),
    }
}

fn rows_body<'a>(specs: impl Iterator<Item = &'a Spec>) -> Value {
    let mut fields = Map::new();
    let about_x = "Rows: arrays, objects by column name, or sparse as `{\"indices\": […], \"values\": […]}` from 0. One row may stand alone. A table may also be an object of columns, or as pandas writes it.";
    fields.insert("x".into(), json!({"type": ["array", "object"], "description": about_x}));
    fields.insert("y".into(), json!({"type": "array", "items": {"type": ["number", "string", "boolean", "null"]}, "description": "A target for each row."}));
    fields.extend(specs.map(|spec| {
        (spec.name.into(), schema(spec, json!(["string", "number", "array", "object"])))
    }));
    let (text, file) =
        (json!({"schema": {"type": "string"}}), json!({"type": "string", "format": "binary"}));
    json!({
        "required": true,
        "description": "The rows, in any of these formats, and compressed with gzip or zstd if `Content-Encoding` says so.",
        "content": {
            "application/json": {"schema": {"type": "object", "required": ["x"], "properties": fields}},
            "text/csv": text, "text/tab-separated-values": text, "application/x-ndjson": text, "text/x-libsvm": text,
            "application/x-npy": {"schema": file}, Format::PARQUET_TYPE: {"schema": file}, Format::XLSX_TYPE: {"schema": file},
            "multipart/form-data": {"schema": {"type": "object", "required": ["data"], "properties": {"data": file}}}
        }
    })
}
