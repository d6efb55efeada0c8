package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/tools/skill"
)

// skills returns the skills that a run of in would have.
func (a *App) skills(in work.Input) *skill.Set {
	_, agent, _ := a.sessionKey("", in.SessionKey) // the caller has checked it
	cfg := a.Config()
	return a.builtin.Skills.Load(a.pluginsOf(cfg, agent, in).WithSkills(cfg), agent, cmp.Or(in.Options.Workspace, agent.Workspace))
}

func skillAsCommand(set *skill.Set, c skill.Command) Command {
	return Command{
		Name: c.Name, Args: "[input]", Summary: c.Description, Source: FromSkill, repeatable: true,
		run: func(a *App, _ context.Context, in work.Input, args string) (answer, error) {
			return a.useSkill(set, c, in, args)
		},
	}
}

func (a *App) skillCommand(_ context.Context, in work.Input, line string) (answer, error) {
	name, args := firstWord(line)
	if name == "" {
		return answer{}, errors.New("name a skill: /skill NAME [input]; `chela skills list` shows them")
	}
	set := a.skills(in)
	c, ok := set.Command(name)
	if !ok {
		return answer{}, fmt.Errorf("no skill named %q can be used here; `chela skills check` says why one is not", name)
	}
	return a.useSkill(set, c, in, args)
}

func (a *App) useSkill(set *skill.Set, c skill.Command, in work.Input, args string) (answer, error) {
	if c.Tool != "" {
		arguments, err := json.Marshal(map[string]string{"command": args, "commandName": c.Name, "skillName": c.Skill})
		in.Call, in.Mode = &tool.Call{Name: c.Tool, Arguments: arguments}, work.Followup
		return answer{forward: &in}, err
	}
	text, ok := set.Invocation(c.Name, args)
	if !ok {
		return answer{}, fmt.Errorf("the skill %s cannot be read any more", c.Skill)
	}
	a.Secrets.Add(set.Secrets()...)
	in.Message.Content = append([]llm.Block{llm.Text(a.Secrets.Mask(strings.ToValidUTF8(text, "\uFFFD")))}, in.Message.Content[1:]...)
	in.Expanded = true
	return answer{forward: &in}, nil
}
