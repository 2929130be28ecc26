# SPDX-License-Identifier: GPL-2.0-or-later
"""Networks of hosts and gateways. All but `redundant` extend one of the three in `routed`."""

from .routed import IB_NET, ROCE_NET, Bridged, Relayed, Routed

__all__ = ["IB_NET", "ROCE_NET", "Bridged", "Relayed", "Routed"]
