package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/config"
	"chela/internal/testkit/check"
)

func TestConfigCommands(t *testing.T) {
	dir := t.TempDir()
	for _, step := range []struct {
		file, args     string
		status         int
		stdout, stderr string
	}{
		{args: "validate", stdout: "defaults apply"},
		{args: "set agents.defaults.model a/b", stdout: "Set agents.defaults.model in " + dir},
		{args: "get agents.defaults.model.primary", stdout: "a/b\n"},
		{args: "get agents.defaults.model.primary --json", stdout: `"a/b"`},
		{args: "set gateway.auth.token private-token --json", stdout: `"key": "gateway.auth.token"`},
		{args: "get", stdout: `"token": "[secret hidden]"`},
		{args: "set gateway.port many", status: exitUsage, stderr: "Nothing was changed"},
		{args: "set canvasHost.enabled true", stdout: "Set", stderr: "chela lacks"},
		{args: "validate", stdout: "is valid", stderr: "warning: "},
		{args: "unset canvasHost", stdout: "Removed canvasHost"},
		{args: "unset gateway.port", stdout: "needed no change"},
		{args: "get gateway.prot", status: exitUsage, stderr: "did you mean port?"},
		{args: "schema", stdout: `"$schema"`},
		{file: "{gateway: {\nprot: 1}}", args: "validate", status: exitUsage, stdout: "not valid", stderr: "chela.json:2: gateway.prot"},
		{args: "validate --json", status: exitUsage, stdout: `"valid": false`},
		{file: "{", args: "validate --json", status: exitUsage, stdout: `"line": 1`},
	} {
		if step.file != "" {
			check.WriteFile(t, filepath.Join(dir, "chela.json"), step.file)
		}
		var stdout, stderr strings.Builder
		cmd := configCommand(&System{Env: config.Env{"CHELA_STATE_DIR": dir}, Stdout: &stdout, Stderr: &stderr})
		cmd.SilenceErrors, cmd.SilenceUsage = true, true
		cmd.SetArgs(strings.Fields(step.args))
		status := 0
		if err := cmd.Execute(); err != nil {
			status = exitStatus(err)
			stderr.WriteString(err.Error())
		}
		out, errOut := stdout.String(), stderr.String()
		if status != step.status || !strings.Contains(out, step.stdout) || !strings.Contains(errOut, step.stderr) || strings.Contains(out+errOut, "private-token") {
			t.Errorf("config %s: status %d, stdout %q, stderr %q", step.args, status, out, errOut)
		}
	}
}
