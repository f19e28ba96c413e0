#!/bin/sh
# An AppArmor before 4.0 could not read the profile, and has no need of it.
set -e
if [ "$1" = configure ] && [ -e /etc/apparmor.d/abi/4.0 ]; then
	[ -e /etc/apparmor.d/yett ] || ln -s /usr/share/yett/apparmor-profile /etc/apparmor.d/yett
	if aa-enabled --quiet 2>/dev/null; then
		apparmor_parser --replace /etc/apparmor.d/yett || echo "yett: the AppArmor profile was not loaded" >&2
	fi
fi
