# SPDX-License-Identifier: Apache-2.0
"""Our tables in Nova's API database, a module for each feature."""
