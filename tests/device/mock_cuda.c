/* A libcuda.so.1 for the tests of this folder.
 *
 * MOCK_CARDS lists its cards, a line for each: "units capability MHz GB/s integrated watchdog name". It fails the call
 * named in MOCK_FAILURE, saying so on standard error. It has no way to run a kernel, so every launch fails too, unless
 * MOCK_FREE gives it that many bytes of memory: launches then do nothing. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OUT_OF_MEMORY = 2,
    UNKNOWN_ERROR = 999
};

/* In the order of a card's line. */
enum {
    UNITS,
    CAPABILITY,
    MEGAHERTZ,
    GIGABYTES_A_SECOND,
    INTEGRATED,
    WATCHDOG,
    FACTS
};

typedef struct {
    int facts[FACTS];
    const char *name; /* up to the end of its line */
} card;

static size_t taken_bytes;

static const char *card_lines(void) {
    return getenv("MOCK_CARDS") ? getenv("MOCK_CARDS") : "1000 120 2000 8000 0 0 Mock GPU";
}

static card card_at(int ordinal) {
    card found;
    char *rest = (char *)card_lines();
    for (int i = 0; i < ordinal; i++) {
        rest = strchr(rest, '\n') + 1;
    }
    for (int i = 0; i < FACTS; i++) {
        found.facts[i] = (int)strtol(rest, &rest, 10);
    }
    found.name = rest + 1;
    return found;
}

static size_t free_bytes(void) {
    const char *given = getenv("MOCK_FREE");
    return (given ? strtoull(given, NULL, 10) : (size_t)16 << 30) - taken_bytes;
}

/* NOLINTBEGIN: the names and signatures are NVIDIA's */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static int is_named(const char *name) {
    const char *failing = getenv("MOCK_FAILURE");
    return failing && strcmp(name, failing) == 0;
}

static int refuse(const char *name, int error) {
    fprintf(stderr, "refused %s\n", name);
    return error;
}

static int give_handle(const char *name, void **handle) {
    static char anything;
    *handle = &anything;
    return is_named(name) ? refuse(name, UNKNOWN_ERROR) : 0;
}

int cuInit(void) {
    return is_named("init") ? refuse("init", UNKNOWN_ERROR) : 0;
}

int cuDriverGetVersion(int *version) {
    *version = is_named("version") ? 9020 : 99000;
    return 0;
}

int cuGetErrorString(int error, const char **text) {
    *text = error == OUT_OF_MEMORY ? "out of memory" : "the mock's failure";
    return 0;
}

int cuDeviceGetCount(int *count) {
    *count = !is_named("count");
    for (const char *at = card_lines(); *at; at++) {
        *count += *at == '\n';
    }
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
    const char *own = card_at(device).name;
    snprintf(name, (size_t)size, "%.*s", (int)strcspn(own, "\n"), own);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    enum {
        BUS_BITS = 256
    };
    card own = card_at(device);
    int capability = is_named("capability") ? 30 : own.facts[CAPABILITY];
    const int values[128] = {[13] = 1000 * own.facts[MEGAHERTZ],
                             [16] = own.facts[UNITS],
                             [17] = own.facts[WATCHDOG],
                             [18] = own.facts[INTEGRATED],
                             [36] = own.facts[GIGABYTES_A_SECOND] * (1000000 / (2 * BUS_BITS / 8)),
                             [37] = BUS_BITS,
                             [75] = capability / 10,
                             [76] = capability % 10};
    *value = values[attribute];
    return 0;
}

int cuMemGetInfo_v2(size_t *unused, size_t *total) {
    *unused = free_bytes();
    *total = (size_t)16 << 30;
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes) {
    *bytes = (size_t)16 << 30;
    return 0;
}

int cuMemHostAlloc(void **memory, size_t bytes) {
    *memory = calloc(1, bytes);
    return *memory ? 0 : OUT_OF_MEMORY;
}

/* "crowded" is a card that other programs have all but filled. A block holds only its own size. */
int cuMemAlloc_v2(size_t **memory, size_t bytes) {
    if (is_named("allocate") || (is_named("crowded") && bytes > 1024) || bytes > free_bytes()) {
        return refuse(getenv("MOCK_FAILURE"), OUT_OF_MEMORY);
    }
    *memory = malloc(sizeof bytes);
    taken_bytes += **memory = bytes;
    return 0;
}

int cuMemFree_v2(size_t *memory) {
    taken_bytes -= *memory;
    free(memory);
    return 0;
}

/* Only the first card lacks a context. */
int cuDevicePrimaryCtxRetain(void **context, int device) {
    return give_handle(device == 0 ? "context" : "another context", context);
}

int cuStreamCreate(void **stream) {
    return give_handle("stream", stream);
}

int cuModuleLoadData(void **module) {
    return give_handle("load", module);
}

int cuModuleGetFunction(void **kernel) {
    return give_handle("find", kernel);
}

int cuLaunchKernel(void) {
    return getenv("MOCK_FREE") ? 0 : refuse("launch", UNKNOWN_ERROR);
}

#define SUCCEEDS(name)                                                                                                 \
    int name(void) {                                                                                                   \
        return 0;                                                                                                      \
    }

SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuMemFreeHost)
SUCCEEDS(cuPointerGetAttribute)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamIsCapturing)
SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuMemcpyHtoDAsync_v2)
SUCCEEDS(cuMemcpyDtoHAsync_v2)
SUCCEEDS(cuMemsetD32Async)
SUCCEEDS(cuFuncGetAttribute)
SUCCEEDS(cuFuncSetAttribute)
/* NOLINTEND */
