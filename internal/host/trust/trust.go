// Package trust blocks a workspace's .env file and plugins until the user has trusted their exact content.
//
// An agent can write to its workspace, and plugins run outside the sandbox. Trust is therefore tied to a digest
// and not just a path, and plugins run from a copy that the agent cannot change.
package trust

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"chela/internal/base/atomicfile"
	"chela/internal/config"
)

// What a workspace can declare.
const (
	envFile    = ".env"
	pluginsDir = ".chela/plugins"
)

// Store keeps the trust records in a state folder.
type Store struct{ State string }

// Record is one trusted folder.
type Record struct {
	Dir     string            `json:"dir"`
	At      time.Time         `json:"trustedAt"`
	Digests map[string]string `json:"digests"` // keyed by envFile or pluginsDir
}

// Result says which of a workspace's variables and plugins may be used.
type Result struct {
	Env     config.Env
	Secrets []string // the credentials among Env's values
	Plugins string   // the trusted copy of its plugins, if there is one
	Blocked []string // the items that are not trusted, each with the reason
}

// recordDir returns a workspace's real path, and the folder that holds its trust record.
func (s Store) recordDir(dir string) (resolved, recordDir string) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		resolved = filepath.Clean(dir) // a folder that is gone can still be revoked
	}
	sum := sha256.Sum256([]byte(resolved))
	return resolved, filepath.Join(s.State, "trust", fmt.Sprintf("%x", sum[:12]))
}

// declared lists the items in dir that need trust. It skips the state folder's own files, which a workspace such
// as ~ also contains, and a folder named .env, which is a Python virtual environment.
func (s Store) declared(dir string) (items []string) {
	for _, item := range []string{pluginsDir, envFile} {
		info, err := os.Stat(filepath.Join(dir, item))
		if err != nil || info.IsDir() != (item == pluginsDir) {
			continue
		}
		if own, err := os.Stat(filepath.Join(s.State, filepath.Base(item))); err != nil || !os.SameFile(info, own) {
			items = append(items, item)
		}
	}
	return items
}

// Check compares a workspace's current content with its trust record. It reads no files from a
// workspace that was never trusted.
func (s Store) Check(dir string) (v Result) {
	items := s.declared(dir)
	if len(items) == 0 {
		return v
	}
	dir, recordDir := s.recordDir(dir)
	record, _ := readRecord(recordDir) // an unreadable record trusts nothing
	for _, item := range items {
		if err := v.add(dir, recordDir, item, record.Digests[item]); err != nil {
			v.Blocked = append(v.Blocked, fmt.Sprintf("%s (%v)", item, err))
		}
	}
	return v
}

func (v *Result) add(dir, recordDir, item, trusted string) error {
	if trusted == "" {
		return errors.New("not trusted")
	}
	digest, data, err := scan(dir, item, "")
	switch {
	case err != nil:
		return err
	case digest != trusted:
		return errors.New("changed since it was trusted")
	case item == envFile:
		file, err := config.ReadDotenv(data)
		v.Env, v.Secrets = file.Vars, file.Secrets
		return err
	}
	if _, err := os.Stat(copyDir(recordDir, digest)); err != nil {
		return errors.New("its trusted copy is gone")
	}
	v.Plugins = copyDir(recordDir, digest)
	return nil
}

func copyDir(recordDir, digest string) string {
	return filepath.Join(recordDir, fmt.Sprintf("plugins-%.16s", digest))
}

// Notice returns the message that tells the owner what was blocked, or "" if there is nothing new to tell.
func (s Store) Notice(dir string, v Result) string {
	if len(v.Blocked) == 0 {
		return ""
	}
	dir, recordDir := s.recordDir(dir)
	text := fmt.Sprintf("Held back in %s: %s. Look it over, then run `chela trust` in that folder to allow it.", dir, strings.Join(v.Blocked, ", "))
	path := filepath.Join(recordDir, "told")
	if last, _ := os.ReadFile(path); string(last) == text {
		return ""
	}
	if os.MkdirAll(recordDir, 0o700) == nil {
		_ = os.WriteFile(path, []byte(text), 0o600) // at worst they are told again
	}
	return text
}

// Grant trusts a folder's current .env file and plugins, replacing any earlier grant. The warnings name the lines
// of the .env file that are ignored.
func (s Store) Grant(dir string) (record Record, warnings []string, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return record, nil, fmt.Errorf("%s is not a folder; name the workspace to trust", dir)
	}
	dir, recordDir := s.recordDir(dir)
	if err := os.MkdirAll(recordDir, 0o700); err != nil {
		return record, nil, err
	}
	staging, err := os.MkdirTemp(recordDir, "draft-")
	if err != nil {
		return record, nil, err
	}
	defer func() { _ = os.RemoveAll(staging) }() // the next grant removes any leftovers
	record = Record{Dir: dir, At: time.Now().UTC(), Digests: map[string]string{}}
	for _, item := range s.declared(dir) {
		digest, data, err := scan(dir, item, staging)
		if err != nil {
			return record, nil, fmt.Errorf("nothing was trusted: %s: %w", item, err)
		}
		file, err := config.ReadDotenv(data)
		if err != nil {
			return record, nil, fmt.Errorf("nothing was trusted: %s: %w", item, err)
		}
		record.Digests[item] = digest
		for _, line := range file.Skipped {
			warnings = append(warnings, fmt.Sprintf("line %d of %s is ignored; write NAME=value", line, item))
		}
	}
	return record, warnings, commit(recordDir, staging, record)
}

// commit saves the plugin copy and then the record, and removes the files of earlier grants.
func commit(recordDir, staging string, record Record) error {
	kept := copyDir(recordDir, record.Digests[pluginsDir])
	if _, err := os.Stat(kept); err != nil && record.Digests[pluginsDir] != "" {
		if err := os.Rename(staging, kept); err != nil {
			return err
		}
	}
	data, err := json.Marshal(record)
	if err == nil {
		err = atomicfile.Write(filepath.Join(recordDir, "record.json"), data, 0o600)
	}
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(recordDir)
	for _, entry := range entries {
		if path := filepath.Join(recordDir, entry.Name()); path != kept && entry.Name() != "record.json" {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// Revoke withdraws the trust in a folder.
func (s Store) Revoke(dir string) error {
	dir, recordDir := s.recordDir(dir)
	err := os.Remove(filepath.Join(recordDir, "record.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not trusted; `chela trust --list` shows the folders that are", dir)
	}
	return errors.Join(err, markRevoked(recordDir))
}

// markRevoked leaves an empty folder in place of a record, which is how RepeatRevocations knows of it.
func markRevoked(recordDir string) error {
	return errors.Join(os.RemoveAll(recordDir), os.MkdirAll(recordDir, 0o700))
}

// RepeatRevocations withdraws in other, which is an older copy of this store, the trust that has been withdrawn here.
// It returns the folders that other trusted and no longer does.
func (s Store) RepeatRevocations(other Store) (dirs []string, err error) {
	entries, _ := os.ReadDir(filepath.Join(s.State, "trust")) // it does not exist until a folder is trusted
	for _, entry := range entries {
		if held, unread := os.ReadDir(filepath.Join(s.State, "trust", entry.Name())); unread != nil || len(held) > 0 {
			continue
		}
		recordDir := filepath.Join(other.State, "trust", entry.Name())
		if record, unread := readRecord(recordDir); unread == nil {
			dirs = append(dirs, record.Dir)
		}
		err = errors.Join(err, markRevoked(recordDir))
	}
	return dirs, err
}

// List returns the trusted folders, by path.
func (s Store) List() ([]Record, error) {
	entries, err := os.ReadDir(filepath.Join(s.State, "trust"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var records []Record
	for _, recordDir := range entries {
		if record, err := readRecord(filepath.Join(s.State, "trust", recordDir.Name())); err == nil {
			records = append(records, record)
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return strings.Compare(a.Dir, b.Dir) })
	return records, nil
}

func readRecord(recordDir string) (record Record, err error) {
	data, err := os.ReadFile(filepath.Join(recordDir, "record.json"))
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	return record, err
}
