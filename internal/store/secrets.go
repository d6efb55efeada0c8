package store

import (
	"context"
	"strings"
	"time"
)

// Secret is a credential that commands use through the proxy.
type Secret struct {
	Name, Value string
	Hosts       []string
	SetAt       time.Time
}

// SetSecret stores a secret, and overwrites an earlier value in the file.
func (s *Store) SetSecret(ctx context.Context, secret Secret) error {
	return s.write(ctx, func(tx *tx) error {
		tx.withdrawSecret(secret.Name)
		tx.addSecret(secret)
		return nil
	})
}

func (tx *tx) addSecret(secret Secret) {
	tx.exec(`INSERT INTO secrets (name, value, hosts, set_at) VALUES (?, ?, ?, ?)`, secret.Name, secret.Value, strings.Join(secret.Hosts, " "), secret.SetAt.UnixMilli())
}

// RemoveSecret deletes a secret and overwrites it in the file, or returns ErrNotFound.
func (s *Store) RemoveSecret(ctx context.Context, name string) error {
	return s.write(ctx, func(tx *tx) error {
		if !tx.exists(`SELECT 1 FROM secrets WHERE name = ?`, name) {
			return ErrNotFound
		}
		tx.withdrawSecret(name)
		return nil
	})
}

// Secrets lists the secrets by name.
func (s *Store) Secrets(ctx context.Context) ([]Secret, error) {
	type row struct {
		Secret
		hosts string
	}
	rows, err := collect(s.shortRead(ctx), `SELECT name, value, hosts, set_at FROM secrets ORDER BY name`, nil,
		func(r *row) []any { return []any{&r.Name, &r.Value, &r.hosts, asTime{&r.SetAt}} })
	secrets := make([]Secret, len(rows))
	for i, r := range rows {
		r.Hosts = strings.Fields(r.hosts)
		secrets[i] = r.Secret
	}
	return secrets, err
}
