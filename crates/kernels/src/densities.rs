//! Gaussian components, packed for [`crate::log_joint`].
//!
//! Distances are always sums of squared *differences*, never x² − 2xμ + μ². That takes as many multiplications, and
//! does not cancel when a component is narrow and far from the origin.

use crate::Real;

/// The components that share one register tile.
pub(crate) const GROUP: usize = 4;
/// The columns of a triangular factor that share one register tile.
pub(crate) const PANEL: usize = 6;

/// A factor W of each component's precision, W Wᵀ = Σ⁻¹.
#[derive(Clone, Copy, Debug)]
pub enum Whitening<'a> {
    /// 1 / σ for each component.
    Spherical(&'a [f64]),
    /// 1 / σ, components × columns.
    Diagonal(&'a [f64]),
    /// One upper triangular matrix, columns × columns, by rows.
    Tied(&'a [f64]),
    /// An upper triangular matrix for each component.
    Full(&'a [f64]),
}

/// One column of a group of components: y = (x − centre) scale + shift.
#[derive(Clone, Copy, Default)]
pub(crate) struct Axis<T> {
    pub centre: [T; GROUP],
    pub scale: [T; GROUP],
    pub shift: [T; GROUP],
}

/// Which fields of an [`Axis`] a kernel reads.
pub(crate) mod form {
    /// y = x − centre.
    pub const CENTRE: u8 = 0;
    /// y = x scale + shift.
    pub const SCALE: u8 = 1;
    /// All three: the centre is the mean as `T` holds it, and the shift makes up for its rounding.
    pub const BOTH: u8 = 2;
}

/// y = (x − centre) W + shift, with W upper triangular.
pub(crate) struct Triangle<T> {
    pub centre: Vec<T>,
    pub shift: Vec<[T; PANEL]>,
    /// For each panel of columns, its rows from the first down to the diagonal.
    pub panels: Vec<[T; PANEL]>,
}

pub(crate) enum Shape<T> {
    /// Axis-aligned components, in the data's own coordinates or in those of `shared`.
    Axes {
        shared: Option<Triangle<T>>,
        form: u8,
        axes: Vec<Axis<T>>,
    },
    Triangles(Vec<Triangle<T>>),
}

/// The functions x ↦ offset_c − ½ |(x − μ_c) W_c|², in the precision `T`.
pub struct Densities<T> {
    pub(crate) columns: usize,
    pub(crate) offsets: Vec<T>,
    /// What multiplies each component's Σ y².
    pub(crate) factors: Vec<T>,
    pub(crate) shape: Shape<T>,
}

impl<T: Real> Densities<T> {
    /// Packs components. `means` is components × columns.
    pub fn new(offsets: &[f64], means: &[f64], whitening: Whitening) -> Self {
        let columns = means.len() / offsets.len();
        let mut factors = vec![T::of(-0.5); offsets.len()];
        let shape = match whitening {
            Whitening::Spherical(scales) => {
                let scale = |index: usize| scales[index / columns];
                if is_near::<T>(means, scale) {
                    factors = scales.iter().map(|scale| T::of(-0.5 * scale * scale)).collect();
                    axes(None, form::CENTRE, means, columns, scale)
                } else {
                    axes(None, form::BOTH, means, columns, scale)
                }
            }
            Whitening::Diagonal(scales) => {
                let form = if is_near::<T>(means, |index| scales[index]) { form::SCALE } else { form::BOTH };
                axes(None, form, means, columns, |index| scales[index])
            }
            Whitening::Tied(factor) => tied(means, factor, columns),
            Whitening::Full(factors) => {
                let parts = means.chunks(columns).zip(factors.chunks(columns * columns));
                Shape::Triangles(parts.map(|(mean, factor)| Triangle::new(mean, factor)).collect())
            }
        };
        Self { columns, offsets: offsets.iter().map(|&offset| T::of(offset)).collect(), factors, shape }
    }
}

/// Whether every mean is so few standard deviations from the origin that rounding it does not matter.
fn is_near<T: Real>(means: &[f64], scale: impl Fn(usize) -> f64) -> bool {
    let reach = if T::SINGLE { 128.0 } else { 1024.0 };
    means.iter().enumerate().all(|(index, mean)| (mean * scale(index)).abs() < reach)
}

fn axes<T: Real>(
    shared: Option<Triangle<T>>,
    form: u8,
    means: &[f64],
    columns: usize,
    scale: impl Fn(usize) -> f64,
) -> Shape<T> {
    let mut axes = vec![Axis::default(); (means.len() / columns).div_ceil(GROUP) * columns];
    for (component, mean) in means.chunks(columns).enumerate() {
        for (column, &mean) in mean.iter().enumerate() {
            let (axis, member) = (&mut axes[component / GROUP * columns + column], component % GROUP);
            let centre = if form == form::SCALE { T::ZERO } else { T::of(mean) };
            let scale = T::of(scale(component * columns + column));
            axis.centre[member] = centre;
            axis.scale[member] = scale;
            axis.shift[member] = T::of((centre.wide() - mean) * scale.wide());
        }
    }
    Shape::Axes { shared, form, axes }
}

/// Whitens each row once, after which the components are unit spheres; unless they lie too far apart for that.
fn tied<T: Real>(means: &[f64], factor: &[f64], columns: usize) -> Shape<T> {
    let origin = &means[..columns];
    let mut whitened = vec![0.0; means.len()];
    for (out, mean) in whitened.chunks_mut(columns).zip(means.chunks(columns)) {
        whiten(|column| mean[column] - origin[column], factor, out);
    }
    if is_near::<T>(&whitened, |_| 1.0) {
        axes(Some(Triangle::new(origin, factor)), form::CENTRE, &whitened, columns, |_| 1.0)
    } else {
        Shape::Triangles(means.chunks(columns).map(|mean| Triangle::new(mean, factor)).collect())
    }
}

/// out += x W.
fn whiten(x: impl Fn(usize) -> f64, factor: &[f64], out: &mut [f64]) {
    for (row, entries) in factor.chunks(out.len()).enumerate() {
        let x = x(row);
        out[row..].iter_mut().zip(&entries[row..]).for_each(|(out, entry)| *out += x * entry);
    }
}

impl<T: Real> Triangle<T> {
    fn new(mean: &[f64], factor: &[f64]) -> Self {
        let columns = mean.len();
        let centre: Vec<T> = mean.iter().map(|&mean| T::of(mean)).collect();
        let mut shift = vec![0.0; columns];
        whiten(|column| centre[column].wide() - mean[column], factor, &mut shift);
        let panel = |row: &[f64], first: usize| std::array::from_fn(|at| T::of(*row.get(first + at).unwrap_or(&0.0)));
        let firsts = (0..columns).step_by(PANEL);
        let panels = firsts
            .clone()
            .flat_map(|first| factor.chunks(columns).take(first + PANEL).map(move |row| panel(row, first)));
        Self { centre, shift: firsts.map(|first| panel(&shift, first)).collect(), panels: panels.collect() }
    }
}
