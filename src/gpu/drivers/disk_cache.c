/* An entry is the bytes, then their hash. It is written under another name and renamed, so no reader sees a part. */
#include "gpu/drivers/disk_cache.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/settings.h"

/* FNV-1a, with its offset folded in so that callers can start from 0. */
u64 disk_cache_hash(u64 key, const void *bytes, size_t size) {
    const u64 offset = 0xCBF29CE484222325U;
    key ^= offset;
    for (size_t i = 0; i < size; i++) {
        key = (key ^ ((const u8 *)bytes)[i]) * 0x100000001B3U;
    }
    return key ^ offset;
}

static bool entry_path(u64 key, const char *suffix, char path[PATH_MAX]) {
    const char *cache = settings_text("XDG_CACHE_HOME");
    const char *root = cache ? cache : settings_text("HOME");
    return root && snprintf(path, PATH_MAX, "%s%s/nearmost/%016llx.bin%s", root, cache ? "" : "/.cache",
                            (unsigned long long)key, suffix) < PATH_MAX;
}

u8 *disk_cache_read(u64 key, size_t *size) {
    char path[PATH_MAX];
    FILE *file = entry_path(key, "", path) ? fopen(path, "rbe") : NULL;
    if (!file) {
        return NULL;
    }
    struct stat facts;
    u64 hash = 0;
    u8 *bytes = NULL;
    if (fstat(fileno(file), &facts) == 0 && facts.st_size > (off_t)sizeof hash) {
        *size = (size_t)facts.st_size - sizeof hash;
        bytes = memory_allocate((i64)*size);
    }
    if (bytes && (fread(bytes, *size, 1, file) != 1 || fread(&hash, sizeof hash, 1, file) != 1 ||
                  hash != disk_cache_hash(key, bytes, *size))) {
        memory_free(bytes);
        bytes = NULL;
    }
    fclose(file);
    return bytes;
}

static void make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

void disk_cache_write(u64 key, const u8 *bytes, size_t size) {
    char path[PATH_MAX];
    char draft[PATH_MAX];
    if (!entry_path(key, "", path) || !entry_path(key, ".XXXXXX", draft)) {
        return;
    }
    make_parents(path);
    int file = mkstemp(draft);
    if (file < 0) {
        return;
    }
    u64 hash = disk_cache_hash(key, bytes, size);
    bool written = write(file, bytes, size) == (ssize_t)size && write(file, &hash, sizeof hash) == sizeof hash;
    if (close(file) != 0 || !written || rename(draft, path) != 0) {
        unlink(draft);
    }
}
