# Biome, which lints the TypeScript client, and the scripts of the server's page and of the HTML report. Sourced by .ci/run.
# shellcheck shell=bash

biome_setup() {
	local version=2.4.10
	biome_env="${tools:?}/biome-$version"
	[ -x "$biome_env/bin/biome" ] || conda_install "$biome_env" "biome=$version"
}

# A page's files are joined into one classic script, so biome.json lets a file declare what only another uses, and "use strict".
biome_check() {
	"$biome_env/bin/biome" check --error-on-warnings
}
