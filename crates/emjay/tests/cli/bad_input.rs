//! Bad input gets an error that names it, and nothing is written.

use crate::workspace::{Workspace, demo_file};

const SCORE: &str = "score demo/model.emjay demo/speakers.emjay demo/voices/test -o out --trials trials.txt";

#[test]
fn every_bad_recording_is_named_at_once() {
    let (here, good) = (Workspace::new(), demo_file("voices/test/voice40-1-0.wav"));
    here.write("corpus/ana/good.wav", &good);
    here.write("corpus/ana/empty.wav", "");
    here.write("corpus/ana/half.wav", &good[..good.len() / 2]);
    here.write("corpus/bo/silent.wav", [&good[..44], &vec![0; good.len() - 44]].concat());
    here.write("corpus/bo/text.flac", "not audio at all");
    let phrases = [
        "4 recordings",
        "empty.wav: the file is empty",
        "half.wav: the audio is cut short",
        "silent.wav: the recording is silent",
        "text.flac: this is not audio",
    ];
    for command in [
        "train corpus -o out",
        "enroll demo/model.emjay corpus -o out",
        "score demo/model.emjay demo/speakers.emjay corpus -o out",
    ] {
        here.fail(command, 1, &phrases);
    }
    here.write("list.csv", "path,speaker,start,end\ngone.wav,ana\ncorpus/ana/good.wav,bo,1,9");
    here.fail("train list.csv -o out", 1, &["gone.wav: cannot be read", "good.wav: the audio ends at 3.00 s"]);
    here.fail("run nowhere -o out", 1, &["nowhere"]);
    here.fail("run corpus -o out", 1, &["`train` is missing"]);
}

#[test]
fn no_trial_is_dropped() {
    let here = Workspace::new();
    here.write("trials.txt", "voice40 voice40-1-0\nnobody voice40-1-0\n");
    here.fail(SCORE, 1, &["trials.txt:2: speaker `nobody` is not enrolled"]);
    here.write("trials.txt", "voice40 voice40-1-0\n\nvoice40 gone\n");
    here.fail(SCORE, 1, &["trials.txt:3: recording `gone` is not in"]);
}

#[test]
fn files_that_do_not_belong_together_are_refused() {
    let (here, speakers) = (Workspace::new(), demo_file("speakers.emjay"));
    here.run("adapt demo/model.emjay demo/voices/enroll -o other.emjay");
    here.fail("score other.emjay demo/speakers.emjay demo/voices/test -o out", 1, &["speakers.emjay", "another model"]);
    here.fail("score demo/speakers.emjay demo/model.emjay demo/voices/test -o out", 1, &["is a speakers file"]);
    here.fail("enroll other.emjay demo/voices/enroll -o other.emjay", 1, &["also an input"]);
    for at in (0..1200).step_by(41).chain([speakers.len() - 1]) {
        let mut flipped = speakers.clone();
        flipped[at] ^= 1;
        here.write("flipped.emjay", flipped);
        here.fail("inspect flipped.emjay", 1, &["flipped.emjay", "damaged"]);
    }
    let (mut newer, key) = (speakers.clone(), br#"version\":1"#);
    newer[speakers.windows(key.len()).position(|window| window == key).unwrap() + key.len() - 1] = b'2';
    here.write("newer.emjay", newer);
    here.fail("inspect newer.emjay", 1, &["format version 2", "newer emjay"]);
}

#[test]
fn impossible_settings_are_refused() {
    let here = Workspace::new();
    here.fail("train demo/voices/train -o out --components 0", 2, &["components"]);
    here.fail("train demo/voices/train -o out --channel-rank 99999999999", 2, &["ranks"]);
    here.fail("train demo/voices/train -o out --method isv --speaker-rank 3", 2, &["speaker rank"]);
    here.fail("run demo/voices -o out --adapt-weight nan", 2, &["0 to 1"]);
    here.fail("train demo/voices/enroll -o out --components 4096", 1, &["enroll: 4096 components need"]);
    here.fail("train demo/voices/train/voice00/day0 -o out", 1, &["has no speaker"]);
}
