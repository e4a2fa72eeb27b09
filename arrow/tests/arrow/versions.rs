//! The other tests must run on the oldest version of arrow-rs that users can get.

#[test]
fn the_lock_file_holds_the_oldest_allowed_arrow() {
    let (manifest, lock) = (include_str!("../../Cargo.toml"), include_str!("../../../Cargo.lock"));
    let lock = lock.replace('\r', "");
    let dependencies: Vec<_> = manifest.lines().filter(|line| line.starts_with("arrow-")).collect();
    assert!(dependencies.len() >= 5, "{dependencies:?}");
    for line in dependencies {
        let (name, requirement) =
            (line.split(' ').next().unwrap(), line.split('"').nth(1).unwrap());
        let oldest = requirement.split('.').chain(["0"; 2]).take(3).collect::<Vec<_>>().join(".");
        assert!(
            lock.contains(&format!("name = \"{name}\"\nversion = \"{oldest}\"\n")),
            "run `cargo update {name} --precise {oldest}`, or raise the version in arrow/Cargo.toml"
        );
    }
}
