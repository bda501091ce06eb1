//! Text as rows of fields, however it was saved.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, Result};

/// The rows, from the top, that are searched for a header or judged for a layout.
pub(crate) const SAMPLE: usize = 200;
/// The largest text file, in bytes: some hundred million trials.
const LARGEST: u64 = 8 << 30;

/// The text of a file in UTF-8 or, after a byte-order mark, UTF-16.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let file = File::open(path).map_err(Error::reading(path))?;
    let size = file.metadata().map_err(Error::reading(path))?.len();
    if size > LARGEST {
        return Err(Error::file(path, "a text file may have at most 8 GiB; split it"));
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    let mut decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    decoder.read_to_end(&mut bytes).map_err(Error::reading(path))?;
    let not_text = |before: &[u8]| {
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        Error::line(path, line, "this is not UTF-8 text; check that it is the right file, and save it as UTF-8")
    };
    if bytes.contains(&0) {
        return Err(not_text(bytes.split(|&byte| byte == 0).next().unwrap_or_default()));
    }
    let text =
        String::from_utf8(bytes).map_err(|error| not_text(&error.as_bytes()[..error.utf8_error().valid_up_to()]))?;
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

/// A text file and its separator.
pub(crate) struct Records {
    pub(crate) path: PathBuf,
    text: String,
    /// A space stands for any run of blanks.
    separator: u8,
}

/// One row that is not blank.
pub(crate) struct Record<'a> {
    pub(crate) line: usize,
    fields: &'a csv::StringRecord,
    separator: u8,
}

impl<'a> Record<'a> {
    /// The fields, without the blanks around them.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let keep_empty = self.separator != b' ';
        self.fields.iter().map(str::trim).filter(move |field| keep_empty || !field.is_empty()).map(unguard)
    }

    /// The fields up to the last that is not empty.
    pub(crate) fn to_vec(&self) -> Vec<String> {
        let mut fields: Vec<String> = self.fields().map(str::to_owned).collect();
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        fields
    }
}

impl Records {
    /// Reads a file. Its separator is the first of tab, semicolon, bar, comma and blanks that splits most rows into
    /// `usual` fields or more; or, failing that, into two or more.
    pub(crate) fn open(path: &Path, usual: usize) -> Result<Self> {
        let mut text = read_text(path)?;
        let sample: String = text.split_inclusive('\n').filter(|line| !line.trim().is_empty()).take(SAMPLE).collect();
        let splits = |separator: u8, fields: usize| {
            let text = if separator == b' ' { sample.replace('\t', " ") } else { sample.clone() };
            let rows = Self { path: path.to_owned(), text, separator }.head().unwrap_or_default();
            let is_split = |(_, row): &&(usize, Vec<String>)| row.len() >= fields;
            2 * rows.iter().filter(is_split).count() >= rows.len()
        };
        let first_with = |fields: usize| b"\t;|, ".iter().copied().find(|&separator| splits(separator, fields));
        let separator = first_with(usual).or_else(|| first_with(2)).unwrap_or(b';');
        if separator == b' ' && text.contains('\t') {
            text = text.replace('\t', " ");
        }
        Ok(Self { path: path.to_owned(), text, separator })
    }

    /// Visits the rows until `visit` returns false. Blank rows, and comments that start with `# `, are passed over.
    pub(crate) fn each(&self, mut visit: impl FnMut(Record) -> Result<bool>) -> Result<()> {
        let mut builder = csv::ReaderBuilder::new();
        let mut reader =
            builder.has_headers(false).flexible(true).delimiter(self.separator).from_reader(self.text.as_bytes());
        let mut fields = csv::StringRecord::new();
        while reader.read_record(&mut fields).map_err(|error| Error::file(&self.path, error))? {
            // The reader's position is that before any empty lines.
            let (byte, line) = fields.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
            let rest = self.text[byte..].trim_start_matches(['\r', '\n']);
            let line = line + self.text[byte..self.text.len() - rest.len()].matches('\n').count();
            let record = Record { line, fields: &fields, separator: self.separator };
            let is_comment = rest.strip_prefix('#').is_some_and(|rest| rest.starts_with([' ', '#', '\r', '\n']));
            if !is_comment && record.fields().any(|field| !field.is_empty()) && !visit(record)? {
                break;
            }
        }
        Ok(())
    }

    /// The first rows, with their line numbers.
    pub(crate) fn head(&self) -> Result<Vec<(usize, Vec<String>)>> {
        let mut rows = Vec::new();
        self.each(|record| {
            rows.push((record.line, record.to_vec()));
            Ok(rows.len() < SAMPLE)
        })?;
        Ok(rows)
    }

    pub(crate) fn error(&self, line: usize, problem: impl ToString) -> Error {
        Error::line(&self.path, line, problem)
    }
}

/// A column's name in lower case, without blanks or punctuation.
pub(crate) fn plain_name(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A number with a decimal point or a decimal comma.
pub(crate) fn parse_number(field: &str) -> Option<f64> {
    field.parse().ok().or_else(|| field.replacen(',', ".", 1).replacen('\u{2212}', "-", 1).parse().ok())
}

/// Whether a spreadsheet would run this as a formula, or it could be taken for a guarded one.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_./".contains(letter);
    text.starts_with(['=', '+', '@']) || (text.starts_with('-') && !text.chars().all(is_plain))
}

/// Undoes the guard of [`quote`].
fn unguard(field: &str) -> &str {
    field.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(field)
}

/// A user's text as one field that stays text: after an apostrophe if it looks like a formula, and in quotes if it
/// holds a separator.
pub(crate) fn quote(text: &str) -> Cow<'_, str> {
    let text: Cow<str> = if is_formula(text) { format!("'{text}").into() } else { text.into() };
    if text.contains(|letter: char| letter.is_whitespace() || "\",;|#".contains(letter)) {
        return format!("\"{}\"", text.replace('"', "\"\"")).into();
    }
    text
}
