package cli

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"chela/internal/config"
	"chela/internal/testkit/check"
)

// commandLines returns a line for cmd and for each command below it, with a word for each argument that it needs.
func commandLines(cmd *cobra.Command) (lines [][]string) {
	var args []string
	for cmd.ValidateArgs(args) != nil && len(args) < 3 {
		args = append(args, "main")
	}
	line := slices.Concat(strings.Fields(cmd.CommandPath())[1:], args)
	if lines = append(lines, line); cmd.Flags().Lookup("json") != nil || cmd.InheritedFlags().Lookup("json") != nil {
		lines = append(lines, slices.Concat(line, []string{"--json"}))
	}
	for _, sub := range cmd.Commands() {
		lines = append(lines, commandLines(sub)...)
	}
	return lines
}

func TestNoCommandPanicsOnAnEmptyStateFolder(t *testing.T) {
	// The config only keeps the commands away from the usual ports of this machine.
	nothing := check.Serve(t, http.NotFoundHandler())
	closed := httptest.NewServer(nil)
	closed.Close()
	settings := fmt.Sprintf(`{gateway: {port: %[2]d}, models: {providers: {ollama: {baseUrl: %[1]q}, lmstudio: {baseUrl: %[1]q}}}}`,
		nothing.URL, closed.Listener.Addr().(*net.TCPAddr).Port)
	for _, line := range commandLines(rootCommand(&System{})) {
		t.Run(strings.Join(line, " "), func(t *testing.T) {
			home := t.TempDir()
			// With no PATH, no browser or service manager is started.
			env := config.Env{"HOME": home, "CHELA_STATE_DIR": t.TempDir(), "CHELA_CONFIG_PATH": filepath.Join(home, "chela.json")}
			check.WriteFile(t, env["CHELA_CONFIG_PATH"], settings)
			exits(t, 0, env, "config", "validate")
			var out check.Buffer
			ctx, stop := context.WithTimeout(t.Context(), time.Second) // some commands serve until they are stopped
			defer stop()
			status := Main(ctx, &System{Env: env, Dir: home, Stdin: strings.NewReader(""), Stdout: &out, Stderr: &out}, line)
			if status != 0 && strings.TrimSpace(out.String()) == "" {
				t.Errorf("status %d, and not a word", status)
			}
		})
	}
}

func TestCleanupOfAnEmptyStateFolderFindsNothing(t *testing.T) {
	env := config.Env{"HOME": t.TempDir()}
	check.Contains(t, exits(t, 0, env, "sessions", "cleanup", "--enforce"), "No conversation")
	check.Contains(t, exits(t, 0, env, "sessions", "cleanup", "--json"), `"conversations": []`)
	if _, err := os.Stat(filepath.Join(env["HOME"], ".chela")); err == nil {
		t.Error("a state folder was made")
	}
}

func TestALostDatabaseIsAnErrorUntilItIsSalvaged(t *testing.T) {
	for _, left := range []string{"chela.db", "chela.db-wal"} {
		env := config.Env{"HOME": t.TempDir(), "CHELA_STATE_DIR": t.TempDir()}
		check.Must(t, os.WriteFile(filepath.Join(env["CHELA_STATE_DIR"], left), nil, 0o600))
		for _, line := range []string{"sessions list", "usage", "status", "cron list", "memory status", "backup"} {
			check.Contains(t, exits(t, exitFailed, env, strings.Fields(line)...), "chela salvage", "chela restore")
		}
		check.Contains(t, exits(t, 0, env, "salvage"), "0 sessions")
		exits(t, 0, env, "sessions", "list")
	}
}
