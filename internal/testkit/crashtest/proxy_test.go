//go:build linux

package crashtest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"chela/internal/store"
	"chela/internal/testkit/check"
	"chela/internal/testkit/fakemodel"
)

// shopKey is the secret that commands use through the proxy. It has no shape by which it could be masked unless it is known.
const shopKey = "plum7quince4medlar9damson"

// openShop starts the server that commands place orders with. An order is a side effect like any other, so it goes in
// the ledger. Each answer gives the key back, and one in four is lost, which must not make the proxy ask again.
func (w *testEnv) openShop() {
	server := check.Serve(w, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer "+shopKey {
			w.Errorf("an order came with the key %q", got)
		}
		ledger, err := os.OpenFile(filepath.Join(w.workspace, "ledger"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err == nil {
			_, err = fmt.Fprintln(ledger, effectPattern().FindString(r.URL.Path))
			err = errors.Join(err, ledger.Close())
		}
		if err != nil {
			w.Error(err)
		}
		w.signal(orderArrives)
		if w.count("orders through the proxy")%4 == 0 {
			panic(http.ErrAbortHandler)
		}
		fmt.Fprintln(rw, "paid with", shopKey)
	}))
	w.shop = server.Listener.Addr().String()
}

func (w *testEnv) setSecret() {
	set := w.chela(0, "secrets", "set", "SHOP_KEY", "--host", w.shop)
	set.Stdin = strings.NewReader(shopKey)
	if out, err := set.CombinedOutput(); err != nil {
		w.Fatalf("%v\n%s", err, out)
	}
}

// orderCall keeps the answer in a file too, where only the proxy can have masked it.
func (w *testEnv) orderCall(effect string) fakemodel.Call {
	return fakemodel.Call{Name: "exec", Args: fmt.Sprintf(
		`{"command": "curl -fsS -d one -H \"Authorization: Bearer $SHOP_KEY\" -o receipt http://%s/%s && cat receipt"}`, w.shop, effect)}
}

// auditRequest checks that the model is not given the secret, which the notes that it reads hold.
func (w *testEnv) auditRequest(req fakemodel.Request) {
	if i := bytes.Index(req.Body, []byte(shopKey)); i >= 0 {
		w.Errorf("the model was given the secret, after %q", req.Body[max(i-100, 0):i])
	}
}

// auditSecret checks that the secret is nowhere on disk but in its own row, and in the notes that the test wrote.
func (w *testEnv) auditSecret() {
	columns, err := w.query(`SELECT format('SELECT 1 FROM "%w" WHERE instr(CAST("%w" AS BLOB), CAST(? AS BLOB))', t.name, c.name)
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'`)
	check.Must(w, err)
	var holders []string
	for _, search := range columns {
		rows, err := w.query(search, shopKey)
		if check.Must(w, err); len(rows) > 0 {
			holders = append(holders, search)
		}
	}
	if len(holders) != 1 || !strings.Contains(holders[0], `FROM "secrets"`) {
		w.Errorf("the secret is found by %q, and belongs in the table of secrets alone", holders)
	}
	for _, root := range []string{w.state, w.home, w.workspace} {
		check.Must(w, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || entry.Name() == notesFile || strings.HasPrefix(entry.Name(), store.FileName) {
				return err
			}
			if strings.Contains(check.ReadFile(w, path), shopKey) {
				w.Errorf("the secret is in %s", path)
			}
			return nil
		}))
	}
}
