/* Libraries and files, on Windows. */
#include <wchar.h>
#include <windows.h>

#include "base/os.h"

static bool widen(const char *text, wchar_t wide[OS_PATH_SIZE]) {
    return MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, OS_PATH_SIZE) > 0;
}

bool os_can_load_libraries(void) {
    return true;
}

/* From the system's folder or the program's, and never the working one. A damaged file opens no dialogue. */
void *os_library_open(const char *name) {
    DWORD before = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &before);
    HMODULE library = LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    SetThreadErrorMode(before, NULL);
    return library;
}

void *os_library_symbol(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}

bool os_cache_path(const char *name, char path[OS_PATH_SIZE]) {
    const char *root = os_variable("XDG_CACHE_HOME");
    root = root ? root : os_variable("LOCALAPPDATA");
    return root && snprintf(path, OS_PATH_SIZE, "%s\\nearmost\\%s", root, name) < OS_PATH_SIZE;
}

FILE *os_file_open(const char *path) {
    wchar_t wide[OS_PATH_SIZE];
    return widen(path, wide) ? _wfopen(wide, L"rbN") : NULL;
}

static void make_parents(wchar_t *path) {
    for (wchar_t *slash = wcspbrk(path + 1, L"/\\"); slash; slash = wcspbrk(slash + 1, L"/\\")) {
        wchar_t separator = *slash;
        *slash = 0;
        CreateDirectoryW(path, NULL);
        *slash = separator;
    }
}

static bool write_all(HANDLE file, const void *bytes, size_t size) {
    DWORD written = 0;
    return WriteFile(file, bytes, (DWORD)size, &written, NULL) && written == size;
}

/* A draft has its thread's number, which no other has. The move fails while a reader has the old file open. */
void os_file_replace(const char *path, const void *head, size_t head_size, const void *tail, size_t tail_size) {
    char name[OS_PATH_SIZE];
    wchar_t draft[OS_PATH_SIZE];
    wchar_t target[OS_PATH_SIZE];
    if (snprintf(name, sizeof name, "%s.%lu", path, GetCurrentThreadId()) >= OS_PATH_SIZE || !widen(name, draft) ||
        !widen(path, target)) {
        return;
    }
    make_parents(draft);
    HANDLE file = CreateFileW(draft, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, FILE_ATTRIBUTE_NORMAL, NULL);
    if (file == INVALID_HANDLE_VALUE) { /* NOLINT(performance-no-int-to-ptr) */
        return;
    }
    bool written = write_all(file, head, head_size) && write_all(file, tail, tail_size);
    if (!CloseHandle(file) || !written || !MoveFileExW(draft, target, MOVEFILE_REPLACE_EXISTING)) {
        DeleteFileW(draft);
    }
}
