/* The part of an OpenTelemetry SDK that publishes a thread's context (OTEP 4947) and the names of its
 * keys (OTEP 4719). -DBALLAST makes its storage too large to be placed with the program's. */
#define _GNU_SOURCE
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__thread void *otel_thread_ctx_v1;
__thread char other_variable[3] = "ab";
#ifdef BALLAST
__thread char ballast[100000];
#endif

void attach(void *record) {
    __asm__ volatile("" ::: "memory");
    otel_thread_ctx_v1 = record;
    __asm__ volatile("" ::: "memory");
}

void publish_keys(void) {
    static const char payload[] = "\x12\x34\x0a\x1dthreadlocal.attribute_key_map"
                                  "\x12\x13\x2a\x11\x0a\x06\x0a\x04user\x0a\x07\x0a\x05route";
    struct {
        char signature[8];
        uint32_t version, size;
        uint64_t published_at;
        const char *payload;
    } header = {"OTEL_CTX", 2, sizeof payload - 1, 1, payload};
    int file = memfd_create("OTEL_CTX", MFD_CLOEXEC);
    if (ftruncate(file, sizeof header)) _exit(1);
    void *mapped = mmap(NULL, sizeof header, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    madvise(mapped, sizeof header, MADV_DONTFORK);
    memcpy(mapped, &header, sizeof header);
    close(file);
}
