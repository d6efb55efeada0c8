package undo

import (
	"context"
	"crypto/cipher"
	"database/sql"
)

// tx is one transaction on the store. It remembers its first error. From then on its statements do nothing and its
// queries find nothing, and in the end it is rolled back.
type tx struct {
	*Store
	ctx        context.Context // ends the copying of files early, but never a statement
	db         *sql.DB
	key        cipher.AEAD
	err        error
	statements map[string]*sql.Stmt

	realFolder string // the store's own folder, with its links resolved
	folders    folderCache
	buffer     []byte
	cutOff     map[string]int64 // for each abandoned call, the latest time at which it can have been running

	// The turn and the roots of the trees that the transaction works on, which are not deleted to make room.
	turn  int64
	inUse []string
}

func (t *tx) prepare(query string) *sql.Stmt {
	if t.err == nil && t.statements[query] == nil {
		t.statements[query], t.err = t.db.Prepare(query)
	}
	return t.statements[query]
}

func (t *tx) close() {
	t.folders.close()
	for _, statement := range t.statements {
		if statement != nil {
			_ = statement.Close()
		}
	}
}

// exec runs a statement, and returns the number of rows that it changed.
func (t *tx) exec(query string, args ...any) (rows int64) {
	statement := t.prepare(query)
	if t.err != nil {
		return 0
	}
	var result sql.Result
	if result, t.err = statement.Exec(args...); t.err == nil {
		rows, t.err = result.RowsAffected()
	}
	return rows
}

// each scans every row of a query into columns, and then calls use, which must not use the database.
func (t *tx) each(query string, args, columns []any, use func()) {
	statement := t.prepare(query)
	if t.err != nil {
		return
	}
	rows, err := statement.Query(args...)
	if t.err = err; err != nil {
		return
	}
	defer rows.Close()
	for rows.Next() {
		if t.err = rows.Scan(columns...); t.err != nil {
			return
		}
		use()
	}
	t.err = rows.Err()
}

// number returns the result of a query for one number, or 0 if it finds no row.
func (t *tx) number(query string, args ...any) (n int64) {
	t.each(query, args, []any{&n}, func() {})
	return n
}

func (t *tx) texts(query string, args ...any) (list []string) {
	var text string
	t.each(query, args, []any{&text}, func() { list = append(list, text) })
	return list
}

// commit makes what has been done so far survive a crash, and goes on in a new transaction.
func (t *tx) commit() {
	t.exec(`COMMIT`)
	t.exec(`BEGIN`)
}
