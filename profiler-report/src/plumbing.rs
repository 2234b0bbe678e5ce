//! Charges a runtime's own machinery to the functions of its language that it runs.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use profiler_model::{FrameId, FunctionKind, Language, Profile};
use regex::Regex;

/// The functions through which a runtime calls its language's. They are known by name, since a
/// program may have the runtime linked in, and folded stacks have no binaries.
static CALL_HELPERS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^(?:
        # CPython
          _?Py[A-Z_] | _TAIL_CALL_ | pymain_ | pyrun_ | pythread_wrapper | thread_run$
        | run_(?:mod|eval_code_obj)\b | builtin_(?:exec|eval)\b | \w*vectorcall | slot_[a-z]{2}_
        | (?:type|cfunction|partial)_call\b | call_function\b | do_call_core | function_code_fastcall
        | gen_(?:send_ex|iternext) | property_descr_get | context_run\b
        # Ruby
        | rb_vm_(?:exec|call|send|yield|invoke|opt_) | rb_(?:yield|funcall|ec_exec_node|ensure|protect)
        | vm_(?:exec(?:_core)?|sendish|call0_\w+|call_(?:cfunc|iseq|method)\w*|yield_with_\w+|invoke_\w*block)\b
        | compiled\x20code$ | invoke_block_from_c | ruby_(?:run|exec)_node
        # PHP
        | execute_ex\b | ZEND_\w+_HANDLER | zend_(?:execute|call_|generator_resume)
        | php_execute_script
        # Perl
        | Perl_(?:pp_|runops_|call_) | perl_run$ | S_(?:run_body|docatch)\b
        # HotSpot
        | (?:Interpreter|call_stub|[vi]table\x20(?:stub|chunks?)|InlineCacheBuffer)$
        | (?:I2C/C2I|MethodHandles)\x20adapters
        | JavaCalls:: | jni_(?:Call|invoke_) | thread_(?:native_)?entry\b | java_start\b
        | JavaThread::(?:run|thread_main_inner)\b | Thread::call_run\b | Reflection::invoke_
        | invoke\(
        # V8
        | Builtins_ | v8::(?:Function::(?:Call|NewInstance)|Script::Run)
        | v8::internal::(?:Execution::|\(anonymous\x20namespace\)::Invoke)
    )";
    Regex::new(pattern).expect("the pattern is valid")
});
/// What stays of an interpreter's own binary: its collector, the wait for its lock, matching and
/// sorting, and the compiler where each run needs it.
static NOT_PLUMBING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^(?:
        # CPython
          gc_collect | collect$ | _?PyGC_Collect | take_gil | sre_\w*(?:match|search) | list_sort
        # Ruby
        | gc_(?:start|marks|sweep|continue|compact)(?:$|[._]) | gvl_acquire | thread_sched_wait_running_turn
        | onig_(?:search|match) | rb_[yz]jit_(?:compile_iseq|iseq_gen_entry_point)
        # PHP
        | zend_gc_collect_cycles | compile_(?:file|string)$ | (?:php_)?pcre2_(?:jit_)?match
        # Perl
        | Perl_(?:regexec_flags|sortsv_flags|yyparse)
    )";
    Regex::new(pattern).expect("the pattern is valid")
});
static INTERPRETER_BINARY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^(?:lib)?(?:python[0-9.]*[dt]?|(?:ruby|perl|php(?:-fpm|-cgi)?)[-0-9.]*)(?:\.so|$)";
    Regex::new(pattern).expect("the pattern is valid")
});
static V8_BINARY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:lib)?node(?:js)?(?:\.so|$)").expect("the pattern is valid"));
const EVALUATORS: [&str; 4] =
    ["_PyEval_EvalFrameDefault", "rb_vm_exec", "execute_ex", "Perl_runops_standard"];

/// `profile` without frames such as `_PyEval_EvalFrameDefault`. A stack with no frame of a
/// language keeps them: there is nothing to charge them to. So does a runtime that was not read.
pub fn without_plumbing(profile: &Profile) -> Cow<'_, Profile> {
    if !profile.frame_ids().any(|frame| profile.function(frame).language.is_managed()) {
        return Cow::Borrowed(profile);
    }
    let in_use = profile.frames_in_use();
    let functions = in_use.iter().map(|&frame| profile.function(frame));
    let named = functions.filter(|it| it.language.is_managed() && it.kind == FunctionKind::Named);
    let languages: BTreeSet<Language> = named.map(|it| it.language).collect();
    if languages.is_empty() {
        return Cow::Borrowed(profile);
    }
    let is_managed = |frame| languages.contains(&profile.function(frame).language);
    // Stripped, a program that has an interpreter linked in still exports its evaluator.
    let mut holds_interpreter = vec![false; profile.module_ids().len()];
    for frame in
        in_use.into_iter().filter(|&frame| EVALUATORS.contains(&profile.function_name(frame)))
    {
        let module = profile.function(frame).module;
        holds_interpreter[module.index()] = !profile.module_name(module).is_empty();
    }
    let dropped: Vec<bool> =
        profile.frame_ids().map(|frame| is_plumbing(profile, frame, &holds_interpreter)).collect();
    let affected = profile.stacks_holding(is_managed);
    Cow::Owned(profile.retain_frames_of(|it| affected[it.index()], |it| !dropped[it.index()]))
}

fn is_plumbing(profile: &Profile, frame: FrameId, holds_interpreter: &[bool]) -> bool {
    let (function, name) = (profile.function(frame), profile.function_name(frame));
    match function.kind {
        _ if function.language != Language::Native => false,
        FunctionKind::Named => {
            let is_interpreter = INTERPRETER_BINARY.is_match(profile.module_name(function.module));
            (is_interpreter || CALL_HELPERS.is_match(name)) && !NOT_PLUMBING.is_match(name)
        }
        FunctionKind::Unnamed(_) => {
            let binary = name.trim_matches(['[', ']']);
            holds_interpreter[function.module.index()]
                || INTERPRETER_BINARY.is_match(binary)
                || V8_BINARY.is_match(binary)
        }
        FunctionKind::Truncated(_) | FunctionKind::Marker => false,
    }
}
