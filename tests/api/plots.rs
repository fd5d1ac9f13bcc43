//! What a plot paints is what the model answers.

use serde_json::json;

use crate::data::CSV;
use crate::harness::Server;

/// The corners of a path such as `M1 2 3 4z`, ring by ring.
fn rings(path: &str) -> Vec<Vec<[f64; 2]>> {
    let ring = |text: &str| {
        let numbers: Vec<f64> =
            text.trim_end_matches('z').split(' ').map(|number| number.parse().unwrap()).collect();
        numbers.as_chunks().0.to_vec()
    };
    path.split('M').skip(1).map(ring).collect()
}

/// The class whose region holds a point.
fn painted(svg: &str, [x, y]: [f64; 2]) -> usize {
    let holds = |region: &str| {
        let crosses = |&(a, b): &(&[f64; 2], &[f64; 2])| {
            (a[1] > y) != (b[1] > y) && x < a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0])
        };
        let crossings = |ring: &Vec<[f64; 2]>| {
            ring.iter().zip(ring.iter().cycle().skip(1)).filter(crosses).count()
        };
        rings(region.split('"').next().unwrap()).iter().map(crossings).sum::<usize>() % 2 == 1
    };
    svg.split("class=\"region\" d=\"").skip(1).position(holds).unwrap()
}

/// The number after `attribute` in the element that shows `label`.
fn position(svg: &str, label: &str, attribute: &str) -> f64 {
    let before = &svg
        [..svg.rfind(&format!(">{label}</text>")).unwrap_or_else(|| panic!("no tick for {label}"))];
    before.rsplit_once(attribute).unwrap().1.split('"').next().unwrap().parse().unwrap()
}

#[test]
fn a_category_axis_has_a_band_for_each_category() {
    let server = Server::start();
    let query = "/models?id=m&target=churn&features=contract,months";
    let model = server.upload(query, CSV, include_str!("../../examples/customers.csv")).expect(201);
    for axis in ["contract=two%20years", "Contract"] {
        let svg = server.call(&format!("GET /models/m/plot.svg?x={axis}&y=months")).text();
        let mut seen = [false; 2];
        for contract in model["columns"][1]["categories"].as_array().unwrap() {
            for months in [0, 20, 40, 60] {
                let answer =
                    server.predict(&model, &json!({"contract": contract, "months": months}));
                let at = [
                    position(&svg, contract.as_str().unwrap(), " x=\""),
                    position(&svg, &months.to_string(), " y=\""),
                ];
                let class = usize::from(answer["predictions"][0] == "yes");
                assert_eq!(
                    [-60.0, 0.0, 60.0].map(|aside| painted(&svg, [at[0] + aside, at[1]])),
                    [class; 3],
                    "{contract} at {months}"
                );
                seen[class] = true;
            }
        }
        assert_eq!(seen, [true; 2]);
    }
    server.call("GET /models/m/plot.svg?x=contract=monthly&y=contract=two%20years").refused(
        422,
        "invalid_option",
        "must differ",
    );
}
