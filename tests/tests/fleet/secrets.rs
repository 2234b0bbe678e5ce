//! TLS and credentials, and that no message repeats a secret.

use std::net::SocketAddr;

use profiler_tests::clickhouse::{ClickHouse, PASSWORD, free_addresses};
use profiler_tests::{Lab, Outcome};

/// Writes `ca.pem`, and `server.pem` and `server.key` for the address.
pub fn certify(lab: &Lab, address: SocketAddr) {
    let new = "openssl req -x509 -nodes -days 2 -newkey rsa:2048";
    lab.run(&format!(
        "{new} -subj /CN=authority -keyout ca.key -out ca.pem
         {new} -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:{} -addext basicConstraints=CA:FALSE",
        address.ip()
    ));
}

#[track_caller]
fn assert_says(outcome: &Outcome, words: &str) {
    let said = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(said.contains(words) && !said.contains("s3cret"), "{outcome:?}");
}

#[test]
fn clickhouse_is_reached_over_tls_with_a_password_from_a_file_or_the_environment() {
    let lab = Lab::default();
    let [certificate, key] =
        ["server.pem", "server.key"].map(|name| lab.path(name).display().to_string());
    let mut url = String::new();
    let [server] = ClickHouse::start_with(profiler_tests::rig(), |tls| {
        certify(&lab, tls);
        url = format!("clickhouse+https://{tls}/profiles");
        format!(
            "<https_port>{}</https_port><openSSL><server><verificationMode>none</verificationMode>
             <certificateFile>{certificate}</certificateFile><privateKeyFile>{key}</privateKeyFile></server></openSSL>",
            tls.port()
        )
    });
    lab.write(
        "login",
        format!("\u{feff}# ours\r\nUser: fleet\r\n\r\n password = \"{PASSWORD}\" # new\r\n"),
    );
    let store = format!("'{url}?credentials=login&ca=ca.pem'");
    lab.run(&format!("profctl schema create --store {store}"));
    lab.build("brief.c", "");

    // The command must not inherit the password.
    let login = |password| {
        format!("PROFILERD_CLICKHOUSE_USER=fleet PROFILERD_CLICKHOUSE_PASSWORD='{password}'")
    };
    let push = format!(
        "profilerd -v -F 999 --name it --push '{url}?ca=ca.pem' -- sh -c 'env; ./brief 30'"
    );
    assert_says(
        &lab.attempt(&format!("{} {push}", login("s3cret-but-wrong"))),
        "check the credentials",
    );
    assert_says(&lab.attempt(&format!("{} {push}", login(PASSWORD))), "Windows pushed to");
    assert_eq!(
        lab.run(&format!("profctl folded it --store {store}")),
        lab.run("profctl folded it")
    );
    assert_eq!(lab.attempt("grep -rq s3cret store").status, 1);

    let list = |store: &str| lab.attempt(&format!("profctl list --store '{store}'"));
    assert_says(&list(&format!("{url}?credentials=login")), "?ca=FILE");
    assert_says(&list(&format!("{url}?ca=login")), "holds no certificate");
    assert_says(&list(&server.url().replace("://", "+https://")), "+https");
    assert_says(&list(&url.replace("+https", "")), "+https");
}

#[test]
fn a_secret_in_the_wrong_place_is_refused_and_not_repeated() {
    let lab = Lab::default();
    let [unused] = free_addresses();
    for (url, words) in [
        (format!("clickhouse://me:s3cret@{unused}/db"), "process list"),
        (format!("clickhouse://me:s3cret/x?y@{unused}/db"), "process list"),
        (format!("clickhouse://{unused}/db?password=s3cret"), "process list"),
        (format!("clickhouse://{unused}/db?s3cret"), "not known"),
        (format!("https://{unused}/s3cret"), "what kind of server"),
        (format!("clickhouse://{unused}/s3cret;drop"), "letters, digits"),
        (format!("clickhouse://{unused}/db?ca=s3cret"), "no TLS"),
    ] {
        lab.write("config.toml", format!("push = '{url}'"));
        for line in [
            "profctl list --store URL",
            "profilerd --push URL -- true",
            "profilerd --config config.toml -- true",
        ] {
            let outcome = lab.attempt(&line.replace("URL", &format!("'{url}'")));
            assert_says(&outcome, words);
            assert!([2, 125].contains(&outcome.status) && outcome.stderr.lines().count() == 1);
        }
    }
    assert_says(&lab.attempt("PROFILERD_STORE=x://me:s3cret@y profctl --help"), "--store");
    lab.write("config.toml", "push = { url = 's3cret' }");
    assert_says(&lab.attempt("profilerd --config config.toml -- true"), "a URL in quotes");
    assert_says(
        &lab.attempt(&format!("profilerd --store clickhouse://{unused}/db -- true")),
        "--push",
    );

    for (text, words) in [
        ("s3cret", "line 1 has no `=`"),
        ("fleet:s3cret", "line 1 has a key that is not known"),
        ("password = s3cret", "names no user"),
        ("user = a\npassword = s3cret # old", "line 2 has a value that may end in a comment"),
        ("user = a\npassword = s3cret\npassword = s3cret2", "line 3 repeats"),
        ("user = a\ntoken = s3cret", "a token beside"),
    ] {
        lab.write("login", text);
        let outcome = lab
            .attempt(&format!("profilerd --push 'pyroscope://{unused}?credentials=login' -- true"));
        assert_says(&outcome, words);
        assert_eq!(outcome.status, 125);
    }
    assert!(!lab.path("store").exists());
}
