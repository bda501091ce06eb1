//! Finding a recording by any of the names that a list may give it.

use std::borrow::Cow;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// The endings of audio files, in lower case.
const AUDIO_EXTENSIONS: [&str; 17] = [
    "wav", "wave", "flac", "ogg", "oga", "opus", "mp3", "m4a", "mp4", "aac", "aif", "aiff", "aifc", "sph", "wv1",
    "wv2", "rf64",
];

/// `name` without its ending, if that is an audio file's.
pub(crate) fn strip_audio_extension(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    AUDIO_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension)).then_some(stem)
}

/// A name with its accents composed, so that it is the same however the system that wrote it spells them.
pub(crate) fn composed(name: &str) -> Cow<'_, str> {
    if name.is_ascii() { name.into() } else { name.nfc().collect::<String>().into() }
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// The item with this number.
    Found(usize),
    /// Two items, or more.
    Ambiguous(usize, usize),
    /// Nothing.
    Missing,
}

/// An index of items by id or by path, with or without the folders and the extension.
#[derive(Default)]
pub struct Names {
    /// The names as given, and then their shorter forms, which never hide one of those.
    exact: HashMap<String, Lookup>,
    short: HashMap<String, Lookup>,
}

/// A path without its extension, its file's name, and that file's stem.
fn shorter_forms(name: &str) -> [&str; 3] {
    let file = name.rsplit('/').next().unwrap_or(name);
    [strip_audio_extension(name).unwrap_or(name), file, strip_audio_extension(file).unwrap_or(file)]
}

impl Names {
    /// Makes `name` and its shorter forms stand for `item`.
    pub fn insert(&mut self, name: &str, item: usize) {
        let add = |map: &mut HashMap<String, Lookup>, name: &str| {
            let entry = map.entry(name.to_owned()).or_insert(Lookup::Found(item));
            if let Lookup::Found(other) = *entry
                && other != item
            {
                *entry = Lookup::Ambiguous(other, item);
            }
        };
        add(&mut self.exact, name);
        shorter_forms(name).into_iter().for_each(|name| add(&mut self.short, name));
    }

    /// The item that `name` stands for. Its extension may differ, and its folders may be written with backslashes.
    pub fn find(&self, name: &str) -> Lookup {
        let get = |name: &str| self.exact.get(name).or_else(|| self.short.get(name)).copied();
        let path = name.replace('\\', "/");
        let path = path.trim_start_matches("./");
        get(name).or_else(|| get(path)).or_else(|| get(shorter_forms(path)[0])).unwrap_or(Lookup::Missing)
    }

    /// As [`find`](Self::find), but a path also finds an item that is known by its file's stem alone.
    pub fn find_loosely(&self, name: &str) -> Lookup {
        match self.find(name) {
            Lookup::Missing => self.exact.get(shorter_forms(name)[2]).copied().unwrap_or(Lookup::Missing),
            found => found,
        }
    }
}
