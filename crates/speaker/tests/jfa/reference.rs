//! Published cases, from the reference data.

use std::path::Path;
use std::sync::Arc;

use emjay_speaker::Recording;
use emjay_speaker::jfa::{Inference, Jfa, Parameters, Whitened};
use serde_json::Value;

use crate::cases::{assert_close, grouped};

fn numbers(value: &Value) -> Vec<f64> {
    value
        .as_array()
        .map_or_else(|| value.as_f64().into_iter().collect(), |items| items.iter().flat_map(numbers).collect())
}

fn cases() -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/reference/bob-factor-analysis.json");
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn model([mean, variance, v, u, d]: [&Value; 5]) -> Jfa {
    let (mean, variance, mut residual_scale) = (numbers(mean), numbers(variance), numbers(d));
    residual_scale.resize(mean.len(), 0.0);
    Jfa::new(
        2,
        Parameters { mean, variance, speaker_loadings: numbers(v), channel_loadings: numbers(u), residual_scale },
    )
    .unwrap()
}

fn recording(centres: &Arc<[f64]>, sums: &Value) -> Recording<f64> {
    Recording::from_uncentred(centres, &numbers(&sums["n"]), &numbers(&sums["f"]), &[]).unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn the_exact_enrolment() {
    let all = cases();
    let (training, jfa, isv) = (&all["training"], &all["jfa"], &all["isv"]);
    let centres = numbers(&training["ubm_mean"]).into();
    let corpus =
        [all["enrolment_recordings"].as_array().unwrap().iter().map(|sums| recording(&centres, sums)).collect()];
    for (name, [v, u, d]) in [
        ("trained_jfa", [&jfa["expected_V"], &jfa["expected_U"], &jfa["expected_D"]]),
        ("trained_isv", [&Value::Null, &isv["expected_U"], &isv["expected_D"]]),
        ("initial_V_U_D", [&training["initial_V"], &training["initial_U"], &training["initial_D"]]),
    ] {
        let (model, expected) =
            (model([&training["ubm_mean"], &training["ubm_variance"], v, u, d]), &all["exact_enrolment"][name]);
        for inference in [Inference::Exact, Inference::Factorised] {
            let posterior = Whitened::new(&model).posteriors(&grouped(&corpus), inference).unwrap().remove(0);
            assert_close(name, &posterior.speaker, &numbers(&expected["y"]), 1e-8);
            assert_close(name, &posterior.residual, &numbers(&expected["z"]), 1e-8);
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_ivector() {
    let case = &cases()["ivector"];
    let model = model([&case["ubm_mean"], &case["sigma"], &case["T"], &Value::Null, &Value::Null]);
    let corpus = [vec![recording(&numbers(&case["ubm_mean"]).into(), &case["recording"])]];
    assert_close(
        "i-vector",
        &Whitened::new(&model).speaker_factors(&grouped(&corpus)).unwrap(),
        &numbers(&case["expected_ivector"]),
        1e-7,
    );
}
