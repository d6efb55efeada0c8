package config

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"chela/internal/base/secret"
	"chela/internal/testkit/check"
)

const withSecrets = `// my config, don't share
{
  $include: "more.json5",
  models: {providers: {work: {
    baseUrl: "https://me:hush1@llm.example/v1?api_key=hush2hush2",
    apiKey: 'hush3', // apiKey: "hush4" was the old one
    apiKeys: ["hush5", "${WORK_KEY}", {source: "env", id: "WORK_KEY"}],
    headers: {"X-Team": "hush6", Authorization: "Bearer ${WORK_KEY}"},
  }}},
  /* sk-hush7hush7hush7 */
  gateway: {port: 4000, auth: {mode: "token", "tok\u0065n" /* here */ :
    "hush8\u0041 \
hush9"}},
  env: {vars: {DATABASE: "hush10"}},
}
`

const includedSecrets = `{mcp: {servers: {db: {command: "db", args: ["--token", "hush11", "--password=hush12hush12", "known-hush13"]}}}}`

func secretHome(t *testing.T) (home, Editor) {
	t.Helper()
	h := newHome(t, withSecrets)
	h.write("more.json5", includedSecrets)
	h.write(".env", "WORK_KEY=hush14hush14\nSPARE=hush15"+strings.Repeat("-long", 40))
	known := &secret.Set{}
	known.Add("known-hush13")
	return h, NewEditor(h.env, BuiltIn, known)
}

func openDraft(t *testing.T, e Editor) (Draft, Review) {
	t.Helper()
	draft, review, err := e.Open()
	check.Must(t, err)
	if all := fmt.Sprint(draft, review); strings.Contains(all, "hush") {
		t.Fatalf("a secret is shown:\n%s", all)
	}
	return draft, review
}

// numbered gives the placeholders in text, which count from 1, the numbers that they have in draft.
func numbered(draft Draft, text string) string {
	all := placeholderPattern().FindAllString(draft.Files[0].Text, -1)
	for i, real := range all {
		text = strings.ReplaceAll(text, fmt.Sprintf("[secret hidden %d]", i+1), real)
	}
	return text
}

// saveWith replaces the first old in the config's draft, and saves that.
func saveWith(t *testing.T, e Editor, old, now string) (Review, bool) {
	t.Helper()
	draft, _ := openDraft(t, e)
	old, now = numbered(draft, old), numbered(draft, now)
	if !strings.Contains(draft.Files[0].Text, old) {
		t.Fatalf("no %q in\n%s", old, draft.Files[0].Text)
	}
	draft.Files[0].Text = strings.Replace(draft.Files[0].Text, old, now, 1)
	review, saved, err := e.Save(draft)
	if err != nil || strings.Contains(fmt.Sprint(review), "hush") {
		t.Fatal(review, err)
	}
	return review, saved
}

func TestADraftShowsNoSecretAndASaveKeepsEach(t *testing.T) {
	h, e := secretHome(t)
	draft, review := openDraft(t, e)
	if len(draft.Files) != 2 || len(review.Errors) > 0 {
		t.Fatalf("%+v %+v", draft, review)
	}
	check.Contains(t, draft.Files[0].Text, `"${WORK_KEY}"`, `"Bearer ${WORK_KEY}"`, `id: "WORK_KEY"`, `mode: "token"`, "was the old one", "@llm.example/v1", "port: 4000")
	if review, saved := saveWith(t, e, "4000", "4001"); !saved {
		t.Fatal(review)
	}
	if h.read("chela.json") != strings.Replace(withSecrets, "4000", "4001", 1) || h.read("chela.json.bak") != withSecrets || h.read("more.json5") != includedSecrets {
		t.Errorf("the files are now\n%s\n%s", h.read("chela.json"), h.read("more.json5"))
	}
}

func TestASecretCanBeReplacedOrCommentedOutAndAnIncludeEdited(t *testing.T) {
	h, e := secretHome(t)
	draft, _ := openDraft(t, e)
	draft.Files[0].Text = strings.NewReplacer(numbered(draft, "'[secret hidden 3]'"), "'brand-new'", "env: {vars", "// env: {vars", "DATABASE", "DB_PASSWORD").Replace(draft.Files[0].Text)
	draft.Files[1].Text = strings.Replace(draft.Files[1].Text, `"db"`, `"db2"`, 1)
	if review, saved, err := e.Save(draft); !saved {
		t.Fatal(review, err)
	}
	cfg := h.load()
	if db := cfg.MCP.Servers["db"]; cfg.Models.Providers["work"].APIKey != "brand-new" || db.Command != "db2" || db.Args[1] != "hush11" {
		t.Errorf("%+v %+v", cfg.Models.Providers["work"], db)
	}
	openDraft(t, e)
}

func TestABadDraftIsRefusedWithItsPlace(t *testing.T) {
	for _, c := range []struct{ old, now, want string }{
		{"4000", `"many"`, "chela.json:11: gateway.port:"},
		{"port: 4000", "prot: 4000", "did you mean port"},
		{"port: 4000,", "port: 4000", "chela.json:11: expected a comma"},
		{"'[secret hidden 3]'", "'[secret hidden 99]'", "chela.json:6: this stands for no secret"},
		{"'[secret hidden 3]'", "'[secret hidden]'", "chela.json:6: this stands for no secret"},
		{`mode: "token"`, `mode: "[secret hidden 3]"`, "chela.json:11: a hidden value would be shown"},
		{`mode: "token"`, `mode: "[secret hidden 7]"`, "gateway.auth.mode"},
		{`mode: "token"`, `mode: "${SPARE}"`, "gateway.auth.mode"},
		{"4000", `"${SPARE}"`, "gateway.port"},
		{"more.json5", ".env", ".env:1:"},
	} {
		h, e := secretHome(t)
		review, saved := saveWith(t, e, c.old, c.now)
		if saved || !strings.Contains(fmt.Sprint(review.Errors), c.want) || h.read("chela.json") != withSecrets {
			t.Errorf("%s: saved %v with %v, want %s", c.now, saved, review.Errors, c.want)
		}
	}
}

func TestADraftOfFilesThatHaveChangedIsRefused(t *testing.T) {
	for _, name := range []string{"chela.json", "more.json5"} {
		h, e := secretHome(t)
		draft, _ := openDraft(t, e)
		theirs := strings.NewReplacer("hush3", "hush0", "hush11", "hush00").Replace(h.read(name))
		h.write(name, theirs)
		draft.Files[0].Text += "// mine\n"
		if review, saved, err := e.Save(draft); saved || !review.Stale || err != nil || h.read(name) != theirs {
			t.Errorf("%s: %+v %v %v", name, review, saved, err)
		}
		// Pasting the old text over the new is refused too, unless both versions happen to number alike.
		fresh, _ := openDraft(t, e)
		draft.Version = fresh.Version
		first := numbered(draft, "[secret hidden 1]")
		if review, saved, _ := e.Save(draft); saved && !strings.Contains(fmt.Sprint(fresh), first) {
			t.Errorf("%s: old stand-ins were taken: %+v", name, review)
		}
	}
}

func TestADraftWritesNoOtherFile(t *testing.T) {
	h, e := secretHome(t)
	draft, _ := openDraft(t, e)
	draft.Files = []DraftFile{{Path: h.path(".env"), Text: "{}"}}
	if _, saved, err := e.Save(draft); saved || err == nil || h.read(".env") == "{}" {
		t.Errorf("saved %v, %v", saved, err)
	}
}

func TestABrokenFileHidesItsSecretsAndCanBeMended(t *testing.T) {
	for _, c := range []struct{ member, old, now string }{
		{`token: "hush" mode: "token"`, `" mode`, `", mode`},
		{`token "hush"`, `token "`, `token: "`},
		{`token: "hush,`, `],`, `]",`},
		{`token: 12:hush/hush`, `[secret hidden 1]`, `"[secret hidden 1]"`},
		{`token： “hush”`, `： “[secret hidden 1]”`, `: "[secret hidden 1]"`},
		{`mode: "token, token: "hush"`, `"token,`, `"token",`},
		{`"token: "hush"`, `"token:`, `token:`},
		{`tokne: "hush",,`, `tokne: "[secret hidden 1]",,`, `token: "[secret hidden 1]"`},
		{`/* token: "hush"`, `/* `, ``},
	} {
		t.Run(c.old, func(t *testing.T) {
			h := newHome(t, "{gateway: {auth: {\n"+c.member+"\n}}}")
			e := NewEditor(h.env, BuiltIn, nil)
			if _, review := openDraft(t, e); len(review.Errors) != 1 || review.Errors[0].Line < 2 {
				t.Errorf("%+v", review)
			}
			if review, saved := saveWith(t, e, c.old, c.now); !saved || !strings.HasSuffix(h.load().Gateway.Auth.Token, "hush") {
				t.Errorf("%v\n%s", review, h.read("chela.json"))
			}
		})
	}
}

func TestADraftKeepsTheEncodingAndLineEnds(t *testing.T) {
	encode := func(port string) string {
		text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("// 网关\r\n{gateway: {port: " + port + ",\r\nauth: {token: 'hush'}}}\r\n")
		return text
	}
	h := newHome(t, encode("4000"))
	if review, saved := saveWith(t, NewEditor(h.env, BuiltIn, nil), "4000,\n", "4001,\n"); !saved || h.read("chela.json") != encode("4001") {
		t.Errorf("%v %q", review, h.read("chela.json"))
	}
}

func TestAConfigThatDoesNotExistCanBeWritten(t *testing.T) {
	e := NewEditor(Env{"HOME": t.TempDir()}, BuiltIn, nil)
	if review, saved := saveWith(t, e, "", "{gateway: {port: 4001}}"); !saved {
		t.Fatal(review)
	}
	if cfg, err := Load(e.env, BuiltIn); err != nil || cfg.Gateway.Port != 4001 {
		t.Error(cfg, err)
	}
}

func TestADraftRunsNoProgramAndShowsNoFileOfSecrets(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it names /bin/sh")
	}
	h := newHome(t, "")
	h.write("keys.json", `{"a": "hush"}`)
	h.write("chela.json", fmt.Sprintf(`{secrets: {providers: {p: {source: "exec", command: "/bin/sh", args: ["-c", "echo > %s"]}, f: {source: "file", path: "keys.json"}}},
		gateway: {auth: {token: {source: "exec", provider: "p", id: "a"}, password: {source: "file", provider: "f", id: "/a"}}}}`, h.path("ran")))
	review, saved := saveWith(t, NewEditor(h.env, BuiltIn, nil), "{", "{ ")
	if _, err := os.Stat(h.path("ran")); !saved || err == nil {
		t.Errorf("%v, and the program's mark: %v", review, err)
	}
}

func FuzzConcealing(f *testing.F) {
	for _, seed := range []string{withSecrets, includedSecrets, `{a: "[secret hidden 1]"} // secret hidden`, "{token: \"\\", "/*/ token：“"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		o := &snapshot{first: 1}
		shown := o.redact(text)
		back, wrong := o.restore(DraftFile{Text: shown})
		if back != text || len(wrong) > 0 || strings.Count(shown, "\n") != strings.Count(text, "\n") {
			t.Errorf("%q was shown as %q and came back as %q, with %v", text, shown, back, wrong)
		}
	})
}
