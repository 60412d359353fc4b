#!/bin/sh
# Installs the clients that `make test` leaves out, into the folder given. It needs micromamba, npm and Go.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
"$here/../../../scripts/build/system_packages.sh" postgresql odbc-postgresql unixodbc chromium \
  r-cran-dbplyr r-cran-rpostgresql
mkdir -p "$1" && cd "$1"

[ -x postgresql-18/bin/psql ] || micromamba create --yes --quiet --prefix "$PWD/postgresql-18" --channel conda-forge postgresql=18
[ -d node_modules/sequelize ] ||
  npm install --prefix . --silent --no-audit --no-fund --no-update-notifier pg@8 pg-cursor@2 sequelize@6

mkdir -p go && cp "$here/pgx.go" go
(
  cd go
  export XDG_CONFIG_HOME="$PWD/config"
  go telemetry off
  [ -f go.mod ] || { go mod init pgxclient && go get github.com/jackc/pgx/v5@v5.13.0 github.com/jackc/pgx/v5/pgconn@v5.13.0; }
  go build -buildvcs=false -o ../pgx pgx.go
)

[ -x pgadmin/bin/pgadmin4 ] || { python3 -m venv pgadmin && pgadmin/bin/pip install --quiet pgadmin4==9.18; }
[ -x superset/bin/superset ] || { python3 -m venv superset && superset/bin/pip install --quiet apache-superset==6.1.0 psycopg2-binary \
  rich cachetools flask-caching==2.3.1; }  # Its own requirements lack the last three.
