# SPDX-License-Identifier: Apache-2.0
"""Make the manual's screenshots of Horizon again, on a new sandbox."""

import contextlib
import pathlib
import sys
import tempfile

from nova_lifecycle_sandbox import browser
from nova_lifecycle_sandbox import horizon
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials.screenshots import admin
from nova_lifecycle_sandbox.trials.screenshots import project
from nova_lifecycle_sandbox.trials.screenshots import stage
from nova_lifecycle_sandbox.trials import servers

SCENES = {'project': project.take, 'admin': admin.take}


def main() -> int:
    parser = harness.parser('tools/screenshots', __doc__)
    parser.add_argument('--only', action='append', choices=SCENES)
    parser.add_argument('--into', metavar='DIR', type=pathlib.Path,
                        required=True)
    args = parser.parse_args()

    def take(cloud: servers.Cloud, report: harness.Report) -> None:
        args.into.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as state:
            url = horizon.in_background(
                cloud.sandbox.paths, pathlib.Path(state))
            with contextlib.closing(
                    browser.Browser(url, cloud.settings.password)) as opened:
                for name in args.only or SCENES:
                    report.heading(name)
                    SCENES[name](stage.Stage(cloud, opened, report, args.into))

    return harness.run(take, args.sandbox, shapes.from_options(args), 3,
                       ['lifecycle.rebuild_retention=86400'])


if __name__ == '__main__':
    sys.exit(main())
