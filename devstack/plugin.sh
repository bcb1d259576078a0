#!/usr/bin/env bash
# SPDX-License-Identifier: Apache-2.0
# DevStack plugin: install nova-lifecycle, patch Nova and configure it.
# stack.sh sources this file once for each phase, on every node.

function nova_lifecycle {
    "$NOVA_BIN_DIR/nova-lifecycle" "$@"
}

function nova_lifecycle_unpatch {
    if [[ -x $NOVA_BIN_DIR/nova-lifecycle && -d $NOVA_DIR/nova ]]; then
        nova_lifecycle patch revert --nova "$NOVA_DIR"
    fi
}

function nova_lifecycle_install {
    setup_develop "$NOVA_LIFECYCLE_DIR"
    nova_lifecycle patch apply --nova "$NOVA_DIR"
}

function nova_lifecycle_install_fence_agents {
    [[ $(trueorfalse True NOVA_LIFECYCLE_FENCE_AGENTS) == True ]] || return 0
    is_service_enabled n-cond || return 0
    if is_ubuntu; then
        install_package fence-agents ipmitool snmp
    elif [[ ${os_VENDOR:-} =~ AlmaLinux|CentOS|Rocky ]]; then
        install_package --enablerepo=highavailability fence-agents-all
    else
        warn $LINENO "To fence hosts, install the fence agents by hand."
    fi
}

function nova_lifecycle_disable_dashboard {
    rm -f "$HORIZON_DIR"/openstack_dashboard/local/enabled/_[0-9]*_lifecycle*.py
}

# stack.sh builds Horizon's static files after this phase.
function nova_lifecycle_configure_dashboard {
    nova_lifecycle_disable_dashboard
    if [[ $(trueorfalse True NOVA_LIFECYCLE_DASHBOARD) == True ]]; then
        cp "$NOVA_LIFECYCLE_DIR"/nova_lifecycle_dashboard/enabled/_[0-9]*.py \
            "$HORIZON_DIR/openstack_dashboard/local/enabled/"
    fi
}

# Print the files of the cell conductors, which do not read nova.conf.
function nova_lifecycle_cell_confs {
    local cell
    if is_service_enabled n-cond && [[ $CELLSV2_SETUP != singleconductor ]]; then
        for cell in $(seq 1 "$NOVA_NUM_CELLS"); do
            conductor_conf "$cell"
        done
    fi
}

# Print enabled_plugins of a file without our name, one to a line.
function nova_lifecycle_other_plugins {
    iniget "$1" DEFAULT enabled_plugins | tr -s ', ' '\n' |
        sed '/^lifecycle$/d; /^$/d'
}

function nova_lifecycle_configure {
    local conf plugins
    # nova-cpu.conf is copied from nova.conf when the compute service starts.
    for conf in "$NOVA_CONF" $(nova_lifecycle_cell_confs); do
        plugins=$(nova_lifecycle_other_plugins "$conf" | tr '\n' ,)
        iniset "$conf" DEFAULT enabled_plugins "${plugins}lifecycle"
        iniset "$conf" DEFAULT reclaim_instance_interval "$NOVA_LIFECYCLE_RETENTION"
        iniset "$conf" lifecycle trash_attachments "$NOVA_LIFECYCLE_ATTACHMENTS"
        iniset "$conf" lifecycle stop_mode "$NOVA_LIFECYCLE_STOP_MODE"
        # DevStack gives the nova user the admin role.
        configure_keystoneauth "$conf" nova lifecycle_auth
        if is_service_enabled tls-proxy; then
            iniset "$conf" lifecycle_auth cafile "$SSL_BUNDLE_FILE"
        fi
    done
    for conf in $(nova_lifecycle_cell_confs); do
        iniset "$conf" lifecycle conductor_workers False
    done
    if is_service_enabled n-api; then
        nova_lifecycle db sync --config-file "$NOVA_CONF"
    fi
}

# Print Keystone's notification topics without ours, one to a line.
function nova_lifecycle_other_topics {
    iniget "$KEYSTONE_CONF" oslo_messaging_notifications topics |
        tr -s ', ' '\n' | sed '/^nova_lifecycle$/d; /^$/d'
}

# Have Keystone tell the conductors of deleted owners. Its default topic would
# fill a queue that only Ceilometer reads.
function nova_lifecycle_configure_keystone {
    local topics section=oslo_messaging_notifications
    is_service_enabled keystone && [[ -f $KEYSTONE_CONF ]] || return 0
    topics=$(nova_lifecycle_other_topics | tr '\n' ,)
    if [[ -z $topics ]] && is_service_enabled ceilometer; then
        topics=notifications,
    fi
    iniset "$KEYSTONE_CONF" $section driver messagingv2
    iniset "$KEYSTONE_CONF" $section topics "${topics}nova_lifecycle"
}

function nova_lifecycle_clean_keystone {
    local topics section=oslo_messaging_notifications
    is_service_enabled keystone && [[ -f $KEYSTONE_CONF ]] || return 0
    topics=$(nova_lifecycle_other_topics | paste -sd,)
    if [[ -n $topics ]]; then
        iniset "$KEYSTONE_CONF" $section topics "$topics"
    else
        inidelete "$KEYSTONE_CONF" $section topics
        inidelete "$KEYSTONE_CONF" $section driver
    fi
}

# Fail the run on a failure (2), but not on a warning (1).
function nova_lifecycle_check {
    if is_service_enabled n-api; then
        nova_lifecycle check --config-file "$NOVA_CONF" || [[ $? -eq 1 ]]
    fi
}

function nova_lifecycle_configure_tempest {
    iniset "$TEMPEST_CONFIG" service_available nova_lifecycle True
}

function nova_lifecycle_clean {
    local conf plugins
    for conf in "$NOVA_CONF" "$NOVA_CPU_CONF" $(nova_lifecycle_cell_confs); do
        [[ -f $conf ]] || continue
        plugins=$(nova_lifecycle_other_plugins "$conf" | paste -sd,)
        inidelete "$conf" DEFAULT enabled_plugins
        if [[ -n $plugins ]]; then
            iniset "$conf" DEFAULT enabled_plugins "$plugins"
        fi
        inidelete "$conf" DEFAULT reclaim_instance_interval
        awk '/^\[/ { ours = /^\[lifecycle(_auth)?\]/ } !ours' "$conf" > "$conf.new"
        cat "$conf.new" > "$conf"
        rm "$conf.new"
    done
    # If Nova stays patched, keep the command that can mend it.
    nova_lifecycle_unpatch &&
        PIP_VIRTUAL_ENV=${DEVSTACK_VENV:-} pip_uninstall nova-lifecycle
}

if is_service_enabled nova; then
    case "$1 ${2:-}" in
    "stack pre-install")
        # Let git move a checkout that an earlier run patched.
        nova_lifecycle_unpatch
        nova_lifecycle_install_fence_agents
        ;;
    "stack install")
        echo_summary "Installing nova-lifecycle"
        nova_lifecycle_install
        # Keystone is running by the time of post-config.
        nova_lifecycle_configure_keystone
        ;;
    "stack post-config")
        echo_summary "Configuring nova-lifecycle"
        nova_lifecycle_configure
        ;;
    "stack extra")
        nova_lifecycle_check
        ;;
    "stack test-config")
        if is_service_enabled tempest; then
            nova_lifecycle_configure_tempest
        fi
        ;;
    "clean "*)
        nova_lifecycle_clean_keystone
        nova_lifecycle_clean
        ;;
    esac
fi

if is_service_enabled horizon; then
    case "$1 ${2:-}" in
    "stack install")
        if ! is_service_enabled nova; then
            setup_develop "$NOVA_LIFECYCLE_DIR"
        fi
        ;;
    "stack post-config")
        nova_lifecycle_configure_dashboard
        ;;
    "clean "*)
        nova_lifecycle_disable_dashboard
        ;;
    esac
fi
