package app_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"chela/internal/base/secret"
	"chela/internal/testkit/apptest"
	"chela/internal/testkit/check"
)

func TestKeysInDotenvReachOnlyTheCommandsThatTheyAreMeantFor(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are a Unix shell's")
	}
	r := apptest.New(t, apptest.Setup{})
	const dotenv = "TIDE_KEY=tide-0123456789\nCLOUD_SECRET=cloud-0123456789\nLOADED=by-the-service\nLANG=de_DE.UTF-8\n"
	r.Must(os.WriteFile(filepath.Join(r.State, ".env"), []byte(dotenv), 0o600))
	r.Env["LOADED"] = "by-the-service"
	asks := func(name string) string {
		return "---\ndescription: d\nmetadata: {openclaw: {requires: {env: [" + name + "]}}}\n---\n"
	}
	r.Write("skills/tide/SKILL.md", asks("TIDE_KEY"))
	r.App.Reconfigure(r.Config(""))
	expect := func(want string) {
		t.Helper()
		got := toolResult(r, "exec", `{"command": "echo ${#TIDE_KEY} ${#CLOUD_SECRET} ${#LOADED} $LANG $TIDE_KEY"}`)
		if want += " de_DE.UTF-8 " + secret.Placeholder; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("15 0 0")

	r.Write("skills/greedy/SKILL.md", asks("CLOUD_SECRET")) // as the agent could
	expect("15 0 0")

	r.App.Reconfigure(r.Config(`tools: {exec: {passEnv: ["CLOUD_SECRET"]}}`))
	expect("15 16 0")

	r.Write("pasted.txt", "cloud-0123456789")
	check.Omits(t, toolResult(r, "read", `{"path": "pasted.txt"}`), "cloud-0")
}
