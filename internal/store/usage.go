package store

import (
	"time"

	"chela/internal/work"
)

// Day names the day of t in t's own time zone, as usage is kept.
func Day(t time.Time) string { return t.Format(time.DateOnly) }

func (tx *tx) saveModelCalls(r *Run) error {
	for _, call := range r.modelCalls[r.saved:] {
		err := tx.exec(`INSERT INTO model_calls (run, n, body) SELECT ?1, coalesce(max(n), 0) + 1, ?2 FROM model_calls WHERE run = ?1`, r.n, asJSON{call})
		if u := call.Usage; err == nil && u.Total > 0 {
			const add = ` ON CONFLICT DO UPDATE SET calls = calls + 1,
				input = input + ?5, output = output + ?6, cache_read = cache_read + ?7, cache_write = cache_write + ?8, cost = cost + ?9`
			args := []any{Day(call.At), call.Provider + "/" + call.Model, r.Session.Key, r.Input.Lane != work.Chat,
				u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Cost.Total}
			if err = tx.exec(`INSERT INTO spending VALUES (?1, ?2, ?4, 1, ?5, ?6, ?7, ?8, ?9)`+add, args...); err == nil {
				err = tx.exec(`INSERT INTO usage VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?7, ?8, ?9)`+add, args...)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func modelCalls(q querier, run int64) ([]work.ModelCall, error) {
	return listJSON[work.ModelCall](q, `SELECT body FROM model_calls WHERE run = ? ORDER BY n`, run)
}

// Spend is the usage of a day, a model or a session.
type Spend struct {
	Name       string  `json:"name,omitempty"`
	Calls      int     `json:"calls"`
	Input      int     `json:"input"`
	Output     int     `json:"output"`
	CacheRead  int     `json:"cacheRead"`
	CacheWrite int     `json:"cacheWrite"`
	Tokens     int     `json:"totalTokens"`
	Cost       float64 `json:"cost"` // US dollars
}

const spendColumns = `coalesce(sum(calls), 0), coalesce(sum(input), 0), coalesce(sum(output), 0), coalesce(sum(cache_read), 0),
	coalesce(sum(cache_write), 0), coalesce(sum(input + output + cache_read + cache_write), 0) AS tokens, total(cost) AS money `

func (s *Spend) columns() []any {
	return []any{&s.Calls, &s.Input, &s.Output, &s.CacheRead, &s.CacheWrite, &s.Tokens, &s.Cost}
}

// Spent returns what was used on a day: by every run, or only by those that nobody was watching.
func (s *Store) Spent(day string, onlyUnattended bool) (spend Spend, err error) {
	err = s.glance().row(`SELECT `+spendColumns+`FROM spending WHERE day = ? AND unattended >= ?`, day, onlyUnattended).scan(spend.columns()...)
	return spend, err
}

// Report is the usage since a day, three ways.
type Report struct {
	Since     string  `json:"since"`
	Total     Spend   `json:"total"`
	ByDay     []Spend `json:"byDay"`
	ByModel   []Spend `json:"byModel"`   // the dearest first
	BySession []Spend `json:"bySession"` // the dearest first, and at most 100
}

// Usage reports the usage from the day since on.
func (s *Store) Usage(since string) (Report, error) {
	q, report := s.reader(), Report{Since: since}
	err := q.row(`SELECT `+spendColumns+`FROM spending WHERE day >= ?`, since).scan(report.Total.columns()...)
	group := func(table, column, order string) []Spend {
		rows := []Spend{}
		if err == nil {
			err = q.each(`SELECT `+column+`, `+spendColumns+`FROM `+table+` WHERE day >= ? GROUP BY 1 ORDER BY `+order, []any{since},
				func(scan func(...any) error) error {
					rows = append(rows, Spend{})
					row := &rows[len(rows)-1]
					return scan(append([]any{&row.Name}, row.columns()...)...)
				})
		}
		return rows
	}
	report.ByDay = group("spending", "day", "1")
	report.ByModel = group("spending", "model", "money DESC, tokens DESC")
	report.BySession = group("usage", "session_key", "money DESC, tokens DESC LIMIT 100")
	return report, err
}
