#!/bin/sh
# Usage: sign.sh BINARY [optional]
# Gives a macOS binary an ad hoc signature with the hardened runtime, which keeps
# other programs out of the gateway's memory.
set -eu
if command -v codesign >/dev/null; then
	codesign --force --sign - --identifier yett --options runtime "$1"
elif command -v rcodesign >/dev/null; then
	rcodesign sign --binary-identifier yett --code-signature-flags runtime "$1"
else
	echo "$1 is not signed: that takes a Mac's codesign, or rcodesign (cargo install apple-codesign)" >&2
	[ "${2:-}" = optional ]
fi
