package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/check"
)

func TestSecretsCommands(t *testing.T) {
	state := t.TempDir()
	const value = "shop-value-1234"
	for _, c := range []struct {
		args, stdin string
		status      int
		want        string
	}{
		{"list --json", "", 0, "[]"},
		{"set SHOP_KEY --host Shop.example --host a.example:8443,b.example", "\uFEFF" + value + "\r\n", 0, "for shop.example, a.example:8443, b.example."},
		{"list", "", 0, "SHOP_KEY  shop.example, a.example:8443, b.example"},
		{"set SHOP_KEY --host c.example --json", value, 0, `"c.example"`},
		{"set SHOP_KEY " + value + " --host c.example", "", exitUsage, "standard input"},
		{"set SHOP_KEY=" + value + " --host c.example", "", exitUsage, "named like a variable"},
		{"set SHOP_KEY", value, exitUsage, "name the hosts"},
		{"set SHOP_KEY --host c.example", "", exitUsage, "empty"},
		{"set PATH --host c.example", value, exitUsage, "another name"},
		{"remove SHOP_KEY", "", 0, "Removed SHOP_KEY."},
		{"remove SHOP_KEY", "", exitFailed, "there is no secret"},
		{"list", "", 0, "No secrets"},
	} {
		var out bytes.Buffer
		sys := &System{Env: config.Env{"HOME": state, "CHELA_STATE_DIR": state}, Stdin: strings.NewReader(c.stdin), Stdout: &out, Stderr: &out}
		status := Main(t.Context(), sys, strings.Fields("secrets "+c.args))
		if status != c.status || !strings.Contains(out.String(), c.want) || strings.Contains(out.String(), value) {
			t.Errorf("%s: status %d, want %d and %q:\n%s", c.args, status, c.status, c.want, &out)
		}
	}
	files, err := os.ReadDir(state)
	check.Must(t, err)
	for _, file := range files {
		if strings.Contains(check.ReadIfAny(filepath.Join(state, file.Name())), value) {
			t.Errorf("the removed value is still in %s", file.Name())
		}
	}
}
