package config

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"chela/internal/testkit/check"
)

func TestEveryCredentialIsCollected(t *testing.T) {
	h := newHome(t, `{models: {providers: {p: {apiKey: "literal", apiKeys: ["second", "${GONE}"],
			headers: {Authorization: "Bearer header", "X-Title": "plain", "X-Org": "org-${ORG}", "X-Gone": "${GONE}"}}}},
		channels: {telegram: {botToken: "bot", name: "plain"}, slack: {appToken: {source: "env", id: "APP"}}},
		hooks: {token: "${HOOK}", defaultSessionKey: "plain"}}`, "ORG=org", "APP=app", "CHELA_GATEWAY_PASSWORD=door", "OTHER=plain")
	h.write(".env", "HOOK=hook\nDISCORD_BOT_TOKEN=discord\nCOLOUR=plain")
	cfg := h.load()
	check.Equal(t, cfg.Secrets, []string{"Bearer header", "app", "bot", "discord", "door", "header", "hook", "literal", "org", "second"})
	check.Equal(t, cfg.Models.Providers["p"].APIKeys, []string{"second"})
	check.Equal(t, cfg.Models.Providers["p"].Headers, map[string]string{"Authorization": "Bearer header", "X-Title": "plain", "X-Org": "org-org"})
	check.Equal(t, []string{cfg.Gateway.Auth.Mode, cfg.Gateway.Auth.Password}, []string{"password", "door"})
}

func TestGatewayAuthPrefersTheFile(t *testing.T) {
	auth := newHome(t, `{gateway: {auth: {password: "file"}}}`, "OPENCLAW_GATEWAY_TOKEN=old", "CHELA_GATEWAY_PASSWORD=env").load().Gateway.Auth
	check.Equal(t, []string{auth.Mode, auth.Password, auth.Token}, []string{"password", "file", "old"})
}

func TestMissingSecretIsNeverSent(t *testing.T) {
	for value, want := range map[string]string{
		`"${GONE}"`: "GONE is not set", `{source: "env", id: "GONE"}`: "GONE is not set", `"${key}"`: "in capitals",
		`{source: "file", provider: "x", id: "/a"}`: "secrets.providers.x", `{source: "store", id: "a"}`: "secret store",
	} {
		cfg := newHome(t, `{models: {providers: {p: {apiKey: `+value+`}}}}`).load()
		check.Equal(t, cfg.Models.Providers["p"].APIKey, "")
		check.Contains(t, warnings(cfg), "models.providers.p.apiKey", want)
		newHome(t, `{gateway: {auth: {token: `+value+`}}}`).refused("gateway.auth.token", want)
	}
}

func withProvider(t *testing.T, source, settings, id string, vars ...string) home {
	t.Helper()
	return newHome(t, fmt.Sprintf(`{gateway: {auth: {token: {source: %[1]q, id: %[3]q}}},
		secrets: {defaults: {%[1]s: "v"}, providers: {v: {source: %[1]q, %[2]s}}}}`, source, settings, id), vars...)
}

func TestFileAndEnvProviders(t *testing.T) {
	h := withProvider(t, "file", `path: "vault.json"`, "/a~1b/1")
	h.write("vault.json", `{"a/b": ["no", "yes"]}`)
	check.Equal(t, h.load().Gateway.Auth.Token, "yes")
	check.Contains(t, strings.Join(h.load().Files, " "), h.path("vault.json"))
	h.write("vault.json", `{}`)
	h.refused("JSON pointer")

	h = withProvider(t, "file", `path: "~/.chela/one", mode: "singleValue"`, "value")
	h.refused("cannot be read")
	h.write("one", "\ufeffwhole\r\n")
	check.Equal(t, h.load().Secrets, []string{"whole"})

	check.Equal(t, withProvider(t, "env", `allowlist: ["A"]`, "A", "A=a").load().Gateway.Auth.Token, "a")
	withProvider(t, "env", `allowlist: ["A"]`, "B", "B=b").refused("allowlist")
}

func TestProgramProvider(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs /bin/sh")
	}
	run := func(script, more string) home {
		return withProvider(t, "exec", fmt.Sprintf(`command: "/bin/sh", args: ["-c", %q], %s`, script, more), "door", "GIVEN=a", "KEPT=b")
	}
	h := run(`echo "{\"protocolVersion\":1,\"values\":{\"door\":\"$GIVEN-$KEPT-$OWN\"}}"`, `passEnv: ["GIVEN"], env: {OWN: "c"}`)
	check.Equal(t, h.load().Gateway.Auth.Token, "a--c")
	check.Equal(t, run(`read -r request; echo "asked $request"`, "jsonOnly: false").load().Gateway.Auth.Token,
		`asked {"ids":["door"],"protocolVersion":1,"provider":"v"}`)
	run("echo bare", "").refused("jsonOnly")
	run("exit 3", "").refused("exit status 3")
	run("while :; do :; done", "timeoutMs: 20").refused("timeoutMs")
	run("while :; do printf %0100000d 0; done", "timeoutMs: 60000").refused("4 MiB")
	withProvider(t, "exec", `command: "sh"`, "door").refused("absolute path")
}

func TestProblemsQuoteNoSecret(t *testing.T) {
	for _, config := range []string{
		`{gateway: {auth: {token: private-value}}}`,
		`{gateway: {auth: "private-value"}}`,
		`{gateway: {auth: {token: ["private-value"]}}}`,
		`{gateway: {auth: {tokn: "private-value"}}}`,
		`{gateway: {auth: {token: {source: "env", id: "private-value"}}}}`,
		`{gateway: {auth: {token: "private-value", mode: "private-value"}}}`,
		`{gateway: {port: "${HIDDEN}", bind: "${HIDDEN}"}}`,
		`{gateway: {auth: {token: {source: "file", provider: "v", id: "/a"}}}, secrets: {providers: {v: {source: "file", path: ".env"}}}}`,
	} {
		h := newHome(t, config)
		h.write(".env", "HIDDEN=private-value")
		if _, err := Load(h.env, BuiltIn); err == nil || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got %v", config, err)
		}
	}
}

func TestGetHidesSecrets(t *testing.T) {
	h := newHome(t, `{env: {vars: {GH_TOKEN: "private"}, OLD_KEY: "private"}, gateway: {auth: {password: 99887766}},
		models: {providers: {p: {apiKey: "private", apiKye: "private", apiKeys: ["private", "${K}"], headers: {A: "private"}, baseUrl: "http://u:private@h.invalid"}}},
		channels: {discord: {token: "private"}}, hooks: {token: 99887766}}`, "K=private", "CHELA_GATEWAY_TOKEN=private")
	value, err := Get(h.env, BuiltIn, "")
	check.Equal(t, err, nil)
	data, _ := json.Marshal(value)
	if text := string(data); strings.Contains(text, "private") || strings.Contains(text, "99887766") {
		t.Errorf("a secret shows in %s", data)
	}
	check.Contains(t, string(data), `"apiKeys":["[secret hidden]","${K}"]`)
}
