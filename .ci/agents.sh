# The coding agents that internal/testing/agents runs against a scripted model. Sourced by .ci/run.
# shellcheck shell=bash

agents_setup() {
	local packages=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5)
	SETBACK_TEST_AGENTS="${tools:?}/agents-$(printf '%s' "${packages[*]}" | cksum | cut -d' ' -f1)"
	export SETBACK_TEST_AGENTS
	[ ! -e "$SETBACK_TEST_AGENTS/installed" ] || return 0
	# Gemini CLI needs a later Node than Debian has.
	mcp_setup
	rm -rf "$SETBACK_TEST_AGENTS"
	mkdir -p "$SETBACK_TEST_AGENTS"
	ln -s "$SETBACK_TEST_MCP/node" "$SETBACK_TEST_AGENTS/node"
	PATH="$SETBACK_TEST_AGENTS/node/bin:$PATH" npm install --prefix "$SETBACK_TEST_AGENTS" --ignore-scripts --no-audit --no-fund --loglevel error "${packages[@]}"
	touch "$SETBACK_TEST_AGENTS/installed"
}
