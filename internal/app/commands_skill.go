package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"chela/internal/api"
	"chela/internal/core/llm"
	"chela/internal/core/tool"
	"chela/internal/core/work"
	"chela/internal/tools/skill"
)

func skillAsCommand(set *skill.Set, c skill.Command) chatCommand {
	return chatCommand{
		Command: api.Command{Name: c.Name, Args: "[input]", Summary: c.Description, Source: api.FromSkill}, repeatable: true,
		run: func(s *Commands, _ context.Context, in work.Input, args string) (commandResult, error) {
			return s.useSkill(set, c, in, args)
		},
	}
}

func (s *Commands) skillCommand(_ context.Context, in work.Input, line string) (commandResult, error) {
	name, args := firstWord(line)
	if name == "" {
		return commandResult{}, errors.New("name a skill: /skill NAME [input]; `chela skills list` shows them")
	}
	set := s.extensions.skills(in)
	c, ok := set.Command(name)
	if !ok {
		return commandResult{}, fmt.Errorf("no skill named %q can be used here; `chela skills check` says why one is not", name)
	}
	return s.useSkill(set, c, in, args)
}

func (s *Commands) useSkill(set *skill.Set, c skill.Command, in work.Input, args string) (commandResult, error) {
	if c.Tool != "" {
		arguments, err := json.Marshal(map[string]string{"command": args, "commandName": c.Name, "skillName": c.Skill})
		in.Call, in.Mode = &tool.Call{Name: c.Tool, Arguments: arguments}, work.Followup
		return commandResult{forward: &in}, err
	}
	text, ok := set.Invocation(c.Name, args)
	if !ok {
		return commandResult{}, fmt.Errorf("the skill %s cannot be read any more", c.Skill)
	}
	s.Secrets.Add(set.Secrets()...)
	in.Message.Content = append([]llm.Block{llm.Text(s.Secrets.Mask(strings.ToValidUTF8(text, "\uFFFD")))}, in.Message.Content[1:]...)
	in.Expanded = true
	return commandResult{forward: &in}, nil
}
