/* The environment, by POSIX. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron()) /* a shared library cannot name the variable itself */
#endif

const char *os_variable(const char *name) {
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static u64 bit_of(char letter) {
    return (u64)1 << (letter & 63);
}

/* Every call of the library comes here, so most entries are passed over by their first two letters. */
void os_variables(int count, const char *const *names, const char **values) {
    u64 firsts = 0;
    u64 seconds = 0;
    for (int i = 0; i < count; i++) {
        firsts |= bit_of(names[i][0]);
        seconds |= bit_of(names[i][1]);
        values[i] = NULL;
    }
    for (char *const *entry = environ; entry && *entry; entry++) {
        const char *text = *entry;
        if (!(firsts & bit_of(text[0])) || !text[0] || !(seconds & bit_of(text[1]))) {
            continue;
        }
        for (int i = 0; i < count; i++) {
            size_t length = strlen(names[i]);
            if (!values[i] && strncmp(text, names[i], length) == 0 && text[length] == '=' && text[length + 1]) {
                values[i] = text + length + 1;
            }
        }
    }
}
