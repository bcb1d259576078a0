# SPDX-License-Identifier: Apache-2.0
"""What the tests of Admin, Compute, Lifecycle share."""

import contextlib
import sqlite3

import fixtures

from nova_lifecycle.tests.sandbox.dashboard import base
from nova_lifecycle.tests.sandbox.dashboard import crowd

PANEL = 'admin/lifecycle/'
SUMMARY = '.lifecycle-summary'
ROWS = '.lifecycle-admin tbody tr[data-object-id]'
SUBMIT = '#lifecycle_dialog.in [type=submit]'
#: As long as Keystone allows.
LONG_OWNER = '<b>{{ 6*7 }}</b> "ü" & ' + 'W' * 32


class Rows(fixtures.Fixture):
    """Copies of a row of ours, for the API to list; removed at the end.

    :param where: the values that pick the row. A copy gets a new ``key``.
    :param changed: SQL for other columns, in which ``:copy`` is the new key.
    """

    def __init__(self, sandbox, table, key, where, count, **changed):
        super().__init__()
        self._path = sandbox.paths.state / 'nova_api.db'
        self._table, self._key, self._where = table, key, where
        self._changed = {'number': 'NULL', key: ':copy', **changed}
        self._keys = crowd.ids(count)

    def _setUp(self):
        self.addCleanup(
            self._run, f'DELETE FROM {self._table} WHERE {self._key} = :copy')
        with contextlib.closing(sqlite3.connect(self._path, 60)) as db:
            columns = [name for _, name, *_ in db.execute(
                f'PRAGMA table_info({self._table})')]
        values = [self._changed.get(name, f'"{name}"') for name in columns]
        self._run(
            f'INSERT INTO {self._table} SELECT {", ".join(values)} '
            f'FROM {self._table} WHERE ' +
            ' AND '.join(f'{name} = :{name}' for name in self._where))

    def _run(self, statement):
        with contextlib.closing(sqlite3.connect(self._path, 60)) as db, db:
            db.executemany(statement, [
                {**self._where, 'copy': key} for key in self._keys])


class AdminTestCase(base.DashboardTestCase):

    def setUp(self):
        super().setUp()
        self.sign_in('admin', zone='Asia/Kolkata')

    def open(self, path):
        self.browser.open(PANEL + path)

    def row_text(self, row_id, text=''):
        """Wait until a row has this text, and return all of it."""
        return self.browser.wait_for(text, self.browser.row(row_id))

    def header_action(self, label):
        browser = self.browser
        browser.wait_until_gone('.modal-backdrop')
        browser.dismiss_messages()
        if label not in browser.text('.detail-actions'):
            browser.click('.detail-actions .dropdown-toggle')
        browser.click('.detail-actions .data-table-action', label)

    def press(self, label):
        """Submit a dialog whose button must say this."""
        self.assertEqual(
            label, self.browser.find(SUBMIT).get_attribute('value'),
            self.browser.dialog())
        self.browser.submit()

    def filter(self, field, text):
        browser = self.browser
        browser.dismiss_messages()
        browser.click('.table_search .dropdown-toggle')
        browser.click(f'.table_search a[data-select-value="{field}"]')
        box = browser.find('.table_search input[type=text]')
        box.clear()
        browser.driver.execute_script('document.body.id = "before"')
        box.send_keys(text, browser.keys.ENTER)
        browser.wait_until_gone('#before')

    def listed(self):
        return self.browser.driver.execute_script(
            'return Array.from(document.querySelectorAll(arguments[0]), '
            'row => row.dataset.objectId)', ROWS)

    @contextlib.contextmanager
    def without_a_reload(self):
        self.browser.driver.execute_script('window.untouched = true')
        yield
        self.assertTrue(
            self.browser.driver.execute_script('return window.untouched'))

    def assert_scales(self, path, name, filled, shown=1000):
        """The page makes the same calls for 10 rows as for 1,000.

        :param filled: takes a number; while what it returns is entered, the
            page has that many rows.
        """
        self.open(path)  # Horizon keeps some replies from its first page.
        self.browser.set_preferences(API_RESULT_PAGE_SIZE=1000)
        with filled(10):
            few = self.calls_of(PANEL + path)
            self.assertEqual(10, len(self.listed()))
        with filled(1000):
            self.assertEqual(few, self.calls_of(PANEL + path))
            everything = self.listed()
            self.assertEqual(shown, len(everything))
            self.look(f'{name}-1000')

            self.browser.set_preferences(API_RESULT_PAGE_SIZE=20)
            self.open(path)
            for link, start in (('Next', 20), ('Prev', 0)):
                self.browser.click('.lifecycle-admin thead a', link)
                self.row_text(everything[start], ' ')
                self.assertEqual(everything[start:start + 20], self.listed())
        self.browser.driver.get('about:blank')

    def rows(self, table, key, where, count, **changed):
        return Rows(
            self.sandbox, f'lifecycle_{table}', key, where, count, **changed)

    def others(self, resource, key):
        """How many a list has, as earlier tests leave jobs on record."""
        return len(self.lifecycle('GET', f'/{resource}')[key])
