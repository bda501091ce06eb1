//! The pages of an Ogg file. Decoders skip a damaged or missing page in silence, so all are checked first.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

use symphonia::core::checksum::Crc32;
use symphonia::core::io::Monitor;

use super::{Fault, Opened, compressed};

pub(super) fn open(mut file: File) -> Opened {
    check_pages(BufReader::with_capacity(1 << 16, &file))?;
    file.rewind()?;
    compressed::open(file)
}

/// Checks that every page is whole and in sequence, and that every stream reaches its last page.
fn check_pages(mut source: impl BufRead) -> Result<(), Fault> {
    const FIRST: u8 = 2;
    const LAST: u8 = 4;
    // The serial number of each unfinished stream, and the number of its next page.
    let mut open_streams: Vec<(u32, u32)> = Vec::new();
    let (mut offset, mut page) = (0, Vec::new());
    while !source.fill_buf()?.is_empty() {
        let damaged = |what: &str| Fault::Damaged(format!("the Ogg page at byte {offset} {what}"));
        page.clear();
        source.by_ref().take(27).read_to_end(&mut page)?;
        // Taggers append ID3 or APE tags to files of any kind.
        if open_streams.is_empty() && (page.starts_with(b"TAG") || page.starts_with(b"APETAGEX")) {
            break;
        }
        if !b"OggS".starts_with(&page[..page.len().min(4)]) {
            return Err(damaged("has no header"));
        }
        let mut extend_to = |page: &mut Vec<u8>, size: usize| {
            let start = page.len();
            page.resize(size, 0);
            source.read_exact(&mut page[start..])
        };
        extend_to(&mut page, 27)?;
        let segments = 27 + usize::from(page[26]);
        extend_to(&mut page, segments)?;
        let size = segments + page[27..].iter().map(|&length| usize::from(length)).sum::<usize>();
        extend_to(&mut page, size)?;

        let [serial, sequence, checksum] = [14, 18, 22].map(|at| u32::from_le_bytes(page[at..].as_chunks().0[0]));
        page[22..26].fill(0);
        let mut crc = Crc32::new(0);
        crc.process_buf_bytes(&page);
        if crc.crc() != checksum {
            return Err(damaged("fails its checksum"));
        }
        let expected = open_streams.iter().position(|&stream| stream == (serial, sequence));
        match expected {
            Some(at) => drop(open_streams.swap_remove(at)),
            None if page[5] & FIRST != 0 && open_streams.len() < 64 => {}
            None => return Err(damaged("follows a missing one")),
        }
        if page[5] & LAST == 0 {
            open_streams.push((serial, sequence.wrapping_add(1)));
        }
        offset += size;
    }
    if open_streams.is_empty() { Ok(()) } else { Err(Fault::CutShort("its last Ogg page is missing".into())) }
}
