package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/texts"
)

const (
	manifestName = "chela-plugin.json"
	maxManifest  = 1 << 20
)

// Manifest declares all that a plugin adds, so that listing it starts no process.
type Manifest struct {
	Name           string     `json:"name"`
	Version        string     `json:"version,omitempty"`
	Description    string     `json:"description,omitempty"`
	Command        []string   `json:"command,omitempty"` // the program and its arguments
	TimeoutSeconds int        `json:"timeoutSeconds,omitempty"`
	Tools          []toolSpec `json:"tools,omitempty"`
	Commands       []Command  `json:"commands,omitempty"`
	Skills         []string   `json:"skills,omitempty"`
	Hooks          hooks      `json:"hooks,omitzero"`
	Harness        *harness   `json:"harness,omitempty"`
	Channel        *Channel   `json:"channel,omitempty"`
	GoTags         []string   `json:"goTags,omitempty"` // for compiling the program, if it is written in Go
}

type toolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	ReadOnly    bool            `json:"readOnly,omitempty"`
}

// Command is a slash command.
type Command struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Args        string `json:"args,omitempty"`
}

// hooks name, by glob, the tools whose calls the plugin sees.
type hooks struct {
	BeforeTool []string `json:"beforeTool,omitempty"`
	AfterTool  []string `json:"afterTool,omitempty"`
	Prompt     bool     `json:"prompt,omitempty"`
}

// harness is a program that speaks the Agent Client Protocol.
type harness struct {
	Command  []string `json:"command"`
	Priority int      `json:"priority,omitempty"`
	Models   []string `json:"models,omitempty"`
}

func readManifest(dir string) (Manifest, error) {
	file := filepath.Join(dir, manifestName)
	info, err := os.Stat(file)
	if errors.Is(err, os.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(dir, "openclaw.plugin.json")); err == nil {
			return Manifest{}, errors.New("this is a JavaScript plugin for OpenClaw, which chela cannot run")
		}
		return Manifest{}, fmt.Errorf("there is no %s in it; give the folder of a plugin", manifestName)
	}
	if err != nil {
		return Manifest{}, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxManifest {
		return Manifest{}, fmt.Errorf("%s must be an ordinary file of at most %d MiB", manifestName, maxManifest>>20)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return Manifest{}, err
	}
	m, err := parseManifest(data)
	if err != nil {
		return Manifest{}, fmt.Errorf("%s: %w", manifestName, err)
	}
	return m, nil
}

// parseManifest reads a manifest. It refuses an unknown key, since a misspelt hook would silently not run.
func parseManifest(data []byte) (m Manifest, err error) {
	text, err := texts.Decode(data)
	if err != nil {
		return m, err
	}
	data = []byte(text)
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return m, fmt.Errorf("line %d: %w; write plain JSON, with straight double quotes and no comments or trailing commas", line, syntax)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&m)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return m, fmt.Errorf("%s cannot be a JSON %s; docs/plugins.md shows what it takes", cmp.Or(wrong.Field, "the manifest"), wrong.Value)
	}
	if err != nil {
		return m, fmt.Errorf("%s; docs/plugins.md lists the keys", strings.TrimPrefix(err.Error(), "json: "))
	}
	m.Name = strings.ToLower(m.Name)
	return m, cmp.Or(m.check(), m.checkOffers())
}

func (m *Manifest) check() error {
	runs := len(m.Tools)+len(m.Commands)+len(m.Hooks.BeforeTool)+len(m.Hooks.AfterTool) > 0 || m.Hooks.Prompt || m.Channel != nil
	switch {
	case !isName(m.Name):
		return badName("name", m.Name)
	case runs && len(m.Command) == 0:
		return errors.New(`its tools, commands, hooks and channel need a program, such as "command": ["python3", "plugin.py"]`)
	case m.Harness != nil && len(m.Harness.Command) == 0:
		return errors.New("its harness needs a command")
	case m.TimeoutSeconds < 0 || m.TimeoutSeconds > 3600:
		return errors.New("timeoutSeconds must be from 1 to 3600")
	}
	for _, dir := range m.Skills {
		if !filepath.IsLocal(dir) {
			return fmt.Errorf("skills: %q is not a folder inside the plugin", dir)
		}
	}
	patterns := slices.Concat(m.Hooks.BeforeTool, m.Hooks.AfterTool)
	if m.Harness != nil {
		patterns = append(patterns, m.Harness.Models...)
	}
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.ContainsAny(pattern, " \t\u00a0") {
			return fmt.Errorf("%q is not a name or a glob", pattern)
		}
	}
	return nil
}

func (m *Manifest) checkOffers() error {
	seen := map[string]bool{}
	unique := func(kind, name string) error {
		if !isName(name) {
			return badName("the "+kind, name)
		}
		if seen[kind+strings.ToLower(name)] {
			return fmt.Errorf("there are two %ss named %s", kind, name)
		}
		seen[kind+strings.ToLower(name)] = true
		return nil
	}
	for i, t := range m.Tools {
		if err := unique("tool", t.Name); err != nil {
			return err
		}
		if t.Parameters == nil {
			t.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		var schema map[string]any
		var compact bytes.Buffer
		if json.Unmarshal(t.Parameters, &schema) != nil || schema["type"] != "object" || json.Compact(&compact, t.Parameters) != nil {
			return fmt.Errorf(`the parameters of %s must be a JSON Schema with "type": "object"`, t.Name)
		}
		m.Tools[i].Parameters = compact.Bytes()
	}
	for i, c := range m.Commands {
		m.Commands[i].Name = strings.ToLower(strings.TrimPrefix(c.Name, "/"))
		if err := unique("command", m.Commands[i].Name); err != nil {
			return err
		}
	}
	if m.Channel != nil {
		return m.Channel.check()
	}
	return nil
}

func isName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= 48 && name[0] != '-' && strings.Trim(name, allowed) == ""
}

func badName(what, name string) error {
	return fmt.Errorf("%s %q must have 1 to 48 of the characters a-z, 0-9, _ and -", what, texts.Line(name, 60))
}

// matches reports whether name matches any of the globs, ignoring letter case.
func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // check has seen the pattern
		return ok || pattern == "*"
	})
}
