# SPDX-License-Identifier: GPL-2.0-or-later
"""Fetches Debian's packages, and installs them here or unpacks them into the cache."""
