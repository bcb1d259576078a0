# SPDX-License-Identifier: Apache-2.0
"""Whether the cloud would survive the loss of each host."""
