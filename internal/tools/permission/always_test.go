//go:build unix

package permission

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"chela/internal/base/fspath"
	"chela/internal/config"
	"chela/internal/core/approval"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/tools/toolpool"
)

func unconfined(script, dir string) Command {
	writable := func(path string) bool { return fspath.Within("/owner/work", filepath.Clean(path)) }
	return Command{Script: script, Dir: dir, Unconfined: "asked", Programs: Allowlist{Path: []string{"/usr/bin", "/bin"}, Home: "/owner", Writable: writable}}
}

func TestOnlyAFixedCommandIsRemembered(t *testing.T) {
	for dir, scripts := range map[string]map[string]bool{
		"/owner/work": {
			"sudo systemctl restart nginx": true, "docker ps -a | grep /etc/x": true, "echo done >>~/log 2>&1": true, "touch /etc/marker && uptime": true,
			"make": false, "./deploy.sh": false, "sh deploy.sh": false, "git push": false, "python3 -c 'import json'": false, "docker compose up": false,
			"sudo make install": false, "echo x >out": false, "cp a /etc/a": false, "cat </owner/work/a": false, "systemctl link ./a.service": false,
			"echo $(cat a)": false, "cat *": false, "echo x >& out": false, "cat -- -a": false,
		},
		"/": {
			"apt-get upgrade -y": true, "/opt/backup.sh --all": true, "make -C /owner/other": true,
			"sh /owner/work/a.sh": false, "~/work/a.sh": false, "make -C/owner/work": false, "make --file=owner/work/Makefile": false,
			"sh -c '. ~/work/a'": false, "sh -c 'sh $HOME/work/a'": false, "cd /owner && sh work/a": false, "A=1 make": false, "sh /own*/work/a": false,
			"source /etc/a": false, "for a in b; do :; done": false,
		},
	} {
		for script, fixed := range scripts {
			if err := unconfined(script, dir).checkFixed(); (err == nil) != fixed {
				t.Errorf("%s in %s: %v", script, dir, err)
			}
		}
	}
	input, env, path := unconfined("sh", "/"), unconfined("uptime", "/"), unconfined("uptime", "/")
	input.Input, env.Env, path.Programs.Path = true, map[string]string{"BASH_ENV": "a"}, []string{"/bin", "/owner/work/bin"}
	for _, c := range []Command{input, env, path} {
		if c.checkFixed() == nil {
			t.Errorf("%+v counts as fixed", c)
		}
	}
}

func TestAStoredRuleIsNoWayOutThroughAFile(t *testing.T) {
	run := toolpool.Scope{Config: &config.Config{}, Agent: &config.Agent{}, RunID: "run", Input: work.Input{CanAsk: true}}
	run.Config.Tools.Elevated.Enabled, run.Agent.Tools.Elevated.Enabled = true, true
	for script, runs := range map[string]bool{"uptime": true, "sh deploy.sh": false} {
		stored := func(context.Context) ([]approval.Rule, error) {
			return []approval.Rule{{Command: script, Cwd: "/owner/work", Elevated: true}}, nil
		}
		granted, instead := Exec(t.Context(), tool.Call{Name: "exec"}, run, stored, unconfined(script, "/owner/work"))
		if granted != runs || !runs && instead.Wait == nil {
			t.Fatalf("%s: granted is %v, with %+v", script, granted, instead)
		}
		if !runs {
			if r := instead.Wait.Approval; r.Offers(approval.AllowAlways) || !strings.Contains(r.Warning, "each time") {
				t.Errorf("the request is %+v", r)
			}
		}
	}
}

func FuzzCheckFixed(f *testing.F) {
	f.Add("sudo a ~/b >c 2>&1 | (d; { e; }) <<X\nX")
	f.Fuzz(func(_ *testing.T, script string) { _ = unconfined(script, "/").checkFixed() })
}
