# SPDX-License-Identifier: GPL-2.0-or-later
"""Traffic that both the tests and the benchmarks run between two nodes."""
