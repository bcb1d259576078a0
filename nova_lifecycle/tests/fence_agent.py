# SPDX-License-Identifier: Apache-2.0
"""A fence agent that starts in a millisecond."""

METADATA = """<resource-agent><parameters>
<parameter name="plug"><content type="string"/></parameter>
<parameter name="password"><content type="string"/></parameter>
</parameters><actions>
<action name="off"/><action name="reboot"/><action name="status"/>
</actions></resource-agent>"""
# It answers as ClusterLabs' agents do. A plug is a file: on, off or stuck.
_SCRIPT = f"""#!/bin/sh
while IFS== read -r name value; do
    case $name in
        action) action=$value ;; plug) plug=$value ;; password) word=$value ;;
    esac
done
[ "$action" = metadata ] && echo '{METADATA}' && exit 0
read -r power < "$plug" || {{ echo "ERROR: No login for $word" >&2; exit 1; }}
case $action-$power in
    status-off) echo 'Status: OFF'; exit 2 ;;
    status-*) echo 'Status: ON' ;;
    off-stuck) echo 'ERROR: Timed out waiting to power OFF' >&2; exit 1 ;;
    off-*) echo off > "$plug" ;;
esac
"""


def install(folder):
    path = folder / 'fence_test'
    path.write_text(_SCRIPT)
    path.chmod(0o755)
    return path
