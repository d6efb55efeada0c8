package skill

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"chela/internal/base/texts"
)

// These are the tightest limits that chat services put on a command.
const (
	maxCommand            = 32
	maxCommandDescription = 100
)

// Command is a skill as a slash command.
type Command struct {
	Name        string `json:"name"` // lower-case letters, digits and _, with no slash
	Description string `json:"description"`
	Skill       string `json:"skill"`
	// Tool, if set, is called with {command, commandName, skillName} in place of the model.
	Tool string `json:"tool,omitempty"`
}

// Commands returns the commands of the eligible skills, sorted.
func (s *Set) Commands() []Command { return slices.Clone(s.commands()) }

func (s *Set) nameCommands() []Command {
	var commands []Command
	// "skill" is the command that runs any skill by name.
	last := map[string]int{"skill": 1}
	for skill := range s.eligible {
		if !skill.UserInvocable {
			continue
		}
		base := commandName(skill.Name)
		name := base
		for last[name] > 0 {
			last[base]++
			suffix := "_" + strconv.Itoa(last[base])
			name = texts.Head(base, maxCommand-len(suffix)) + suffix
		}
		last[name] = 1
		commands = append(commands, Command{name, shorten(skill.Description, maxCommandDescription), skill.Name, skill.Tool})
	}
	slices.SortFunc(commands, func(a, b Command) int { return strings.Compare(a.Name, b.Name) })
	return commands
}

func commandName(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(words) == 0 {
		return "skill"
	}
	return texts.Head(strings.Join(words, "_"), maxCommand)
}

// Command finds a command by its own name or its skill's, in any letter case.
func (s *Set) Command(name string) (Command, bool) {
	name = strings.TrimPrefix(strings.TrimSpace(name), "/")
	for _, match := range []func(Command) bool{
		func(c Command) bool { return strings.EqualFold(c.Name, name) },
		func(c Command) bool { return strings.EqualFold(c.Skill, name) },
		func(c Command) bool { return strings.EqualFold(c.Name, strings.ReplaceAll(name, "-", "_")) },
	} {
		if i := slices.IndexFunc(s.commands(), match); i >= 0 {
			return s.commands()[i], true
		}
	}
	return Command{}, false
}

//go:embed invocation.md
var invocation string

// Invocation returns the user message that "/name args" stands for. It holds the instructions
// themselves, so it works where the model is not told of the skill or has no tool to read it.
func (s *Set) Invocation(name, args string) (text string, ok bool) {
	command, ok := s.Command(name)
	if !ok {
		return "", false
	}
	skill := s.skills[slices.IndexFunc(s.skills, func(skill Skill) bool { return skill.Eligible && skill.Name == command.Skill })]
	data, err := readFile(skill.file, s.limits.MaxSkillFileBytes)
	if err != nil {
		return "", false
	}
	_, body, err := split(data)
	if err != nil {
		return "", false
	}
	dir := filepath.Dir(skill.Path)
	// One pass, so that what the user typed is never taken for a placeholder.
	fill := strings.NewReplacer("{name}", skill.Name, "{baseDir}", dir, "{body}", strings.ReplaceAll(body, "{baseDir}", dir), "{args}", args)
	return strings.TrimSpace(fill.Replace(invocation)), true
}
