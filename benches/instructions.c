// A plugin for qemu 7 that counts instructions. It prints the count whenever the program closes the descriptor MARK.
// Debian ships no header for plugins, so the few functions that this calls are declared here.

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

typedef uint64_t Word;
typedef void OnTranslation(Word plugin, void *block);
typedef void OnExecution(unsigned cpu, void *data);
typedef void OnSyscall(Word plugin, unsigned cpu, int64_t number, Word, Word, Word, Word, Word, Word, Word, Word);

size_t qemu_plugin_tb_n_insns(const void *block);
void qemu_plugin_register_vcpu_tb_trans_cb(Word plugin, OnTranslation *);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, OnExecution *, int registers_used, void *data);
void qemu_plugin_register_vcpu_syscall_cb(Word plugin, OnSyscall *);

int qemu_plugin_version = 1;
static _Atomic Word executed;

static void add(unsigned cpu, void *length) {
    executed += (size_t)length;
}

static void watch(Word plugin, void *block) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, add, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void report(Word plugin, unsigned cpu, int64_t number, Word first, Word b, Word c, Word d, Word e, Word f, Word g,
                   Word h) {
    if (first == MARK) {
        dprintf(1, "%" PRIu64 "\n", executed);
    }
}

int qemu_plugin_install(Word plugin, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, watch);
    qemu_plugin_register_vcpu_syscall_cb(plugin, report);
    return 0;
}
