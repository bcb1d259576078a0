# SPDX-License-Identifier: Apache-2.0
"""Upper bounds of options, near where what they feed would overflow."""

#: Seconds that a thread can wait: 285 years.
WAIT = 9 * 10**9
#: Seconds that can be added to a date, and that can be taken from one.
AHEAD = 2 * 10**11
BEHIND = 6 * 10**10
#: What fits an SQL BIGINT.
COUNT = 10**18
