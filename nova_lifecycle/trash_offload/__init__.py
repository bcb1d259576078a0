# SPDX-License-Identifier: Apache-2.0
"""Keep the trash from filling the hosts."""
