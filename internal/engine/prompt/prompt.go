// Package prompt builds the system prompt. It is a pure function of facts that do not change from
// turn to turn, so that providers can cache it; the time and the sender go with each message instead.
package prompt

import (
	"slices"
	"strings"

	"chela/internal/core/work"
	"chela/internal/host/workspace"
)

// Facts are all that a prompt depends on.
type Facts struct {
	Mode  work.PromptMode
	Tools []string // the names in the run's pool
	Owner bool
	Group bool // several people write in the session
	// Private is set when only the owner reads the replies. No other prompt names the machine or its folders.
	Private bool

	Workspace  string // where the tools start
	Scratch    bool   // the sandbox keeps the tools in a scratch folder, away from the workspace's files
	Sandbox    string // what confines the tools, in a sentence or two for the model
	Secrets    string // the variables that hold placeholders for secrets, with their hosts
	MayElevate bool   // the run can ask the owner to let a command leave the sandbox
	TimeZone   string
	// HomeWorkspace is where the agent's own files are, if that is not Workspace.
	HomeWorkspace string

	Host, OS, Shell, Model string
	ReasoningTags          bool      // the model has to be told where to put its reasoning
	Channels               []Channel // the chat apps that this session's messages can come from
	Heartbeats             bool
	Routine                bool // the run is a heartbeat or a job, with nobody to talk to

	Skills     []Skill
	MoreSkills int // how many further skills are eligible but do not fit the list

	Files                 []workspace.File
	FileChars, TotalChars int // budgets for Files

	Extra string // added for one run

	Window    int      // the model's, in tokens; 0 if it is not known
	ToolBytes int      // the size of the tool list
	OnDemand  []string // the tools among Tools that the list has no room for

	brief bool // leave out the sections that are only advice
	tight bool // TotalChars has been lowered to fit the window
}

// Channel is a chat app and what it can show.
type Channel struct {
	Name         string
	Capabilities []string
}

// Skill is one element of the list of skills.
type Skill struct{ Name, XML string }

// Kind says where a part of the prompt comes from.
type Kind string

// The kinds of part.
const (
	SectionPart Kind = "section"
	SkillPart   Kind = "skill"
	FilePart    Kind = "file"
)

// Part is a named piece of a prompt.
type Part struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	Text string `json:"text"`          // with the line breaks that come before it
	Cut  string `json:"cut,omitempty"` // for the owner: what had to be left out of their own files or skills
	// LeftOut says what else the window had no room for. It is shown only to those who ask.
	LeftOut string `json:"leftOut,omitempty"`
}

// Prompt is a system prompt in parts, so that its size and its changes can be explained.
type Prompt []Part

// String is the prompt as it is sent.
func (p Prompt) String() string {
	pieces := make([]string, len(p))
	for i, part := range p {
		pieces[i] = part.Text
	}
	return strings.Join(pieces, "")
}

func assemble(f Facts) Prompt {
	var p Prompt
	switch f.Mode {
	case work.NoPrompt:
		p = p.with(SectionPart, "identity", prose("identity"))
	case work.MinimalPrompt:
		p = minimal(f)
	case work.FullPrompt:
		for _, s := range sections() {
			p = p.with(SectionPart, s.name, s.text(f))
		}
		p = p.withSkills(f).withFiles(f)
	}
	return p.with(SectionPart, "per-run", strings.TrimSpace(f.Extra))
}

// with adds a part as a paragraph of its own, if it has any text.
func (p Prompt) with(kind Kind, name, text string) Prompt {
	if text == "" {
		return p
	}
	if len(p) > 0 {
		text = "\n\n" + text
	}
	return append(p, Part{Kind: kind, Name: name, Text: text})
}

// Transformed returns a prompt whose text is changed. Whatever was added or replaced becomes a part named by.
func (p Prompt) Transformed(by, changed string) Prompt {
	before, after, kept := strings.Cut(changed, p.String())
	if !kept {
		return Prompt{{Kind: SectionPart, Name: by, Text: changed}}
	}
	whole := slices.Concat(Prompt{{Kind: SectionPart, Name: by, Text: before}}, p, Prompt{{Kind: SectionPart, Name: by, Text: after}})
	return slices.DeleteFunc(whole, func(part Part) bool { return part.Text == "" && part.LeftOut == "" })
}

// Changes names the parts that differ from those of an earlier prompt.
func (p Prompt) Changes(earlier Prompt) (names []string) {
	for _, part := range slices.Concat(p, earlier) {
		if (!slices.Contains(p, part) || !slices.Contains(earlier, part)) && !slices.Contains(names, part.Name) {
			names = append(names, part.Name)
		}
	}
	return names
}
