# SPDX-License-Identifier: Apache-2.0
"""The config drive. Its rule is in Nova; here is the check of images."""
