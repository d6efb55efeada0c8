package builtin

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/check"
)

func TestAPolicyIsCheckedAgainstTheDeclaredTools(t *testing.T) {
	for entry, want := range map[string]string{
		"exec": "", "bash": "", "browser": "", "group:ui": "", "group:media": "", "some_plugin": "", "exce*": "",
		"exce": "did you mean exec?", "skill_serach": "did you mean skill_search?", "lps": "did you mean lsp?",
		"fs": "did you mean group:fs?", "group:wbe": "there is no group",
	} {
		dir := t.TempDir()
		check.WriteFile(t, filepath.Join(dir, "chela.json"), `{tools: {deny: ["`+entry+`"]}}`)
		_, err := config.Load(config.Env{"HOME": dir, "CHELA_STATE_DIR": dir}, Registry())
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func TestAMisspeltProviderIsNotSaved(t *testing.T) {
	dir := t.TempDir()
	env := config.Env{"HOME": dir, "CHELA_STATE_DIR": dir}
	for _, key := range []string{"agents.defaults.model", "agents.defaults.model.fallbacks", "agents.defaults.heartbeat.model", "agents.entries.work.subagents.model"} {
		_, err := config.Set(env, Registry(), key, "antropic/claude-sonnet-4-5")
		check.Contains(t, fmt.Sprint(err), `did you mean "anthropic"`)
	}
	// A provider of the user's own may be added by the next command.
	change, err := config.Set(env, Registry(), "agents.defaults.model", "workshop/llama")
	check.Must(t, err)
	check.Contains(t, fmt.Sprint(change.Warnings), "models.providers.workshop.baseUrl")
}
