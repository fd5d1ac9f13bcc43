//! Building an ONNX graph, and the part of it that turns the caller's numbers into features.

use super::onnx_proto::{Attribute, BOOL, FLOAT, Graph, Node, TensorProto, ValueInfo};
use crate::model::encoding::Encoding;
use crate::model::{Bend, Pipeline, Scaler, Schema};

pub const ML: &str = "ai.onnx.ml";

/// A graph in which each node reads the last output of the one before.
pub struct Chain {
    pub graph: Graph,
    last: String,
}

impl Chain {
    /// From the input `X` to the rows that the kernel sees.
    pub fn of_pipeline(Pipeline { schema, scaler, .. }: &Pipeline) -> Self {
        let input = vec![ValueInfo::rows("X", FLOAT, Some(schema.row_len()))];
        let mut chain = Self {
            graph: Graph { name: "widelane".into(), input, ..Graph::default() },
            last: "X".into(),
        };
        if schema.is_table() {
            chain.fill_gaps(schema);
        }
        if let Some(scaler) = scaler {
            chain.bend(scaler);
            chain.scale("scaled", scaler.offsets.clone(), scaler.factors.clone());
        }
        chain
    }

    pub fn add(
        &mut self,
        domain: &str,
        operator: &str,
        outputs: &[&str],
        attribute: Vec<Attribute>,
    ) {
        let output: Vec<String> = outputs.iter().map(|&name| name.into()).collect();
        let input = vec![std::mem::replace(&mut self.last, output[output.len() - 1].clone())];
        self.graph.node.push(Node {
            input,
            output,
            op_type: operator.into(),
            attribute,
            domain: domain.into(),
        });
    }

    /// Adds a node that also reads `others`.
    fn combine(
        &mut self,
        operator: &str,
        others: &[&str],
        output: &str,
        attribute: Vec<Attribute>,
    ) {
        self.add("", operator, &[output], attribute);
        self.graph
            .node
            .last_mut()
            .into_iter()
            .for_each(|node| node.input.extend(others.iter().map(|&name| name.into())));
    }

    /// Adds a node that combines each row with a constant one.
    pub fn apply(&mut self, operator: &str, constant: impl IntoIterator<Item = f64>, output: &str) {
        let name = format!("{output}_constant");
        self.graph.initializer.push(TensorProto::floats(&name, constant));
        self.combine(operator, &[&name], output, Vec::new());
    }

    fn scale(&mut self, output: &str, offsets: Vec<f64>, factors: Vec<f64>) {
        self.add(
            ML,
            "Scaler",
            &[output],
            vec![Attribute::floats("offset", offsets), Attribute::floats("scale", factors)],
        );
    }

    fn fill_gaps(&mut self, schema: &Schema) {
        let numbers = || {
            schema.used().filter_map(|column| {
                if let Encoding::Number(number) = column.encoding { Some(number) } else { None }
            })
        };
        for (step, marker) in schema.missing.numbers().chain([f64::NAN]).enumerate() {
            let attributes = vec![
                Attribute::floats("imputed_value_floats", numbers().map(|number| number.median)),
                Attribute::float("replaced_value_float", marker),
            ];
            self.add(ML, "Imputer", &[&format!("filled_{step}")], attributes);
        }
        if !numbers().any(|number| number.flags_gaps) {
            return;
        }
        // A cell that filling changed was a gap. Each flag then goes after its number.
        let (filled, count) = (self.last.clone(), schema.row_len() as i64);
        self.combine("Equal", &["X"], "is_present", Vec::new());
        self.add("", "Not", &["is_gap"], Vec::new());
        self.add("", "Cast", &["flags"], vec![Attribute::int("to", FLOAT.into())]);
        self.combine("Concat", &[&filled], "flags_and_numbers", vec![Attribute::int("axis", 1)]);
        let order = (0..).zip(numbers()).flat_map(|(at, number)| {
            [count + at].into_iter().chain(number.flags_gaps.then_some(at))
        });
        self.graph.initializer.push(TensorProto::ints("feature_order", order.collect()));
        self.combine("Gather", &["feature_order"], "features", vec![Attribute::int("axis", 1)]);
    }

    fn bend(&mut self, scaler: &Scaler) {
        let line = |usual: f64, of: fn(&Bend) -> Option<f64>| {
            let mut line = vec![usual; scaler.offsets.len()];
            scaler.bends.iter().for_each(|bend| line[bend.feature] = of(bend).unwrap_or(usual));
            line
        };
        if scaler.bends.iter().any(|bend| bend.asinh_unit.is_some()) {
            let straight = self.last.clone();
            self.apply("Div", line(1.0, |bend| bend.asinh_unit), "in_units");
            self.add("", "Asinh", &["curved"], Vec::new());
            self.graph.initializer.push(TensorProto::floats(
                "bent_features",
                line(0.0, |bend| bend.asinh_unit.map(|_| 1.0)),
            ));
            self.last = "bent_features".into();
            self.add("", "Cast", &["is_bent"], vec![Attribute::int("to", BOOL.into())]);
            self.combine("Where", &["curved", &straight], "bent", Vec::new());
        }
        if scaler.bends.iter().any(|bend| bend.clip.is_some()) {
            self.apply(
                "Max",
                line(f64::NEG_INFINITY, |bend| bend.clip.map(|[low, _]| low)),
                "raised",
            );
            self.apply(
                "Min",
                line(f64::INFINITY, |bend| bend.clip.map(|[_, high]| high)),
                "clipped",
            );
        }
    }
}
