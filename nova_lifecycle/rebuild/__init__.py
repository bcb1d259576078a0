# SPDX-License-Identifier: Apache-2.0
"""A rebuild that keeps the old disk and can be undone, or needs no host."""
