# SPDX-License-Identifier: Apache-2.0
"""What a scene has to work with."""

import dataclasses
import pathlib

from PIL import Image

from nova_lifecycle_sandbox import browser as chromium
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers


@dataclasses.dataclass
class Stage:
    cloud: servers.Cloud
    browser: chromium.Browser
    report: harness.Report
    directory: pathlib.Path

    def shoot(self, name: str, selector: str = '', height: int = 0) -> None:
        """Save the window, or one element, in few colours to keep it small.

        :param height: pixels to keep from the top; by default all.
        """
        path = self.directory / f'{name}.png'
        self.browser.screenshot(path, selector)
        with Image.open(path) as shot:
            part = shot.convert('RGB').crop(
                (0, 0, shot.width, height or shot.height))
        part.quantize(64, Image.Quantize.FASTOCTREE).save(path, optimize=True)
        self.report.check(
            f'{path.name} is under 60 KB', path.stat().st_size < 60_000, True)
