/* An entry is the bytes, then their hash. */
#include "gpu/drivers/disk_cache.h"

#include "base/memory.h"

/* FNV-1a, with its offset folded in so that callers can start from 0. */
u64 disk_cache_hash(u64 key, const void *bytes, size_t size) {
    const u64 offset = 0xCBF29CE484222325U;
    key ^= offset;
    for (size_t i = 0; i < size; i++) {
        key = (key ^ ((const u8 *)bytes)[i]) * 0x100000001B3U;
    }
    return key ^ offset;
}

static bool entry_path(u64 key, char path[OS_PATH_SIZE]) {
    char name[24];
    snprintf(name, sizeof name, "%016llx.bin", (unsigned long long)key);
    return os_cache_path(name, path);
}

u8 *disk_cache_read(u64 key, size_t *size) {
    char path[OS_PATH_SIZE];
    FILE *file = entry_path(key, path) ? os_file_open(path) : NULL;
    if (!file) {
        return NULL;
    }
    long length = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    u64 hash = 0;
    u8 *bytes = NULL;
    if (length > (long)sizeof hash && fseek(file, 0, SEEK_SET) == 0) {
        *size = (size_t)length - sizeof hash;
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

void disk_cache_write(u64 key, const u8 *bytes, size_t size) {
    char path[OS_PATH_SIZE];
    u64 hash = disk_cache_hash(key, bytes, size);
    if (entry_path(key, path)) {
        os_file_replace(path, bytes, size, &hash, sizeof hash);
    }
}
