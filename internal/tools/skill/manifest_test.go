package skill

import (
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"chela/internal/testkit/check"
)

func parseFront(t *testing.T, front string) *Manifest {
	t.Helper()
	p := parse([]byte("---\n"+front+"\n---\nBody\n"), "folder")
	if p.problems != nil {
		t.Fatalf("%q: %v", front, p.problems)
	}
	return p.manifest
}

func TestLooseDescriptionsLoadInFull(t *testing.T) {
	for typed, want := range map[string]string{
		` Use when: the user says "go"`:         `Use when: the user says "go"`,
		" Use when: asked\n  or when: told":     "Use when: asked or when: told",
		" See\nhttps://a.example/b for more":    "See https://a.example/b for more",
		` "Go" means start`:                     `"Go" means start`,
		` "She said "go" twice"`:                `She said "go" twice`,
		` "Tab\tand \"quote\"" # a comment`:     `Tab and "quote"`,
		` 'It''s fine'`:                         "It's fine",
		" Post to #general":                     "Post to #general",
		" Plain\n# a comment":                   "Plain",
		" [beta] Try it":                        "[beta] Try it",
		" [beta]":                               "[beta]",
		" !important thing":                     "!important thing",
		" *Bold* claim":                         "*Bold* claim",
		" `cmd` runs":                           "`cmd` runs",
		" >-\n  Folded: one\n  two":             "Folded: one two",
		" |\n\tTabbed\n\tlines":                 "Tabbed lines",
		" |\n  Above\n  ---\n  name: not a key": "Above --- name: not a key",
		"No space":                              "No space",
		" 2024":                                 "2024",
		" Red \x1b[31m":                         "Red [31m",
	} {
		for _, other := range []string{"", "\nloose: a: b"} {
			m := parseFront(t, "name: tide\ndescription:"+typed+other+"\nuser-invocable: no")
			if m.Description != want || m.Name != "tide" || m.UserInvocable {
				t.Errorf("%q%q: got %+v, want %q", typed, other, m, want)
			}
		}
	}
}

func TestMetadataInEveryForm(t *testing.T) {
	for _, metadata := range []string{
		` {"openclaw": {"requires": {"bins": ["a", "b"]}}}`,
		"\n  {\n    \"openclaw\":\n      { \"requires\": { \"bins\": [\"a\", \"b\",], }, },\n  }",
		" {\nopenclaw:{ // gates\nrequires:{bins:['a','b']}}\n}",
		"\n  openclaw:\n    requires:\n      bins:\n        - a\n        - b",
		"\n\topenclaw:\n\t\trequires:\n\t\t\tbins: [a, b]",
		" {clawdbot: {requires: {bins: 'a, b'}}}",
		` '{"openclaw": {"requires": {"bins": ["a", "b"]}}}'`,
		" |\n  {openclaw: {requires: {bins: ['a', 'b']}}}",
		` {“openclaw”: {“requires”: {“bins”: [“a”, “b”]}}}`,
	} {
		for _, description := range []string{"fine", "Use when: loose"} {
			m := parseFront(t, "metadata:"+metadata+"\ndescription: "+description)
			if strings.Join(m.Requires.Bins, "+") != "a+b" || m.Description != description {
				t.Errorf("%q: got %+v", metadata, m)
			}
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const text = "---\nname: 潮汐\ndescription: 查询潮汐时间表\n---\n正文\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	chinese, _ := simplifiedchinese.GBK.NewEncoder().String(text)
	check.EqualText(t, parse([]byte(chinese), "x").problems, "[line 2: the text is not in UTF-8; save it as UTF-8]")
	for _, saved := range []string{
		"\ufeff" + text, "\n\n" + text, wide, strings.TrimSuffix(text, "\n正文\n"),
		strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.ReplaceAll(text, "\n", " \n"),
		strings.ReplaceAll(text, ": ", "："), strings.NewReplacer("name", "Name", "description", "DESCRIPTION").Replace(text),
	} {
		if p := parse([]byte(saved), "x"); p.problems != nil || p.manifest.Name != "潮汐" || p.manifest.Description != "查询潮汐时间表" {
			t.Errorf("%q: %+v %v", saved, p.manifest, p.problems)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for _, c := range []struct {
		text, want string
		loads      bool
	}{
		{"", "no front matter", false},
		{"---\nname: [\n", "never ends", false},
		{"---\nname: x\n---\n", "no description", false},
		{"---\n" + strings.Repeat("a: b\n", 20000) + "---\n", "64 KiB", false},
		{"---\ndescription: d\nname: " + strings.Repeat("n", 200) + "\n---\n", "needs a name", false},
		{"---\nmetadata: {openclaw: {\ndescription: d\n---\n", "requirements are ignored", true},
		{"---\ndescription: d\nuser-invocable: maybe\n---\n", "true or false", true},
		{"---\ndescription: d\ncommand-dispatch: tool\n---\n", "command-tool", true},
	} {
		if p := parse([]byte(c.text), "x"); len(p.problems) != 1 || !strings.Contains(p.problems[0], c.want) || (p.manifest != nil) != c.loads {
			t.Errorf("%.60q: %+v %v", c.text, p.manifest, p.problems)
		}
	}
}

func TestInstallHintsAreSafeToPaste(t *testing.T) {
	m := parseFront(t, `description: d
metadata: {openclaw: {install: [{kind: "go", module: "a.example/b@v1"}, {kind: "brew", formula: "x; reboot"}, {kind: "uv", package: "p", os: ["none"]}]}}`)
	check.EqualText(t, m.Installers, "[go install a.example/b@v1]")
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"description: a: b\n  c", "description: '\nmetadata: {\nopenclaw:{os:[1,{}]}}", "a: &a [*a]\nmetadata: *a\ndescription: *a",
		"description：|\n\tx", "description: d\nmetadata: &m {openclaw: *m, requires: *m, install: [*m]}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, front string) {
		p := parse([]byte("---\n"+front+"\n---\n"), "x")
		if p.manifest == nil {
			check.EqualText(t, len(p.problems), 1)
			return
		}
		element := (&Skill{Manifest: p.manifest}).element(longDescription)
		if p.manifest.Description == "" || !utf8.ValidString(element) || strings.Count(element, "<") != 8 || strings.Contains(element, "\n") {
			t.Errorf("%q gives %q", front, element)
		}
	})
}
