//! The one kind of file that emjay stores: safetensors, with a version, a checksum and the settings in its metadata.

use std::collections::HashMap;
use std::path::Path;

use emjay_em::{Array, Arrays, Values, require};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use crate::{Error, Result};

/// The version of the files that this release writes. It reads this one and all before.
pub const FORMAT_VERSION: u32 = 1;

/// The one key of the metadata. Several would be written in a random order.
const KEY: &str = "emjay";

#[derive(Serialize, Deserialize)]
struct Metadata {
    checksum: String,
    kind: String,
    settings: Value,
    version: u32,
}

/// The contents of a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    /// What it holds: `model`, `speakers`, or `verifier`, which is both.
    pub kind: String,
    /// Everything that is not an array.
    pub settings: Value,
    /// The arrays.
    pub arrays: Arrays,
}

fn bytes_of(array: &Array) -> (Dtype, &[u8]) {
    match &array.values {
        Values::Single(values) => (Dtype::F32, bytemuck::cast_slice(values)),
        Values::Double(values) => (Dtype::F64, bytemuck::cast_slice(values)),
    }
}

pub(crate) fn damaged(how: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the file is damaged ({how}); restore it from a copy, or make it again"))
}

impl Container {
    /// A hash of the contents. It is the file's checksum, and a model's fingerprint.
    pub fn checksum(&self) -> String {
        let mut hash = Xxh3::new();
        hash.update(serde_json::json!([self.kind, self.settings]).to_string().as_bytes());
        for (name, array) in &self.arrays.0 {
            hash.update(serde_json::json!([name, array.shape]).to_string().as_bytes());
            hash.update(bytes_of(array).1);
        }
        format!("{:032x}", hash.digest128())
    }

    /// The bytes of the file. Equal contents give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let metadata = Metadata {
            checksum: self.checksum(),
            kind: self.kind.clone(),
            settings: self.settings.clone(),
            version: FORMAT_VERSION,
        };
        let metadata = HashMap::from([(KEY.to_owned(), serde_json::json!(metadata).to_string())]);
        let views = self.arrays.0.iter().map(|(name, array)| {
            let (dtype, bytes) = bytes_of(array);
            TensorView::new(dtype, array.shape.clone(), bytes).map(|view| (name, view))
        });
        views
            .collect::<Result<Vec<_>, _>>()
            .and_then(|views| safetensors::serialize(views, Some(metadata)))
            .map_err(Error::invalid)
    }

    /// Whether a file that starts with these bytes could be one of these.
    pub fn starts(bytes: &[u8]) -> bool {
        bytes.get(5..10) == Some(b"\0\0\0{\"")
    }

    /// Reads and checks the bytes of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let foreign = "this is not a file that emjay wrote, or its start is damaged; check the path and the order of the arguments";
        require!(Self::starts(bytes), "{foreign}");
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let text = header.metadata().as_ref().and_then(|all| all.get(KEY)).ok_or_else(|| Error::invalid(foreign))?;
        let metadata: Value = serde_json::from_str(text).map_err(damaged)?;
        if let Some(version) = metadata["version"].as_u64().filter(|&version| version > FORMAT_VERSION.into()) {
            require!(
                false,
                "the file has format version {version}, and this emjay reads up to {FORMAT_VERSION}; install a newer emjay"
            );
        }
        let Metadata { checksum, kind, settings, version } = serde_json::from_value(metadata).map_err(damaged)?;
        let mut container = Self { kind, settings, arrays: Arrays::default() };
        for (name, view) in SafeTensors::deserialize(bytes).map_err(damaged)?.iter() {
            let values = match view.dtype() {
                Dtype::F32 => Values::Single(bytemuck::pod_collect_to_vec(view.data())),
                Dtype::F64 => Values::Double(bytemuck::pod_collect_to_vec(view.data())),
                other => return Err(damaged(format!("`{name}` has the type {other}"))),
            };
            container.arrays.0.insert(name.to_owned(), Array { shape: view.shape().to_vec(), values });
        }
        if version == 0 || container.checksum() != checksum {
            return Err(damaged("its checksum does not match"));
        }
        Ok(container)
    }

    /// Reads a file, and makes something of it. Any error names the file.
    pub fn load<T>(path: &Path, make: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        let bytes = std::fs::read(path).map_err(emjay_formats::Error::reading(path))?;
        Self::from_bytes(&bytes).and_then(make).map_err(|error| error.in_file(path))
    }

    /// Writes the file beside its place; committing puts it there.
    pub fn prepare(&self, path: &Path) -> Result<emjay_formats::Output> {
        let bytes = self.to_bytes()?;
        Ok(emjay_formats::Output::prepare(path, |out| out.write_all(&bytes))?)
    }

    /// Writes the file, wholly or not at all.
    pub fn save(&self, path: &Path) -> Result<()> {
        Ok(self.prepare(path)?.commit()?)
    }

    /// A model and its speakers, in one file.
    pub fn bundle(model: Self, speakers: Self) -> Self {
        let settings = serde_json::json!({"model": model.settings, "speakers": speakers.settings});
        let named =
            |part: Self| part.arrays.0.into_iter().map(move |(name, array)| (format!("{}.{name}", part.kind), array));
        Self { kind: "verifier".into(), settings, arrays: Arrays(named(model).chain(named(speakers)).collect()) }
    }

    /// The part of this kind, if this is a [`bundle`](Self::bundle); otherwise the whole.
    pub(crate) fn part(mut self, kind: &str) -> Self {
        if self.kind != "verifier" {
            return self;
        }
        let (prefix, settings) = (format!("{kind}."), self.settings.get_mut(kind).map(Value::take).unwrap_or_default());
        let arrays =
            self.arrays.0.into_iter().filter_map(|(name, array)| Some((name.strip_prefix(&prefix)?.to_owned(), array)));
        Self { kind: kind.into(), settings, arrays: Arrays(arrays.collect()) }
    }

    /// The settings, which must be those of a file of this kind.
    pub(crate) fn settings_of<S: serde::de::DeserializeOwned>(&self, kind: &str) -> Result<S> {
        require!(
            self.kind == kind,
            "this is a {} file, and a {kind} file is needed here; check the order of the arguments",
            self.kind
        );
        S::deserialize(&self.settings).map_err(damaged)
    }
}
