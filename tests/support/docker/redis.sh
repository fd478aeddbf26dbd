#!/bin/sh
set -eu
case "$1" in -* | *.conf) set -- redis-server "$@" ;; esac
[ "$1" = redis-server ] || exec "$@"

# The public image's Redis is built with protected mode off.
set -- "$@" --protected-mode no
[ "$(id -u)" = 0 ] || exec "$@"
chown -R redis .
exec setpriv --reuid redis --regid redis --init-groups "$@"
