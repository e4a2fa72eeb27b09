//! Filters, grouped sums, reading once, and a storage that implements only the required methods.

#[cfg(feature = "column")]
#[test]
fn filters_and_groups() -> Result<(), Box<dyn std::error::Error>> {
    use pagesum::column::{Bitmap, Column, Comparison, GroupSums};
    use pagesum::numeric::{Typmod, numeric};

    let money = Typmod::new(15, 2)?;
    let (prices, mut matches) = (Column::new(&[1990_i64, 50, 15000], money)?, [0]);
    assert_eq!(prices.compare(Comparison::Greater, &numeric!(9.995), &mut matches)?, 2);
    let mut sums = GroupSums::new::<i64>(money)?;
    sums.resize(1);
    sums.add(&[0_u32; 3], prices.with_validity(Bitmap::new(&matches, 0))?)?;
    assert_eq!(sums.sum(0), Some(numeric!(169.90)));
    Ok(())
}

#[cfg(all(feature = "cluster", unix))]
#[test]
fn a_storage_that_reads_once() -> Result<(), Box<dyn std::error::Error>> {
    use std::path::Path;
    use std::sync::Arc;
    use std::{fs, io};

    use pagesum::cluster::{self, Content, Entries, FileInfo, LocalStorage, Outcome, Storage};
    use pagesum::stream::ReadOnce;

    struct InOrder(LocalStorage);

    impl Storage for InOrder {
        fn list(&self, directory: &Path) -> io::Result<Entries<'_>> {
            self.0.list(directory)
        }

        fn examine(&self, path: &Path) -> io::Result<FileInfo> {
            self.0.examine(path)
        }

        fn open(&self, path: &Path) -> io::Result<Content> {
            ReadOnce::new(fs::File::open(path)?, 0..u64::MAX).map(Content::sequential)
        }
    }

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("16384");
    fs::write(&path, vec![0; 2 * 8192])?;
    let report =
        cluster::verify_in(Arc::new(InOrder(Default::default())), [path], &Default::default())?;
    assert_eq!((report.outcome(), report.new_pages), (Outcome::Sound, 2));
    Ok(())
}
