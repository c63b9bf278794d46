/* Loading a driver at run time, so that the library needs none to be present. */
#ifndef GPU_DRIVERS_SYMBOLS_H
#define GPU_DRIVERS_SYMBOLS_H

#include <string.h>

#include "base/os.h"
#include "base/status.h"

/* For lists of functions. The name is expanded first, because the headers rename some to their latest version. */
#define SYMBOL_FIELD(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define SYMBOL_QUOTED(name) #name
#define SYMBOL_NAME(name) SYMBOL_QUOTED(name),

/* Fills a struct of function pointers, one for each name, up to the NULL that ends the names. */
static inline nmst_status symbols_load(const char *library, const char *remedy, const char *const *names, void *table) {
    if (!os_can_load_libraries()) {
        return FAIL(NMST_ERROR_DEVICE, "%s cannot be loaded by a program that was linked with -static", library);
    }
    void *handle = os_library_open(library);
    if (!handle) {
        return FAIL(NMST_ERROR_DEVICE, "%s cannot be loaded; install %s", library, remedy);
    }
    for (size_t i = 0; names[i]; i++) {
        void *symbol = os_library_symbol(handle, names[i]);
        if (!symbol) {
            return FAIL(NMST_ERROR_DEVICE, "%s is too old: it has no %s", library, names[i]);
        }
        memcpy((char *)table + i * sizeof symbol, &symbol, sizeof symbol);
    }
    return NMST_OK;
}

#endif
