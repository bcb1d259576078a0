# SPDX-License-Identifier: Apache-2.0
"""Say why a call failed, in the API's own words."""

from collections import abc
import logging

from django import http
from django.utils import html
from django.utils.translation import gettext as _
from horizon import exceptions
from horizon import messages
from keystoneauth1 import exceptions as keystoneauth

from nova_lifecycle.osc import client as rest

LOG = logging.getLogger(__name__)


def reason(error: Exception) -> str:
    if isinstance(error, keystoneauth.ClientException):
        # Its text names endpoints that may be internal.
        LOG.warning('The compute service did not answer: %s', error)
        return _('The compute service did not answer. Try again later.')
    if not isinstance(error, rest.ApiError):
        return str(error)
    if error.status_code == 401:
        return _('Your session has ended. Sign in again.')
    return error.reason


def is_outage(error: Exception) -> bool:
    """Whether the next call would fare no better."""
    return isinstance(error, keystoneauth.ClientException)


def sentence(what: str, error: Exception) -> str:
    """:param what: a whole sentence, such as "Unable to list the trash."."""
    return f'{what} {reason(error)}'


def as_message(text: str, url: str = '', link: str = '') -> str:
    """For any level but error. It wraps long names, and may end in a link."""
    return str(html.format_html(
        '<span class="lifecycle-message">{} {}</span>', text,
        url and html.format_html('<a href="{}">{}</a>', url, link)))


def show_text(request: http.HttpRequest, text: str) -> None:
    # Horizon folds away all that follows its separator, an ellipsis.
    messages.error(request, text.replace(exceptions.SEPARATOR, '...'))


def show(request: http.HttpRequest, what: str, error: Exception) -> None:
    show_text(request, sentence(what, error))


def warn_of_missing_cells(
    request: http.HttpRequest, cells: abc.Collection[str],
) -> None:
    if cells:
        messages.warning(request, _(
            'A part of the cloud did not answer, so this list may be '
            'incomplete.'))
