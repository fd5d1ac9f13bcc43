//! An example for each operation of the API description, all from the README's `street` model.

use serde_json::{Value, json};

fn model() -> Value {
    json!({
        "id": "street", "version": 1, "live": true, "created_at": "2027-01-02T09:30:00.000Z",
        "params": {"type": "c_svc", "kernel": "linear", "c": "inf", "scale": "none", "tol": 0.001},
        "classes": [-1, 1], "n_features": 2,
        "training": {"rows": 3, "support_vectors": 3, "iterations": 3, "objective": 0.4444, "gap": 0.0, "seconds": 0.001},
        "warnings": []
    })
}

fn job(state: &str, phase: &str) -> Value {
    json!({
        "id": "1a2b3c4d5e60123456789abc", "state": state, "model": "street", "version": null,
        "progress": {"phase": phase, "machines_done": 0, "machines": 1, "candidates_done": 0, "candidates": 0, "iterations": 2, "kernel_values": 9, "gap": 0.4, "tol": 0.001},
        "error": null, "waited": false, "attempts": 1, "created_at": "2027-01-02T09:30:00.000Z", "finished_at": null
    })
}

const LIBSVM_MODEL: &str = "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 3\nrho -1\nlabel -1 1\nnr_sv 2 1\nSV\n\
                            0.111111 1:0 2:0\n0.333333 1:2 2:2\n-0.444444 1:3\n";

pub fn request(operation: &str, media_type: &str) -> Option<Value> {
    Some(match (operation, media_type) {
        ("train", "application/json") => {
            json!({"id": "street", "x": [[0, 0], [2, 2], [3, 0]], "y": [-1, -1, 1], "kernel": "linear", "c": "inf"})
        }
        ("predict" | "explain" | "drift", "application/json") => json!({"x": [[3, 1], [0, 1]]}),
        ("evaluate", "application/json") => json!({"x": [[3, 1], [0, 1]], "y": [1, -1]}),
        ("train" | "predict" | "explain" | "evaluate" | "drift", "text/x-libsvm") => {
            json!("-1\n-1 1:2 2:2\n1 1:3\n")
        }
        ("describe_table", "application/json") => {
            json!({"x": {"plan": ["basic", "pro"], "seats": [2, 40]}})
        }
        ("promote", _) => json!({"version": 1}),
        ("import", "text/plain") => json!(LIBSVM_MODEL),
        ("v2_infer" | "v2_infer_version", _) => {
            json!({"inputs": [{"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [3, 1]}]})
        }
        _ => return None,
    })
}

pub fn response(operation: &str, status: &str, media_type: &str) -> Option<Value> {
    let tensor = |name: &str, datatype: &str, width: u32| json!({"name": name, "datatype": datatype, "shape": [-1, width]});
    Some(match (operation, media_type) {
        (_, "application/octet-stream") => return None,
        ("train", _) if status == "202" => job("queued", "waiting"),
        ("train" | "describe" | "promote" | "import", _) => model(),
        ("describe_table", _) => json!({"rows": 2, "n_features": 3, "warnings": [], "columns": [
            {"name": "plan", "kind": "category", "used": true, "categories": ["basic", "pro"]},
            {"name": "seats", "kind": "number", "used": true, "median": 21}
        ]}),
        ("list_models", _) => json!({"models": [model()], "next": null}),
        ("list_versions", _) => json!({"versions": [model()], "next": null}),
        ("predict", "text/csv") => json!("prediction,decision_value\n1,0.3333\n-1,-1.6667\n"),
        ("predict", _) => {
            json!({"model": "street", "version": 1, "classes": [-1, 1], "predictions": [1, -1], "decision_values": [0.3333, -1.6667]})
        }
        ("evaluate", _) => json!({
            "model": "street", "version": 1, "rows": 2, "accuracy": 1.0, "balanced_accuracy": 1.0, "auc": 1.0, "log_loss": null,
            "classes": [-1, 1], "confusion": [[1, 0], [0, 1]],
            "per_class": ([-1, 1].map(|class| json!({"class": class, "rows": 1, "precision": 1.0, "recall": 1.0, "f1": 1.0})))
        }),
        ("explain", _) => {
            json!({"model": "street", "version": 1, "explanations": [{"prediction": 1, "baseline": -0.3333,
            "reasons": [{"column": "x1", "value": 3, "effect": 0.8889}, {"column": "x2", "value": 1, "effect": -0.2222}], "machines": [{
                "negative": -1, "positive": 1, "decision_value": 0.3333,
                "support_vectors": [{"row": 2, "label": 1, "term": 4.0}, {"row": 1, "label": -1, "term": -2.6667}], "remainder": 0.0, "b": -1.0,
                "features": [{"feature": "x1", "term": 2.0}, {"feature": "x2", "term": -0.6667}]
            }]}]})
        }
        ("drift", _) => json!({
            "model": "street", "version": 1, "rows": 2, "drifted": false,
            "columns": (["x1", "x2"].map(|column| json!({"column": column, "shift": 0.0, "limit": 1.0, "drifted": false}))),
            "predictions": {"shift": 0.0, "limit": 1.0, "drifted": false}
        }),
        ("importance", _) => {
            json!({"model": "street", "version": 1, "importance": [{"column": "x1", "share": 0.57}, {"column": "x2", "share": 0.43}]})
        }
        ("solution", _) => json!({
            "machines": [{"negative": -1, "positive": 1, "rows": [0, 1, 2], "alpha": [0.1111, 0.3333, 0.4444], "y": [-1, -1, 1], "b": -1.0, "w": [0.6667, -0.6667], "margin_width": 2.1213}],
            "kernel": "linear", "support_rows": [0, 1, 2], "support_vectors": [[0, 0], [2, 2], [3, 0]], "scaler": null
        }),
        ("plot", _) => {
            json!("<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 780 572\">…</svg>")
        }
        ("export", _) => json!(LIBSVM_MODEL),
        ("list_jobs", _) => json!({"jobs": [job("running", "training")], "next": null}),
        ("describe_job", _) => job("running", "training"),
        ("cancel_job", _) => job("cancelled", "training"),
        ("follow_job", _) => json!(format!("data: {}\n\n", job("running", "training"))),
        ("health", _) => json!({"status": "ok"}),
        ("ready", _) => json!({"status": "ready"}),
        ("metrics", _) => {
            json!("# TYPE widelane_models_loaded gauge\nwidelane_models_loaded 1\n# EOF\n")
        }
        ("v2_server", _) => {
            json!({"name": "widelane", "version": "0.1.0", "extensions": ["binary_tensor_data"]})
        }
        ("v2_live" | "v2_ready", _) => json!({"live": true, "ready": true}),
        ("v2_index", _) => json!([{"name": "street", "version": "1", "state": "READY"}]),
        ("v2_model" | "v2_version", _) => json!({
            "name": "street", "versions": ["1"], "platform": "widelane",
            "inputs": [tensor("x", "FP64", 2)], "outputs": [tensor("predict", "INT64", 1), tensor("decision_function", "FP64", 1)]
        }),
        ("v2_model_ready" | "v2_version_ready", _) => json!({"name": "street", "ready": true}),
        ("v2_infer" | "v2_infer_version", _) => {
            json!({"model_name": "street", "model_version": "1", "id": "42", "outputs": [{"name": "predict", "datatype": "INT64", "shape": [1, 1], "data": [1]}]})
        }
        _ => return None,
    })
}
