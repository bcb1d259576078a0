# SPDX-License-Identifier: Apache-2.0
"""Sphinx settings for the release notes."""

project = 'nova-lifecycle release notes'
extensions = ['reno.sphinxext']
html_show_copyright = False
