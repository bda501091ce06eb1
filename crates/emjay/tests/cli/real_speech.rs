//! Accuracy on real speech, and metrics on published score files.

use crate::workspace::Workspace;

#[test]
#[ignore = "needs ../shared"]
fn the_defaults_beat_the_targets_as_the_mean_of_five_seeds() {
    let here = Workspace::new();
    let reports = [0, 1, 2, 3, 4].map(|seed| here.run(&format!("run shared/speech -o . --seed {seed}")));
    let mean = |key: &str| reports.iter().map(|report| report[key].as_f64().unwrap()).sum::<f64>() / 5.0;
    assert_eq!((&reports[0]["method"], mean("targets"), mean("nontargets")), (&"jfa".into(), 827.0, 25_097.0));
    assert!(mean("eer") <= 0.055 && mean("min_dcf") <= 0.20, "EER {}, minDCF {}", mean("eer"), mean("min_dcf"));
}

#[test]
#[ignore = "needs ../shared"]
fn published_score_files_have_their_error_rates() {
    let table =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/formats/expected.tsv")).unwrap();
    let rows: Vec<Vec<&str>> = table
        .lines()
        .map(|line| line.split('\t').collect::<Vec<_>>())
        .filter(|row| row[1].starts_with("scores"))
        .collect();
    assert_eq!(rows.len(), 8);
    for row in rows {
        let report = Workspace::new().run(&format!("eval shared/formats/{}", row[0]));
        for (key, expected) in ["targets", "nontargets", "conventional_eer", "eer"].iter().zip(&row[10..14]) {
            assert!(
                (report[key].as_f64().unwrap() - expected.parse::<f64>().unwrap()).abs() < 1e-6,
                "{}: {report}",
                row[0]
            );
        }
    }
}
