package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"chela/internal/testkit/check"
)

func TestNoFileGivesDefaultsAndCreatesNothing(t *testing.T) {
	root := t.TempDir()
	cfg, err := Load(Env{"HOME": root}, BuiltIn)
	check.Must(t, err)
	check.Equal(t, cfg.Agents.Defaults.TimeoutSeconds, 600)
	check.Equal(t, cfg.Agents.Defaults.Workspace, filepath.Join(root, ".chela", "workspace"))
	check.Equal(t, cfg.Session.Reset, Reset{Mode: "none", AtHour: 4})
	check.Equal(t, []string{cfg.Gateway.Bind, cfg.Gateway.Auth.Mode, cfg.Messages.Queue.Mode}, []string{"loopback", "token", "steer"})
	check.Equal(t, cfg.Files, []string{cfg.Paths.Config, filepath.Join(cfg.Paths.State, ".env"), filepath.Join(cfg.Paths.State, "models.json")})
	if entries, _ := os.ReadDir(root); len(entries) > 0 {
		t.Errorf("created %v", entries)
	}
}

func TestFindPaths(t *testing.T) {
	root := t.TempDir()
	paths, err := FindPaths(Env{"USERPROFILE": root, "CHELA_STATE_DIR": "~/state", "CHELA_CONFIG_PATH": "~/my.json"})
	check.Equal(t, err, nil)
	check.Equal(t, paths, Paths{root, filepath.Join(root, "state"), filepath.Join(root, "my.json")})
	paths, err = FindPaths(Env{"CHELA_STATE_DIR": root})
	check.Equal(t, err, nil)
	check.Equal(t, paths.Config, filepath.Join(root, "chela.json"))
	_, err = Load(Env{}, BuiltIn)
	wantError(t, err, "HOME", "CHELA_STATE_DIR")
	check.Equal(t, EnvFrom([]string{"B=x=y", "=C:=z", "A="}).List(), []string{"A=", "B=x=y"})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := "{\r\n// 我的助手\r\nAgents: {LIST: [{id: 'A', name: '小助手'}]}, gateway: {Bind: 'LAN', port: '4100'}}\r\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	chinese, _ := simplifiedchinese.GB18030.NewEncoder().String(text)
	for _, saved := range []string{text, "\ufeff" + text, wide} {
		h := newHome(t, saved)
		cfg := h.load()
		check.Equal(t, fmt.Sprintln(h.agent("a").Name, cfg.Gateway.Bind, cfg.Gateway.Port, cfg.Warnings), "小助手 lan 4100 []\n")
	}
	newHome(t, chinese).refused("chela.json: line 2", "not in UTF-8")
	check.Equal(t, newHome(t, "// nothing yet").load().Gateway.Port, 18789)
}

func TestErrorsGiveFileLineAndKey(t *testing.T) {
	h := newHome(t, "{\ngateway: {port: 70000,\nbind: 'lam'},\ntools: {deny: 'exec'}}")
	file := h.path("chela.json")
	h.refused(file+":2: gateway.port: must be at most 65535", file+`:3: gateway.bind: cannot be "lam"; did you mean lan?`,
		file+":4: tools.deny: must be a list, not text")
	for config, want := range map[string]string{
		"{\n,}":                                             "chela.json:2: expected a key",
		"[]":                                                "must be an object",
		"{gateway: {port: 1.5}}":                            "whole number",
		"{gateway: {port: NaN}}":                            "must be a number",
		"{gateway: {port: '${PORT}'}}":                      "PORT is not set",
		"{gateway: {maxBodyBytes: 1e30}}":                   "out of range",
		"{gateway: {bind: 'custom'}}":                       "customBindHost",
		"{tools: {fs: {workspaceOnly: 'yes'}}}":             "true or false",
		"{tools: {deny: [null]}}":                           "tools.deny[0]",
		"{agents: {defaults: {timeoutSeconds: -1}}}":        "at least 0",
		"{agents: {defaults: {timeoutSeconds: 1e12}}}":      "at most",
		"{agents: {defaults: {userTimezone: 'Mars/Base'}}}": "IANA",
		`{agents: {defaults: {workspace: "C:\work"}}}`:      "single backslash",
		"{env: {vars: {'A=B': 'c'}}}":                       "cannot have =",
		strings.Repeat("{a:", 65):                           "64 levels",
		"{}" + strings.Repeat(" ", maxBytes):                "4 MiB",
	} {
		newHome(t, config).refused(want)
	}
}

func TestOlderSpellingsNeedNoPrompt(t *testing.T) {
	cfg := newHome(t, `{env: {TIER: "gold"}, tools: {exec: {timeoutSec: 7}},
		agents: {defaults: {model: "a/${TIER}", compaction: {reserveTokensFloor: 9}}},
		session: {idleMinutes: 30, resetByType: {dm: {atHour: 2}}},
		messages: {queue: {mode: "steer+backlog", byChannel: {Slack: "queue"}}}}`).load()
	check.Equal(t, warnings(cfg), "")
	check.Equal(t, cfg.Tools.Exec.TimeoutSeconds, 7)
	check.Equal(t, cfg.Agents.Defaults.Model, ModelChoice{Primary: "a/gold"})
	check.Equal(t, cfg.Agents.Defaults.Compaction.ReserveTokens, 9)
	check.Equal(t, cfg.Session.Reset, Reset{"idle", 4, 30})
	check.Equal(t, cfg.Session.ResetByType, map[string]Reset{"direct": {"idle", 2, 30}})
	check.Equal(t, cfg.Messages.Queue.Mode, "followup")
	check.Equal(t, cfg.Messages.Queue.ByChannel, map[string]string{"slack": "steer"})

	cfg = newHome(t, `{tools: {exec: {timeoutSeconds: 5, timeoutSec: 7}},
		session: {reset: {atHour: 0}, resetByChannel: {slack: {mode: "idle"}}}}`).load()
	check.Equal(t, cfg.Tools.Exec.TimeoutSeconds, 5)
	check.Equal(t, cfg.Session.Reset, Reset{Mode: "daily"})
	check.Equal(t, cfg.Session.ResetByChannel["slack"], Reset{"idle", 4, 60})
}

func TestUnknownKeysWarnOnce(t *testing.T) {
	for _, c := range []struct {
		config, want string
		typo         bool
	}{
		{"{agents: {defaults: {\ntimeoutSecnds: 9}}}", ":2: agents.defaults.timeoutSecnds: unknown key; did you mean timeoutSeconds?", true},
		{"{tools: {exec: {backgroundMss: 9}}}", "did you mean backgroundMs?", true},
		{"{tools: {maxResultByts: 9}}", "did you mean maxResultBytes?", true},
		{"{session: {resetByType: {grup: {}}}}", "did you mean group?", true},
		{"{frobnicate: {a: 1, b: 2}}", "frobnicate: unknown key", true},
		{"{'gateway.port': 1}", "dotted key", true},
		{"{gateway: {port: 1,\nPort: 2}}", "same key on line 2", true},
		{"{canvasHost: {enabled: true}}", "an OpenClaw setting that chela lacks", false},
		{"{gateway: {auth: {allowTailscale: true}}}", "an OpenClaw setting that chela lacks", false},
		{"{agents: {list: [{id: 'a', tools: {loopDetection: {}}}]}}", "an OpenClaw setting that chela lacks", false},
		{"{channels: {telegram: {allowFrom: [1], accounts: {x: {linkPreview: false}}}}}", "linkPreview: an OpenClaw setting that chela lacks", false},
		{"{agents: {defaults: {sandbox: {prune: {idleHours: 1}}}}}", "an OpenClaw setting that chela lacks", false},
	} {
		cfg := newHome(t, c.config).load()
		if len(cfg.Warnings) != 1 || cfg.Warnings[0].Typo != c.typo || !strings.Contains(warnings(cfg), c.want) {
			t.Errorf("%s: got %+v, want %q", c.config, cfg.Warnings, c.want)
		}
	}
}

func TestAccessSettingsFailClosed(t *testing.T) {
	for config, want := range map[string]string{
		"{gateway: {auth: {tokn: 'x'}}}":                            "did you mean token?",
		"{gateway: {auth: {rateLimit: {whatever: 1}}}}":             "whatever",
		"{gateway: {auht: {token: 'x'}}}":                           "did you mean auth?",
		"{gatway: {auth: {token: 'x'}}}":                            "did you mean gateway?",
		"{gateway: {auth: {mode: 'trusted-proxy'}}}":                "chela lacks",
		"{gateway: {roles: {default: 'guest'}}}":                    "gateway.roles",
		"{gateway: {tls: {enabeld: true}}}":                         "did you mean enabled?",
		"{tool: {profile: 'minimal'}}":                              "did you mean tools?",
		"{tools: {denny: ['exec']}}":                                "did you mean deny?",
		"{tools: {forbidden: ['exec']}}":                            "tools.forbidden",
		"{tools: {deny: ['exec'], deny: []}}":                       "same key",
		"{tools: {deny: ['exec']}, Tools: {}}":                      "same key",
		"{tools: {deny: ['${BANNED}']}}":                            "BANNED",
		"{'tools.deny': ['exec']}":                                  "dotted key",
		"{tools: {byProvider: {a: {alow: []}}}}":                    "did you mean allow?",
		"{tools: {fs: {workspaceOnyl: true}}}":                      "did you mean workspaceOnly?",
		"{tools: {exec: {securty: 'deny'}}}":                        "did you mean security?",
		"{tools: {exec: {security: 'allowlst'}}}":                   "allowlist",
		"{tools: {exec: {host: 'node'}}}":                           "chela lacks",
		"{tools: {sandbox: {tools: {deny: ['exec']}}}}":             "remove it",
		"{agents: {defaults: {tools: {deny: ['exec']}}}}":           "agents.defaults.tools",
		"{agents: {defaults: {sandbox: {mode: 'al'}}}}":             "sandbox.mode",
		"{agents: {defaults: {sandbox: {mod: 'all'}}}}":             "did you mean mode?",
		"{agents: {defaults: {sandbox: true}}}":                     "sandbox",
		"{agents: {list: [{id: 'a', sandbox: {mode: 'al'}}]}}":      "agents.list[0].sandbox.mode",
		"{agents: {list: [{id: 'a', denny: ['exec']}]}}":            "denny",
		"{agents: {entries: {a: {tools: {exec: {mode: 'asks'}}}}}}": "agents.entries.a.tools.exec.mode",
		"{bindings: [{agentId: 'nobody'}]}":                         "must be one of main",
		"{channels: {telegram: {alowFrom: [1]}}}":                   "did you mean allowFrom?",
		"{channels: {slack: {accounts: {x: {dmPolcy: 'open'}}}}}":   "did you mean dmPolicy?",
	} {
		t.Run(config, func(t *testing.T) { newHome(t, config).refused(want) })
	}
}

func TestFloodOfProblemsIsCut(t *testing.T) {
	var config strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&config, "stray%d: 1,", i)
	}
	cfg := newHome(t, "{"+config.String()+"}").load()
	check.Equal(t, cfg.Warnings[maxProblems:], []Problem{{Message: "and 800 more", Typo: true, Kind: TooMany}})
	newHome(t, "{"+config.String()+"deny: ['exec']}").refused("deny")
	newHome(t, "{session: {reset: {"+strings.Repeat("x: 1,", maxUnknownKeys+1)+"}}}").refused("5,000 unknown keys")
}

func TestVariables(t *testing.T) {
	h := newHome(t, `{env: {vars: {A: "config", B: "config", C: "${B}!", N: 5}},
		session: {resetTriggers: ["${A} ${B} ${C}", "$${A}", "${lower} ${A:-x} ${", "${NESTED}", "${GONE}"]},
		gateway: {port: "${N}"}}`, "A=process", "NESTED=${A}")
	h.write(".env", "A=file\nB=file\n")
	cfg := h.load()
	check.Equal(t, cfg.Session.ResetTriggers, []string{"process file file!", "${A}", "${lower} process ${", "${A}", "${GONE}"})
	check.Equal(t, cfg.Gateway.Port, 5)
	check.Equal(t, cfg.Env["C"], "file!")
	check.Equal(t, h.env["B"], "")
	check.Contains(t, warnings(cfg), "GONE is not set")

	big := "BIG=" + strings.Repeat("x", 1<<20)
	newHome(t, `{env: {vars: {A: "${BIG}${BIG}${BIG}", B: "${A}${A}"}}}`, big).refused("more than 4 MiB")
}

func TestDotenv(t *testing.T) {
	vars, skipped := parseDotenv("# note\r\nexport A = 1 # why\r\nB=\"x\\n\\\"y\\\" #z\" # why\nC='a\nb\\n'\n" +
		"stray\nD=a#b=$c\nE=\nF=“x”\nG=\"open\nH=C:\\new\nA=2")
	check.Equal(t, vars, Env{"A": "2", "B": "x\n\"y\" #z", "C": "a\nb\\n", "D": "a#b=$c", "E": "", "H": `C:\new`})
	check.Equal(t, skipped, []int{6, 9, 10})

	h := newHome(t, "{}")
	h.write(".env", "\ufeffA=1\nsk-private-key\n")
	cfg := h.load()
	check.Equal(t, cfg.Env["A"], "1")
	if text := warnings(cfg); !strings.Contains(text, ".env:2:") || strings.Contains(text, "private") {
		t.Errorf("warned %q", text)
	}
}

func TestInclude(t *testing.T) {
	h := newHome(t, `{$include: ["a.json5", "sub/b.json5"], gateway: {port: 3}, agents: {list: {$include: "list.json5"}}}`)
	h.write("a.json5", `{gateway: {port: 1, drainSeconds: 1, bind: "lan"}, tools: {deny: ["exec"]}}`)
	h.write("sub/b.json5", `{gateway: {drainSeconds: 2}, tools: {$include: "c.json5"}}`)
	h.write("sub/c.json5", "{deny: ['write'],\nmaxResultLins: 1}")
	h.write("list.json5", `[{id: "x"}]`)
	cfg := h.load()
	check.Equal(t, fmt.Sprintln(cfg.Gateway.Port, cfg.Gateway.DrainSeconds, cfg.Gateway.Bind, cfg.Tools.Deny, cfg.AgentIDs()), "3 2 lan [exec write] [x]\n")
	check.Contains(t, warnings(cfg), h.path("sub/c.json5")+":2: tools.maxResultLins")
	check.Contains(t, strings.Join(cfg.Files, " "), h.path("sub/c.json5"))
}

func TestIncludeLimits(t *testing.T) {
	h := newHome(t, "")
	h.write("../outside.json", "{}")
	h.write("loop.json", `{$include: "chela.json"}`)
	h.write("list.json", `[]`)
	for i := range 12 {
		next := fmt.Sprintf(`"deep%d.json"`, i+1)
		h.write(fmt.Sprintf("deep%d.json", i), "{$include: "+next+"}")
		h.write(fmt.Sprintf("wide%d.json", i), "{$include: ["+strings.Repeat(strings.Replace(next, "deep", "wide", 1)+",", 20)+"]}")
	}
	h.write("wide6.json", "{}")
	cases := map[string]string{
		`"../outside.json"`: "outside the config's folder", `"loop.json"`: "includes itself", `"gone.json"`: "gone.json cannot be read",
		`"."`: "folder", `7`: "a file's name", `"deep0.json"`: "10 files deep", `"wide0.json"`: "4 MiB", `"list.json", a: 1`: "must hold an object",
	}
	if os.Symlink(h.path("../outside.json"), h.path("link.json")) == nil {
		cases[`"link.json"`] = "outside the config's folder"
	}
	for name, want := range cases {
		h.write("chela.json", "{$include: "+name+"}")
		h.refused(want)
	}
}

func TestDecoderTakesAnyPlainField(t *testing.T) {
	type inner struct {
		N int `json:"n" default:"3"`
	}
	var got struct {
		On    *bool           `json:"on,omitempty"`
		Inner *inner          `json:"inner"`
		Raw   json.RawMessage `json:"raw"`
		Free  map[string]any  `json:"free"`
		ID    int64           `json:"id"`
		IDs   []string        `json:"ids"`
	}
	l := load(Env{"HOME": t.TempDir()}, BuiltIn, nil)
	root := treeLoader{l}.parse("x", []byte(`{on: false, inner: {}, raw: {a: [0x10, 'b']}, free: {k: true}, id: 9007199254740993, ids: [123456789012345678901]}`), nil)
	decoder{l}.decode(root, reflect.ValueOf(&got).Elem(), field{})
	check.Equal(t, l.err(), nil)
	data, err := json.Marshal(got)
	check.Equal(t, err, nil)
	check.Equal(t, string(data), `{"on":false,"inner":{"n":3},"raw":{"a":[16,"b"]},"free":{"k":true},"id":9007199254740993,"ids":["123456789012345678901"]}`)
}

func FuzzLoad(f *testing.F) {
	h := typicalHome(f)
	f.Add(h.read("chela.json"), "A='b'\nexport C=\"d\\n\"")
	f.Add(`{env: {A: "${A}"}, session: {idleMinutes: 1, resetByType: {dm: {}}}, agents: {list: [{id: "a", model: "b"}], entries: {c: {tools: {}}}}}`, "")
	f.Fuzz(func(t *testing.T, config, dotenv string) {
		if text := strings.ToLower(config); strings.Contains(text, "secrets") || strings.ContainsAny(text, "\\\x00") {
			t.Skip("a secret provider could run any program")
		}
		l := load(h.env, BuiltIn, map[string][]byte{h.path("chela.json"): []byte(config), h.path(".env"): []byte(dotenv)})
		if l.err() != nil {
			return
		}
		if _, err := l.cfg.Agent(""); err != nil {
			t.Error(err)
		}
		if _, err := json.Marshal(printer{l}.view(reflect.ValueOf(*l.cfg), l.root, field{})); err != nil {
			t.Error(err)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	h := typicalHome(b)
	b.ReportAllocs()
	for b.Loop() {
		h.load()
	}
}
