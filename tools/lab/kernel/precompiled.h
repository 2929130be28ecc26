/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Precompiled by lab.mk, this holds the headers that are forced into every source. */
