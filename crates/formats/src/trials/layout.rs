//! Which column of a trial list or score file holds what.

use std::borrow::Cow;

use crate::names::composed;
use crate::records::{Records, parse_number, plain_name};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Column {
    Enrolled,
    Test,
    /// NIST's channel of the test recording.
    Side,
    Label,
    Score,
    /// Who really speaks in the test recording, as bob writes it.
    Truth,
    Other,
}
use Column::{Enrolled, Label, Other, Score, Side, Test, Truth};

impl Column {
    fn from_header(name: &str) -> Self {
        match plain_name(name).as_str() {
            "speaker" | "speakerid" | "voice" | "model" | "modelid" | "enroll" | "enrol" | "enrolled"
            | "enrollment" | "enrolment" | "enrollid" | "biorefsubjectid" => Enrolled,
            "recording" | "recordingid" | "test" | "testid" | "testfile" | "segment" | "segmentid" | "utterance"
            | "file" | "probe" | "probekey" => Test,
            "side" => Side,
            "label" | "key" | "targettype" | "istarget" | "target" => Label,
            "score" | "scores" | "llr" => Score,
            "probesubjectid" => Truth,
            _ => Other,
        }
    }

    /// Whether a field looks like one of this column.
    fn fits(self, field: &str) -> bool {
        match self {
            Label => parse_label(field).is_some(),
            Score => parse_number(field).is_some(),
            Side => field.eq_ignore_ascii_case("a") || field.eq_ignore_ascii_case("b"),
            // A label in words is no name, though `1` may be.
            Enrolled | Test | Truth => field.len() == 1 || parse_label(field).is_none(),
            Other => true,
        }
    }
}

fn parse_label(field: &str) -> Option<bool> {
    let is = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(field));
    let target = is(&["target", "1", "tgt", "true", "yes", "genuine"]);
    (target || is(&["nontarget", "0", "imp", "false", "no", "impostor", "non-target", "non_target"])).then_some(target)
}

/// The layouts without a header, in order of preference: Kaldi's, VoxCeleb's and NIST's.
const LISTS: [&[Column]; 4] =
    [&[Enrolled, Test], &[Enrolled, Test, Label], &[Label, Enrolled, Test], &[Enrolled, Test, Side, Label]];
/// Likewise for scores, with bob's of four and five columns.
const SCORES: [&[Column]; 9] = [
    &[Score, Label],
    &[Label, Score],
    &[Enrolled, Test, Score],
    &[Score, Enrolled, Test],
    &[Enrolled, Test, Score, Label],
    &[Enrolled, Test, Label, Score],
    &[Enrolled, Test, Side, Score],
    &[Enrolled, Truth, Test, Score],
    &[Enrolled, Other, Truth, Test, Score],
];

pub(super) struct Layout {
    columns: Vec<Column>,
    /// The line after the header and any title above it.
    pub(super) first_line: usize,
}

/// The fields of one trial.
#[derive(Default)]
pub(super) struct Row<'a> {
    pub(super) enrolled: &'a str,
    pub(super) score: Option<&'a str>,
    test: &'a str,
    side: &'a str,
    label: Option<&'a str>,
    truth: Option<&'a str>,
}

impl Layout {
    pub(super) fn detect(records: &Records, has_scores: bool) -> Result<Self> {
        let rows = records.head()?;
        let example = if has_scores { "SPEAKER RECORDING SCORE" } else { "SPEAKER RECORDING [target|nontarget]" };
        let Some(&(first_line, _)) = rows.first() else {
            return Err(Error::file(&records.path, format!("the file is empty; it needs lines of `{example}`")));
        };
        for (line, row) in rows.iter().take(20) {
            let mut columns: Vec<Column> = row.iter().map(|name| Column::from_header(name)).collect();
            let has = |column| columns.contains(&column);
            if if has_scores { has(Score) && (has(Enrolled) || has(Label)) } else { has(Enrolled) && has(Test) } {
                if let Some(twice) =
                    (0..columns.len()).find(|&at| columns[at] != Other && columns[..at].contains(&columns[at]))
                {
                    return Err(
                        records.error(*line, format!("the column `{}` repeats an earlier one; remove one", row[twice]))
                    );
                }
                columns.iter_mut().filter(|column| **column == Score && !has_scores).for_each(|column| *column = Other);
                return Ok(Self { columns, first_line: line + 1 });
            }
        }
        // The layout that fits the most rows: a stray row then gets an error of its own.
        let fits = |columns: &[Column], row: &[String]| {
            columns.len() == row.len() && columns.iter().zip(row).all(|(column, field)| column.fits(field))
        };
        let fitted = |columns: &&[Column]| rows.iter().filter(|(_, row)| fits(columns, row)).count();
        let layouts: &[&[Column]] = if has_scores { &SCORES } else { &LISTS };
        match layouts.iter().copied().rev().max_by_key(fitted).filter(|columns| fitted(columns) > 0) {
            Some(columns) => Ok(Self { columns: columns.to_vec(), first_line }),
            None => Err(records
                .error(first_line, format!("`{}` is not a line of `{example}`; correct it", rows[0].1.join(" ")))),
        }
    }

    /// Labels of 0 and 1 would pass for scores too.
    pub(super) fn is_labelled_without_header(&self) -> bool {
        self.columns.contains(&Label) && LISTS.contains(&self.columns.as_slice())
    }

    pub(super) fn pick<'a>(&self, mut fields: impl Iterator<Item = &'a str>) -> Result<Row<'a>, String> {
        let mut row = Row::default();
        for (at, &column) in self.columns.iter().enumerate() {
            let field = fields.next().unwrap_or_default();
            match column {
                Other => {}
                _ if field.is_empty() => {
                    return Err(format!("field {} is missing; complete or remove this line", at + 1));
                }
                Enrolled => row.enrolled = field,
                Test => row.test = field,
                Side => row.side = field,
                Label => row.label = Some(field),
                Score => row.score = Some(field),
                Truth => row.truth = Some(field),
            }
        }
        match fields.find(|field| !field.is_empty()) {
            Some(extra) => Err(format!(
                "`{extra}` lies beyond the {} fields of the other lines; remove it, or put names with blanks in quotes",
                self.columns.len()
            )),
            None => Ok(row),
        }
    }
}

impl<'a> Row<'a> {
    /// The test recording; its second channel is `NAME-B`.
    pub(super) fn test(&self) -> Cow<'a, str> {
        if self.side.eq_ignore_ascii_case("b") { format!("{}-B", self.test).into() } else { self.test.into() }
    }

    pub(super) fn is_target(&self) -> Result<Option<bool>, String> {
        let Some(label) = self.label else {
            return Ok(self.truth.map(|truth| composed(truth) == composed(self.enrolled)));
        };
        parse_label(label).map(Some).ok_or_else(|| format!("`{label}` is no label; write `target` or `nontarget`"))
    }
}
