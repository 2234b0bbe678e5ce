/* Calls routines in assembly, each with a frame or a symbol that a compiler would not make. */
#include "work.h"

#define LOOP "1: dec %rdi; jnz 1b;"
#define FUNCTION(name, body) ".globl " name "; .type " name ", @function;" name ":" body ".size " name ", .-" name ";"

__asm__(
    ".text;"
    /* The frame's address is in a register that a call may change. */
    FUNCTION("in_rax", ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register rax; and $-64, %rsp; sub $256, %rsp;"
                       "call helper; mov %rax, %rsp; .cfi_def_cfa_register rsp; ret; .cfi_endproc;")
    FUNCTION("helper", ".cfi_startproc;" LOOP "ret; .cfi_endproc;")
    /* It is at *(rsp + 8 * r9) + 8. */
    FUNCTION("by_expression", ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register rax; mov $5, %r9; sub $200, %rsp;"
                              "and $-32, %rsp; mov %rax, (%rsp,%r9,8); .cfi_escape 0x0f, 10, 0x77, 0, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8;"
                              "xor %eax, %eax;" LOOP "mov (%rsp,%r9,8), %rsp; .cfi_def_cfa rsp, 8; ret; .cfi_endproc;")
    /* It is at *(rsp - 8) + 8. */
    FUNCTION("in_red_zone", ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register rax; sub $200, %rsp; mov %rax, -8(%rsp);"
                            ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8;"
                            "xor %eax, %eax;" LOOP "mov -8(%rsp), %rsp; .cfi_def_cfa rsp, 8; ret; .cfi_endproc;")
    /* Its table denies the pushes, and what it has pushed is a return address. */
    FUNCTION("empty_table", ".cfi_startproc; push %rbp; lea decoy_return(%rip), %rbp; push %rbp;" LOOP "pop %rbp; pop %rbp; ret; .cfi_endproc;")
    FUNCTION("decoy", "call helper; decoy_return: ret;")
    FUNCTION("realigned", "push %rbx; mov %rsp, %rbx; and $-64, %rsp; sub $128, %rsp; mov %rbx, 64(%rsp); xor %ebx, %ebx;"
                          LOOP "mov 64(%rsp), %rsp; pop %rbx; ret;")
    ".globl no_size; .type no_size, @function; no_size:" LOOP "ret;"
    ".globl no_type; no_type: nop; no_type.loop: dec %rdi; jnz no_type.loop; ret;"
    FUNCTION("with_label", "nop; inner_label: dec %rdi; jnz inner_label; ret;"));

typedef void Routine(long rounds);
Routine in_rax, by_expression, in_red_zone, empty_table, realigned, no_size, no_type, with_label;

NOINLINE void calls(long rounds) {
    in_rax(rounds), by_expression(rounds), in_red_zone(rounds), empty_table(rounds);
    realigned(rounds), no_size(rounds), no_type(rounds), with_label(rounds);
    KEEP_FRAME();
}

int main(int argc, char **argv) { FOR_MILLISECONDS(atof(argv[1])) calls(100000 + rand() % 100000); }
