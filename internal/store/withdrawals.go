package store

import (
	"context"
	"errors"
	"slices"
)

// withdrawable describes a table whose rows give access. The fields name and label are SQL expressions on a row: name
// identifies it, and label describes it for people.
type withdrawable struct{ table, name, givenAt, label string }

const (
	senderName = `json_array(channel, account, sender)`
	// turnedDown is the kind under which a pairing request is recorded when the owner turns it down.
	turnedDown = "pairing request"
)

// withdrawables returns the kinds of withdrawal, by name.
func withdrawables() map[string]withdrawable {
	const sender = `channel || ' ' || sender`
	return map[string]withdrawable{
		"pairing":  {"pairings", senderName, "since", sender},
		turnedDown: {"pairings", senderName, "since", sender},
		"rule":     {"allowlist", `json_array(agent, rule)`, "added_at", `coalesce(iif(json_valid(rule), coalesce(rule ->> 'pattern', rule ->> 'command'), NULL), rule)`},
		"grant":    {"grants", `json_array(transcript, agent, kind, target)`, "added_at", `kind || ' ' || target`},
		"secret":   {"secrets", "name", "set_at", "name"},
	}
}

// withdraw deletes the rows of a kind that a condition selects, and records that they were taken back.
func (tx *tx) withdraw(kind, condition string, args ...any) {
	w := withdrawables()[kind]
	rows := ` FROM ` + w.table + ` WHERE ` + condition
	tx.exec(`INSERT OR REPLACE INTO withdrawals SELECT '`+kind+`', `+w.name+`, `+w.givenAt+rows, args...)
	tx.exec(`DELETE`+rows, args...)
}

// withdrawSecret is withdraw for a secret, whose value is also overwritten in the file.
func (tx *tx) withdrawSecret(name string) {
	tx.erase(name, `INSERT OR REPLACE INTO withdrawals SELECT 'secret', name, set_at FROM secrets WHERE name = ?`, `DELETE FROM secrets WHERE name = ?`)
}

// Withdrawal records that a pairing, an allowlist rule, a grant or a secret was taken back.
type Withdrawal struct {
	kind, name string
	givenAt    int64
}

// Withdrawals lists everything that has been taken back.
func (s *Store) Withdrawals(ctx context.Context) ([]Withdrawal, error) {
	return collect(s.reader(ctx), `SELECT kind, name, given_at FROM withdrawals ORDER BY kind, name`, nil,
		func(w *Withdrawal) []any { return []any{&w.kind, &w.name, &w.givenAt} })
}

// RepeatWithdrawals takes back, in the backup that was unpacked in dir, what has been taken back since it was made. A
// secret that was replaced gets its value from present. It returns a description of each thing that it took back.
func RepeatWithdrawals(ctx context.Context, dir string, all []Withdrawal, present []Secret) ([]string, error) {
	s, err := open(ctx, dir, Options{})
	if err != nil {
		return nil, err
	}
	taken, err := writeResult(ctx, s, func(tx *tx) (taken []string, _ error) {
		for _, one := range all {
			tx.exec(`INSERT INTO withdrawals VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET given_at = max(given_at, excluded.given_at)`, one.kind, one.name, one.givenAt)
			w, known := withdrawables()[one.kind]
			if !known {
				continue
			}
			labels, err := list[string](tx.querier, `DELETE FROM `+w.table+` WHERE `+w.name+` = ? AND `+w.givenAt+` <= ? RETURNING `+w.label, one.name, one.givenAt)
			if tx.check(err); len(labels) == 0 {
				continue
			}
			if i := slices.IndexFunc(present, func(s Secret) bool { return s.Name == one.name }); i >= 0 && one.kind == "secret" {
				tx.addSecret(present[i])
				labels[0] += "'s former value"
			}
			taken = append(taken, "the "+one.kind+" "+labels[0])
		}
		return taken, nil
	})
	return taken, errors.Join(err, s.Close())
}
