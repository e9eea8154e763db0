# The Python client's checks, and the libraries and frameworks that it is tested with. Sourced by .ci/run.
# shellcheck shell=bash

python_setup() {
	python_env="${tools:?}/python-$(cksum <clients/python/tests/requirements.txt | cut -d' ' -f1)"
	if [ ! -e "$python_env/installed" ]; then
		rm -rf "$python_env"
		conda_install "$python_env" python=3.11 pip
		"$python_env/bin/python" -m pip install -q --root-user-action=ignore -r clients/python/tests/requirements.txt
		touch "$python_env/installed"
	fi
	export SETBACK_TEST_PYTHON="$python_env/bin/python"
}

python_check() (
	set -e
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	export PATH="$python_env/bin:$PATH" SETBACK_BINARY="$scratch/setback"
	go build -o "$SETBACK_BINARY" ./cmd/setback

	ruff check --no-cache --config clients/python/pyproject.toml .
	cd clients/python
	ruff format --no-cache --check --config pyproject.toml . ../package.py
	mypy --cache-dir "$scratch/mypy"
	# Without site-packages, an import from outside the standard library fails.
	PYTHONPATH=src python -S -c 'import setback'
	PYTHONPATH=src python -m unittest
)
