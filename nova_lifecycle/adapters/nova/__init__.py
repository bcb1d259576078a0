# SPDX-License-Identifier: Apache-2.0
"""Nova's own internals. No feature calls them but through here."""
