package sqlstore

import (
	"context"
	"database/sql/driver"

	"modernc.org/sqlite"
)

// cachedStatements is well above the number of distinct queries.
const cachedStatements = 256

// sqliteConnector opens connections that compile each statement once.
type sqliteConnector string

func (sqliteConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (name sqliteConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := name.Driver().Open(string(name))
	if err != nil {
		return nil, err
	}
	return &sqliteConn{conn, map[string]driver.Stmt{}}, nil
}

type sqliteConn struct {
	driver.Conn
	statements map[string]driver.Stmt
}

func (c *sqliteConn) statement(query string) (driver.Stmt, error) {
	if stmt, ok := c.statements[query]; ok {
		return stmt, nil
	}
	if len(c.statements) >= cachedStatements {
		// This has database/sql prepare and close the statement itself.
		return nil, driver.ErrSkip
	}
	stmt, err := c.Prepare(query)
	if err == nil {
		c.statements[query] = stmt
	}
	return stmt, err
}

func (c *sqliteConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	stmt, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return stmt.(driver.StmtExecContext).ExecContext(ctx, args)
}

func (c *sqliteConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	stmt, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return stmt.(driver.StmtQueryContext).QueryContext(ctx, args)
}

// CheckNamedValue passes arguments as they are, since encode has already converted them.
func (*sqliteConn) CheckNamedValue(*driver.NamedValue) error { return nil }

func (c *sqliteConn) Close() error {
	for _, stmt := range c.statements {
		_ = stmt.Close()
	}
	return c.Conn.Close()
}
