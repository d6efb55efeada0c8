// Package keydb opens the SQLite database in which a plugin that is written in Go keeps a device's keys.
package keydb

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// A commit has to reach the disk, since a ratchet cannot be turned back, and a deleted key must not stay in the file.
const settings = "_txlock=immediate&_time_format=sqlite&_pragma=busy_timeout(30000)&_pragma=foreign_keys(1)" +
	"&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=secure_delete(1)"

// Open opens the database at path, and makes it if need be. Only this user can read a new one.
func Open(path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = createPrivate(path)
	}
	if err != nil {
		return nil, err
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings}
	return sql.Open("sqlite", address.String())
}

// createPrivate makes an empty file unless there is one, because SQLite would make it readable by all. It must not open
// an existing one: closing that would release this process's locks on the database.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}
