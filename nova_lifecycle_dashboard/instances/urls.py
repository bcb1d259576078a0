# SPDX-License-Identifier: Apache-2.0
"""The dialogs."""

from django import urls
from django.views import generic

from nova_lifecycle_dashboard.instances import copies
from nova_lifecycle_dashboard.instances import delete
from nova_lifecycle_dashboard.instances import protection
from nova_lifecycle_dashboard.instances import recovery
from nova_lifecycle_dashboard.instances import schedule
from nova_lifecycle_dashboard.instances import servers
from nova_lifecycle_dashboard.instances import stop

_DIALOGS = {
    'delete': delete.Delete,
    'stop': stop.Stop,
    'offload': stop.Offload,
    'protect': protection.Protect,
    'unprotect': protection.Unprotect,
    'undo_rebuild': copies.UndoRebuild,
    'delete_copy': copies.DeleteCopy,
    'schedule': schedule.Edit,
    'skip': schedule.Skip,
    'recovery': recovery.Edit,
}

urlpatterns = [
    urls.path('', generic.RedirectView.as_view(pattern_name=servers.INDEX),
              name='index'),
    *(urls.path(f'{name}/', dialog.as_view(), name=name)
      for name, dialog in _DIALOGS.items())]
