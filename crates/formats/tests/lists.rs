//! Trial lists, score files and corpora, as people save them.

use std::fs;
use std::path::Path;

use emjay_formats::corpus::Corpus;
use emjay_formats::trials::Trials;
use emjay_formats::{Lookup, Output, Result, check_output};

fn parse(text: impl AsRef<[u8]>, read: fn(&Path) -> Result<Trials>) -> Result<Trials, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("list"), text).unwrap();
    read(&folder.path().join("list")).map_err(|error| error.to_string())
}

fn rows(trials: &Trials) -> Vec<((&str, &str), Option<bool>)> {
    trials.list.iter().map(|trial| (trials.names(trial), trial.is_target)).collect()
}

#[test]
fn every_layout_of_a_list_gives_the_same_trials() {
    let wide: Vec<u8> =
        "\u{feff}ana\tone\ttarget\r\nbo\ttwo\tnontarget".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        "ana one target\nbo two nontarget\n".as_bytes(),
        "\u{feff}\r\n  ana   one\tTARGET \r\n\r\nbo two NonTarget".as_bytes(),
        b"1 ana one\r0 bo two\r",
        b"Trials of May\n\nLabel;Speaker;Recording;\nyes;ana;one;\n;;;\nno;\"bo\";two;\n",
        b"# a comment\nana, one, 1\nbo, two, 0\n",
        b"modelid\tsegmentid\tside\ttargettype\nana\tone\ta\ttarget\nbo\ttwo\ta\tnontarget\n",
        &wide,
    ] {
        let trials = parse(text, Trials::read_list).unwrap();
        assert_eq!(
            rows(&trials),
            [(("ana", "one"), Some(true)), (("bo", "two"), Some(false))],
            "{}",
            String::from_utf8_lossy(text)
        );
    }
}

#[test]
fn every_layout_of_scores_gives_the_same_numbers() {
    for text in [
        "a x 1.5 target\na y -2 nontarget",
        "a;x;1,5;1\na;y;-2;0",
        "a a x 1.5\na b y -2e0",
        "1.5 target\n-2 nontarget",
        "score,label\n1.5,1\n-2,0",
    ] {
        let labelled = parse(text, Trials::read_scores).unwrap().labelled(None).unwrap();
        assert_eq!((labelled.trials.scores, labelled.is_target), (vec![1.5, -2.0], vec![true, false]), "{text}");
    }
}

#[test]
fn accents_are_the_same_however_they_are_spelt() {
    assert_eq!(parse("Zo\u{eb} x\nZoe\u{308} y", Trials::read_list).unwrap().enrolled, ["Zo\u{eb}"]);
}

#[test]
fn a_bad_line_is_named_and_never_dropped() {
    for (text, message) in [
        ("a x targt\na y target\na z nontarget", "list:1: `targt` is no label"),
        ("a x target\n\r\n\na y\na z nontarget", "list:4: field 3 is missing"),
        ("a x target\na y y target\na z nontarget", "list:2: `target` lies beyond"),
        ("\n\n", "is empty"),
    ] {
        let error = parse(text, Trials::read_list).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    assert!(parse("a x 1\na y nan", Trials::read_scores).unwrap_err().contains("list:2: the score `nan`"));
    assert!(parse(b"a x\n\xe9 y", Trials::read_list).unwrap_err().contains("list:2: this is not UTF-8"));
    let join = |scores, list| parse(scores, Trials::read_scores).unwrap().labelled(parse(list, Trials::read_list).ok());
    assert!(
        join("a x 0.5", "a x target\na y nontarget")
            .unwrap_err()
            .to_string()
            .contains("list:2: `a` against `y` has no score")
    );
    assert!(join("a x 0.5\na x 0.7", "a x target\na y nontarget").unwrap_err().to_string().contains("another score"));
    assert!(join("a x 0.5", "a x nontarget").unwrap_err().to_string().contains("no target trials"));
    let joined = join("a y 0.1\na x 0.5\nb x 9.5", "a day/x.wav target\na y nontarget").unwrap();
    assert_eq!((joined.trials.scores, joined.unused), (vec![0.5, 0.1], 1));
}

#[test]
fn any_name_survives_a_score_file_and_stays_text() {
    let names: Vec<String> =
        ["Ana María", "=1+1", "'=a", "a,b,c;d", "say \"hi\"", "# x", "-5", "@x"].map(String::from).into();
    let (trials, mut text) = (Trials::all_pairs(names.clone(), names), Vec::new());
    trials.write_scores(&[0.25; 64], &mut text).unwrap();
    assert!(
        !text
            .split(|&byte| byte == b'\n' || byte == b' ')
            .any(|field| field.starts_with(b"=") || field.starts_with(b"@"))
    );
    assert_eq!(rows(&parse(text, Trials::read_scores).unwrap()), rows(&trials));
}

fn write_all(root: &Path, files: &[(&str, &str)]) {
    for (name, text) in files {
        Output::prepare(&root.join(name), |out| out.write_all(text.as_bytes())).unwrap().commit().unwrap();
    }
}

fn listing(path: &Path) -> Vec<String> {
    let recordings = Corpus::open(path).unwrap().recordings;
    recordings
        .iter()
        .map(|one| format!("{} {} {}", one.id, one.speaker.as_deref().unwrap_or("-"), one.session))
        .collect()
}

#[test]
fn a_folder_names_speakers_sessions_and_recordings() {
    let root = tempfile::tempdir().unwrap();
    let names =
        ["ana/may/1.WAV", "ana/may/2.flac", "bo/1.wav", "bo/notes.txt", "bo/._1.wav", ".trash/3.wav", "loose.ogg"];
    write_all(root.path(), &names.map(|name| (name, "")));
    assert_eq!(
        listing(root.path()),
        ["ana/may/1 ana ana/may", "2 ana ana/may", "bo/1 bo bo/1.wav", "loose - loose.ogg"]
    );
    let corpus = Corpus::open(root.path()).unwrap();
    let found = ["2", "2.flac", "ana\\may\\2.wav", "./bo/1.wav", "1", "3"].map(|name| corpus.names().find(name));
    assert_eq!(
        found,
        [
            Lookup::Found(1),
            Lookup::Found(1),
            Lookup::Found(1),
            Lookup::Found(2),
            Lookup::Ambiguous(0, 2),
            Lookup::Missing
        ]
    );
    assert!(corpus.speakers().unwrap_err().to_string().contains("loose.ogg: this recording has no speaker"));
}

#[test]
fn manifests_and_kaldi_directories_give_segments() {
    let root = tempfile::tempdir().unwrap();
    let manifest = "My calls\nSpeaker;Path;ID;Start;End;Channel;Session\nana;call.wav;one;0,5;2;B;call\n";
    let kaldi = [("data/wav.scp", "call call.wav"), ("data/segments", "one call 0.5 2"), ("data/utt2spk", "one ana")];
    write_all(
        root.path(),
        &[&kaldi[..], &[("call.wav", ""), ("calls.csv", manifest), ("twice.csv", "path,speaker\na.wav,x\na.wav,y")]]
            .concat(),
    );
    for (name, channel) in [("calls.csv", Some(1)), ("data", None)] {
        assert_eq!(listing(&root.path().join(name)), ["one ana call"]);
        let source = Corpus::open(&root.path().join(name)).unwrap().recordings.remove(0).source;
        assert_eq!(
            (source.path, source.start, source.end, source.channel),
            (root.path().join("call.wav"), 0.5, Some(2.0), channel)
        );
    }
    assert!(
        Corpus::open(&root.path().join("twice.csv"))
            .unwrap_err()
            .to_string()
            .contains("twice.csv:3: `a.wav` is on line 2 too")
    );
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("scores");
    write_all(root.path(), &[("scores", "old")]);
    assert!(
        Output::prepare(&path, |out| out.write_all(&[0; 1 << 20]).and(Err(std::io::ErrorKind::StorageFull.into())))
            .is_err()
    );
    assert_eq!((fs::read_to_string(&path).unwrap().as_str(), fs::read_dir(root.path()).unwrap().count()), ("old", 1));
    assert!(check_output(&path, [root.path().join(".").join("scores").as_path()]).is_err());
}
