/* Works in code whose unwind rules follow a frame chain that loops and one that is noise. */
#include "work.h"

void spin_with_frame_pointer(void *frame, long rounds);
__asm__(".text\n"
        ".type spin_with_frame_pointer, @function\n"
        "spin_with_frame_pointer:\n"
        "  .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16\n"
        "  mov %rdi, %rbp; .cfi_def_cfa_register rbp\n"
        "1: dec %rsi; jnz 1b\n"
        "  pop %rbp; .cfi_def_cfa rsp, 8; ret; .cfi_endproc\n"
        ".size spin_with_frame_pointer, . - spin_with_frame_pointer\n");

/* Code that no symbol covers, right after a symbol that has no size. */
void spin_nameless(long rounds);
__asm__(".type neighbour, @function\n"
        "neighbour: ret\n"
        ".fill 16, 1, 0xcc\n"
        ".Lnameless: dec %rdi; jnz .Lnameless; ret\n"
        ".type spin_nameless, @function\n"
        "spin_nameless: jmp .Lnameless\n"
        ".size spin_nameless, . - spin_nameless\n");

int main(int argc, char **argv) {
    void *loop[2] = {loop, (char *)spin_with_frame_pointer + 8};
    long noise[64];
    FOR_MILLISECONDS(atof(argv[1])) {
        for (int at = 0; at < 64; at++) noise[at] = rand() % 2 ? (long)&noise[rand() % 62] : rand();
        spin_with_frame_pointer(loop, 1000000);
        spin_with_frame_pointer(noise, 1000000);
        spin_nameless(1000000);
    }
}
