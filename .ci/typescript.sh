# The TypeScript client's checks, and the installs of both clients' packages. Sourced by .ci/run, after mcp.sh.
# shellcheck shell=bash

typescript_setup() {
	# The frameworks need Node 22 or later. The client's own tests and its installs use the machine's, which may be older.
	export SETBACK_TEST_NODE="${SETBACK_TEST_MCP:?}/node/bin/node"
	npm ci --prefix clients/typescript --ignore-scripts --no-audit --no-fund --loglevel=error
}

typescript_check() (
	set -e
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	go build -o "$scratch/setback" ./cmd/setback
	SETBACK_BINARY="$scratch/setback" npm test --prefix clients/typescript
	SETBACK_TEST_NODE=node go test ./internal/testing/clients -run '^TestInstall$' -count 1 -install
)
