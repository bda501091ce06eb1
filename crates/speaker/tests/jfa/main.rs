//! Joint factor analysis against independent answers: the dense joint Gaussian, planted parameters, and published cases.

mod cases;
mod dense;
mod learning;
mod reference;
