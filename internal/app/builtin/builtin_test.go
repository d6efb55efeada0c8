package builtin

import (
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
