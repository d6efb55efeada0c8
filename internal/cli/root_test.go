package cli

import (
	"strings"
	"testing"

	"chela/internal/config"
)

func TestAMistypedCommandGetsASuggestion(t *testing.T) {
	env := config.Env{"HOME": t.TempDir()}
	for typed, meant := range map[string]string{
		"config gt": "get", "models lst": "list", "gateway rn": "run", "skills chek": "check", "memory serch": "search",
		"help confg": "config", "help config gt": "get",
	} {
		_, hint, _ := strings.Cut(exits(t, exitUsage, env, strings.Fields(typed)...), "you mean")
		wantIn(t, hint, meant)
	}
	wantIn(t, exits(t, exitUsage, env, "config", "set", "env.vars.CHAT", "-100"), "write -- before")
	wantIn(t, exits(t, 0, env, "help", "config", "get"), "config get [KEY]")
	wantIn(t, exits(t, 0, env, "help"), "Everyday:")
}
