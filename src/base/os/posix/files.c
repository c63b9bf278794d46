/* Libraries and files, by POSIX. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"

#ifdef __APPLE__
#define HOME_CACHE "/Library/Caches"
#else
#define HOME_CACHE "/.cache"
#endif

bool os_can_load_libraries(void) {
    return dlsym(RTLD_DEFAULT, "malloc") != NULL;
}

void *os_library_open(const char *name) {
    return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

void *os_library_symbol(void *library, const char *name) {
    return dlsym(library, name);
}

bool os_cache_path(const char *name, char path[OS_PATH_SIZE]) {
    const char *cache = os_variable("XDG_CACHE_HOME");
    const char *root = cache ? cache : os_variable("HOME");
    return root && snprintf(path, OS_PATH_SIZE, "%s%s/nearmost/%s", root, cache ? "" : HOME_CACHE, name) < OS_PATH_SIZE;
}

FILE *os_file_open(const char *path) {
    return fopen(path, "rbe");
}

static void make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

void os_file_replace(const char *path, const void *head, size_t head_size, const void *tail, size_t tail_size) {
    char draft[OS_PATH_SIZE];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= OS_PATH_SIZE) {
        return;
    }
    make_parents(draft);
    int file = mkstemp(draft);
    if (file < 0) {
        return;
    }
    bool written =
        write(file, head, head_size) == (ssize_t)head_size && write(file, tail, tail_size) == (ssize_t)tail_size;
    if (close(file) != 0 || !written || rename(draft, path) != 0) {
        unlink(draft);
    }
}
