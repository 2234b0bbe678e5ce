//! Keeps the committed types in step with the `.proto` files.

use std::fs;
use std::path::Path;

#[test]
fn committed_types_match_their_proto_files() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let fresh = tempfile::tempdir().unwrap();
    let files = protox::compile(["otlp.proto", "pprof.proto", "pyroscope.proto"], [root]).unwrap();
    prost_build::Config::new().out_dir(fresh.path()).compile_fds(files).unwrap();

    let mut stale = Vec::new();
    for file in fs::read_dir(fresh.path()).unwrap().map(Result::unwrap) {
        let committed = root.join("src/generated").join(file.file_name());
        if fs::read(&committed).ok() != Some(fs::read(file.path()).unwrap()) {
            fs::copy(file.path(), &committed).unwrap();
            stale.push(committed);
        }
    }
    assert!(stale.is_empty(), "{stale:?} were out of date and have been rewritten: commit them");
}
