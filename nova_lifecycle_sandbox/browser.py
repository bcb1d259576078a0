# SPDX-License-Identifier: Apache-2.0
"""Use Horizon in Chromium, as a person would: for tests and screenshots."""

from collections import abc
import os
import pathlib
import shutil
import typing as ty

from selenium.common import exceptions
from selenium import webdriver
from selenium.webdriver.common import by
from selenium.webdriver.common import keys
from selenium.webdriver.support import wait

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import layout

TIMEOUT = float(os.environ.get('NOVA_LIFECYCLE_BROWSER_TIMEOUT', 180))
DIALOG = '#modal_wrapper .modal.in:not(.loading)'
Element = ty.Any

_FLAGS = (
    '--headless', '--disable-gpu', '--disable-quic', '--no-first-run',
    '--disable-background-networking', '--disable-component-update',
    '--disable-sync', '--disable-dev-shm-usage', '--no-proxy-server',
    '--lang=en', '--window-size=1366,900',
    f'--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {layout.LOOPBACK}')


def _program(*names: str) -> str:
    for name in names:
        if found := shutil.which(name):
            return found
    raise errors.SandboxError(
        f'{names[0]} is not on PATH. On Debian, install chromium and '
        f'chromium-driver.')


class Browser:
    """Every method waits for what it needs. Selectors are those of CSS."""

    keys = keys.Keys

    def __init__(self, url: str, password: str) -> None:
        self.url, self._password = url, password
        options = webdriver.ChromeOptions()
        options.binary_location = _program(
            'chromium', 'chromium-browser', 'google-chrome')
        # Chromium's own sandbox does not start as root.
        for flag in (*_FLAGS, *(['--no-sandbox'] * (os.geteuid() == 0))):
            options.add_argument(flag)
        options.set_capability('goog:loggingPrefs', {'browser': 'SEVERE'})
        self.driver = webdriver.Chrome(
            options, webdriver.ChromeService(_program('chromedriver')))

    def close(self) -> None:
        self.driver.quit()

    def until(self, check: abc.Callable[[], ty.Any], what: str) -> ty.Any:
        def checked(driver: ty.Any) -> ty.Any:
            if not (result := check()) and 'Server error' in driver.title:
                raise errors.SandboxError(f'{driver.current_url} is a 500.')
            return result

        try:
            return wait.WebDriverWait(self.driver, TIMEOUT, 0.2, [
                exceptions.StaleElementReferenceException,
                exceptions.JavascriptException,
            ]).until(checked)
        except exceptions.TimeoutException:
            raise errors.SandboxError(
                f'Waited {TIMEOUT} s for {what}. {self.driver.current_url} '
                f'says:\n{self.text("body")[:3000]}') from None

    def open(self, path: str) -> None:
        self.driver.get(self.url + path.lstrip('/'))

    def settle(self) -> None:
        """Wait for what a page asks for after it has loaded."""
        self.until(lambda: self.driver.execute_script(
            'return !window.jQuery || jQuery.isReady && !jQuery.active'),
            'its requests to end')

    def sign_in(self, user: str, zone: str = 'UTC', rows: int = 20) -> None:
        self.driver.execute_cdp_cmd('Network.clearBrowserCookies', {})
        # A light page, in place of the overview.
        self.open('auth/login/?next=/settings/password/')
        self.set_preferences(django_timezone=zone, API_RESULT_PAGE_SIZE=rows)
        self.find('#id_username').send_keys(user)
        self.find('#id_password').send_keys(self._password, self.keys.ENTER)
        self.find('#sidebar')

    def set_preferences(self, **cookies: object) -> None:
        for name, value in cookies.items():
            self.driver.add_cookie({'name': name, 'value': str(value)})

    # Reading

    def all(self, selector: str) -> list[Element]:
        """What matches now, whether it shows or not."""
        return self.driver.find_elements(by.By.CSS_SELECTOR, selector)

    def find(self, selector: str, text: str = '') -> Element:
        """The first that shows, and has this in its text or its value."""
        return self.until(lambda: next((
            each for each in self.all(selector) if each.is_displayed() and
            text in (each.text or each.get_attribute('value') or '')), None),
            f'{selector} with {text!r}')

    def text(self, selector: str = '#content_body') -> str:
        """What shows now, with each run of white space as one space."""
        return ' '.join(self.driver.execute_script(
            'return Array.from(document.querySelectorAll(arguments[0]), '
            'each => each.innerText).join(" ")', selector).split())

    def wait_for(self, text: str, selector: str = '#content_body') -> str:
        return str(self.until(
            lambda: text in (now := self.text(selector)) and now,
            f'{text!r} in {selector}'))

    def wait_until_gone(self, selector: str) -> None:
        self.until(lambda: not self.all(selector), f'{selector} to go')

    def message(self, text: str) -> str:
        return self.wait_for(text, '.messages')

    def menu(self) -> list[str]:
        return self._texts('#sidebar a.openstack-panel')

    def _texts(self, selector: str) -> list[str]:
        # In one step, as a row may be replaced at any time.
        return [' '.join(text.split()) for text in self.driver.execute_script(
            'return Array.from(document.querySelectorAll(arguments[0]), '
            'each => each.textContent)', selector)]

    @staticmethod
    def row(row_id: str) -> str:
        return f'tr[data-object-id="{row_id}"]'

    def actions(self, row_id: str) -> list[str]:
        return self._texts(f'{self.row(row_id)} .data-table-action')

    def script_errors(self) -> list[str]:
        """Those since the last call, but for replies such as a row's 404."""
        log = self.driver.get_log('browser')
        return [each['message'] for each in log if each['source'] != 'network']

    def screenshot(self, path: os.PathLike[str], selector: str = '') -> None:
        pathlib.Path(path).write_bytes(
            self.find(selector).screenshot_as_png if selector
            else self.driver.get_screenshot_as_png())

    # Acting

    @staticmethod
    def _clicked(element: Element) -> bool:
        try:
            element.click()
        except exceptions.ElementClickInterceptedException:
            return False  # By a spinner, or a message that will fade.
        return True

    def click(self, selector: str, text: str = '') -> None:
        self.until(lambda: self._clicked(self.find(selector, text)),
                   f'{selector} to take a click')

    def dismiss_messages(self) -> None:
        self.driver.execute_script('$(".messages .alert").remove()')

    def select(self, *row_ids: str) -> None:
        for row_id in row_ids:
            self.click(f'{self.row(row_id)} .themable-checkbox label')

    def row_action(self, row_id: str, label: str) -> None:
        row = self.row(row_id)
        self.until(lambda: label in self.actions(row_id), f'{label} in {row}')
        self.dismiss_messages()

        def chosen() -> bool:  # A row that is updated closes its menu.
            for action in self.all(f'{row} .data-table-action'):
                if action.text.strip() == label:
                    return self._clicked(action)
            self._clicked(self.find(f'{row} .dropdown-toggle'))
            return False

        self.until(chosen, f'{label} to take a click')

    def table_action(self, label: str) -> None:
        self.dismiss_messages()
        if any(label in each for each in self._texts('.table_actions_menu')):
            self.click('.table_actions_menu .dropdown-toggle')
        self.click('.table_actions .data-table-action', label)

    def dialog(self, text: str = '') -> str:
        """Wait for a dialog that has this text, and return all of it."""
        return self.wait_for(text, DIALOG)

    def fill(self, **values: str) -> None:
        for name, value in values.items():
            field = self.find(f'[name="{name}"]')
            if field.tag_name == 'select':
                field.find_element(
                    by.By.CSS_SELECTOR, f'[value="{value}"]').click()
            else:
                field.clear()
                field.send_keys(value)

    def choose(self, label: str) -> None:
        """Tick a box or a radio button of the dialog."""
        self.click(f'{DIALOG} label[for]', label)

    def submit(self) -> None:
        """Submit the dialog, and wait until it has been answered."""
        button = self.find(f'{DIALOG} [type=submit]')
        self.driver.execute_script('arguments[0].id = "pressed"', button)
        self.click('#pressed')
        self.wait_until_gone('#pressed, .modal.loading')

    def cancel(self) -> None:
        self.click(f'{DIALOG} .cancel')
        self.wait_until_gone(DIALOG)

    def press(self, *pressed: str) -> None:
        webdriver.ActionChains(self.driver).send_keys(*pressed).perform()

    def tab_to(self, selector: str) -> None:
        """Press Tab until this has the focus."""
        for _ in range(150):
            if self.driver.execute_script(
                'return document.activeElement.matches(arguments[0])', selector
            ):
                return
            self.press(self.keys.TAB)
        raise errors.SandboxError(f'Tab never reached {selector}.')
