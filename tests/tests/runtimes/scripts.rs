//! Ruby, PHP and Perl.

use profiler_tests::conda;
use profiler_tests::runtimes::{Language, Runtime};
use profiler_tests::scripts::PHP_JITS;

use super::runtime;

fn check_ruby_with_yjit(environment: &str) {
    let mut ruby = runtime(environment);
    ruby.check_script();
    ruby.flags = "--yjit";
    ruby.check_compiled();
}

/// This build has no YJIT.
#[test]
fn ruby_3_2() {
    runtime("ruby=3.2").check_script();
}

#[test]
fn ruby_3_3() {
    check_ruby_with_yjit("ruby=3.3");
}

#[test]
fn ruby_3_4() {
    check_ruby_with_yjit("ruby=3.4");
}

#[test]
fn ruby_4_0() {
    check_ruby_with_yjit("ruby=4.0");
}

/// It has no symbol for its evaluator.
#[test]
fn a_stripped_ruby_has_its_frames_in_the_true_order() {
    let library = conda().join("ruby=3.4/lib/libruby.so.3.4");
    let ruby = Runtime::new(Language::Ruby, "./ruby");
    ruby.lab.run(&format!("strip -o libruby.so.3.4 {}", library.display()));
    let (libraries, program) = (library.with_file_name(""), conda().join("ruby=3.4/bin/ruby"));
    ruby.lab.write(
        "ruby",
        format!(
            "#!/bin/sh\nLD_LIBRARY_PATH={} LD_PRELOAD=./libruby.so.3.4 exec {} --disable-gems \"$@\"",
            libraries.display(),
            program.display()
        ),
    );
    ruby.lab.run("chmod +x ruby");
    ruby.check_callback();
    assert!(ruby.lab.read("out.folded").contains("[libruby.so.3.4]"));
}

#[test]
fn php_8_1() {
    runtime("php=8.1").check_script();
}

#[test]
fn php_8_5() {
    let mut php = runtime("php=8.5");
    php.check_script();
    php.flags = PHP_JITS[0];
    php.check_compiled();
}

#[test]
fn perl_5_32() {
    runtime("perl=5.32").check_script();
}

#[test]
fn perl_5_44() {
    runtime("perl=5.44").check_script();
}
