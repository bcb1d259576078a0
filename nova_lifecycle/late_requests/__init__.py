# SPDX-License-Identifier: Apache-2.0
"""A host drops each request that its server has outlived."""
