package migrate

import (
	"bytes"
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"chela/internal/base/fspath"
	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/config/json5"
)

// maxDocument limits a file that is read whole. Transcripts and their index are not.
const maxDocument = 16 << 20

// source is OpenClaw's state folder. Nothing here opens a file in it for writing.
type source struct {
	dir        string // the folder's path, with links resolved
	unresolved string
	config     string
	scratch    string

	databases map[string]opened
}

type opened struct {
	db  *sql.DB
	err error
}

func findSource(dir string, env config.Env) (*source, error) {
	typed, err := filepath.Abs(cmp.Or(dir, defaultDir(env)))
	if err != nil {
		return nil, err
	}
	s := &source{dir: fspath.Resolved(typed), unresolved: typed, databases: map[string]opened{}}
	names := []string{"openclaw.json", "moltbot.json", "clawdbot.json"} // the program's names, newest first
	s.config = s.path(names[max(slices.IndexFunc(names, func(name string) bool { return fspath.Exists(s.path(name)) }), 0)])
	if moved := env["OPENCLAW_CONFIG_PATH"]; moved != "" && s.dir == fspath.Resolved(defaultDir(env)) {
		s.config = config.ExpandHome(moved, env["HOME"])
	}
	if _, err := os.ReadDir(s.dir); err != nil {
		return nil, fmt.Errorf("%s cannot be read as a folder (%w); name OpenClaw's state folder, which is usually ~/.openclaw", typed, cause(err))
	}
	if fspath.Exists(s.path("chela.json")) || !slices.ContainsFunc([]string{s.config, s.path("agents"), s.path(stateDatabase)}, fspath.Exists) {
		return nil, fmt.Errorf("%s is not OpenClaw's state folder, which has openclaw.json or agents in it and is usually ~/.openclaw", typed)
	}
	return s, nil
}

func (s *source) path(name string) string { return filepath.Join(s.dir, name) }

// open opens a plain file, by its path in the folder.
func (s *source) open(name string) (*os.File, error) {
	path, err := filepath.EvalSymlinks(s.path(name))
	if err != nil {
		return nil, err
	}
	if !fspath.Within(s.dir, path) {
		return nil, errors.New("it is reached by a link that leads out of the folder; copy it in to have it carried")
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return nil, cmp.Or(err, errors.New("it is not a plain file"))
	}
	return os.Open(path)
}

// read returns a small file, or nil if there is none.
func (s *source) read(name string) ([]byte, error) {
	file, err := s.open(name)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxDocument+1))
	if len(data) > maxDocument {
		return nil, errors.New("it is larger than the limit of 16 MiB")
	}
	return data, err
}

// text returns a small file's text, which is empty if there is no such file.
func (s *source) text(name string) (string, error) {
	data, err := s.read(name)
	if err != nil {
		return "", err
	}
	return texts.Decode(data)
}

// document parses a JSON file. It accepts JSON5, since people edit these files too.
func (s *source) document(name string) (gjson.Result, error) {
	data, err := s.read(name)
	if err != nil || data == nil {
		return gjson.Result{}, err
	}
	text, err := texts.Decode(data)
	if err != nil {
		return gjson.Result{}, err
	}
	return parseDocument(text)
}

// errEmpty is the error for an empty file. A failed write can leave one, and it must not be taken to mean that every
// job or restriction was removed.
var errEmpty = errors.New("it is empty; restore it, or write {} in it")

func parseDocument(text string) (gjson.Result, error) {
	value, err := json5.Parse(text)
	if err != nil || value == nil {
		return gjson.Result{}, cmp.Or(err, errEmpty)
	}
	if value.Kind != json5.Object && value.Kind != json5.Array {
		return gjson.Result{}, errors.New("it holds no JSON object")
	}
	plain, _ := render(value)
	return gjson.Parse(plain), nil
}

// list returns the names in a folder, or none if the folder does not exist.
func (s *source) list(name string) (names []string, err error) {
	entries, err := os.ReadDir(s.path(name))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, ignoreMissing(err)
}

const stateDatabase = "state/openclaw.sqlite"

// table returns a database if it exists and has a table, and otherwise nil.
func (s *source) table(database, table string) (*sql.DB, error) {
	o, ok := s.databases[database]
	if !ok {
		o.db, o.err = s.connect(database)
		s.databases[database] = o
	}
	if o.db == nil {
		return nil, o.err
	}
	var has bool
	if err := o.db.QueryRow(`SELECT count(*) > 0 FROM sqlite_schema WHERE name = ?`, table).Scan(&has); err != nil || !has {
		return nil, err
	}
	return o.db, nil
}

// rows calls each for every row of a query, with all columns as text. It reports whether the table exists.
func (s *source) rows(database, table, query string, each func(columns []string) error, args ...any) (found bool, err error) {
	db, err := s.table(database, table)
	if db == nil {
		return err != nil, err
	}
	rows, err := db.Query(query, args...)
	if err != nil {
		return true, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	cells, into := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		into[i] = &cells[i]
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(into...); err == nil {
			columns := make([]string, len(cells))
			for i, cell := range cells {
				columns[i] = cell.String
			}
			err = each(columns)
		}
	}
	return true, cmp.Or(err, rows.Err())
}

// connect opens one of OpenClaw's databases. SQLite writes to the -wal and -shm files even when it only reads, so a
// database with a log is read from a copy, and any other is opened as immutable.
func (s *source) connect(name string) (*sql.DB, error) {
	file, err := s.open(name)
	if dump := strings.TrimSuffix(name, ".sqlite") + ".sql"; errors.Is(err, fs.ErrNotExist) && fspath.Exists(s.path(dump)) {
		return nil, fmt.Errorf("only a dump of the database is there; in a copy of the folder, run `sqlite3 %s < %s`", name, dump)
	} else if err != nil {
		return nil, ignoreMissing(err)
	}
	defer file.Close()
	path, query := file.Name(), "mode=ro&immutable=1"
	if fspath.Exists(path+"-wal") || fspath.Exists(path+"-journal") {
		original := path
		path, query = filepath.Join(s.scratch, digest(name)+".sqlite"), ""
		if err := copyDatabase(original, path); err != nil {
			return nil, err
		}
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query}
	return sql.Open("sqlite", uri.String())
}

// copyDatabase copies a database that may be in use. The log is copied second, so it holds whatever a checkpoint
// changed in the main file meanwhile. That fails only if the log was restarted, which changes its header, and then
// the copy is made again.
func copyDatabase(from, to string) error {
	header := func() []byte {
		var start [32]byte
		if file, err := openRegular(from + "-wal"); err == nil {
			_, _ = file.ReadAt(start[:], 0) // an empty log has none
			_ = file.Close()
		}
		return start[:]
	}
	for range 5 {
		before := header()
		for _, suffix := range []string{"", "-wal", "-journal"} {
			if err := errors.Join(os.RemoveAll(to+suffix), ignoreMissing(copyFile(from+suffix, to+suffix))); err != nil {
				return err
			}
		}
		if bytes.Equal(before, header()) {
			return nil
		}
	}
	return errors.New("it is being written too fast to be copied; stop the program that uses it, then try again")
}

func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	return os.Open(path)
}

func copyFile(from, to string) error {
	in, err := openRegular(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

func (s *source) close() {
	for _, o := range s.databases {
		if o.db != nil {
			_ = o.db.Close() // it was only read
		}
	}
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// cause returns an error without its path, which the report names anyway.
func cause(err error) error {
	if inner, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapped one has words around it that must stay
		return inner.Err
	}
	return err
}
