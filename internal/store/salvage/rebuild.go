package salvage

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/store"
	"chela/internal/store/salvage/pages"
)

// rebuild makes a database at path, in the damaged one's format, and copies the readable rows into it.
// It knows the tables only from the migrations.
func rebuild(damaged func() *pages.File, path string, migrations []store.Migration, report *Report) (err error) {
	file, schema := damaged(), readSchema(damaged())
	last := slices.IndexFunc(migrations, func(m store.Migration) bool { return m.Format == file.Version })
	if last < 0 {
		if last, err = guessMigration(schema, migrations); err != nil {
			return err
		}
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	db := connect(path)
	defer func() { err = errors.Join(err, db.Close()) }()
	into, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = into.Rollback() }() // nothing to undo after a commit
	for _, m := range migrations[:last+1] {
		if _, err := into.Exec(fmt.Sprintf("%s\nPRAGMA user_version = %d", m.Script, m.Format)); err != nil {
			return err
		}
	}
	c := copier{}
	if c.tables, err = readTables(into); err != nil {
		return err
	}
	c.copy(file, schema)
	report.Rows, report.BadPages, report.BadRows = map[string]int{}, file.BadPages, file.BadRows+c.refused
	for _, t := range c.tables {
		report.Rows[t.name] = t.saved
	}
	if c.err != nil {
		return c.err
	}
	return into.Commit()
}

func connect(path string) *sql.DB {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
	db, _ := sql.Open("sqlite", uri.String()) // fails only for a driver that is not linked
	return db
}

// schemaRow says where a table or an index of the damaged file begins.
type schemaRow struct {
	root uint32
	sql  string
}

func readSchema(file *pages.File) map[string]schemaRow {
	schema := map[string]schemaRow{}
	note := func(row pages.Row) {
		if v := row.Values; row.HasID && len(v) == 5 && (v[0] == "table" || v[0] == "index") {
			name, _ := v[1].(string)
			root, _ := v[3].(int64)
			text, _ := v[4].(string)
			if _, known := schema[name]; !known && root > 1 {
				schema[name] = schemaRow{root: uint32(root), sql: text}
			}
		}
	}
	if !file.Walk(1, note) {
		file.Strays(note)
	}
	return schema
}

// guessMigration is for a file whose header is gone. It returns the index of the latest migration
// whose tables agree best with what is left of the schema.
func guessMigration(schema map[string]schemaRow, migrations []store.Migration) (index int, err error) {
	db, _ := sql.Open("sqlite", ":memory:") // fails only for a driver that is not linked
	db.SetMaxOpenConns(1)
	defer db.Close()
	best := 0
	for i, m := range migrations {
		if _, err := db.Exec(m.Script); err != nil {
			return 0, err
		}
		score := 0
		for _, row := range schema {
			var matches int
			if err := db.QueryRow(`SELECT count(*) FROM sqlite_schema WHERE sql = ?`, row.sql).Scan(&matches); err != nil {
				return 0, err
			}
			score += matches
		}
		if score >= best {
			best, index = score, i
		}
	}
	return index, nil
}

// table is a table of the new database, with its columns in the order that a record has them.
type table struct {
	name    string
	hasID   bool
	columns []column
	into    *sql.Tx
	inserts map[int]*sql.Stmt // by the number of values

	whole bool // every row of the damaged table could be read
	saved int
}

type column struct {
	name, kind        string
	notNull, optional bool // optional: a row from before the column was added lacks it
	isID              bool
}

func readTables(into *sql.Tx) (tables []*table, err error) {
	// The shadow tables of a virtual table are left out, because they are of no use unless all are complete.
	const query = `SELECT t.name, NOT t.wr, c.name, upper(c.type), c."notnull", c.dflt_value IS NOT NULL OR NOT c."notnull",
			NOT t.wr AND c.pk = 1 AND upper(c.type) = 'INTEGER' AND (SELECT max(pk) FROM pragma_table_info(t.name)) = 1
		FROM pragma_table_list t, pragma_table_info(t.name) c
		WHERE t.schema = 'main' AND t.type = 'table' AND t.name NOT LIKE 'sqlite_%'
		ORDER BY t.name, iif(t.wr AND c.pk > 0, c.pk, 10000 + c.cid)`
	rows, err := into.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		t, c := &table{into: into, inserts: map[int]*sql.Stmt{}}, column{}
		if err := rows.Scan(&t.name, &t.hasID, &c.name, &c.kind, &c.notNull, &c.optional, &c.isID); err != nil {
			return nil, err
		}
		if len(tables) == 0 || tables[len(tables)-1].name != t.name {
			tables = append(tables, t)
		}
		t = tables[len(tables)-1]
		t.columns = append(t.columns, c)
	}
	return tables, rows.Err()
}

// fits reports whether a row has the shape of the table's rows.
func (t *table) fits(row pages.Row) bool {
	if row.HasID != t.hasID || len(row.Values) > len(t.columns) {
		return false
	}
	for i, c := range t.columns {
		if i >= len(row.Values) && !c.optional || i < len(row.Values) && !c.holds(row.Values[i]) {
			return false
		}
	}
	return true
}

func (c column) holds(value any) bool {
	if c.isID { // its value is the rowid
		return value == nil
	}
	open := c.kind == "" || c.kind == "ANY"
	switch value.(type) {
	case nil:
		return !c.notNull
	case int64:
		return open || c.kind != "TEXT" && c.kind != "BLOB"
	case float64:
		return open || c.kind == "REAL"
	case string:
		return open || c.kind == "TEXT"
	default:
		return open || c.kind == "BLOB"
	}
}

// insert reports whether the row was sound and new.
func (t *table) insert(row pages.Row) (bool, error) {
	names := make([]string, len(row.Values))
	for i, c := range t.columns[:len(names)] {
		names[i] = `"` + c.name + `"`
		if c.isID {
			row.Values[i] = row.ID
		}
		if !store.ValidValue(t.name, c.name, row.Values[i]) {
			return false, nil
		}
	}
	if t.inserts[len(names)] == nil {
		stmt, err := t.into.Prepare(fmt.Sprintf(`INSERT OR IGNORE INTO "%s" (%s) VALUES (?%s)`,
			t.name, strings.Join(names, ", "), strings.Repeat(", ?", len(names)-1)))
		if err != nil {
			return false, err
		}
		t.inserts[len(names)] = stmt
	}
	result, err := t.inserts[len(names)].Exec(row.Values...)
	if err != nil {
		return false, err
	}
	added, err := result.RowsAffected()
	return added > 0, err
}

// copier sorts the rows of a damaged file into tables.
type copier struct {
	tables  []*table
	refused int
	err     error
}

// copy first copies the rows that can be reached from each table's root page. It then assigns the remaining
// rows to tables by their columns. Of two rows with the same key the first is kept, since the other may be stale.
func (c *copier) copy(file *pages.File, schema map[string]schemaRow) {
	for _, t := range c.tables {
		at, ok := schema[t.name]
		if !ok {
			continue
		}
		delete(schema, t.name)
		t.whole = file.Walk(at.root, func(row pages.Row) {
			if t.fits(row) {
				c.add(t, row)
			} else {
				c.refused++
			}
		})
	}
	badPages, badRows := file.BadPages, file.BadRows // a damaged index loses no data, so it is not counted
	for _, name := range slices.Sorted(maps.Keys(schema)) {
		file.Walk(schema[name].root, func(row pages.Row) {
			if row.HasID {
				c.place(row)
			}
		})
	}
	file.Strays(c.place)
	file.BadPages, file.BadRows = badPages, badRows
}

func (c *copier) place(row pages.Row) {
	var fitting []*table
	for _, t := range c.tables {
		if !t.whole && t.fits(row) {
			fitting = append(fitting, t)
		}
	}
	if len(fitting) > 1 {
		fitting = slices.DeleteFunc(fitting, func(t *table) bool { return len(t.columns) != len(row.Values) })
		if len(fitting) != 1 {
			c.refused++
		}
	}
	if len(fitting) == 1 {
		c.add(fitting[0], row)
	}
}

func (c *copier) add(t *table, row pages.Row) {
	added, err := t.insert(row)
	if c.err = cmp.Or(c.err, err); added {
		t.saved++
	} else {
		c.refused++
	}
}
