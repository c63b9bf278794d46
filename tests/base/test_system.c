/* What os.h promises on every system; and explanations in small buffers. */
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/os.h"
#include "support.h"

static void read_variables(void) {
    static const char *const names[] = {"NEARMOST_ONE", "NEARMOST_ONE_MORE", "NEARMOST_EMPTY", "NEARMOST_ON"};
    const char *values[4];
    set_variable(names[0], "before");
    EXPECT(strcmp(os_variable(names[0]), "before") == 0);
    set_variable(names[0], "a=b");
    set_variable(names[1], "2");
    set_variable(names[2], "");
    os_variables(4, names, values);
    EXPECT(strcmp(values[0], "a=b") == 0 && strcmp(values[1], "2") == 0 && !values[2] && !values[3]);
    EXPECT(!os_variable(names[2]) && !os_variable(names[3]));
}

static void describe_machine(void) {
    char model[160];
    os_processor_model(model, sizeof model);
    EXPECT(model[0] && model[strlen(model) - 1] > ' ');
    EXPECT(os_cores() >= 1 && os_memory() > 1 << 28 && os_memory() < INT64_MAX && os_memory_quota() > 1 << 28);
    EXPECT(!os_library_open("no such library"));
}

static void wait_briefly(void) {
    static os_mutex mutex = OS_MUTEX_INIT;
    static os_condition never = OS_CONDITION_INIT;
    double start = os_clock();
    os_lock(&mutex);
    os_wait_briefly(&never, &mutex);
    os_unlock(&mutex);
    EXPECT(os_clock() > start);
}

/* No one code page of Windows has all of these letters. */
#define FOLDER "cach\u00e9-\u7f13\u5b58-\U0001F30D"
#ifdef _WIN32
#define REMOVE(name) (_wremove(L"" name) == 0 || _wrmdir(L"" name) == 0)
#else
#define REMOVE(name) (remove(name) == 0)
#endif

/* The second file takes the first one's place, and no byte of it is taken for the end of a line or of a text. */
static void keep_a_file(void) {
    char path[OS_PATH_SIZE];
    char found[8] = {0};
    set_variable("XDG_CACHE_HOME", FOLDER);
    EXPECT(os_cache_path("entry", path) && !os_file_open(path));
    os_file_replace(path, "longer", 6, "one", 3);
    os_file_replace(path, "a\r\n", 3, "\x1a\n", 2);
    FILE *file = os_file_open(path);
    EXPECT(file && fread(found, 1, sizeof found, file) == 5 && strcmp(found, "a\r\n\x1a\n") == 0);
    fclose(file);
    EXPECT(REMOVE(FOLDER "/nearmost/entry") && REMOVE(FOLDER "/nearmost") && REMOVE(FOLDER));
}

static void explain_in_any_room(void) {
    set_variable("NEARMOST_FILTER", "off"); /* what the planner would choose depends on the processor */
    trial search = trial_new("cpu", NMST_METHOD_BRUTE, NMST_FLOAT32, 20, 3, 2, 1);
    nmst_index *index = NULL;
    EXPECT_OK(nmst_index_create(&search.points, &search.options, NULL, &index));
    for (size_t size = 1; size < 300; size++) {
        char *text = search.call.explanation = memset(malloc(size), '?', size);
        search.call.explanation_size = size;
        EXPECT_OK(trial_query(&search, index));
        EXPECT(memchr(text, 0, size) && (!text[0] || text[strlen(text) - 1] == '\n'));
        EXPECT(size < 200 || (strstr(text, "device: cpu\nmethod: brute\n") && strstr(text, "candidates: 60\n")));
        free(text);
    }
    nmst_index_destroy(index);
    trial_free(&search);
}

int main(void) {
    read_variables();
    describe_machine();
    wait_briefly();
    keep_a_file();
    explain_in_any_room();
    return 0;
}
