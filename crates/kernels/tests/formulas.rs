//! Each kernel against its plain formula, in both precisions, on every instruction set that the CPU offers.

use emjay_kernels::dense::{self, by_rows, convert};
use emjay_kernels::{Densities, InstructionSet, Moments, Order, Posteriors, Real, Table, Whitening};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Debug)]
struct Case {
    rows: usize,
    columns: usize,
    components: usize,
    /// Spherical, diagonal, tied or full.
    kind: usize,
    /// How far apart the components are: this makes the posteriors dense or sparse.
    spread: f64,
    /// How far the data is from the origin.
    distance: f64,
    seed: u64,
}

fn uniform(rng: &mut ChaCha8Rng, count: usize, low: f64, high: f64) -> Vec<f64> {
    (0..count).map(|_| rng.random_range(low..high)).collect()
}

fn assert_close(what: &str, got: &[f64], expected: &[f64], tolerance: f64) {
    let scale = expected.iter().fold(1.0, |scale: f64, value| scale.max(value.abs()));
    assert_eq!(got.len(), expected.len(), "{what}");
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert!((got - expected).abs() <= tolerance * scale, "{what}[{index}] is {got}, not {expected}");
    }
}

/// The factors as the kernels take them, and each component's as a dense matrix.
fn factors(case: &Case, rng: &mut ChaCha8Rng) -> (Vec<f64>, Vec<Vec<f64>>) {
    let (columns, mut packed, mut matrices) = (case.columns, Vec::new(), Vec::<Vec<f64>>::new());
    for component in 0..case.components {
        let (scales, mut matrix) = (uniform(rng, columns, 0.7, 1.3), vec![0.0; columns * columns]);
        for i in 0..columns {
            matrix[i * columns + i] = scales[if case.kind == 0 { 0 } else { i }];
            for j in (i + 1..columns).filter(|_| case.kind >= 2) {
                matrix[i * columns + j] = rng.random_range(-0.1..0.1);
            }
        }
        match case.kind {
            0 => packed.push(scales[0]),
            1 => packed.extend(scales),
            2 if component > 0 => matrix = matrices[0].clone(),
            _ => packed.extend(&matrix),
        }
        matrices.push(matrix);
    }
    (packed, matrices)
}

fn check<T: Real>(case: &Case, set: InstructionSet) {
    let Case { rows, columns, components, .. } = *case;
    let rng = &mut ChaCha8Rng::seed_from_u64(case.seed);
    let means = uniform(rng, components * columns, case.distance - case.spread, case.distance + case.spread);
    let (offsets, weights) = (uniform(rng, components, -3.0, 0.0), uniform(rng, rows, 0.0, 2.0));
    let (packed, matrices) = factors(case, rng);
    let x: Vec<T> =
        (0..rows * columns).map(|at| T::of(means[at % means.len()] + rng.random_range(-2.0..2.0))).collect();
    let whitening = [Whitening::Spherical, Whitening::Diagonal, Whitening::Tied, Whitening::Full][case.kind](&packed);
    let densities = Densities::<T>::new(&offsets, &means, whitening);
    let tolerance = 600.0 * T::EPSILON * (1.0 + case.spread.min(30.0));

    let transposed: Vec<T> = (0..x.len()).map(|at| x[at % rows * columns + at / rows]).collect();
    let table =
        if case.seed.is_multiple_of(3) { Table::by_columns(&transposed, columns) } else { Table::by_rows(&x, columns) };

    let mut logits = Vec::new();
    for row in x.chunks(columns) {
        for (component, mean) in means.chunks(columns).enumerate() {
            let y = |j| (0..columns).map(|i| (row[i].wide() - mean[i]) * matrices[component][i * columns + j]).sum();
            logits.push(offsets[component] - 0.5 * (0..columns).map(y).map(|y: f64| y * y).sum::<f64>());
        }
    }

    for (order, hard) in [(Order::First, true), (Order::First, false), (Order::Diagonal, false), (Order::Full, false)] {
        let mut tile = Posteriors::<T>::for_sums(set, components, columns, rows);
        let mut sums = Moments::<T>::new(order, &means, &vec![1e-2 * T::EPSILON; components]);
        let (mut posteriors, mut evidence) = (vec![0.0; rows * components], vec![0.0; rows]);
        let (mut labels, mut totals) = (vec![0; rows], [0.0; 2]);
        for first in (0..rows).step_by(tile.capacity()) {
            let end = rows.min(first + tile.capacity());
            tile.load(table.slice(first..end), Some(&weights[first..end]));
            if hard {
                tile.hard(&densities)
            } else {
                tile.soft(&densities)
            }
            tile.accumulate(&mut sums);
            tile.write_values(&mut posteriors[first * components..end * components]);
            tile.write_log_evidence(&mut evidence[first..end]);
            tile.write_labels(&mut labels[first..end]);
            totals = [totals[0] + tile.totals().0, totals[1] + tile.totals().1];
        }

        let (mut plain, mut plain_evidence, mut plain_totals) = (Vec::new(), Vec::new(), [0.0; 2]);
        for (row, logits) in logits.chunks(components).enumerate() {
            let peak = logits.iter().copied().fold(f64::MIN, f64::max);
            let total = if hard { peak } else { peak + logits.iter().map(|l| (l - peak).exp()).sum::<f64>().ln() };
            assert!(!hard || peak - logits[labels[row] as usize] <= tolerance * (1.0 + peak.abs()));
            for (component, logit) in logits.iter().enumerate() {
                let share = if hard { f64::from(component as i64 == labels[row]) } else { (logit - total).exp() };
                plain.push(weights[row] * share);
                plain_totals[1] -= if hard { 0.0 } else { weights[row] * share * (logit - total) };
            }
            plain_evidence.push(total);
            plain_totals[0] += weights[row] * total;
        }
        assert_close("posterior", &posteriors, &plain, tolerance);
        assert_close("evidence", &evidence, &plain_evidence, tolerance);
        assert_close("totals", &totals, &plain_totals, tolerance);

        let (mut occupancy, mut first, mut second) = (Vec::new(), Vec::new(), Vec::new());
        for (component, mean) in means.chunks(columns).enumerate() {
            let d = |row: usize, i: usize| x[row * columns + i].wide() - T::of(mean[i]).wide();
            let sum = |term: &dyn Fn(usize) -> f64| {
                (0..rows).map(|row| plain[row * components + component] * term(row)).sum::<f64>()
            };
            occupancy.push(sum(&|_| 1.0));
            for i in 0..columns {
                first.push(sum(&|row| d(row, i)));
                let pairs = (0..columns).filter(|&j| order == Order::Full || (order == Order::Diagonal && i == j));
                second.extend(pairs.map(|j| sum(&|row| d(row, i) * d(row, j))));
            }
        }
        assert_close("occupancy", sums.occupancy(), &occupancy, tolerance);
        assert_close("first", &sums.first(), &first, tolerance);
        assert_close("second", &sums.second(), &second, tolerance);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 160, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn the_e_step_matches_its_formula(
        rows in 1..700usize,
        columns in prop_oneof![3 => 1..9usize, 2 => 9..36usize, 1 => 60..70usize],
        components in 1..11usize,
        kind in 0..4usize,
        spread in prop::sample::select(vec![0.2, 3.0, 3000.0]),
        distance in prop::sample::select(vec![0.0, 1e4]),
        seed: u64,
    ) {
        let case = Case { rows, columns, components, kind, spread, distance, seed };
        for set in InstructionSet::all() {
            check::<f32>(&case, set);
            check::<f64>(&case, set);
        }
    }

    #[test]
    fn products_match_their_formula(rows in 0..400usize, inner in 0..20usize, columns in 0..400usize, seed: u64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (a, b) = (uniform(rng, rows * inner, -1.0, 1.0), uniform(rng, inner * columns, -1.0, 1.0));
        let entry = |at: usize| (0..inner).map(|k| a[at / columns * inner + k] * b[k * columns + at % columns]).sum();
        let plain: Vec<f64> = (0..rows * columns).map(entry).collect();
        let product = dense::parallel_product(by_rows(&a, rows, inner), by_rows(&b, inner, columns));
        assert_close("product", &product, &plain, 1e-14);
        for set in InstructionSet::all().into_iter().filter(|_| columns >= 16 && inner > 0) {
            let (mut out, a, b) = (convert::<f64, f32>(&plain), convert(&a), convert(&b));
            let target = dense::by_rows_mut(&mut out, rows, columns);
            set.small_product(target, faer::Accum::Add, by_rows(&a, rows, inner), by_rows(&b, inner, columns), -2.0);
            assert_close("small", &convert(&out), &plain.iter().map(|value| -value).collect::<Vec<_>>(), 1e-6);
        }
        let (mut sums, a, b) = (plain.clone(), convert::<f64, f32>(&a), convert::<f64, f32>(&b));
        dense::add_products(&mut sums, &[(by_rows(&a, rows, inner), by_rows(&b, inner, columns)); 2]);
        assert_close("sum", &sums, &plain.iter().map(|value| 3.0 * value).collect::<Vec<_>>(), 1e-6);
    }
}

#[test]
fn logarithms_match_the_standard_library() {
    let values: Vec<f32> = (0..1003).map(|at| 1.17f32.powi(at - 500)).chain([0.0, -1.0]).collect();
    for set in InstructionSet::all() {
        let mut found = values.clone();
        set.floored_ln(&mut found, 1e-30);
        assert_close(
            "ln",
            &convert(&found),
            &values.iter().map(|&value| f64::from(value.max(1e-30)).ln()).collect::<Vec<_>>(),
            2e-7,
        );
    }
}

#[test]
fn the_inverse_of_a_known_matrix() {
    let mut matrix = [4.0, 2.0, 2.0, 3.0];
    assert_close("determinant", &[dense::invert_positive(&mut matrix, 2).unwrap()], &[8f64.ln()], 1e-15);
    assert_close("inverse", &matrix, &[0.375, -0.25, -0.25, 0.5], 1e-15);
    assert_eq!(dense::invert_positive(&mut [1.0, 2.0, 2.0, 1.0], 2), None);
    assert_eq!(dense::invert_positive::<f64>(&mut [], 0), Some(0.0));
}

#[test]
fn a_row_beyond_the_range_of_the_precision_gives_no_nan() {
    for set in InstructionSet::all() {
        let mut tile = Posteriors::<f32>::for_reading(set, 2, 1, 1);
        tile.load(Table::by_rows(&[1e30f32], 1), None);
        tile.soft(&Densities::new(&[0.0, 0.0], &[0.0, 1.0], Whitening::Diagonal(&[1.0, 1.0])));
        let mut posteriors = [0f32; 2];
        tile.write_values(&mut posteriors);
        assert_eq!(posteriors, [0.5, 0.5]);
    }
}
