//! The one way to pass over data.

use std::ops::Range;

use crate::{Result, Statistics, require};

/// Data in numbered blocks, wherever it is kept.
///
/// The bounds of the blocks must depend on the data alone. The order of merging is fixed too, so that neither threads
/// nor memory can change a bit of a result.
pub trait Blocks: Sync {
    /// A view of one block.
    type Block<'a>;

    /// The number of blocks.
    fn count(&self) -> usize;

    /// Lends block `index` to `work`.
    fn visit<R>(&self, index: usize, work: impl FnOnce(Self::Block<'_>) -> Result<R>) -> Result<R>;

    /// Maps the blocks to statistics in parallel, and merges those along a balanced tree. It holds a few statistics
    /// for each thread.
    fn map_merge<S: Statistics>(&self, map: impl Fn(Self::Block<'_>) -> Result<S> + Sync) -> Result<S> {
        require!(self.count() > 0, "there is no data to pass over");
        merge_tree(0..self.count(), &|index| self.visit(index, &map))
    }

    /// Adds the blocks, in order, to statistics that are too large to have twice. `add` brings its own parallelism.
    fn fold<S>(&self, mut sums: S, mut add: impl FnMut(&mut S, Self::Block<'_>) -> Result<()>) -> Result<S> {
        (0..self.count()).try_for_each(|index| self.visit(index, |block| add(&mut sums, block)))?;
        Ok(sums)
    }
}

fn merge_tree<S: Statistics>(range: Range<usize>, map: &(dyn Fn(usize) -> Result<S> + Sync)) -> Result<S> {
    if range.len() == 1 {
        return map(range.start);
    }
    let middle = range.start + range.len() / 2;
    let (left, right) = rayon::join(|| merge_tree(range.start..middle, map), || merge_tree(middle..range.end, map));
    let mut left = left?;
    left.merge(&right?)?;
    Ok(left)
}
