#!/bin/sh
set -e
if [ "$1" = remove ] && [ -L /etc/apparmor.d/yett ]; then
	apparmor_parser --remove /etc/apparmor.d/yett 2>/dev/null || true
	rm /etc/apparmor.d/yett
fi
