/* Ten thousand cycles of create, query and destroy: right answers, and memory that stays flat to the byte.
 * A second argument gives another number of cycles. */
#include <stdlib.h>

#include "base/memory.h"
#include "support.h"

enum {
    CYCLES = 10000,
    KINDS = 4
};

int main(int count, char **arguments) {
    const char *device = device_or_skip(count, arguments);
    i64 cycles = count > 2 ? strtoll(arguments[2], NULL, 10) : CYCLES;
    const double squared_radius = 0.01;
    nmst_array radii = repeated(&squared_radius, 2);
    trial kinds[KINDS];
    i64 peaks[KINDS] = {0};
    for (int i = 0; i < KINDS; i++) {
        kinds[i] =
            trial_new(device, i % 2 ? NMST_METHOD_TREE : NMST_METHOD_BRUTE, NMST_FLOAT32, 40, 2, 3, i < 2 ? 3 : 40);
        kinds[i].radii = i < 2 ? NULL : &radii;
        EXPECT_OK(trial_run(kinds + i));
    }
    i64 held = memory_in_use();
    for (int cycle = 0; cycle < cycles; cycle++) {
        trial *next = kinds + cycle % KINDS;
        /* An answer left over from the last cycle would be wrong. */
        ((float *)next->points.data)[cycle % 119] = (float)(cycle % 97) / 97;
        memory_take_peak();
        EXPECT_OK(trial_run(next));
        trial_verify(next);
        i64 peak = memory_take_peak();
        peaks[cycle % KINDS] = cycle < KINDS ? peak : peaks[cycle % KINDS];
        EXPECT(memory_in_use() == held && peak > held && peak <= 2 * peaks[cycle % KINDS]);
    }
    for (int i = 0; i < KINDS; i++) {
        trial_free(kinds + i);
    }
    return 0;
}
