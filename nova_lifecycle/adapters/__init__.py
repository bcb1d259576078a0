# SPDX-License-Identifier: Apache-2.0
"""The only code that calls Nova's internals and other services."""
