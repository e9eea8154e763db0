# PostgreSQL from Debian. The tests start their own servers from it, on loopback, and stop them (internal/testing/pgtest).

postgres_setup() {
	if ! command -v initdb >/dev/null && ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
		apt_install postgresql
	fi
}
