package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"
)

// querier runs queries on the readers or inside a write, with statements that are prepared once.
type querier struct {
	ctx     context.Context
	prepare func(ctx context.Context, query string) (*sql.Stmt, error)
	borrow  *writer // if set, its connection is used whenever it is free
}

func (s *Store) reader(ctx context.Context) querier {
	return querier{ctx: ctx, prepare: func(ctx context.Context, query string) (*sql.Stmt, error) {
		if stmt, ok := s.readStatements.Load(query); ok {
			return stmt.(*sql.Stmt), nil
		}
		stmt, err := s.readers.PrepareContext(ctx, query)
		if err == nil {
			s.readStatements.Store(query, stmt)
		}
		return stmt, err
	}}
}

// shortRead is reader for the few rows that a turn needs. It uses the writer's connection when that is free,
// because its page cache survives commits, and so a one-shot command seldom opens a second connection. Writes
// wait meanwhile, so the query must be short, and the function given to each must not write. The context is
// checked only before the query starts.
func (s *Store) shortRead(ctx context.Context) querier {
	q := s.reader(ctx)
	q.borrow = s.writer
	return q
}

// each calls fn for every row of a query, until fn returns an error. errEnoughRows ends the query without
// failing it.
func (q querier) each(query string, args []any, fn func(scan func(...any) error) error) error {
	ctx, prepare := q.ctx, q.prepare
	if err := ctx.Err(); err != nil {
		return err
	}
	if w := q.borrow; w != nil {
		// The driver spends a goroutine on each query that can be cancelled, and cancels by
		// interrupting the connection, which must never happen to the writer's.
		ctx = context.WithoutCancel(ctx)
		select {
		case w.lock <- struct{}{}:
			defer func() { <-w.lock }()
			prepare = w.prepare
		default:
		}
	}
	stmt, err := prepare(ctx, query)
	if err != nil {
		return classify(err)
	}
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := fn(rows.Scan); errors.Is(err, errEnoughRows) {
			break
		} else if err != nil {
			return classify(err)
		}
	}
	return classify(rows.Err())
}

// list returns the one column of a query.
func list[T any](q querier, query string, args ...any) ([]T, error) {
	return collect(q, query, args, func(v *T) []any { return []any{v} })
}

// collect returns one value for each row of a query. columns says where in the value each column goes.
func collect[T any](q querier, query string, args []any, columns func(*T) []any) (values []T, err error) {
	err = q.each(query, args, func(scan func(...any) error) error {
		values = append(values, *new(T))
		return scan(columns(&values[len(values)-1])...)
	})
	return values, err
}

// firstOf returns the first of some values, or ErrNotFound.
func firstOf[T any](values []T, err error) (none T, _ error) {
	if err != nil || len(values) == 0 {
		return none, cmp.Or(err, ErrNotFound)
	}
	return values[0], nil
}

// listJSON returns the one column of a query, decoded.
func listJSON[T any](q querier, query string, args ...any) ([]T, error) {
	return collect(q, query, args, func(v *T) []any { return []any{asJSON{v}} })
}

// row is a query for one row, which runs when it is scanned.
type row struct {
	querier
	query string
	args  []any
}

func (q querier) row(query string, args ...any) row { return row{q, query, args} }

// scan reads the first row, or returns ErrNotFound.
func (r row) scan(into ...any) error {
	result := ErrNotFound
	err := r.each(r.query, r.args, func(scan func(...any) error) error {
		result = classify(scan(into...))
		return errEnoughRows
	})
	return cmp.Or(err, result)
}

// value returns the single column of the first row of a query, or ErrNotFound.
func value[T any](q querier, query string, args ...any) (v T, err error) {
	err = q.row(query, args...).scan(&v)
	return v, err
}

// errEnoughRows is returned to each by a caller that needs no more rows.
var errEnoughRows = errors.New("enough rows")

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
		return DetailedError{ErrDamaged, err}
	}
	return nil
}

// asTime reads a column of Unix milliseconds, in which 0 stands for the zero time.
type asTime struct{ t *time.Time }

func (a asTime) Scan(column any) error {
	ms, _ := column.(int64)
	*a.t = fromMillis(ms)
	return nil
}

// IgnoreNotFound returns nil for ErrNotFound, and any other error as it is.
func IgnoreNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
