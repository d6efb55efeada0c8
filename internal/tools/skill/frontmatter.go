package skill

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"chela/internal/base/texts"
	"chela/internal/config/json5"
)

// maxFrontMatter bounds the work of parsing, whatever the limit on the whole file.
const maxFrontMatter = 64 << 10

// split separates a SKILL.md into its front matter and its instructions.
func split(data []byte) (front, body string, err error) {
	text, err := texts.Decode(data)
	if err != nil {
		return "", "", err
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	first, rest, _ := strings.Cut(strings.TrimLeft(text, " \t\n\ufeff"), "\n")
	if !isFence(first) {
		return "", "", errors.New("has no front matter; begin it with three lines: ---, description: WHEN TO USE IT, ---")
	}
	end := 0
	for line := range strings.Lines(rest) {
		if isFence(line) || line == "...\n" {
			return rest[:end], strings.TrimSpace(rest[end+len(line):]), nil
		}
		if end += len(line); end > maxFrontMatter {
			return "", "", errors.New("its front matter is longer than the limit of 64 KiB; end it with a line of ---")
		}
	}
	return "", "", errors.New("its front matter never ends; add a line of --- before the instructions")
}

func isFence(line string) bool {
	return strings.HasPrefix(line, "---") && strings.Trim(line, "- \t\n\u00a0") == ""
}

// node is a YAML or JSON5 value, or nothing. Aliases are followed when asked for and never
// expanded, so a small file cannot become a large value.
type node struct{ *yaml.Node }

func wrap(n *yaml.Node) node {
	if n.Kind == yaml.AliasNode {
		return node{n.Alias}
	}
	return node{n}
}

func (n node) is(kind yaml.Kind) bool { return n.Node != nil && n.Kind == kind }

// get returns the last value of a key, however the key's words are joined or capitalised.
func (n node) get(key string) node {
	if n.is(yaml.MappingNode) {
		for i := len(n.Content) - 2; i >= 0; i -= 2 {
			if plainKey(n.Content[i].Value) == plainKey(key) {
				return wrap(n.Content[i+1])
			}
		}
	}
	return node{}
}

func plainKey(key string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(key, "-", ""), "_", ""))
}

func (n node) text() string {
	if !n.is(yaml.ScalarNode) || n.Tag == "!!null" {
		return ""
	}
	return strings.TrimSpace(n.Value)
}

// list reads a list of texts, or one text with commas.
func (n node) list() []string {
	items := strings.Split(n.text(), ",")
	if n.is(yaml.SequenceNode) {
		for _, item := range n.Content {
			items = append(items, wrap(item).text())
		}
	}
	var list []string
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

func scalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

// parseYAML returns nothing unless text is a valid mapping.
func parseYAML(text string) node {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) != 1 || document.Content[0].Kind != yaml.MappingNode {
		return node{}
	}
	return node{document.Content[0]}
}

// parseJSON5 returns nothing unless text is a valid object.
func parseJSON5(text string) node {
	value, err := json5.Parse(text)
	if err != nil || value == nil || value.Kind != json5.Object {
		return node{}
	}
	return node{fromJSON5(value)}
}

func fromJSON5(value *json5.Value) *yaml.Node {
	n := scalar(value.Text)
	switch value.Kind {
	case json5.Object:
		n.Kind = yaml.MappingNode
	case json5.Array:
		n.Kind = yaml.SequenceNode
	case json5.Null:
		n.Tag = "!!null"
	case json5.Bool, json5.Number, json5.String:
	}
	for _, child := range value.Children {
		if value.Kind == json5.Object {
			n.Content = append(n.Content, scalar(child.Key))
		}
		n.Content = append(n.Content, fromJSON5(child))
	}
	return n
}

// frontMatter reads the keys of a front matter as YAML where it is valid, and otherwise each key
// by itself, so that one loose line spoils no other.
type frontMatter struct {
	whole  node
	blocks map[string]string // what follows each top-level key, up to the next
}

func parseFrontMatter(text string) frontMatter {
	f := frontMatter{whole: parseYAML(text), blocks: map[string]string{}}
	key, start, at, margin := "", 0, 0, -1
	for line := range strings.Lines(text) {
		if name, value, ok := cutKey(line); ok {
			indent := len(line) - len(strings.TrimLeft(line, " \t"))
			if margin < 0 {
				margin = indent
			}
			// JSON5 needs no indentation, so its keys can look like the front matter's own.
			if indent <= margin && (key != "metadata" || isKnownKey(name) || !unclosed(text[start:at])) {
				f.blocks[key] = text[start:at]
				key, start = name, at+len(line)-len(value)
			}
		}
		at += len(line)
	}
	f.blocks[key] = text[start:]
	return f
}

// cutKey splits a line of the form "key: value". A Chinese keyboard gives a full-width colon.
func cutKey(line string) (key, value string, ok bool) {
	at := strings.IndexAny(line, ":：")
	if at < 0 {
		return "", "", false
	}
	key = plainKey(strings.Trim(line[:at], " \t\u00a0\"'"))
	value = strings.TrimPrefix(strings.TrimPrefix(line[at:], ":"), "：")
	return key, value, key != "" && strings.Trim(key, "abcdefghijklmnopqrstuvwxyz0123456789") == "" &&
		!strings.HasPrefix(strings.TrimSpace(line), "-") && !strings.HasPrefix(value, "//")
}

func isKnownKey(key string) bool {
	return slices.Contains([]string{
		"name", "description", "homepage", "userinvocable", "disablemodelinvocation", "commanddispatch", "commandtool",
	}, key)
}

func unclosed(text string) bool { return strings.Count(text, "{") > strings.Count(text, "}") }

func (f frontMatter) block(key string) string { return f.blocks[plainKey(key)] }

// value returns a key's value as YAML reads it, or nothing.
func (f frontMatter) value(key string) node {
	if n := f.whole.get(key); n.Node != nil || f.block(key) == "" {
		return n
	}
	return parseYAML("key: " + strings.ReplaceAll(f.block(key), "\t", "  ")).get("key")
}

// text returns a key's value as text, as it was typed if YAML makes something else of it.
func (f frontMatter) text(key string) string {
	if n := f.value(key); n.is(yaml.ScalarNode) {
		return n.text()
	}
	return f.rawText(key)
}

// prose is like text for a value that is a sentence. In it, "#general" does not start a comment and "!" does not
// start a tag.
func (f frontMatter) prose(key string) string {
	n, typed := f.value(key), f.rawText(key)
	unquoted := n.is(yaml.ScalarNode) && n.Style&^yaml.TaggedStyle == 0
	if unquoted && (strings.HasPrefix(typed, "!") || n.text() != "" && strings.HasPrefix(typed, n.text()+" #")) {
		return typed
	}
	return f.text(key)
}

// rawText joins the lines of a key's value as they were typed, without comment lines, block indicators or enclosing
// quotes.
func (f frontMatter) rawText(key string) string {
	var words []string
	for line := range strings.Lines(f.block(key)) {
		if !strings.HasPrefix(line, "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	if len(words) > 0 && slices.Contains([]string{"|", "|-", "|+", ">", ">-", ">+"}, words[0]) {
		words = words[1:]
	}
	text := strings.Join(words, " ")
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}

// metadata returns the metadata, and false if there is some that cannot be read.
func (f frontMatter) metadata() (node, bool) {
	// JSON5 goes first: YAML would take its comments and its "key:value" for other things.
	block := f.block("metadata")
	n := parseJSON5(block)
	if n.Node == nil && strings.ContainsAny(block, "“‘") { // a word processor curls quotes
		n = parseJSON5(strings.NewReplacer("“", `"`, "”", `"`, "‘", "'", "’", "'").Replace(block))
	}
	if n.Node == nil {
		n = f.value("metadata")
	}
	if n.text() != "" {
		n = parseJSON5(n.text())
	}
	return n, n.is(yaml.MappingNode) || n.is(yaml.ScalarNode) || f.rawText("metadata") == ""
}
