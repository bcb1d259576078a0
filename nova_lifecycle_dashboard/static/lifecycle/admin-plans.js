/* SPDX-License-Identifier: Apache-2.0 */
/* In a dialog with a dry run: gather consent, and own up to an old plan. */
horizon.addInitFunction(function () {
  'use strict';

  var FORM = 'form.lifecycle-planned';

  $(document).on('input change', FORM, function () {
    var $button = $(this).find('[data-dry-run]');
    $button.val($button.attr('data-dry-run'))
      .removeClass('btn-danger').addClass('btn-primary');
    $(this).find('[name=planned]').val('');
    $(this).find('.lifecycle-outdated').prop('hidden', false);
    $(this).find('.lifecycle-dry-run').prop('hidden', true);
  });

  $(document).on('click', '.lifecycle-tick-all', function () {
    $(this).closest('fieldset').find(':checkbox').prop('checked', true);
    $(this).trigger('change');
  });

  // While capturing, so as to come before Horizon reads the form.
  document.addEventListener('submit', function (event) {
    var $form = $(event.target).filter(FORM);
    $form.find('[name=accept_disk_loss]').val(
      $form.find('.lifecycle-consent :checked').map(
        function () { return this.value; }).get().join(' '));
  }, true);
});
