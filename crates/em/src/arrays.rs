//! Named arrays: the one form in which models and statistics are stored and sent.

use std::collections::BTreeMap;

use emjay_kernels::dense::convert;

use crate::{Error, Real, Result, require};

/// The numbers of an array, by rows.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// In `f32`.
    Single(Vec<f32>),
    /// In `f64`.
    Double(Vec<f64>),
}

/// Numbers with a shape.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// As many numbers as the product of the lengths.
    pub values: Values,
}

/// Arrays in the order of their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arrays(pub BTreeMap<String, Array>);

/// Converts to and from named arrays without loss.
pub trait Stored: Sized {
    /// Everything that defines this value.
    fn to_arrays(&self) -> Arrays;

    /// The value, checked as its constructor would check it.
    fn from_arrays(arrays: Arrays) -> Result<Self>;
}

impl Arrays {
    /// Adds an array.
    #[must_use]
    pub fn with<T: Real>(mut self, name: &str, shape: &[usize], values: &[T]) -> Self {
        debug_assert_eq!(shape.iter().product::<usize>(), values.len(), "{name}");
        let values = if T::SINGLE { Values::Single(convert(values)) } else { Values::Double(convert(values)) };
        self.0.insert(name.to_owned(), Array { shape: shape.to_vec(), values });
        self
    }

    /// Adds one number.
    #[must_use]
    pub fn with_number(self, name: &str, value: f64) -> Self {
        self.with(name, &[], &[value])
    }

    /// Adds the arrays of a part, as `prefix.name`.
    #[must_use]
    pub fn with_part(mut self, prefix: &str, part: &impl Stored) -> Self {
        self.0.extend(part.to_arrays().0.into_iter().map(|(name, array)| (format!("{prefix}.{name}"), array)));
        self
    }

    /// Whether there is a part with this prefix.
    pub fn has_part(&self, prefix: &str) -> bool {
        self.0.keys().any(|name| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('.')))
    }

    /// Removes an array of `AXES` axes, and returns its shape and numbers.
    pub fn take<T: Real, const AXES: usize>(&mut self, name: &str) -> Result<([usize; AXES], Vec<T>)> {
        let Array { shape, values } =
            self.0.remove(name).ok_or_else(|| Error::Invalid(format!("the array `{name}` is missing")))?;
        let values: Vec<T> = match values {
            Values::Single(values) => convert(&values),
            Values::Double(values) => convert(&values),
        };
        let size = shape.iter().try_fold(1usize, |size, &length| size.checked_mul(length));
        require!(
            shape.len() == AXES && size == Some(values.len()),
            "the array `{name}` has the wrong shape, {shape:?}"
        );
        Ok((std::array::from_fn(|axis| shape[axis]), values))
    }

    /// Removes an array that must have this shape.
    pub fn take_shaped<T: Real, const AXES: usize>(&mut self, name: &str, shape: [usize; AXES]) -> Result<Vec<T>> {
        let (found, values) = self.take::<T, AXES>(name)?;
        require!(found == shape, "the array `{name}` has the shape {found:?}, not {shape:?}");
        Ok(values)
    }

    /// Removes one number.
    pub fn take_number(&mut self, name: &str) -> Result<f64> {
        Ok(self.take_shaped(name, [])?[0])
    }

    /// Removes a number that stands for one of `choices`, by its position.
    pub fn take_choice<C: Copy>(&mut self, name: &str, choices: &[C]) -> Result<C> {
        let code = self.take_number(name)?;
        let choice = (0..choices.len()).find(|&index| index as f64 == code);
        choice.map(|index| choices[index]).ok_or_else(|| Error::Invalid(format!("`{name}` cannot be {code}")))
    }

    /// Removes a part that [`with_part`](Self::with_part) added.
    pub fn take_part<S: Stored>(&mut self, prefix: &str) -> Result<S> {
        let prefix = format!("{prefix}.");
        let part = self.0.extract_if(.., |name, _| name.starts_with(&prefix));
        S::from_arrays(Self(part.map(|(name, array)| (name[prefix.len()..].to_owned(), array)).collect()))
    }
}
