# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmarks, one module for each part of `make bench`.

Documentation/reference/performance.md explains the methods.
"""
