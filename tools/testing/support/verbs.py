# SPDX-License-Identifier: GPL-2.0-or-later
"""The cases of the programs in programs/ that more than one test file runs."""

PAGING_CASES = ["every_operation_finds_its_pages", "one_packet_may_miss_many_pages",
                "a_region_follows_the_mappings", "missing_memory_is_an_error",
                "advice_brings_pages_in", "pages_may_go_at_any_moment"]
