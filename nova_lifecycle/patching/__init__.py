# SPDX-License-Identifier: Apache-2.0
"""Apply and revert the patch series. Nothing here imports Nova."""


class PatchError(Exception):
    """The series cannot be read, applied or reverted."""
