// Puts constants into the compiler's assembly, as comments. The first two are the version.

#include <stddef.h>

#define VALUE_OF(name, value) __asm__("# value " #name " %c0" : : "i"((long)(value)))
#define OFFSET_OF(name, type, member) VALUE_OF(name, offsetof(type, member))
