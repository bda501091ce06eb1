//! What alignment keeps of a recording, and recordings grouped by speaker.

use std::sync::Arc;

use emjay_em::gaussian::{Aligner, MixtureStats, Order};
use emjay_em::{Arrays, Error, Real, Result, Rows, Statistics, Stored, require};
use emjay_kernels::dense::convert;

/// The sums of one recording's frames x, weighted by each component's posterior γ.
#[derive(Clone, Debug, PartialEq)]
pub struct Recording<T> {
    /// Components × features: the point about which the sums are taken. Recordings that are used together share it.
    pub centres: Arc<[f64]>,
    /// Σ γ, one a component.
    pub occupancy: Vec<T>,
    /// Σ γ (x − centre), components × features.
    pub first: Vec<T>,
    /// Σ γ (x − centre)². It may be empty: only the likelihood's value and the training of variances need it.
    pub second: Vec<T>,
}

impl<T: Real> Recording<T> {
    /// Aligns frames, which come in blocks, to a diagonal mixture. `centres` are its means.
    pub fn align<X: Real>(
        aligner: &Aligner<T>,
        centres: &Arc<[f64]>,
        blocks: impl IntoIterator<Item = impl AsRef<[X]>>,
        order: Order,
    ) -> Result<Self> {
        let mut sums: Option<MixtureStats> = None;
        for block in blocks {
            let rows = Rows::new(block.as_ref(), aligner.model().columns())?.all();
            rows.check_finite()?;
            let (stats, _) = aligner.gather(rows, order)?;
            match &mut sums {
                Some(sums) => sums.merge(&stats)?,
                None => sums = Some(stats),
            }
        }
        let mut sums = sums.ok_or_else(|| Error::Invalid("a recording needs at least one frame".into()))?;
        require!(centres.len() == sums.centres.len(), "the centres do not fit the background model");
        sums.recentre(centres);
        let [occupancy, first, second] = [&sums.occupancy, &sums.first, &sums.second].map(|sums| convert(sums));
        Ok(Self { centres: centres.clone(), occupancy, first, second })
    }

    /// From sums of the frames themselves: Σ γ, Σ γ x and, unless empty, Σ γ x².
    pub fn from_uncentred<X: Real>(centres: &Arc<[f64]>, occupancy: &[X], first: &[X], second: &[X]) -> Result<Self> {
        let (components, length) = (occupancy.len(), centres.len());
        let fits = length > 0
            && length.is_multiple_of(components)
            && first.len() == length
            && [0, length].contains(&second.len());
        require!(
            fits,
            "the sums need one entry for each of the model's {length} means, and the occupancies one a component"
        );
        let mut recording = Self {
            centres: centres.clone(),
            occupancy: convert(occupancy),
            first: Vec::with_capacity(length),
            second: Vec::new(),
        };
        let features = length / components;
        for (component, n) in occupancy.iter().map(|n| n.wide()).enumerate() {
            let span = component * features..(component + 1) * features;
            let pairs = || first[span.clone()].iter().map(|f| f.wide()).zip(&centres[span.clone()]);
            recording.first.extend(pairs().map(|(f, m)| T::of(f - n * m)));
            let squares = second.get(span.clone()).unwrap_or_default().iter().zip(pairs());
            recording.second.extend(squares.map(|(s, (f, m))| T::of(s.wide() - 2.0 * m * f + n * m * m)));
        }
        recording.check().map(|()| recording)
    }

    /// The number of frames, Σ γ over all components.
    pub fn frames(&self) -> f64 {
        self.occupancy.iter().map(|n| n.wide()).sum()
    }

    /// A copy without the second-order sums.
    #[must_use]
    pub fn without_second(&self) -> Self {
        Self {
            centres: self.centres.clone(),
            occupancy: self.occupancy.clone(),
            first: self.first.clone(),
            second: Vec::new(),
        }
    }

    fn check(&self) -> Result<()> {
        let is_finite = |values: &[T]| values.iter().fold(true, |all, &value| all & (value * T::ZERO == T::ZERO));
        require!(
            [&self.occupancy, &self.first, &self.second].iter().all(|sums| is_finite(sums)),
            "the statistics hold a value that is not finite"
        );
        require!(self.occupancy.iter().all(|&n| n >= T::ZERO), "an occupancy is negative");
        Ok(())
    }
}

/// Recordings in a form that can be stored. Second-order sums are not kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordingList<T>(pub Vec<Recording<T>>);

impl<T: Real> Stored for RecordingList<T> {
    fn to_arrays(&self) -> Arrays {
        let (count, centres) = (self.0.len(), self.0.first().map_or(&[][..], |first| &first.centres));
        let components = self.0.first().map_or(0, |first| first.occupancy.len());
        let stacked = |part: fn(&Recording<T>) -> &[T]| self.0.iter().map(part).collect::<Vec<_>>().concat();
        Arrays::default()
            .with("centres", &[centres.len()], centres)
            .with("occupancy", &[count, components], &stacked(|recording| &recording.occupancy))
            .with("first", &[count, centres.len()], &stacked(|recording| &recording.first))
    }

    fn from_arrays(mut arrays: Arrays) -> Result<Self> {
        let centres: Arc<[f64]> = arrays.take::<f64, 1>("centres")?.1.into();
        let ([count, components], occupancy) = arrays.take::<T, 2>("occupancy")?;
        let first = arrays.take_shaped::<T, 2>("first", [count, centres.len()])?;
        let recording = |(occupancy, first): (&[T], &[T])| {
            let recording = Recording {
                centres: centres.clone(),
                occupancy: occupancy.to_vec(),
                first: first.to_vec(),
                second: Vec::new(),
            };
            recording.check().map(|()| recording)
        };
        occupancy
            .chunks(components.max(1))
            .zip(first.chunks(centres.len().max(1)))
            .map(recording)
            .collect::<Result<_>>()
            .map(Self)
    }
}

/// Recordings, grouped by speaker.
#[derive(Clone, Debug)]
pub struct Speakers<'a, T> {
    groups: Vec<Vec<&'a Recording<T>>>,
}

impl<'a, T: Real> Speakers<'a, T> {
    /// Each group is one speaker's recordings. All must come from one background model.
    pub fn new(groups: Vec<Vec<&'a Recording<T>>>) -> Result<Self> {
        require!(
            !groups.is_empty() && groups.iter().all(|group| !group.is_empty()),
            "every speaker needs a recording, and there must be one speaker"
        );
        let (centres, components) = (&groups[0][0].centres, groups[0][0].occupancy.len());
        for recording in groups.iter().flatten() {
            let is_alike = recording.occupancy.len() == components && recording.first.len() == centres.len();
            let has_centres = Arc::ptr_eq(&recording.centres, centres) || recording.centres == *centres;
            if !(is_alike && has_centres && [0, centres.len()].contains(&recording.second.len())) {
                return Err(Error::DifferentModels);
            }
        }
        Ok(Self { groups })
    }

    /// Makes each recording a speaker of its own.
    pub fn each_alone(recordings: impl IntoIterator<Item = &'a Recording<T>>) -> Result<Self> {
        Self::new(recordings.into_iter().map(|recording| vec![recording]).collect())
    }

    /// Groups recordings by their labels, in the order of the labels.
    pub fn labelled<L: Ord>(recordings: &'a [Recording<T>], labels: &[L]) -> Result<Self> {
        require!(
            recordings.len() == labels.len(),
            "there are {} labels for {} recordings",
            labels.len(),
            recordings.len()
        );
        let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
        labels.iter().zip(recordings).for_each(|(label, recording)| groups.entry(label).or_default().push(recording));
        Self::new(groups.into_values().collect())
    }

    /// Each speaker's recordings.
    pub fn groups(&self) -> &[Vec<&'a Recording<T>>] {
        &self.groups
    }

    /// All the recordings, speaker by speaker.
    pub fn recordings(&self) -> impl Iterator<Item = &'a Recording<T>> {
        self.groups.iter().flatten().copied()
    }

    pub(crate) fn centres(&self) -> &'a [f64] {
        &self.groups[0][0].centres
    }
}
