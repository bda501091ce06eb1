//! The commands on good input.

use crate::workspace::{DEMO, Workspace, demo_file};

const FILES: [&str; 3] = ["model.emjay", "speakers.emjay", "scores.txt"];

#[test]
fn the_demo_tells_voices_apart_and_its_objectives_rise() {
    let report = &DEMO.1;
    assert_eq!(
        (&report["synthetic"], &report["targets"], &report["nontargets"]),
        (&true.into(), &96.into(), &1440.into())
    );
    assert!(report["eer"].as_f64().unwrap() < 0.1 && report["seconds"]["factors"].is_f64());
    for stage in ["ubm", "factors"] {
        let objective: Vec<f64> = serde_json::from_value(report["objective"][stage].clone()).unwrap();
        assert!(objective.len() >= 5 && objective.is_sorted(), "{objective:?}");
    }
}

#[test]
fn threads_change_no_byte() {
    let here = Workspace::new();
    for threads in [1, 2, 5] {
        here.run(&format!("run demo/voices -o . --threads {threads}"));
        assert!(FILES.iter().all(|name| here.read(name) == demo_file(name)), "{threads} threads");
    }
}

#[test]
fn the_steps_one_by_one_equal_run() {
    let here = Workspace::new();
    here.run("train demo/voices/train -o world.emjay");
    here.run("adapt world.emjay demo/voices/enroll -o model.emjay");
    here.run("enroll model.emjay demo/voices/enroll -o speakers.emjay");
    here.run("score model.emjay speakers.emjay demo/voices/test --trials demo/voices/trials.txt -o scores.txt");
    assert!(FILES.iter().all(|name| here.read(name) == demo_file(name)));
    let evaluated = here.run("eval scores.txt --trials demo/voices/trials.txt --p-target 0.01");
    assert!(["eer", "min_dcf", "cllr", "min_cllr"].iter().all(|key| evaluated[key] == DEMO.1[key]));
    assert_eq!(evaluated["costs"][1]["p_target"], 0.01);

    // Without a list, every speaker meets every recording; the demo's list is just that.
    here.run("score model.emjay speakers.emjay demo/voices/test -o all.txt");
    assert!(here.read("all.txt") == demo_file("scores.txt"));
    for (file, kind) in [
        ("model.emjay", "model"),
        ("speakers.emjay", "speakers"),
        ("all.txt", "scores"),
        ("demo/voices/trials.txt", "trials"),
        ("demo/voices/train", "corpus"),
    ] {
        assert_eq!(here.run(&format!("inspect {file}"))["kind"], kind);
    }
}

#[test]
fn every_method_and_option_tells_voices_apart() {
    let (here, mut seen) = (Workspace::new(), vec![demo_file("scores.txt")]);
    for options in [
        "--method isv",
        "--method gmm",
        "--hard-alignment",
        "--seed 1",
        "--adapt-weight 0",
        "--scoring linear",
        "--components 8 --scoring ratio --exact-posterior --update mean,variance,residual",
    ] {
        let report = here.run(&format!("run demo/voices -o . {options}"));
        assert!(report["eer"].as_f64().unwrap() < 0.25, "{options}: {report}");
        assert!(!seen.contains(&here.read("scores.txt")), "{options} changed nothing");
        seen.push(here.read("scores.txt"));
    }
}

#[test]
fn speakers_can_be_added_and_recordings_compared_in_pairs() {
    let here = Workspace::new();
    for (folder, name) in [
        ("first", "voice40-0-0.wav"),
        ("second", "voice40-0-1.wav"),
        ("both", "voice40-0-0.wav"),
        ("both", "voice40-0-1.wav"),
    ] {
        here.write(&format!("{folder}/Ana María/{name}"), demo_file(&format!("voices/enroll/voice40/{name}")));
    }
    ["first", "second", "second"]
        .iter()
        .for_each(|folder| drop(here.run(&format!("enroll demo/model.emjay {folder} -o added --add"))));
    here.run("enroll demo/model.emjay both -o together");
    assert!(here.read("added") == here.read("together"));

    // The first recording of a pair is a speaker enrolled from it alone.
    here.write("pairs.txt", "1 voice40-0-0.wav voice40-0-1.wav");
    here.run("score demo/model.emjay both --trials pairs.txt -o pair.txt");
    here.run("enroll demo/model.emjay first -o alone");
    here.run("score demo/model.emjay alone second -o alone.txt");
    let [pair, alone] = ["pair.txt", "alone.txt"].map(|name| String::from_utf8(here.read(name)).unwrap());
    assert_eq!(
        pair.strip_prefix("voice40-0-0.wav voice40-0-1.wav ").unwrap(),
        alone.strip_prefix("\"Ana María\" voice40-0-1 ").unwrap()
    );
}

#[test]
fn segments_of_one_file_equal_the_files_that_it_was_joined_from() {
    let here = Workspace::new();
    let [first, second] = ["0", "1"].map(|take| demo_file(&format!("voices/enroll/voice40/voice40-0-{take}.wav")));
    here.write("joined.wav", [&first[..40], &[0xff; 4], &first[44..], &second[44..]].concat());
    here.write("first.wav", first);
    here.write("second.wav", second);
    here.write(
        "cut.csv",
        "path,speaker,id,start,end\njoined.wav,bo,late,3\njoined.wav,ana,early,0,3\njoined.wav,cy,again,3,6.1",
    );
    here.write("whole.csv", "path,speaker,id\nsecond.wav,bo\nfirst.wav,ana\nsecond.wav,cy,again");
    here.run("enroll demo/model.emjay cut.csv -o cut");
    here.run("enroll demo/model.emjay whole.csv -o whole");
    assert!(here.read("cut") == here.read("whole"));
}
