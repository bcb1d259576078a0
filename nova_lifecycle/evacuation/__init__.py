# SPDX-License-Identifier: Apache-2.0
"""Host jobs: empty a dead host, in the right order, and finish."""
