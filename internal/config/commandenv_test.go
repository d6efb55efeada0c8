package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"chela/internal/base/texts"
	"chela/internal/testkit/check"
)

func TestSecretsOfVariablesAreKnownAndPlainValuesAreNot(t *testing.T) {
	for line, want := range map[string]string{
		"GITHUB_TOKEN=some-long-value":                             "some-long-value",
		"db_password=12345678":                                     "12345678",
		"SERVICE_KEY_2=second-key-value":                           "second-key-value",
		"SECRET_KEY_BASE=abc123abc123":                             "abc123abc123",
		"AWS_SECRET_ACCESS_KEY=/q7Lm2xVt9Rb4Kc8Wn1Zs6Yd/3Hf5Jg0Pa": "/q7Lm2xVt9Rb4Kc8Wn1Zs6Yd/3Hf5Jg0Pa",
		"MY_KEYS=first-key-value,second-key-value":                 "first-key-value second-key-value",
		"ANYTHING=q7Lm2xVt9Rb4Kc8Wn1Zs6Yd3":                        "q7Lm2xVt9Rb4Kc8Wn1Zs6Yd3",
		"WORK=sk-not-a-real-one-at-all":                            "sk-not-a-real-one-at-all",
		"DATABASE_URL=postgres://app:open-sesame@db/app":           "app:open-sesame open-sesame",
		"DATABASE_URL=postgres://postgres:postgres@db/app":         "postgres:postgres",
		"FEED=https://feed.example/x?api_key=open-sesame":          "open-sesame",
		"SQL=Server=db;Password=open-sesame;Port=1":                "open-sesame",
		"ALERT_WEBHOOK=https://hooks.example/a/b":                  "https://hooks.example/a/b",
		"PORT=18789000":                            "",
		"TOKEN_TTL=86400000":                       "",
		"USE_AUTH=disabled-for-now\nUSE_AUTH=true": "",
		"GOOGLE_APPLICATION_CREDENTIALS=/home/me/keys/service.json":  "",
		"SSH_KEY=~/.ssh/id_ed25519":                                  "",
		"MODEL=claude-sonnet-4-5-20250929":                           "",
		"TOKEN_URL=https://login.example/oauth2/token":               "",
		"NOTION_DATABASE_ID=0123456789abcdef0123456789abcdef":        "",
		"TZ=America/Argentina/Buenos_Aires\nLANG=en_US.UTF-8\nA=b c": "",
	} {
		h := newHome(t, `{}`)
		h.write(".env", line)
		check.Equal(t, strings.Join(h.load().Secrets, " "), want, line)
	}
	h := newHome(t, `{env: {CLOUD_TOKEN: "cloud-value", vars: {REGION: "eu-central-1", ALIAS: "${CLOUD_TOKEN}"}}, mcp: {servers: {a: {command: "a", env: {DIR: "${HOME}/a"}}}}}`)
	check.Equal(t, h.load().Secrets, []string{"cloud-value"})
	shown, err := Get(h.env, BuiltIn, "env")
	check.Equal(t, err, nil)
	check.Equal(t, strings.Contains(fmt.Sprint(shown), "cloud-value"), false)
}

func TestCommandEnv(t *testing.T) {
	h := newHome(t, `{env: {vars: {REGION: "eu", CLOUD_TOKEN: "cloud-value"}}, tools: {exec: {passEnv: ["PIN", "ABSENT"]}}}`,
		"FROM_SHELL=yes", "LOADED=1234", "ROTATED_KEY=earlier-value", "COPY=later-value")
	h.write(".env", "PIN=99\nLOADED=1234\nROTATED_KEY=later-value\nHTTPS_PROXY=http://me:open-sesame@proxy:3128\nLC_ALL=C\nXDG_API_KEY=short\n")
	cfg := h.load()
	check.Equal(t, slices.DeleteFunc(cfg.CommandEnv(nil), func(pair string) bool { return strings.HasPrefix(pair, "HOME=") }),
		[]string{"FROM_SHELL=yes", "HTTPS_PROXY=http://me:open-sesame@proxy:3128", "LC_ALL=C", "REGION=eu"})
	check.Equal(t, cfg.Secrets, []string{"cloud-value", "earlier-value", "later-value", "me:open-sesame", "open-sesame", "short"})
	check.Equal(t, cfg.PassedEnv(h.agent("")), []string{"PIN=99"})
}

func TestDefaultsOfVariables(t *testing.T) {
	for written, want := range map[string]string{
		"${SET:-x}": "set", "${GONE:-x}": "x", "${EMPTY:-x y}": "x y", "a${GONE:-}b": "ab", "${GONE:-http://h:1/}v1": "http://h:1/v1",
		"${GONE:-${SET}}": "set", "${GONE:-${EMPTY:-z}}!": "z!", "$${GONE:-x}": "${GONE:-x}", "${GONE:-x": "${GONE:-x", "${gone:-x}": "${gone:-x}",
	} {
		cfg := newHome(t, `{messages: {responsePrefix: "`+written+`"}}`, "SET=set", "EMPTY=").load()
		check.Equal(t, cfg.Messages.ResponsePrefix+warnings(cfg), want)
	}
	h := newHome(t, `{gateway: {port: "${PORT:-4100}", auth: {token: "${TOKEN:-unused-fallback}"}}}`, "TOKEN=from-the-shell")
	check.Equal(t, h.load().Gateway.Port, 4100)
	check.Equal(t, h.load().Secrets, []string{"from-the-shell", "unused-fallback"})
	shown, _ := Get(h.env, BuiltIn, "gateway")
	check.Equal(t, strings.Contains(fmt.Sprint(shown), "unused-fallback"), false)
}

func TestFilesThatAreNotUTF8AreNamed(t *testing.T) {
	for _, name := range []string{".env", "more.json", "key.txt"} {
		h := newHome(t, `{$include: "more.json", secrets: {providers: {f: {source: "file", path: "key.txt", mode: "singleValue"}}},
			gateway: {auth: {token: {source: "file", provider: "f", id: "value"}}}}`)
		h.write("more.json", "{}")
		h.write("key.txt", "a-key")
		h.write(name, "# Gr\xfc\xdfe")
		h.refused(h.path(name), "not in UTF-8")
	}
	_, _, err := NewEditor(newHome(t, "{} // Gr\xfc\xdfe").env, BuiltIn, nil).Open()
	wantError(t, err, "chela.json", "not in UTF-8")
}

func TestRewriteKeepsTheEncoding(t *testing.T) {
	for _, mark := range []string{"\ufeff", "\xff\xfe", "\xfe\xff"} {
		h := newHome(t, string(texts.EncodeLike([]byte(mark), "{} // Grüße")))
		old, err := ReadRaw(h.env)
		check.Equal(t, err, nil)
		check.Equal(t, Rewrite(h.env, old, "{} // 你好"), nil)
		check.Equal(t, h.read("chela.json"), string(texts.EncodeLike([]byte(mark), "{} // 你好")))
	}
}
