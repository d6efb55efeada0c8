package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"chela/internal/base/texts"
)

// loadDotenv adds the variables of the state folder's .env that the environment does not set. A warning never quotes
// a line, since the line may hold a secret.
func (l *loader) loadDotenv() {
	path := filepath.Join(l.cfg.Paths.State, ".env")
	data, _ := l.readOptional(path)
	file, err := ReadDotenv(data)
	if err != nil {
		l.errors.add(Problem{File: path, Message: err.Error()})
		return
	}
	l.cfg.Variables.inDotenv = map[string]bool{}
	l.variableSecrets = file.Secrets
	for name, value := range file.Vars {
		name = variableName(name)
		// A service manager may have loaded an earlier version of the file, or have read its quotes differently.
		l.variableSecrets = append(l.variableSecrets, secretsIn(name, l.cfg.Env[name])...)
		l.cfg.Variables.inDotenv[name] = value != ""
		l.cfg.Env.fill(name, value)
	}
	for _, line := range file.Skipped {
		l.warnings.add(Problem{File: path, Line: line, Typo: true,
			Message: `this line is ignored; write NAME=value or NAME="value", with straight quotes`})
	}
}

// parseDotenv returns a file's variables and the numbers of its malformed lines.
func parseDotenv(text string) (vars Env, skipped []int) {
	vars = Env{}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	for number := 1; text != ""; number++ {
		whole := text
		line, rest, _ := strings.Cut(text, "\n")
		text = rest
		if trimmed := strings.Trim(strings.TrimSpace(line), "\x1a"); trimmed == "" || trimmed[0] == '#' {
			continue
		}
		left, _, assigns := strings.Cut(line, "=")
		name := dotenvName(left)
		if !assigns || name == "" {
			skipped = append(skipped, number)
			continue
		}
		value, rest, ok := dotenvValue(whole[len(left)+1:])
		if !ok || strings.Contains(value, "\x00") {
			skipped = append(skipped, number)
			continue
		}
		vars[name], text = value, rest
		number += strings.Count(whole[:len(whole)-len(rest)], "\n") - 1
	}
	return vars, skipped
}

func dotenvName(left string) string {
	words := strings.Fields(strings.ReplaceAll(left, "\ufeff", ""))
	if len(words) == 2 && strings.EqualFold(words[0], "export") {
		words = words[1:]
	}
	if len(words) != 1 || !isVariable(strings.ToUpper(words[0])) {
		return ""
	}
	return words[0]
}

// dotenvValue reads the value that text starts with, and returns the lines after it.
func dotenvValue(text string) (value, rest string, ok bool) {
	line, rest, _ := strings.Cut(text, "\n")
	value = strings.TrimSpace(line)
	if value == "" || value[0] != '"' && value[0] != '\'' && value[0] != '`' {
		for _, comment := range []string{" #", "\t#"} {
			line, _, _ = strings.Cut(line, comment)
		}
		value = strings.TrimSpace(line)
		return value, rest, strings.IndexAny(value, "“”‘’") != 0
	}
	quote := value[0]
	var out strings.Builder
	for i := strings.IndexByte(text, quote) + 1; i < len(text); i++ {
		c := text[i]
		if c == quote {
			tail, rest, _ := strings.Cut(text[i+1:], "\n")
			tail = strings.TrimSpace(tail)
			return out.String(), rest, tail == "" || tail[0] == '#'
		}
		if c == '\\' && quote == '"' && i+1 < len(text) {
			if at := strings.IndexByte(`n"\$`, text[i+1]); at >= 0 {
				c = "\n\"\\$"[at]
				i++
			}
		}
		out.WriteByte(c)
	}
	return "", "", false
}

// Dotenv is the content of a .env file.
type Dotenv struct {
	Vars    Env
	Secrets []string // the credentials in its values
	Skipped []int    // the numbers of the lines that were ignored
}

// ReadDotenv parses a .env file. It fails only for bytes that are not text.
func ReadDotenv(data []byte) (file Dotenv, err error) {
	text, err := texts.Decode(data)
	file.Vars, file.Skipped = parseDotenv(text)
	for name, value := range file.Vars {
		file.Secrets = append(file.Secrets, secretsIn(name, value)...)
	}
	return file, err
}

// WithVariable sets a variable in the text of a .env file. It replaces the variable's line if there is one, and
// otherwise appends a line, which overrides any earlier value.
func WithVariable(text, name, value string) string {
	parse := func(text string) Env {
		vars, _ := parseDotenv(text)
		return vars
	}
	want := parse(text)
	if want[name] == value {
		return text
	}
	want[name] = value
	if strings.ContainsAny(value, " \t\n\"'`#$\\“”‘’") {
		value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\n", `\n`).Replace(value) + `"`
	}
	end := "\n"
	if strings.Contains(text, "\r\n") {
		end = "\r\n"
	}
	assignment := name + "=" + value + end
	lines := slices.Collect(strings.Lines(text))
	for i, line := range lines {
		if _, sets := parse(line)[name]; sets {
			lines[i] = assignment
			if strings.HasPrefix(line, "export ") {
				lines[i] = "export " + assignment
			}
		}
	}
	// A line that looks like an assignment may be part of another variable's value.
	if replaced := strings.Join(lines, ""); maps.Equal(parse(replaced), want) {
		return replaced
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += end
	}
	return text + assignment
}
