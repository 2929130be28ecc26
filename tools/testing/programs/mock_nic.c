// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Preloaded, this answers SIOCETHTOOL in a driver's place, from the file $MOCK_NIC:
 *
 *   DRIVER RING LARGEST_RING QUEUES MOST_QUEUES
 *   STATISTIC RISE
 *   ...
 *
 * Each statistic starts far from zero, and rises by so much whenever it is read.
 */
#include <err.h>
#include <errno.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_STATISTICS	16
#define START		1000000

static char driver[ETH_GSTRING_LEN], names[MOST_STATISTICS][ETH_GSTRING_LEN];
static unsigned int ring, largest_ring, queues, most_queues, rises[MOST_STATISTICS], count;

static unsigned int read_number(FILE *file)
{
	char word[16];

	if (fscanf(file, "%15s", word) != 1)
		errx(1, "$MOCK_NIC lacks a number");
	return strtoul(word, NULL, 10);
}

static void load(void)
{
	FILE *file = fopen(getenv("MOCK_NIC") ?: "", "r");

	if (!file || fscanf(file, "%31s", driver) != 1)
		err(1, "$MOCK_NIC");
	ring = read_number(file);
	largest_ring = read_number(file);
	queues = read_number(file);
	most_queues = read_number(file);
	for (count = 0; count < MOST_STATISTICS && fscanf(file, "%31s", names[count]) == 1; count++)
		rises[count] = read_number(file);
	fclose(file);
}

static int answer(void *data)
{
	struct ethtool_gstrings *strings = data;
	struct ethtool_drvinfo *info = data;
	struct ethtool_stats *stats = data;
	static unsigned int readings;

	load();
	switch (info->cmd) {
	case ETHTOOL_GDRVINFO:
		memcpy(info->driver, driver, sizeof(driver));
		info->n_stats = count;
		return 0;
	case ETHTOOL_GSTRINGS:
		strings->len = count;
		memcpy(strings->data, names, count * sizeof(names[0]));
		return 0;
	case ETHTOOL_GSTATS:
		stats->n_stats = count;
		for (unsigned int at = 0; at < count; at++)
			stats->data[at] = START + readings * rises[at];
		readings++;
		return 0;
	case ETHTOOL_GRINGPARAM:
		*(struct ethtool_ringparam *)data = (struct ethtool_ringparam) {
			.rx_pending = ring, .rx_max_pending = largest_ring };
		return 0;
	case ETHTOOL_GCHANNELS:
		*(struct ethtool_channels *)data = (struct ethtool_channels) {
			.combined_count = queues, .max_combined = most_queues };
		return 0;
	default:
		errno = EOPNOTSUPP;
		return -1;
	}
}

int ioctl(int descriptor, unsigned long request, ...)
{
	struct ifreq *argument;
	va_list values;

	va_start(values, request);
	argument = va_arg(values, struct ifreq *);
	va_end(values);
	if (request == SIOCETHTOOL)
		return answer(argument->ifr_data);
	return (int)syscall(SYS_ioctl, descriptor, request, argument);
}
