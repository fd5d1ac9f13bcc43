//! What a regression learns in place of its target.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TargetTransform {
    #[default]
    None,
    Log,
}

/// The machine answers with ln(target + shift).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LogTarget {
    /// 0, or if a target was 0, the smallest one that was not.
    pub shift: f64,
}

impl TargetTransform {
    pub const NAMES: &[&str] = &["none", "log"];
}

impl LogTarget {
    /// No target may be negative.
    pub fn fit(targets: impl Iterator<Item = f64> + Clone) -> Self {
        let smallest = targets.clone().filter(|&target| target > 0.0).reduce(f64::min);
        Self {
            shift: if { targets }.any(|target| target == 0.0) {
                smallest.unwrap_or(1.0)
            } else {
                0.0
            },
        }
    }

    pub fn apply(self, target: f64) -> f64 {
        (target + self.shift).ln()
    }

    /// In the caller's units, and so never negative.
    pub fn undo(self, value: f64) -> f64 {
        (value.exp() - self.shift).clamp(0.0, f64::MAX)
    }
}
