#!/bin/sh
# Prints the licences of all that a release links, which ask to go with each copy.
set -eu
echo "Yett's binary holds the following, each under its own terms."
echo "Go's standard library has those of golang.org/x/sys."
modules=$(for os in linux darwin; do
	CGO_ENABLED=0 GOOS=$os go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/yett || exit
done)
echo "$modules" | sort -u | while read -r name dir; do
	printf '\n======== %s\n\n' "$name"
	find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) ! -name '*.go' -exec cat {} + |
		grep '' || { echo "$name has no licence file in $dir" >&2; exit 1; }
done
