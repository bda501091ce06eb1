//! Joint factor analysis. A frame of recording r of speaker s, aligned to component c, is
//!
//! ```text
//! frame = [m + V y_s + d ⊙ z_s + U x_rs]_c + noise,    noise ~ N(0, Σ_c),    y, z, x ~ N(0, I)
//! ```
//!
//! GMM-UBM (U = V = 0), inter-session variability (V = 0) and i-vectors (U = d = 0) are settings of it.
//!
//! Inside this module, sums are centred on m, and sums and loadings are divided by √Σ. For one speaker,
//! w = (x_1 … x_R, y), n = Σ n_r, f = Σ f_r, l = 1 + n d² and g = d² / l, element by element, and
//!
//! ```text
//! L = an arrow matrix: blocks I + Uᵀ n_r U on the diagonal, Uᵀ n_r V on the border, I + Vᵀ n V in the corner
//! A = [n_1 U, …, n_R U, n V]        P = L − Aᵀ diag(g) A        h = (Uᵀ f_1, …, Uᵀ f_R, Vᵀ f) − Aᵀ (g f)
//! ```
//!
//! P is the precision of w once z is integrated out, and E\[w\] = P⁻¹ h.

mod arrow;
mod batch;
mod e_step;
mod exact;
mod factorised;
mod inference;
mod likelihood_step;
mod m_step;
mod model;
mod packed;
mod posterior;
mod stats;
mod training;
mod whitened;

pub use e_step::JfaPass;
pub use inference::Inference;
pub use m_step::{Criterion, Free, JfaStep};
pub use model::{Jfa, Parameters, Shape};
pub use posterior::Posterior;
pub use stats::JfaStats;
pub use training::Training;
pub use whitened::Whitened;
