//! The sample cluster holds pages as a little-endian server wrote them.

use std::fs;
use std::path::Path;

use pagesum::checksum::{self, Verdict};

#[test]
#[cfg_attr(target_endian = "big", ignore = "the sample is little-endian")]
fn every_kernel_gives_the_checksums_that_a_server_wrote() {
    let database = Path::new(env!("CARGO_MANIFEST_DIR")).join("sample/cluster/base/5");
    let mut written_pages = 0;
    for path in fs::read_dir(database).unwrap().map(|entry| entry.unwrap().path()) {
        if path.ends_with("PG_VERSION") {
            continue;
        }
        let pages = fs::read(&path).unwrap();
        crate::assert_matches_reference(&pages, 8192, 0, &format!("{path:?}"));
        for (page, block) in pages.chunks(8192).zip(0..).filter(|(page, _)| *page != [0; 8192]) {
            written_pages += 1;
            for checksummer in crate::on_every_kernel(8192) {
                assert_eq!(checksummer.compute(page, block), checksum::stored(page), "{path:?}");
                assert_eq!(checksummer.verify(page, block), Ok(Verdict::Valid), "{path:?}");
            }
        }
    }
    assert!(written_pages > 20);
}
