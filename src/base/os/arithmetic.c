/* The floating-point mode, which differs by processor rather than by system. */
#include "base/os.h"

#ifdef __x86_64__
enum {
    DEFAULT_MXCSR = 0x1F80,
    MXCSR_FLAGS = 0x3F,
    DEFAULT_X87_CONTROL = 0x37F,
    X87_LONG_DOUBLE = 0x100 /* Windows starts without this precision, which no answer needs */
};

static unsigned read_flags(void) {
    return __builtin_ia32_stmxcsr();
}

static void write_flags(unsigned flags) {
    __builtin_ia32_ldmxcsr(flags);
}

static bool is_default_arithmetic(unsigned flags) {
    u16 control = 0;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    return (control | X87_LONG_DOUBLE) == DEFAULT_X87_CONTROL && (flags & ~(unsigned)MXCSR_FLAGS) == DEFAULT_MXCSR;
}
#else
static unsigned read_flags(void) {
    return 0;
}

static void write_flags(unsigned flags) {
    (void)flags;
}

static bool is_default_arithmetic(unsigned flags) {
    (void)flags;
    return false;
}
#endif

void os_use_default_arithmetic(void) {
    if (!is_default_arithmetic(read_flags())) {
        fesetenv(FE_DFL_ENV);
#ifdef __x86_64__
        write_flags(DEFAULT_MXCSR); /* an old glibc, such as 2.17, leaves flush-to-zero on */
#endif
    }
}

void os_save_arithmetic(os_arithmetic *saved) {
    saved->flags = read_flags();
    saved->is_default = is_default_arithmetic(saved->flags);
    if (!saved->is_default) {
        fegetenv(&saved->whole);
        os_use_default_arithmetic();
    }
}

void os_restore_arithmetic(const os_arithmetic *saved) {
    if (!saved->is_default) {
        fesetenv(&saved->whole);
    }
    if (read_flags() != saved->flags) { /* even then, since MinGW's fesetenv leaves MXCSR alone */
        write_flags(saved->flags);
    }
}
