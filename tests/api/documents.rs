//! The project's documents say what the service does.

use std::process::Command;

use serde_json::Value;

use crate::harness::Server;

#[test]
fn openapi_yaml_is_current() {
    let served = Server::start().call("GET /openapi.yaml").text();
    assert!(
        served == include_str!("../../openapi.yaml"),
        "it is stale: cargo run -- openapi > openapi.yaml"
    );
}

#[test]
fn every_setting_has_a_row_in_the_manual() {
    let manual = include_str!("../../docs/settings.md");
    for (name, default) in include_str!("../../config/default.toml")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(" = "))
    {
        assert!(manual.contains(&format!("| `{name}` | `{default}` |")), "{name} = {default}");
    }
}

/// In a `console` block, each `$ curl` line is followed by what it prints, or by some of its fields.
#[test]
fn the_readmes_curl_lines_print_what_it_shows() {
    let server = Server::start();
    let blocks = include_str!("../../README.md")
        .split("```console\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap());
    let commands: Vec<&str> = blocks.flat_map(|block| block.split("$ ").skip(1)).collect();
    assert!(commands.len() >= 4);
    for command in commands {
        let command = command.replace("\\\n", "").replace("localhost:8080", &server.address);
        let (line, shown) = command.split_once('\n').unwrap();
        let output = Command::new("sh")
            .args(["-c", line])
            .env("no_proxy", "*")
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .output()
            .unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        match serde_json::from_str(&shown.replace(", …]", ", null]").replace(", …", "")) {
            Ok(shown) => assert!(
                is_shown_by(&serde_json::from_str(&printed).unwrap(), &shown),
                "{line}\nprinted {printed}"
            ),
            Err(_) => assert_eq!(printed.trim(), shown.trim(), "{line}"),
        }
    }
}

/// Numbers are shown rounded to two decimals or more. A list that ends in `null` goes on.
fn is_shown_by(printed: &Value, shown: &Value) -> bool {
    match (printed, shown) {
        (Value::Object(printed), Value::Object(shown)) => shown.iter().all(|(key, shown)| {
            printed.get(key).is_some_and(|printed| is_shown_by(printed, shown))
        }),
        (Value::Array(printed), Value::Array(shown)) => {
            let (shown, goes_on) = shown
                .strip_suffix(&[Value::Null])
                .map_or((&shown[..], false), |first| (first, true));
            (if goes_on { printed.len() > shown.len() } else { printed.len() == shown.len() })
                && printed.iter().zip(shown).all(|(printed, shown)| is_shown_by(printed, shown))
        }
        _ => printed
            .as_f64()
            .zip(shown.as_f64())
            .map_or(printed == shown, |(printed, shown)| (printed - shown).abs() <= 0.006),
    }
}
