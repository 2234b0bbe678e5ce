//! A stripped binary is named from its debug file, and never from another build's.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use profiler_tests::{Lab, wait_until};

use crate::names::is_in_work;

const ID: &str = "-Wl,--build-id=0x70726f66696c657264000102";

/// Leaves a stripped `brief`, and its `brief.debug`.
fn split(flags: &str) -> Lab {
    let lab = Lab::default();
    lab.build("brief.c", &format!("-g {flags}"));
    lab.run("objcopy --only-keep-debug brief brief.debug; strip brief");
    lab
}

fn assert_named(lab: &Lab, command: &str) {
    lab.record(command).stacks.of("brief").assert_at_least(85.0, is_in_work);
}

fn assert_unnamed(lab: &Lab) {
    let recorded = lab.record("./brief 100");
    recorded
        .stacks
        .assert_at_least(85.0, |stack| stack.ends_with("[brief];[brief]") && !stack.is_cut());
    assert!(
        recorded.stderr.contains("Names are missing, most in brief: it is stripped"),
        "{}",
        recorded.stderr
    );
}

#[test]
fn a_debuglink_is_followed_with_and_without_a_build_id() {
    for (flags, compression) in [(ID, "zlib"), ("-Wl,--build-id=none", "none"), (ID, "zstd")] {
        let lab = split(flags);
        assert_unnamed(&lab);
        lab.run(&format!("objcopy --compress-debug-sections={compression} brief.debug; objcopy --add-gnu-debuglink=brief.debug brief"));
        lab.run("mkdir .debug; mv brief.debug .debug/");
        assert_named(&lab, "./brief 100");

        lab.build_as(".debug/brief.debug", "brief.c", "-g -DWORK=impostor");
        assert_unnamed(&lab);
    }
}

#[test]
fn a_build_id_finds_the_file_on_the_host_and_in_the_targets_root() {
    let lab = split(&format!("{ID} -static"));
    lab.run("mkdir -p jail/usr/lib/debug/.build-id/70 bare; cp brief jail/; cp brief bare/");
    lab.run("mv brief.debug jail/real.debug; ln -s /real.debug jail/usr/lib/debug/.build-id/70/726f66696c657264000102.debug");
    assert_named(&lab, "chroot jail /brief 200");

    // The daemon's own /usr/lib/debug, in a mount namespace so that the machine's stays as it is.
    lab.run("mkdir -p host/.build-id/70; cp jail/real.debug host/.build-id/70/726f66696c657264000102.debug");
    lab.run("unshare --mount sh -ec 'mount --bind host /usr/lib/debug; profilerd -F 999 -o out.folded -- chroot bare /brief 200'");
    lab.folded("out.folded").of("brief").assert_at_least(85.0, is_in_work);
}

#[test]
fn minidebuginfo_is_read() {
    let lab = split("");
    lab.run("strip --strip-debug brief.debug; xz brief.debug; objcopy --add-section .gnu_debugdata=brief.debug.xz brief");
    assert_named(&lab, "./brief 100");
}

fn with_debuginfod(lab: &Lab, port: u16, command: &str) -> String {
    let environment = format!(
        "no_proxy=127.0.0.1 DEBUGINFOD_URLS=http://127.0.0.1:{port} DEBUGINFOD_CACHE_PATH=cache"
    );
    lab.attempt(&format!(
        "{environment} profilerd -F 999 --window 200ms -o out.folded -- {command}"
    ))
    .expect_success("profilerd")
    .stderr
}

#[test]
fn debuginfod_supplies_the_file_and_the_cache_keeps_it() {
    let lab = split(&format!("{ID} -static"));
    lab.run("mkdir served; mv brief.debug served/");
    // debuginfod cannot be told to listen on loopback only, so it gets a network of its own.
    lab.write("inside.sh", "busybox ip link set lo up
        debuginfod -p 8002 -d index.db -F served > server.log 2>&1 & server=$!
        trap 'kill $server' EXIT
        export no_proxy=127.0.0.1 DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=cache
        timeout 60 sh -c 'until curl -sfo /dev/null $DEBUGINFOD_URLS/buildid/70726f66696c657264000102/debuginfo; do sleep 0.1; done'
        profilerd -F 999 -o out.folded -- ./brief 200");
    lab.run("unshare --net bash -e inside.sh");
    lab.folded("out.folded").assert_at_least(85.0, is_in_work);

    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    with_debuginfod(&lab, closed, "./brief 200");
    lab.folded("out.folded").assert_at_least(85.0, is_in_work);
}

#[test]
fn a_server_that_never_answers_costs_no_samples() {
    let lab = split(&format!("{ID} -static"));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let said = with_debuginfod(&lab, silent.local_addr().unwrap().port(), "./brief 1500");
    assert!(said.contains("no samples lost") && lab.folded("out.folded").total() > 1400, "{said}");
    silent.set_nonblocking(true).unwrap();
    wait_until(|| "a request".to_owned(), || silent.accept().is_ok());
}

const ROUTE: &str = "buildid/70726f66696c657264000102/debuginfo";
const CACHED: &str = "70726f66696c657264000102/debuginfo";

/// Returns profilerd's words.
fn record_with_variables(lab: &Lab, variables: &str) -> String {
    let line = format!(
        "env -u XDG_CACHE_HOME -u DEBUGINFOD_CACHE_PATH no_proxy=127.0.0.1 HOME=$PWD/home {variables} \
         profilerd -F 999 -o out.folded -- ./brief 200"
    );
    lab.attempt(&line).expect_success(&line).stderr
}

#[test]
fn a_file_url_fills_the_cache_that_elfutils_would_use() {
    let lab = split(&format!("{ID} -static"));
    lab.run(&format!("install -D brief.debug 'my files/{ROUTE}'; mkdir home"));
    let urls = "DEBUGINFOD_URLS=\"ima:ignore file://$PWD/absent file://$PWD/my%20files/\"";
    for (preparation, variables, cache) in [
        ("true", "DEBUGINFOD_CACHE_PATH= XDG_CACHE_HOME=", "home/.cache/debuginfod_client"),
        ("true", "XDG_CACHE_HOME=$PWD/xdg", "xdg/debuginfod_client"),
        (
            "mkdir home/.debuginfod_client_cache",
            "XDG_CACHE_HOME=$PWD/xdg",
            "home/.debuginfod_client_cache",
        ),
        ("true", "DEBUGINFOD_CACHE_PATH=own", "own"),
    ] {
        lab.run(preparation);
        let said = record_with_variables(&lab, &format!("{urls} {variables}"));
        lab.folded("out.folded").assert_at_least(85.0, is_in_work);
        assert!(lab.path(cache).join(CACHED).exists() && !said.contains("debuginfod"), "{said}");
    }
    let said = record_with_variables(
        &lab,
        &format!("{urls} DEBUGINFOD_CACHE_PATH=small DEBUGINFOD_MAXSIZE=1000"),
    );
    assert!(said.contains("over 1000 bytes") && !lab.path("small").join(CACHED).exists(), "{said}");
}

#[test]
fn a_server_without_a_scheme_gets_the_headers_of_the_file() {
    let lab = split(&format!("{ID} -static"));
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let file = std::fs::read(lab.path("brief.debug")).unwrap();
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> =
                lines.take_while(|line| !line.is_empty()).map(|line| line.to_lowercase()).collect();
            let has = |wanted: &str| head.iter().any(|line| line == wanted);
            let (status, body) = if !has("authorization: bearer a:b") || !has("x-team: c") {
                (401, &[][..])
            } else if has(&format!("get /{ROUTE} http/1.1")) {
                (200, &file[..])
            } else {
                (404, &[][..])
            };
            let length = body.len();
            let head = format!(
                "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n"
            );
            let _ = client.write_all(&[head.as_bytes(), body].concat());
        }
    });
    let urls = format!("DEBUGINFOD_URLS='ima:enforcing {address} ima:ignore'");
    let said = record_with_variables(&lab, &urls);
    assert!(said.contains("answered 401"), "{said}");

    lab.write("headers", "\u{feff}Authorization: Bearer a:b\r\n\r\nno header\r\nX-Team:c");
    let said = record_with_variables(&lab, &format!("{urls} DEBUGINFOD_HEADERS_FILE=headers"));
    lab.folded("out.folded").assert_at_least(85.0, is_in_work);
    assert!(said.contains("not its signature") && !said.contains("gave no file"), "{said}");
}
