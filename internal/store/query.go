package store

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// querier runs queries on the readers or inside a write, with statements that are prepared once.
type querier struct {
	prepare func(query string) (*sql.Stmt, error)
	borrow  *writer // if set, its connection is used whenever it is free
}

func (s *Store) reader() querier {
	return querier{prepare: func(query string) (*sql.Stmt, error) {
		if stmt, ok := s.readStatements.Load(query); ok {
			return stmt.(*sql.Stmt), nil
		}
		stmt, err := s.readers.Prepare(query)
		if err == nil {
			s.readStatements.Store(query, stmt)
		}
		return stmt, err
	}}
}

// glance is the reader for the few rows that a turn needs. It borrows the writer's connection if that
// is free, because the pages are in its cache, whereas a reader's cache is emptied by every commit. A
// one-shot command then seldom opens a second connection. Writes wait meanwhile, so a query through
// it must be short, and must not write from within each.
func (s *Store) glance() querier {
	q := s.reader()
	q.borrow = s.writer
	return q
}

// statement returns a prepared query. The caller calls done, whatever the error.
func (q querier) statement(query string) (stmt *sql.Stmt, done func(), err error) {
	if w := q.borrow; w != nil {
		select {
		case w.turn <- struct{}{}:
			stmt, err = w.prepare(query)
			return stmt, func() { <-w.turn }, err
		default:
		}
	}
	stmt, err = q.prepare(query)
	return stmt, func() {}, err
}

// each calls fn for every row of a query.
func (q querier) each(query string, args []any, fn func(scan func(...any) error) error) error {
	stmt, done, err := q.statement(query)
	defer done()
	if err != nil {
		return classify(err)
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := fn(rows.Scan); err != nil {
			return classify(err)
		}
	}
	return classify(rows.Err())
}

// list returns the one column of a query.
func list[T any](q querier, query string, args ...any) ([]T, error) {
	var values []T
	err := q.each(query, args, func(scan func(...any) error) error {
		values = append(values, *new(T))
		return scan(&values[len(values)-1])
	})
	return values, err
}

// listJSON returns the one column of a query, decoded.
func listJSON[T any](q querier, query string, args ...any) ([]T, error) {
	var values []T
	err := q.each(query, args, func(scan func(...any) error) error {
		values = append(values, *new(T))
		return scan(asJSON{&values[len(values)-1]})
	})
	return values, err
}

// row is a query for one row, which runs when it is scanned.
type row struct {
	querier
	query string
	args  []any
}

func (q querier) row(query string, args ...any) row { return row{q, query, args} }

// scan reads the row, or returns ErrNotFound.
func (r row) scan(into ...any) error {
	stmt, done, err := r.statement(r.query)
	defer done()
	if err == nil {
		err = stmt.QueryRow(r.args...).Scan(into...)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return classify(err)
}

// asJSON stores a value in a text column, and reads one back through a pointer.
type asJSON struct{ v any }

func (j asJSON) Value() (driver.Value, error) {
	var text strings.Builder
	err := j.encode(&text)
	return strings.TrimSuffix(text.String(), "\n"), err
}

func (j asJSON) encode(to io.Writer) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false) // a call's arguments must come back byte for byte
	return encoder.Encode(j.v)
}

func (j asJSON) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return nil // NULL
	}
	if err := json.Unmarshal([]byte(text), j.v); err != nil {
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return nil
}
