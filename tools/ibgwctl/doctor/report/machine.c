// SPDX-License-Identifier: GPL-2.0-or-later
/* The report's sections on the machine: its software, and its RDMA ports. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "module/version.h"
#include "report.h"

#define KERNEL_OPTIONS "^((intel_|amd_)?iommu[a-z.]*|swiotlb|pci|isolcpus|ipv6\\.disable)="

/* The words of a file that match @allowed, where @separators part the words. */
static const char *words_of(const char *path, const char *separators, const char *allowed)
{
	regex_t pattern = report_pattern(allowed);
	FILE *file = fopen(path, "re");
	const char *words = NULL;
	char text[8192] = "";

	if (file) {
		text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
		fclose(file);
	}
	for (char *rest = text; rest;) {
		const char *word = strsep(&rest, separators);

		if (report_matches(&pattern, word))
			words = joined(words, " ", strfmt("%s", word));
	}
	regfree(&pattern);
	return words;
}

static const char *memlock_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit))
		return NULL;
	return limit.rlim_cur == RLIM_INFINITY ?
		       "unlimited" : strfmt("%llu bytes", (unsigned long long)limit.rlim_cur);
}

static void print_system(void)
{
	struct utsname system;

	uname(&system);
	report_value("host name", system.nodename);
	report_value("kernel", strfmt("%s %s %s", system.release, system.version, system.machine));
	report_value("kernel's taint", first_line_of("/proc/sys/kernel/tainted"));
	report_value("kernel's options", words_of("/proc/cmdline", " \n", KERNEL_OPTIONS));
	report_value("distribution", words_of("/etc/os-release", "\n", "^PRETTY_NAME="));
	report_value("CPUs", strfmt("%ld", sysconf(_SC_NPROCESSORS_ONLN)));
	report_value("memory", strfmt("%ld pages of %ld bytes", sysconf(_SC_PHYS_PAGES),
				      sysconf(_SC_PAGESIZE)));
	report_value("memlock limit", memlock_limit());
	report_value("user", geteuid() ? "not root" : "root");
}

static const char *module_file(const char *module, const char *file)
{
	return first_line_of(strfmt("/sys/module/%s/%s", module, file));
}

/* OFED's state their versions, and the kernel's own seldom do. */
static void print_modules(void)
{
	static const char *const names[] = { "ib_core", "ib_uverbs", "ib_umad", "ib_ipoib",
					     "rdma_cm", "rdma_ucm", "rdma_rxe", "mlx_compat",
					     "mlx5_core", "mlx5_ib", "mlx4_core", "mlx4_ib",
					     "bnxt_re", "irdma", "qedr", "br_netfilter", NULL };

	report_title("loaded modules");
	for (const char *const *name = names; *name; name++)
		if (*module_file(*name, "initstate"))
			printf("%s %s\n", *name, module_file(*name, "version"));
}

void report_versions(void)
{
	static const char *const files[] = { "srcversion", "taint", "parameters/link_timeout_ms",
					     "parameters/hca_speed", NULL };
	const struct ibgw_module_version module = ibgw_module_version();

	report_value("ibgwctl", IBGW_VERSION);
	report_value("module", *module.text ? module.text : "not loaded");
	for (const char *const *file = files; *file; file++)
		report_value(strfmt("module's %s", basename(*file)), module_file("ibgw", *file));
	print_system();
	print_modules();
	report_program("^(filename|version|srcversion|vermagic):", "modinfo", "ibgw");
}

/* The files that match @pattern below the port's directory, except those that read @idle. */
static void print_files(const struct hca_port *port, const char *pattern, const char *idle)
{
	glob_t found;

	if (chdir(port->directory) || glob(pattern, GLOB_BRACE, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = found.gl_pathv[i], *value = first_line_of(name);

		if (!same_text(value, idle))
			report_value(name + strspn(name, "./"), value);
	}
	globfree(&found);
}

void report_rdma_ports(void)
{
	network_load();
	hcas_load();
	if (!hca_ports)
		puts("none");
	for (const struct hca_port *port = hca_ports; port; port = port->next) {
		report_title(port->name);
		report_value("interface", link_name(port->carrier));
		print_files(port, "../../{hca_type,board_id,fw_ver,node_guid}", "");
		print_files(port, "{link_layer,state,phys_state,rate,lid,sm_lid}", "");
		print_files(port, "gids/?", "0000:0000:0000:0000:0000:0000:0000:0000");
		print_files(port, "gid_attrs/{types,ndevs}/?", "");
		print_files(port, "pkeys/?", "0x0000");
		print_files(port, "{counters,hw_counters,cm_rx_msgs,cm_tx_msgs,cm_tx_retries}/*",
			    "0");
	}
}
