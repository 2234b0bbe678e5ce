//! Debian's Ruby, PHP and Perl, by their own function names and with no flag.

use profiler_tests::runtimes::{Language, Runtime, functions};
use profiler_tests::scripts::PHP_JITS;
use profiler_tests::{Folded, Lab, Running, wait_until};

fn ruby() -> Runtime {
    Runtime::new(Language::Ruby, "/usr/bin/ruby")
}

fn php() -> Runtime {
    Runtime::new(Language::Php, "/usr/bin/php8.2")
}

fn perl() -> Runtime {
    Runtime::new(Language::Perl, "/usr/bin/perl")
}

#[test]
fn ruby_has_true_stacks() {
    let mut ruby = ruby();
    ruby.check_script();
    ruby.flags = "--yjit";
    ruby.check_compiled();
}

#[test]
fn php_has_true_stacks() {
    let mut php = php();
    php.check_script();
    for flags in PHP_JITS {
        php.flags = flags;
        php.check_compiled();
    }
}

#[test]
fn perl_has_true_stacks() {
    perl().check_script();
}

#[test]
fn scripts_that_live_200_ms_in_a_container_are_named() {
    // Loading RubyGems would take a good part of that time.
    let mut ruby = ruby();
    ruby.flags = "--disable-gems";
    for runtime in [ruby, php(), perl()] {
        let rounds = format!("for round in $(seq 6); do {}; done", runtime.command("split", "200"));
        let contained = format!("unshare -pf --mount-proc sh -c '{rounds}'");
        runtime.lab.run(&format!("profilerd -F 499 -o out.pb.gz -- {contained}"));
        let in_language = runtime.stacks().only(|stack| !stack.frames.is_empty());
        in_language.assert_at_least(70.0, |stack| functions(stack).ends_with(&["spin"]));
    }
}

#[test]
fn the_language_is_kept_in_the_store_and_in_exports_and_its_plumbing_is_folded() {
    for (runtime, language, title, spin, evaluator) in [
        (ruby(), "ruby", "Ruby", "Object#spin (split.rb)", "rb_vm_exec"),
        (php(), "php", "PHP", "spin (split.php)", "execute_ex"),
        (perl(), "perl", "Perl", "main::spin", "Perl_runops_standard"),
    ] {
        let lab = &runtime.lab;
        runtime.record("--name kept -o out.folded", &runtime.command("split", "600"));
        lab.run("profctl export kept -o exported.pb.gz");
        let first = |report: String| lab.json(&report)["rows"][0]["name"].clone();
        for source in ["kept", "exported.pb.gz", "out.folded"] {
            assert_eq!(first(format!("top {source}")), spin);
        }
        for source in ["kept", "exported.pb.gz"] {
            assert_eq!(first(format!("top {source} --by language")), language);
        }
        let shows = |flag| {
            lab.run(&format!("profctl top kept --all --focus spin {flag}")).contains(evaluator)
        };
        assert!(shows("--verbatim") && !shows(""));
        assert!(lab.run("profctl annotate kept spin").contains(" hot"));
        let graph = lab.run("profctl flamegraph kept -o out.svg; cat out.svg");
        assert!(graph.contains(&format!(">{title}<")));
    }
}

#[test]
fn the_doctor_knows_each_version() {
    for (runtime, name) in [(ruby(), "Ruby 3.1."), (php(), "PHP 8.2."), (perl(), "Perl 5.36.")] {
        let target = runtime.lab.start(&runtime.command("split", "0 wait"));
        target.wait_for("up");
        let said = runtime.lab.attempt(&format!("profctl doctor --pid {}", target.pid())).stdout;
        assert!(said.contains(name) && said.contains("read from its memory, with lines"), "{said}");
    }
}

#[test]
fn an_unknown_php_keeps_its_native_stack_and_says_why() {
    let future = Runtime::new(Language::Php, "./future");
    let lab = &future.lab;
    lab.run("LC_ALL=C sed 's|X-Powered-By: PHP/8|X-Powered-By: PHP/9|' /usr/bin/php8.2 > future; chmod +x future");
    let recorded = lab.record(&future.command("split", "500"));
    let running = recorded.stacks.only(|stack| stack.has("execute_ex"));
    running.assert_at_least(99.0, |stack| stack.has("zend_execute") && stack.has("[php]_[j]"));
    let report = lab.attempt(
        "profilerd -F 2999 -o out.pb.gz -- ./future $W/split.php 500 2> log; profctl top out.pb.gz",
    );
    let said = report.stdout + &report.stderr;
    assert!(said.contains("version of the runtime is not known"), "{said}");
    assert!(lab.run("profctl top out.pb.gz --all").contains("execute_ex"));

    let target = lab.start(&future.command("split", "0 wait"));
    target.wait_for("up");
    let said = lab.attempt(&format!("profctl doctor --pid {}", target.pid())).stdout;
    assert!(said.contains("PHP 9.2.") && said.contains("cannot be read"), "{said}");
}

#[test]
fn a_stack_of_5000_frames_is_cut_and_keeps_its_innermost() {
    let lab = Lab::default();
    for (program, source) in [
        (
            "ruby",
            "def bottom(n) = (nil while (n -= 1) > 0)\ndef down(n) = n > 0 ? down(n - 1) : bottom(60_000_000)\ndown(5000)",
        ),
        (
            "php8.2",
            "<?php function bottom($n) { while (--$n); } function down($n) { $n ? down($n - 1) : bottom(240000000); } down(5000);",
        ),
        (
            "perl",
            "sub bottom { my $n = shift; 1 while --$n } sub down { $_[0] ? down($_[0] - 1) : bottom(30000000) } down(5000)",
        ),
    ] {
        lab.write("deep", source);
        lab.run(&format!("profilerd -F 499 -o out.folded -- {program} deep"));
        let stacks = lab.folded("out.folded");
        let at_bottom = stacks.only(|stack| stack.mentions("bottom"));
        at_bottom.assert_at_least(100.0, |stack| stack.is_cut() && stack.mentions("down"));
    }
}

/// Records `server` while curl makes these requests of the socket in the lab.
fn serve(lab: &Lab, server: &Running, requests: &str) -> Folded {
    let curl = "curl -sSf --unix-socket socket http://shop/orders";
    wait_until(|| server.said(), || lab.attempt(curl).status == 0);
    let daemon = lab.start_profilerd(&format!("-F 999 -o out.pb.gz --pid {}", server.pid()));
    lab.run(&format!("{curl}?page={requests} > /dev/null"));
    daemon.stop();
    mostly_named(lab)
}

/// At least 95% of the samples that run the language have a name for each of its frames.
fn mostly_named(lab: &Lab) -> Folded {
    let stacks = Folded::parse(&lab.run("profctl folded out.pb.gz --frames language"));
    let is_unknown =
        |frame: &String| frame.starts_with('[') && frame.ends_with("]_[j]") && frame != "[jit]_[j]";
    let in_language = stacks.only(|stack| !functions(stack).is_empty());
    in_language.assert_at_least(95.0, |stack| !stack.frames.iter().any(is_unknown));
    in_language
}

#[test]
fn rack_under_puma() {
    let lab = Lab::default();
    let server =
        lab.start("puma --quiet --workers 2 --threads 2:2 --bind unix://socket $W/shop.ru");
    let stacks = serve(&lab, &server, "[1-500]");
    server.signal(libc::SIGTERM);
    server.wait();
    stacks.only(|stack| stack.mentions("Shop#order_row")).assert_at_least(95.0, |stack| {
        stack.has("Rack::ETag#call (etag.rb)_[j]") && stack.mentions("Puma::Server#process_client")
    });
}

#[test]
fn twig_under_php_fpm_and_nginx_with_and_without_opcache() {
    let lab = Lab::default();
    lab.run("cp $W/shop.php .");
    let folder = lab.path("").display().to_string();
    lab.write(
        "fpm.conf",
        format!("error_log = {folder}fpm.log\n[shop]\nlisten = {folder}fpm\npm = static\npm.max_children = 2\n"),
    );
    let paths =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path .;"));
    lab.write(
        "nginx.conf",
        format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
            http {{ access_log off; {} server {{ listen unix:{folder}socket; location / {{
                fastcgi_pass unix:{folder}fpm; fastcgi_param REQUEST_METHOD GET;
                fastcgi_param SCRIPT_FILENAME {folder}shop.php;
            }} }} }}",
            paths.concat()
        ),
    );
    let _nginx = lab.start(&format!("/usr/sbin/nginx -e stderr -p {folder} -c nginx.conf"));
    for (opcache, requests) in [(0, "[1-250]"), (1, "[1-600]")] {
        lab.run("rm -f fpm");
        // Its own PID namespace takes the workers along, however it ends.
        let server = lab.start(&format!(
            "unshare -pf --kill-child /usr/sbin/php-fpm8.2 -F -R -y fpm.conf -d opcache.enable={opcache} -d opcache.file_update_protection=0"
        ));
        let stacks = serve(&lab, &server, requests);
        stacks.only(|stack| stack.mentions("order_row (")).assert_at_least(90.0, |stack| {
            stack.frames[0] == "<main> (shop.php)_[j]" && stack.mentions("Twig\\Template::render (")
        });
    }
}

#[test]
fn exiftool() {
    let lab = Lab::default();
    let picture = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/web.png");
    lab.run(&format!(
        "profilerd -F 2999 -o out.pb.gz -- exiftool $(yes {picture} | head -n 800) > /dev/null"
    ));
    let reading =
        mostly_named(&lab).only(|stack| stack.has("Image::ExifTool::PNG::ProcessPNG_[j]"));
    reading.assert_at_least(95.0, |stack| {
        stack.frames[0] == "<main> (exiftool)_[j]" && stack.has("Image::ExifTool::ExtractInfo_[j]")
    });
}
