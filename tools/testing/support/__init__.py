# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests share. No module here is a test."""
