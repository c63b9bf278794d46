/* Failures: a status for the caller, and a message kept per thread. */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H

#include "base/os.h"
#include "nearmost.h"

#define MESSAGE_SIZE 512

/* The arguments may include the current message. */
void message_set(const char *format, ...) OS_PRINTS(1, 2);

/* Records the message, and evaluates to the status. */
#define FAIL(status, ...) (message_set(__VA_ARGS__), (status))

#define TRY(expression)                                                                                                \
    do {                                                                                                               \
        nmst_status tried = (expression);                                                                              \
        if (tried != NMST_OK) {                                                                                        \
            return tried;                                                                                              \
        }                                                                                                              \
    } while (0)

#endif
