// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A QEMU plugin that records each access to memory between the marks of netdev/netdev.c. Its one
 * argument is `into=PATH`. A line there is `CPU mark NUMBER`, or `CPU read|write CODE ADDRESS`.
 */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define MAX_CPUS	8
#define LAST_MARK	3
#define NO_REGISTERS	0
#define READS_AND_WRITES 3

/* Version 7 of QEMU's plugin interface, for which Debian has no header. */
typedef void translated(void *block, void *data);
typedef void executed(unsigned int cpu, void *data);
typedef void accessed(unsigned int cpu, uint32_t access, uint64_t address, void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, translated *callback, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(void *insn, executed *callback, int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(void *insn, accessed *callback, int flags, int kinds,
				      void *data);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
size_t qemu_plugin_insn_data(const void *insn, void *into, size_t len);
uint64_t qemu_plugin_insn_vaddr(const void *insn);
bool qemu_plugin_mem_is_store(uint32_t access);

const int qemu_plugin_version = 7;

static FILE *file;
static bool recording[MAX_CPUS];

static void on_mark(unsigned int cpu, void *number)
{
	recording[cpu % MAX_CPUS] = (uintptr_t)number != LAST_MARK;
	fprintf(file, "%u mark %" PRIuPTR "\n", cpu, (uintptr_t)number);
	fflush(file);
}

static void on_access(unsigned int cpu, uint32_t access, uint64_t address, void *code)
{
	if (recording[cpu % MAX_CPUS])
		fprintf(file, "%u %s %" PRIxPTR " %" PRIx64 "\n", cpu,
			qemu_plugin_mem_is_store(access) ? "write" : "read", (uintptr_t)code,
			address);
}

static uintptr_t mark_of(const void *insn)
{
	uint8_t bytes[8];

	if (qemu_plugin_insn_data(insn, bytes, sizeof(bytes)) != 7 ||
	    memcmp(bytes, "\x0f\x1f\x80", 3) != 0 || memcmp(bytes + 4, "\x00\x6d\x1b", 3) != 0)
		return 0;
	return bytes[3];
}

/* NOLINTBEGIN(performance-no-int-to-ptr): a callback's only argument is a pointer. */
static void on_translation(void *block, void *unused)
{
	for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
		void *insn = qemu_plugin_tb_get_insn(block, i);
		uint64_t code = qemu_plugin_insn_vaddr(insn);

		if (mark_of(insn))
			qemu_plugin_register_vcpu_insn_exec_cb(insn, on_mark, NO_REGISTERS,
							       (void *)mark_of(insn));
		else if (code >> 63)
			qemu_plugin_register_vcpu_mem_cb(insn, on_access, NO_REGISTERS,
							 READS_AND_WRITES, (void *)code);
	}
}
/* NOLINTEND(performance-no-int-to-ptr) */

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	file = argc == 1 && !strncmp(argv[0], "into=", 5) ? fopen(argv[0] + 5, "we") : NULL;
	if (file)
		qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation, NULL);
	return !file;
}
