package skill

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"chela/internal/base/texts"
)

const maxName = 128 // characters

// parsed is the outcome of reading one SKILL.md.
type parsed struct {
	manifest *Manifest // nil if it did not load
	problems []string
}

func failed(err error) parsed { return parsed{problems: []string{err.Error()}} }

// parse reads a SKILL.md whose folder has the given name.
func parse(data []byte, folder string) parsed {
	text, _, err := split(data)
	if err != nil {
		return failed(err)
	}
	// Copy the front matter, so that the cache does not keep the whole file in memory.
	front := parseFrontMatter(strings.Clone(text))
	m := &Manifest{
		Name:        cmp.Or(oneLine(front.text("name")), oneLine(folder)),
		Description: oneLine(front.prose("description")),
		Homepage:    oneLine(front.text("homepage")),
	}
	if m.Description == "" {
		return failed(errors.New("has no description; add a line `description: WHEN TO USE IT` to its front matter"))
	}
	if m.Name == "" || utf8.RuneCountInString(m.Name) > maxName {
		return failed(fmt.Errorf("needs a name of 1 to %d characters", maxName))
	}
	p := parsed{manifest: m}
	m.UserInvocable = p.flag("user-invocable", front.text("user-invocable"), true)
	m.ModelInvocable = !p.flag("disable-model-invocation", front.text("disable-model-invocation"), false)
	if dispatch := front.text("command-dispatch"); dispatch != "" {
		if m.Tool = oneLine(front.text("command-tool")); m.Tool == "" || !strings.EqualFold(dispatch, "tool") {
			m.Tool = ""
			p.problems = append(p.problems, "its command goes to the model; to skip that, write command-dispatch: tool and name a command-tool")
		}
	}
	metadata, ok := front.metadata()
	if !ok {
		p.problems = append(p.problems, "its metadata is neither a JSON5 object nor a YAML map, so its requirements are ignored; check its brackets and quotes")
	}
	p.readRequirements(cmp.Or(metadata.get("chela"), metadata.get("openclaw"), metadata.get("clawdbot")))
	return p
}

func (p *parsed) readRequirements(metadata node) {
	m, requires := p.manifest, metadata.get("requires")
	m.Key = cmp.Or(oneLine(metadata.get("skillKey").text()), m.Name)
	m.PrimaryEnv = oneLine(metadata.get("primaryEnv").text())
	m.Emoji = texts.Head(texts.Printable(metadata.get("emoji").text()), 32)
	m.Homepage = cmp.Or(m.Homepage, oneLine(metadata.get("homepage").text()))
	m.Requires = Requirements{
		OS:      metadata.get("os").list(),
		Bins:    requires.get("bins").list(),
		AnyBins: requires.get("anyBins").list(),
		Env:     requires.get("env").list(),
		Config:  requires.get("config").list(),
		Tools:   requires.get("tools").list(),
		Always:  p.flag("always", metadata.get("always").text(), false),
	}
	if installers := metadata.get("install"); installers.is(yaml.SequenceNode) {
		for _, item := range installers.Content[:min(len(installers.Content), 16)] {
			if hint := installHint(wrap(item)); hint != "" {
				m.Installers = append(m.Installers, hint)
			}
		}
	}
}

func (p *parsed) flag(key, text string, otherwise bool) bool {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true
	case "false", "no", "off", "0":
		return false
	case "":
	default:
		p.problems = append(p.problems, fmt.Sprintf("%s must be true or false; it counts as %t", key, otherwise))
	}
	return otherwise
}

// installHint returns an installer's command for this system. People paste these commands, so it returns "" if the
// command would contain characters that are special to a shell.
func installHint(installer node) string {
	var verb, what string
	switch strings.ToLower(installer.get("kind").text()) {
	case "brew":
		verb, what = "brew install", cmp.Or(installer.get("formula").text(), installer.get("cask").text())
	case "apt":
		verb, what = "apt install", installer.get("package").text()
	case "node", "npm":
		verb, what = "npm install -g", installer.get("package").text()
	case "go":
		verb, what = "go install", installer.get("module").text()
	case "uv":
		verb, what = "uv tool install", installer.get("package").text()
	case "download":
		verb, what = "download", installer.get("url").text()
	}
	if what == "" || what[0] == '-' || !madeOf(what, "@/:._-+=") || !runsHere(installer.get("os").list()) {
		return ""
	}
	return verb + " " + what
}

// madeOf reports whether text has only ASCII letters, digits and the given marks.
func madeOf(text, marks string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(marks, r)
	})
}

func oneLine(text string) string { return strings.Join(strings.Fields(texts.Printable(text)), " ") }
