/* SPDX-License-Identifier: Apache-2.0 */
/* Open our dialogs for a table's selection, and keep the keyboard's place. */
horizon.addInitFunction(function () {
  'use strict';

  var opener = null;

  function open($button) {
    var $form = $button.closest('form');
    var data = {
      opening: 'true',
      ids: $button.attr('data-ids'),
      next: location.pathname + location.search,
      csrfmiddlewaretoken: $form.find('[name=csrfmiddlewaretoken]').val()
    };
    if ($button.closest('.table_actions').length) {
      // One field, as Django takes no more than a thousand.
      data.ids = $form.find('tbody .table-row-multi-select:checked').map(
        function () { return this.value; }).get().join(',');
    }
    horizon.clearAllMessages();
    horizon.modals.modal_spinner(gettext('Loading'));
    $.post($button.attr('data-lifecycle-dialog'), data)
      .always(function () { horizon.modals.spinner.modal('hide'); })
      .done(horizon.modals.success)
      .fail(function (reply) {
        if (reply.status === 401) {
          location.reload();
        } else {
          horizon.toast.add(
            'danger', gettext('An error occurred. Please try again later.'));
        }
      });
  }

  // While capturing, so as to come before Horizon's own confirmation.
  document.addEventListener('click', function (event) {
    var $button = $(event.target).closest(
      '[data-lifecycle-dialog], .lifecycle-opener');
    if (!$button.length) {
      return;
    }
    var $toggle = $button.closest('.dropdown-menu').siblings('.dropdown-toggle');
    opener = $toggle[0] || $button[0];
    if ($button.is('[data-lifecycle-dialog]')) {
      event.preventDefault();
      event.stopPropagation();
      $toggle.parent().removeClass('open');
      if (!$button.hasClass('disabled')) {
        open($button);
      }
    }
  }, true);

  horizon.modals.addModalInitFunction(function (modal) {
    if (modal.id === 'lifecycle_dialog') {
      var $title = $(modal).find('.modal-title').attr('id', 'lifecycle_title');
      $(modal).attr({role: 'dialog', 'aria-labelledby': $title.attr('id')});
    }
  });

  $(document).on('hidden.bs.modal', '#lifecycle_dialog', function () {
    $(opener).trigger('focus');
  });

  // Horizon's drop-down lists have links with no address, which take no focus.
  $('table.lifecycle .themable-select a').attr('href', '#')
    .on('click', function (event) { event.preventDefault(); });
});
