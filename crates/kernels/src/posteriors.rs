//! The working set of a fused E step: one tile of rows, and its posteriors.

use crate::aligned::Aligned;
use crate::dispatch::Kernels;
use crate::moments::Gathered;
use crate::softmax::RowSummary;
use crate::tile::Tile;
use crate::{Densities, InstructionSet, Moments, Real, STRIP, Strip, Table};

/// The most strips in a tile. Longer sums in `f32` would lose accuracy.
pub(crate) const MOST_STRIPS: usize = 8;

/// One tile of rows and their posteriors. Its size depends on the model, never on the amount of data.
///
/// For each tile, call [`load`](Self::load), then one of the methods that fill the posteriors, and then
/// [`accumulate`](Self::accumulate) or one of the readers.
pub struct Posteriors<T: Real> {
    set: InstructionSet,
    kernels: Box<dyn Kernels<T>>,
    components: usize,
    has_sums: bool,
    rows: usize,
    tile: Tile<T>,
    /// Each row's weight; zero for the rows that fill up the last strip.
    weights: Aligned<T>,
    /// Strips × components.
    values: Aligned<T>,
    summaries: Vec<RowSummary<T>>,
    scratch: Aligned<T>,
    gathered: Gathered<T>,
}

impl<T: Real> Posteriors<T> {
    /// Room for a tile of up to `rows` rows, or as many as suit the second-level cache. Long tiles spread the cost of
    /// adding to the sums.
    pub fn for_sums(set: InstructionSet, components: usize, columns: usize, rows: usize) -> Self {
        let strips = ((288 << 10) / (STRIP * size_of::<T>() * (components + 2 * columns))).max(2);
        Self { has_sums: true, ..Self::new(set, components, columns, strips, rows) }
    }

    /// Room for a tile that suits the first-level cache, and that is not to [`accumulate`](Self::accumulate).
    pub fn for_reading(set: InstructionSet, components: usize, columns: usize, rows: usize) -> Self {
        Self::new(set, components, columns, (24 << 10) / (STRIP * size_of::<T>() * (components + columns)), rows)
    }

    fn new(set: InstructionSet, components: usize, columns: usize, strips: usize, rows: usize) -> Self {
        let strips = strips.min(rows.div_ceil(STRIP)).clamp(1, MOST_STRIPS);
        let zeros = [T::ZERO; STRIP];
        Self {
            set,
            kernels: T::kernels(set),
            components,
            has_sums: false,
            rows: 0,
            tile: Tile::new(columns, strips),
            weights: Aligned::zeros(strips * STRIP),
            values: Aligned::zeros(strips * components * STRIP),
            summaries: vec![RowSummary { log_evidence: zeros, entropy: zeros, label: zeros }; strips],
            scratch: Aligned::zeros(2 * columns * STRIP),
            gathered: Gathered::new(strips),
        }
    }

    /// The most rows that [`load`](Self::load) takes.
    pub fn capacity(&self) -> usize {
        self.summaries.len() * STRIP
    }

    /// Takes in at least one row, in either precision, and the rows' weights if they have any.
    pub fn load<X: Real>(&mut self, values: Table<X>, weights: Option<&[f64]>) {
        assert_eq!(values.columns(), self.tile.columns);
        self.rows = values.rows();
        let (tile, has_sums, (used, unused)) = (&mut self.tile, self.has_sums, self.weights.split_at_mut(self.rows));
        let origin = self.set.vectorise(
            #[inline(always)]
            || {
                match weights {
                    Some(weights) => used.iter_mut().zip(weights).for_each(|(to, &from)| *to = T::of(from)),
                    None => used.fill(T::ONE),
                }
                unused.fill(T::ZERO);
                tile.take(values, has_sums)
            },
        );
        self.kernels.transpose(&mut self.tile, origin);
    }

    /// The log joint densities themselves.
    pub fn log_joint(&mut self, densities: &Densities<T>) {
        self.each_strip(Some(densities), |_, _, _, _| {});
    }

    /// Each row's weight, shared among the components in proportion to their densities.
    pub fn soft(&mut self, densities: &Densities<T>) {
        self.each_strip(Some(densities), |kernels, values, weights, summary| kernels.soften(values, weights, summary));
    }

    /// Each row's whole weight, given to its densest component.
    pub fn hard(&mut self, densities: &Densities<T>) {
        self.each_strip(Some(densities), |kernels, values, weights, summary| {
            kernels.best(values, summary);
            kernels.one_hot(values, weights, &summary.label);
        });
    }

    /// Each row's weight, shared as `share(row, component)` says.
    pub fn given(&mut self, share: impl Fn(usize, usize) -> f64) {
        let (rows, mut first) = (self.rows, 0);
        self.each_strip(None, |_, values, weights, _| {
            for (component, values) in values.iter_mut().enumerate() {
                values.fill(T::ZERO);
                for row in 0..STRIP.min(rows - first) {
                    values[row] = weights[row] * T::of(share(first + row, component));
                }
            }
            first += STRIP;
        });
    }

    fn each_strip(
        &mut self,
        densities: Option<&Densities<T>>,
        mut then: impl FnMut(&dyn Kernels<T>, &mut [Strip<T>], &Strip<T>, &mut RowSummary<T>),
    ) {
        let mut ahead = std::mem::take(&mut self.tile.ahead);
        let columns = self.tile.by_column().chunks_exact(self.tile.columns);
        let values = self.values.as_chunks_mut().0.chunks_exact_mut(self.components);
        let rest = self.weights.as_chunks().0.iter().zip(&mut self.summaries);
        for ((x, values), (weights, summary)) in columns.zip(values).zip(rest) {
            if let Some(densities) = densities {
                assert_eq!((densities.offsets.len(), densities.columns), (values.len(), x.len()));
                self.kernels.log_joint(densities, x, self.scratch.as_chunks_mut().0, values, &mut ahead);
            }
            then(&*self.kernels, values, weights, summary);
        }
    }

    /// Adds this tile to `sums`.
    pub fn accumulate(&mut self, sums: &mut Moments<T>) {
        assert!(self.has_sums, "this tile was made for reading");
        self.kernels.accumulate(&self.tile, self.values.as_chunks().0, &mut self.gathered, sums);
    }

    /// The weighted sums, over rows, of the log evidence and of the posterior's entropy.
    pub fn totals(&self) -> (f64, f64) {
        self.set.vectorise(
            #[inline(always)]
            || {
                let (mut evidence, mut entropy) = ([0.0; 16], [0.0; 16]);
                let strips = self.summaries.iter().zip(self.weights.as_chunks::<STRIP>().0).take(self.tile.strips);
                for (summary, weights) in strips {
                    for part in 0..STRIP / 16 {
                        for lane in 0..16 {
                            let row = part * 16 + lane;
                            evidence[lane] += weights[row].wide() * summary.log_evidence[row].wide();
                            entropy[lane] += weights[row].wide() * summary.entropy[row].wide();
                        }
                    }
                }
                (evidence.iter().sum(), entropy.iter().sum())
            },
        )
    }

    /// Writes each row's log evidence: the log of the sum of its densities or, after [`hard`](Self::hard), the largest.
    pub fn write_log_evidence<X: Real>(&self, out: &mut [X]) {
        for (out, summary) in out.chunks_mut(STRIP).zip(&self.summaries) {
            out.iter_mut().zip(&summary.log_evidence).for_each(|(out, value)| *out = X::of(value.wide()));
        }
    }

    /// Writes each row's component, after [`hard`](Self::hard).
    pub fn write_labels(&self, out: &mut [i64]) {
        for (out, summary) in out.chunks_mut(STRIP).zip(&self.summaries) {
            out.iter_mut().zip(&summary.label).for_each(|(out, label)| *out = label.small_integer() as i64);
        }
    }

    /// Writes the posteriors, rows × components.
    pub fn write_values<X: Real>(&self, out: &mut [X]) {
        for (out, strip) in out.chunks_mut(STRIP * self.components).zip(self.strips()) {
            for (out, row) in out.chunks_exact_mut(self.components).zip(0..STRIP) {
                out.iter_mut().zip(strip).for_each(|(out, values)| *out = X::of(values[row].wide()));
            }
        }
    }

    /// The posteriors or log densities of each strip, by component.
    #[inline(always)]
    pub fn strips(&self) -> impl Iterator<Item = &[Strip<T>]> {
        self.values.as_chunks().0.chunks_exact(self.components).take(self.tile.strips)
    }
}
