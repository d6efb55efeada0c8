package store

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
)

// querier runs queries on the readers or inside a write, with statements that are prepared once.
type querier struct {
	prepare func(query string) (*sql.Stmt, error)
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

// each calls fn for every row of a query.
func (q querier) each(query string, args []any, fn func(scan func(...any) error) error) error {
	stmt, err := q.prepare(query)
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

type row struct {
	*sql.Row
	err error
}

func (q querier) row(query string, args ...any) row {
	stmt, err := q.prepare(query)
	if err != nil {
		return row{err: err}
	}
	return row{Row: stmt.QueryRow(args...)}
}

// scan reads the row, or returns ErrNotFound.
func (r row) scan(into ...any) error {
	err := r.err
	if err == nil {
		err = r.Scan(into...)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return classify(err)
}

// asJSON stores a value in a text column, and reads one back through a pointer.
type asJSON struct{ v any }

func (j asJSON) Value() (driver.Value, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // a call's arguments must come back byte for byte
	if err := encoder.Encode(j.v); err != nil {
		return nil, err
	}
	return string(bytes.TrimSuffix(text.Bytes(), []byte("\n"))), nil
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
