// What is read of Perl. It needs the `CORE` folder of a build with threads, whose offsets serve a
// build without them too.

#define _GNU_SOURCE
#include "EXTERN.h"
#include "perl.h"
#include "values.h"

#ifndef USE_ITHREADS
#error "these are the headers of a Perl without threads"
#endif

void values(void) {
    VALUE_OF(major, PERL_REVISION);
    VALUE_OF(minor, PERL_VERSION);

    OFFSET_OF(state_statement, struct interpreter, Icurcop);
    OFFSET_OF(state_stack, struct interpreter, Icurstackinfo);
    OFFSET_OF(state_true_text, struct interpreter, Isv_yes.sv_u);
    OFFSET_OF(stack_contexts, PERL_SI, si_cxstack);
    OFFSET_OF(stack_top, PERL_SI, si_cxix);
    OFFSET_OF(stack_outer, PERL_SI, si_prev);

    VALUE_OF(context_size, sizeof(PERL_CONTEXT));
    OFFSET_OF(context_statement, PERL_CONTEXT, blk_oldcop);
    OFFSET_OF(context_return, PERL_CONTEXT, blk_sub.retop);
    OFFSET_OF(context_sub, PERL_CONTEXT, blk_sub.cv);
    VALUE_OF(sort_type, CXt_NULL);
    VALUE_OF(sub_type, CXt_SUB);
    VALUE_OF(eval_type, CXt_EVAL);
    VALUE_OF(eval_block_flag, CXp_TRYBLOCK);
    VALUE_OF(multicall_flag, CXp_MULTICALL);

    OFFSET_OF(statement_line, COP, cop_line);
    OFFSET_OF(statement_file, COP, cop_file);
    VALUE_OF(statement_type, OP_NEXTSTATE);

    OFFSET_OF(sub_stash, XPVCV, xcv_stash);
    OFFSET_OF(sub_start, XPVCV, xcv_start_u);
    OFFSET_OF(sub_glob, XPVCV, xcv_gv_u);
    OFFSET_OF(sub_flags, XPVCV, xcv_flags);
    VALUE_OF(named_flag, CVf_NAMED);
    OFFSET_OF(glob_name, XPVGV, xiv_u);

    VALUE_OF(hash_type, SVt_PVHV);
    VALUE_OF(has_names_flag, SVf_OOK);
    OFFSET_OF(hash_last_bucket, XPVHV, xhv_max);
#if PERL_VERSION >= 36
    OFFSET_OF(hash_names, struct xpvhv_with_aux, xhv_aux);
#else
    // They follow the buckets.
    VALUE_OF(hash_names, 0);
#endif
    OFFSET_OF(names_count, struct xpvhv_aux, xhv_name_count);

    _Static_assert(offsetof(PERL_CONTEXT, blk_eval.retop) == offsetof(PERL_CONTEXT, blk_sub.retop), "");
    _Static_assert(offsetof(XPVGV, xnv_u) == offsetof(XPVGV, xiv_u) + 8, "the stash follows the name");
    _Static_assert(offsetof(COP, cop_line) == offsetof(OP, op_flags) + 2, "a word has type and line");
}
