//! Lloyd's k-means, as hard EM on spheres of equal size and weight.
//!
//! Each row keeps a lower bound on how much nearer its own centre is than the next (Hamerly, 2010). By the triangle
//! inequality, the centres' moves wear that down by no more than their lengths. Only rows with nothing left are looked
//! at again, and only those that change sides touch the sums. The result is that of looking at every row.

use std::cell::RefCell;

use emjay_kernels::dense::add_scaled;
use emjay_kernels::{Densities, InstructionSet, Posteriors, STRIP, Strip, Whitening};

use super::{Covariance, GaussianMixture, Summary};
use crate::{EStep, FitOptions, MStep, Model, Real, Result, RowBlock, Rows, StopRule, Update, add_to, fit};

/// Spheres at `centres`, whose radius is `spread`.
pub(super) fn spheres(centres: Vec<f64>, columns: usize, spread: f64) -> Result<GaussianMixture> {
    let count = centres.len() / columns;
    GaussianMixture::new(Covariance::Spherical, vec![1.0 / count as f64; count], centres, vec![spread * spread; count])
}

/// Moves the centres until, all together, they move by a hundredth of `spread` or less; or 300 times.
pub(super) fn lloyd<T: Real, X: Real>(
    rows: &Rows<X>,
    summary: &Summary,
    centres: Vec<f64>,
    spread: f64,
) -> Result<Vec<f64>> {
    let memory = Memory {
        places: vec![Place { cluster: NOWHERE, margin: -1.0 }; rows.all().rows()],
        sums: vec![0.0; centres.len() / summary.mean.len() * (summary.mean.len() + 2)],
        centres: centres.clone(),
    };
    let steps = Lloyd::<T, X> { rows, origin: &summary.mean, scale: T::of(1.0 / spread), memory: memory.into() };
    let shift = |before: &Centres, after: &Centres| distance(before.0.iter().copied(), &after.0);
    Ok(fit(Centres(centres), &steps, &steps, &FitOptions::new(300, StopRule::Step(1e-2 * spread, shift)), &mut [])?
        .model
        .0)
}

fn distance(from: impl Iterator<Item = f64>, to: &[f64]) -> f64 {
    from.zip(to).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

/// Clusters × columns.
#[derive(Clone)]
struct Centres(Vec<f64>);

impl Model for Centres {
    /// For each cluster: Σ w (x − origin), Σ w, and the number of rows, which has no rounding.
    type Stats = Vec<f64>;
}

const NOWHERE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Place {
    cluster: u32,
    /// In units of the spread.
    margin: f32,
}

/// What the last pass found, and the centres that it had.
struct Memory {
    places: Vec<Place>,
    sums: Vec<f64>,
    centres: Vec<f64>,
}

struct Lloyd<'a, T, X> {
    rows: &'a Rows<'a, X>,
    origin: &'a [f64],
    /// One over the spread.
    scale: T,
    memory: RefCell<Memory>,
}

/// Moves a row of this weight from one cluster's sums to another's. `terms` is the row less the origin, and a one.
#[inline(always)]
fn transfer(sums: &mut [f64], terms: &[f64], weight: f64, [from, to]: [u32; 2]) {
    for (cluster, sign) in [(from, -1.0), (to, 1.0)] {
        if cluster != NOWHERE && weight > 0.0 {
            let sums = &mut sums[cluster as usize * (terms.len() + 1)..];
            add_scaled(sums, sign * weight, terms);
            sums[terms.len()] += sign;
        }
    }
}

/// Each row's nearest centre and its margin, from minus half the squared distances.
#[inline(always)]
fn nearest<T: Real>(logits: &[Strip<T>]) -> (Strip<T>, Strip<f32>) {
    let (mut best, mut next, mut cluster, mut margin) =
        (logits[0], [T::of(-1e30); STRIP], [T::ZERO; STRIP], [0.0; STRIP]);
    for (number, logits) in logits.iter().enumerate().skip(1) {
        for row in 0..STRIP {
            let (logit, is_nearer) = (logits[row], logits[row] > best[row]);
            let beaten = if is_nearer { best[row] } else { logit };
            next[row] = if beaten > next[row] { beaten } else { next[row] };
            cluster[row] = if is_nearer { T::of(number as f64) } else { cluster[row] };
            best[row] = if is_nearer { logit } else { best[row] };
        }
    }
    for row in 0..STRIP {
        // A little less than it seems, for the rounding of the distances and of all that will be taken off.
        margin[row] = 0.9999 * (-2.0 * next[row].wide() as f32).sqrt() - (-2.0 * best[row].wide() as f32).sqrt();
    }
    (cluster, margin)
}

/// Wears the margins of a block down, places the rows that have none left, and returns the change in the sums.
#[inline(always)]
fn place<T: Real, X: Real>(
    block: RowBlock<X>,
    places: &mut [Place],
    densities: &Densities<T>,
    wear: &[f32],
    origin: &[f64],
) -> Vec<f64> {
    let (columns, mut doubtful, mut count) = (origin.len(), vec![0; places.len()], 0);
    for (row, place) in places.iter_mut().enumerate() {
        place.margin -= wear.get(place.cluster as usize).unwrap_or(&0.0);
        doubtful[count] = row;
        count += usize::from(place.margin <= 0.0);
    }
    // Picking rows out costs about as much as looking at them.
    let takes_all = 2 * count > places.len();
    if takes_all {
        doubtful.iter_mut().enumerate().for_each(|(row, entry)| *entry = row);
    } else {
        doubtful.truncate(count);
    }
    let mut tile = Posteriors::<T>::for_reading(InstructionSet::chosen(), wear.len(), columns, doubtful.len());
    let (mut change, mut terms, mut picked) =
        (vec![0.0; wear.len() * (columns + 2)], vec![1.0; columns + 1], Vec::new());
    let mut later = doubtful.chunks(tile.capacity()).skip(1);
    for rows in doubtful.chunks(tile.capacity()) {
        let mut values = block.values.slice(rows[0]..rows[0] + rows.len());
        if !takes_all {
            values = block.values.pick(rows, &mut picked);
            block.values.expect(later.next().unwrap_or_default());
        }
        tile.load(values, None);
        tile.log_joint(densities);
        for (strip, (rows, logits)) in rows.chunks(STRIP).zip(tile.strips()).enumerate() {
            let (clusters, margins) = nearest(logits);
            for (at, &row) in rows.iter().enumerate() {
                let now = Place { cluster: clusters[at].small_integer() as u32, margin: margins[at] };
                let before = std::mem::replace(&mut places[row], now).cluster;
                if before != now.cluster {
                    values.write_row(strip * STRIP + at, &mut terms[..columns]);
                    add_scaled(&mut terms, -1.0, origin);
                    transfer(&mut change, &terms, block.weight(row), [before, now.cluster]);
                }
            }
        }
    }
    change
}

impl<T: Real, X: Real> Lloyd<'_, T, X> {
    /// Hands the rows that are farthest from their centres to the clusters that have none.
    fn fill_empty(&self, memory: &Memory) -> Vec<f64> {
        let (all, columns, mut sums) = (self.rows.all(), self.origin.len(), memory.sums.clone());
        let empty: Vec<u32> = (0..)
            .zip(sums.chunks(columns + 2))
            .filter(|(_, sums)| sums[columns + 1] == 0.0)
            .map(|(at, _)| at)
            .collect();
        let away = |row: usize| {
            (distance(all.row(row), &memory.centres[memory.places[row].cluster as usize * columns..]), row)
        };
        let rows = (0..if empty.is_empty() { 0 } else { all.rows() }).filter(|&row| all.weight(row) > 0.0);
        // A row that only rounding keeps from its centre is not far.
        let mut far: Vec<(f64, usize)> =
            rows.map(away).filter(|(distance, _)| distance * self.scale.wide() > 1e-12).collect();
        far.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (&to, &(_, row)) in empty.iter().zip(&far) {
            let terms: Vec<f64> = all.row(row).zip(self.origin).map(|(x, origin)| x - origin).chain([1.0]).collect();
            transfer(&mut sums, &terms, all.weight(row), [memory.places[row].cluster, to]);
        }
        sums
    }
}

impl<T: Real, X: Real> EStep<Centres> for Lloyd<'_, T, X> {
    /// The objective is not known, since most rows are not looked at. The stop rule does not need it.
    fn gather(&self, Centres(centres): &Centres) -> Result<(Vec<f64>, f64)> {
        let (memory, origin, scale) = (&mut *self.memory.borrow_mut(), self.origin, self.scale.wide());
        let pairs = memory.centres.chunks(origin.len()).zip(centres.chunks(origin.len()));
        let moves: Vec<f64> = pairs.map(|(old, new)| scale * distance(old.iter().copied(), new)).collect();
        let [longest, next] = moves.iter().fold([0.0f64; 2], |[a, b], &one| [a.max(one), b.max(a.min(one))]);
        let wear: Vec<f32> =
            moves.iter().map(|&own| (own + if own == longest { next } else { longest }) as f32).collect();
        let densities =
            Densities::<T>::new(&vec![0.0; wear.len()], centres, Whitening::Spherical(&vec![scale; wear.len()]));
        let changes = self.rows.map_into(&mut memory.places, |block, places| {
            Ok(InstructionSet::chosen().vectorise(
                #[inline(always)]
                || place(block, places, &densities, &wear, origin),
            ))
        })?;
        changes.iter().try_for_each(|change| add_to(&mut memory.sums, change))?;
        memory.centres.clone_from(centres);
        Ok((self.fill_empty(memory), 0.0))
    }
}

impl<T: Real, X: Real> MStep<Centres> for Lloyd<'_, T, X> {
    fn update(&self, centres: &Centres, sums: &Vec<f64>) -> Result<Update<Centres>> {
        let (columns, mut centres) = (self.origin.len(), centres.clone());
        for (centre, sums) in centres.0.chunks_mut(columns).zip(sums.chunks(columns + 2)) {
            if sums[columns] > 0.0 && sums[columns + 1] > 0.0 {
                (0..columns).for_each(|column| centre[column] = self.origin[column] + sums[column] / sums[columns]);
            }
        }
        Ok(centres.into())
    }
}
