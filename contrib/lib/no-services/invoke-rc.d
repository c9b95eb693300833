#!/bin/sh
# Stands in, under four names, for the programs with which a Debian package starts and enables its services.
# The services are recorded as disabled, so that a later upgrade leaves them off too.
name=${0##*/}
case $name in
invoke-rc.d | deb-systemd-invoke) exit 0 ;;
esac
for word; do
    shift
    case $name:$word in
    update-rc.d:defaults) word=defaults-disabled ;;
    deb-systemd-helper:enable) word=update-state ;;
    esac
    set -- "$@" "$word"
done
PATH=/usr/sbin:/usr/bin:/sbin:/bin exec "$name" "$@"
