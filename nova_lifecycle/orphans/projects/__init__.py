# SPDX-License-Identifier: Apache-2.0
"""What deleted projects left."""
