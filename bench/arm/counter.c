/* A plugin for qemu-user that prints how many instructions a program of one thread executed. Distributions ship no
 * header for plugins, so the few calls are declared here. */
#include <stdint.h>
#include <stdio.h>

struct qemu_plugin_tb;
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *block, void (*callback)(unsigned, void *), int flags,
                                          void *data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *data);

int qemu_plugin_version = 1; /* that of QEMU 6 to 8 */
static unsigned long long executed;

static void on_execution(unsigned processor, void *length) {
    executed += (uintptr_t)length;
}

static void on_translation(uint64_t id, struct qemu_plugin_tb *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_execution, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void on_exit_of_program(uint64_t id, void *data) {
    dprintf(1, "%llu\n", executed);
}

int qemu_plugin_install(uint64_t id, const void *about, int count, char **arguments) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_atexit_cb(id, on_exit_of_program, NULL);
    return 0;
}
