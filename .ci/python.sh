# The Python client's checks, and the libraries that it is tested with. Sourced by .ci/run.
# shellcheck shell=bash

python_setup() {
	local packages=(python=3.11 pip flit-core=4.0.2 ruff=0.16.9 mypy=2.3.0 langgraph=1.1.3 httpx=0.28.1 requests=2.34.2 aiohttp=3.13)
	python_env="${tools:?}/python-$(printf '%s' "${packages[*]}" | cksum | cut -d' ' -f1)"
	if [ ! -e "$python_env/installed" ]; then
		rm -rf "$python_env"
		conda_install "$python_env" "${packages[@]}"
		touch "$python_env/installed"
	fi
	export SETBACK_TEST_PYTHON="$python_env/bin/python"
}

python_check() (
	set -e
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	export PATH="$python_env/bin:$PATH" SETBACK_BINARY="$scratch/setback" PIP_NO_INDEX=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
	go build -o "$SETBACK_BINARY" ./cmd/setback

	ruff check --no-cache --config clients/python/pyproject.toml .
	cd clients/python
	ruff format --no-cache --check .
	mypy --cache-dir "$scratch/mypy"

	pip install -q --no-build-isolation --target "$scratch/from-clone" .
	pip wheel -q --no-build-isolation -w "$scratch" .
	pip install -q --target "$scratch/from-wheel" "$scratch"/setback-*.whl
	for installed in "$scratch"/from-{clone,wheel}; do
		test -e "$installed/setback/py.typed"
		# Without site-packages, an import from outside the standard library fails.
		PYTHONPATH="$installed" python -S -c 'import setback'
	done
	PYTHONPATH="$scratch/from-wheel" python -m unittest
)
