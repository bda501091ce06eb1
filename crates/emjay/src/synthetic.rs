//! Synthetic voices, for trying emjay without data. They are buzzes through resonators, not speech: error rates on them
//! say nothing of those on people.

use std::f32::consts::{PI, TAU};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The sample rate of every voice, in Hz.
pub const RATE: u32 = 16_000;

/// The first four resonances of some vowels, in Hz.
const VOWELS: [[f32; 4]; 6] = [
    [290.0, 2250.0, 2950.0, 3700.0],
    [520.0, 1850.0, 2500.0, 3600.0],
    [720.0, 1150.0, 2450.0, 3500.0],
    [560.0, 850.0, 2400.0, 3400.0],
    [320.0, 900.0, 2250.0, 3300.0],
    [500.0, 1450.0, 2400.0, 3500.0],
];

/// A pitch, and a way of saying each vowel.
#[derive(Clone, Debug)]
pub struct Voice {
    seed: u64,
    pitch: f32,
    softness: f32,
    vowels: [[f32; 4]; 6],
}

fn generator(keys: [u64; 4]) -> ChaCha8Rng {
    ChaCha8Rng::from_seed(bytemuck::cast(keys.map(u64::to_le_bytes)))
}

impl Voice {
    /// Each seed gives another voice.
    pub fn new(seed: u64) -> Self {
        let mut rng = generator([seed, 0, 0, 0]);
        let (pitch, softness, size) =
            (rng.random_range(95.0..190.0), rng.random_range(0.8..0.93), rng.random_range(0.96..1.08f32));
        let vowels = VOWELS.map(|vowel| vowel.map(|hertz| hertz * size * rng.random_range(0.96..1.04f32)));
        Self { seed, pitch, softness, vowels }
    }

    /// Random syllables. Takes of one session share a microphone, a level of noise and a mood.
    pub fn say(&self, session: u64, take: u64, seconds: f32) -> Vec<f32> {
        let (mut room, mut rng) = (generator([self.seed, 1, session, 0]), generator([self.seed, 2, session, take]));
        let (colour, hiss, level) =
            (room.random_range(-0.6..0.6f32), room.random_range(0.002..0.01f32), room.random_range(0.2..0.7f32));
        let mood = room.random_range(0.9..1.1f32);
        let (length, rate) = ((seconds * RATE as f32) as usize, RATE as f32);
        let (mut samples, mut phase, mut flow, mut history) = (Vec::with_capacity(length), 0.0, 0.0, [[0.0f32; 2]; 4]);
        while samples.len() < length {
            let (duration, pitch) =
                (rng.random_range(1600..3600usize), self.pitch * mood * rng.random_range(0.85..1.15f32));
            let radius = (-PI * 90.0 / rate).exp();
            let feedback = self.vowels[rng.random_range(0..VOWELS.len())]
                .map(|hertz| 2.0 * radius * (TAU * hertz * rng.random_range(0.94..1.06f32) / rate).cos());
            for at in 0..duration {
                let progress = at as f32 / duration as f32;
                phase += pitch * (1.05 - 0.1 * progress) / rate;
                let pulse = f32::from(phase >= 1.0);
                phase -= pulse;
                flow = self.softness * flow + pulse - pitch / rate + rng.random_range(-0.02..0.02f32);
                let mut value = flow * 4.0 * progress * (1.0 - progress);
                for (history, feedback) in history.iter_mut().zip(feedback) {
                    value = (1.0 - feedback + radius * radius) * value + feedback * history[0]
                        - radius * radius * history[1];
                    *history = [value, history[0]];
                }
                samples.push(value);
            }
            samples.resize(samples.len() + rng.random_range(0..800usize), 0.0);
        }
        samples.truncate(length);
        (1..length).rev().for_each(|at| samples[at] += colour * samples[at - 1]);
        let peak = samples.iter().fold(f32::MIN_POSITIVE, |peak, sample| peak.max(sample.abs()));
        samples.iter().map(|sample| level * (sample / peak + hiss * rng.random_range(-1.0..1.0f32))).collect()
    }
}
