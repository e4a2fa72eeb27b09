//! What a machine of the other byte order wrote cannot be checked here, and is not damaged.

use std::fs;

use crate::fixture::Fixture;
use crate::program::{run, run_on_stdin};

/// Nothing of the made-up cluster is left but its place.
fn foreign() -> Fixture {
    let fixture = Fixture::new();
    fs::remove_dir_all(fixture.dir()).unwrap();
    pagesum_testkit::copy_foreign_sample(&fixture.dir());
    fixture
}

#[track_caller]
fn assert_not_judged(arguments: &str, path: &std::path::Path) {
    let report = run(&format!("verify --pages-only --json {arguments}"), path)
        .exits(2)
        .says("byte order")
        .json();
    assert_eq!(report["damaged"].as_array().unwrap().len(), 0, "{report}");
}

#[test]
fn files_directories_and_archives_name_the_byte_order() {
    let cluster = foreign();
    let table = fs::read(cluster.path("base/5/16384")).unwrap();
    assert_not_judged("", &cluster.beside("16384", &table));
    assert_not_judged("", &cluster.dir());
    assert_not_judged("--page-size 8192", &cluster.dir());
    let tar = cluster.beside("base.tar", &cluster.tar());
    assert_not_judged("", &tar);
    run_on_stdin("verify --pages-only", &tar).exits(2).says("byte order");

    let header = [0xd3ae_1f0d_u32, 0, 8].map(|word| word.swap_bytes().to_ne_bytes()).concat();
    assert_not_judged("", &cluster.beside("INCREMENTAL.16384", &header));
}

#[test]
fn in_one_of_our_clusters_such_a_file_is_damage() {
    let cluster = Fixture::new();
    cluster.write("base/5/200", &fs::read(foreign().path("base/5/16384")).unwrap()[..8192]);
    run("verify --pages-only", cluster.dir()).exits(1);
    run("verify --pages-only", cluster.beside("base.tar", &cluster.tar())).exits(1);
}

#[test]
fn damage_in_a_lone_file_is_still_damage() {
    for page_bytes in [1024, 8192] {
        let cluster = Fixture::with_sizes(page_bytes, 8);
        cluster.damage("base/5/200", 1);
        let file = cluster.beside("200", &fs::read(cluster.path("base/5/200")).unwrap());
        run(&format!("verify --pages-only --page-size {page_bytes}"), file).exits(1);
    }
}

#[test]
fn another_page_size_is_no_damage_either() {
    for page_bytes in [2048_u16, 16384, 32768] {
        let mut page = vec![7; page_bytes.into()];
        let header =
            [24, 512, page_bytes, page_bytes + 4].map(|field| field.swap_bytes().to_ne_bytes());
        page[12..20].copy_from_slice(header.as_flattened());
        assert_not_judged("", &Fixture::new().beside("16384", &page.repeat(4)));
    }
}

#[test]
fn a_foreign_page_among_ours_hides_no_damage() {
    let (cluster, page) = (Fixture::new(), fs::read(foreign().path("base/5/16384")).unwrap());
    let mixed = cluster.beside("16384", &[&cluster.page(0), &page[..8192]].concat());
    run("verify --pages-only", mixed).exits(1);

    cluster.damage("base/5/200", 1);
    cluster.write("base/5/300", &page);
    fs::remove_file(cluster.path("global/pg_control")).unwrap();
    run("verify --pages-only", cluster.beside("x.tar", &cluster.tar())).exits(1).says("base/5/200");
}
