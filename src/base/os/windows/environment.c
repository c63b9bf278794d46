/* The environment, on Windows. Each C runtime in a process has a copy that misses what the others set, so this reads
 * the process's own. */
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#include "base/os.h"

enum {
    NAME_SIZE = 64
};

/* Windows gives only copies, so each value that has been seen is kept, once and for good. */
typedef struct kept_value {
    struct kept_value *next;
    char text[];
} kept_value;

static os_mutex keeping = OS_MUTEX_INIT;
static kept_value *kept;

static const char *keep(const char *text) {
    os_lock(&keeping);
    kept_value *found = kept;
    while (found && strcmp(found->text, text) != 0) {
        found = found->next;
    }
    if (!found) {
        size_t size = strlen(text) + 1;
        found = malloc(sizeof *found + size);
        if (found) {
            memcpy(found->text, text, size);
            found->next = kept;
            kept = found;
        }
    }
    os_unlock(&keeping);
    return found ? found->text : NULL;
}

const char *os_variable(const char *name) {
    wchar_t wide_name[NAME_SIZE];
    wchar_t value[OS_PATH_SIZE];
    char text[3 * OS_PATH_SIZE];
    MultiByteToWideChar(CP_UTF8, 0, name, -1, wide_name, NAME_SIZE);
    DWORD length = GetEnvironmentVariableW(wide_name, value, OS_PATH_SIZE);
    if (length == 0 || length >= OS_PATH_SIZE) {
        return NULL;
    }
    WideCharToMultiByte(CP_UTF8, 0, value, -1, text, sizeof text, NULL, NULL);
    return keep(text);
}

void os_variables(int count, const char *const *names, const char **values) {
    for (int i = 0; i < count; i++) {
        values[i] = os_variable(names[i]);
    }
}
