//! A scratch folder in which to run the program.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;

pub struct Workspace(tempfile::TempDir);

/// The demo's voices and results, made once, and its report.
pub static DEMO: LazyLock<(PathBuf, Value)> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("demo");
    let report = Workspace::new().attempt(["demo", "--json", "-o", folder.to_str().unwrap()]).success();
    (folder, serde_json::from_slice(&report.get_output().stdout).unwrap())
});

impl Workspace {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn attempt(&self, words: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> assert_cmd::assert::Assert {
        assert_cmd::Command::new(env!("CARGO_BIN_EXE_emjay")).current_dir(self.0.path()).args(words).assert()
    }

    /// In a command, `demo/` and `shared/` start paths in those folders.
    fn words(command: &str) -> impl Iterator<Item = PathBuf> {
        command.split(' ').map(|word| match word.split_once('/') {
            Some(("demo", rest)) => DEMO.0.join(rest),
            Some(("shared", _)) => Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..").join(word),
            _ => word.into(),
        })
    }

    /// Runs a command that must succeed, and returns its JSON.
    #[track_caller]
    pub fn run(&self, command: &str) -> Value {
        let done = self.attempt(Self::words(command).chain(["--json".into()])).success();
        serde_json::from_slice(&done.get_output().stdout).unwrap()
    }

    /// Runs a command that must fail with this status and say all of `phrases`, and write nothing to `out`.
    #[track_caller]
    pub fn fail(&self, command: &str, status: i32, phrases: &[&str]) {
        let done = self.attempt(Self::words(command)).code(status).stdout("");
        let message = String::from_utf8_lossy(&done.get_output().stderr).into_owned();
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
        assert!(!self.path("out").exists());
    }
}

pub fn demo_file(name: &str) -> Vec<u8> {
    std::fs::read(DEMO.0.join(name)).unwrap()
}
