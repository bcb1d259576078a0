/* SPDX-License-Identifier: Apache-2.0 */
/* Update a page while its work goes on, and keep the user's place in it. */
horizon.addInitFunction(function () {
  'use strict';

  var SHORTEST = 2500, LONGEST = 15000;
  // A page that is slow to make is asked for less often.
  var REST_FACTOR = 3;
  var TABLE = '.lifecycle-admin table.datatable';
  var PARTS = ['.detail-actions', '.lifecycle-summary', TABLE];
  var CONTROLS = 'a[href], button, input, th[tabindex]';

  var pause = SHORTEST;
  var shown = {};

  function isInUse() {
    return document.hidden || $('.modal.in, #content_body .open').length > 0;
  }

  // The row that has the focus, or else the part; and the place in that.
  function keepFocus(part, replace) {
    var $focused = $(part).find(':focus');
    var id = $focused.closest('tr[id]').attr('id');
    function controls() {
      return $(id ? document.getElementById(id) : part).find(CONTROLS);
    }
    var place = controls().index($focused);
    replace();
    var control = controls()[place] || controls()[0];
    if ($focused.length && control) {
      control.focus({preventScroll: true});
    }
  }

  function replaceTable($new) {
    var $old = $(TABLE), $form = $old.closest('.table_wrapper').children('form');
    var order = $old[0].config && $old[0].config.sortList;
    var ticked = new Set($old.find('tbody :checked').map(
      function () { return this.value; }).get());
    $new.find('.table_search').replaceWith($old.find('.table_search').detach());
    $new.find('tbody :checkbox').prop(
      'checked', function () { return ticked.has(this.value); });
    $old.replaceWith($new);
    horizon.datatables.add_table_checkboxes($new.parent());
    horizon.datatables.update_header_checkbox($new);
    horizon.datatables.set_table_sorting($new.parent());
    horizon.datatables.validate_button($form);
    if (order && order.length) {
      $new.trigger('sorton', [order]);
    }
  }

  function show($page) {
    pause = Math.min(pause * 1.5, LONGEST);
    PARTS.forEach(function (part) {
      var $new = $page.find(part), text = $new.text();
      if (!$(part).length || text === shown[part]) {
        return;
      }
      shown[part] = text;
      pause = SHORTEST;
      keepFocus(part, function () {
        if (part === TABLE) {
          replaceTable($new);
        } else {
          $(part).replaceWith($new);
        }
      });
    });
  }

  function update() {
    if (isInUse()) {
      setTimeout(update, SHORTEST);
      return;
    }
    var began = Date.now();
    function again() {
      setTimeout(update, Math.max(
        pause, Math.min(REST_FACTOR * (Date.now() - began), LONGEST)));
    }
    $.get(location.href).done(function (html) {
      var $page = $($.parseHTML(html));
      $('.lifecycle-stale').prop('hidden', true);
      if (!isInUse()) {
        show($page);
        if (!$page.find('[data-changing]').length) {
          $('.lifecycle-admin').removeAttr('data-changing');
          return;
        }
      }
      again();
    }).fail(function (reply) {
      if (reply.status === 401) {
        location.reload();
        return;
      }
      $('.lifecycle-stale').prop('hidden', false);
      again();
    });
  }

  if ($('.lifecycle-admin[data-changing]').length) {
    setTimeout(update, SHORTEST);
  }
});
