package cron

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// patched returns old with fields laid over it, checked, and with its next slot planned if that has changed.
func (b *Jobs) patched(old Job, fields Fields, by *Creator) (Job, error) {
	var all Fields
	var j Job
	if err := recode(old, &all); err != nil {
		return old, err
	}
	if err := recode(merge(all, fields), &j); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%s cannot be a JSON %s", mismatch.Field, mismatch.Value)
		}
		return old, b.Invalid("the job cannot be read: %w", err)
	}
	now := time.Now()
	j.ID, j.State, j.CreatedAtMs, j.UpdatedAtMs, j.Creator = old.ID, old.State, old.CreatedAtMs, now.UnixMilli(), narrowed(old.Creator, by)
	b.maskWords(&j)
	agent, err := b.Config().Agent(j.AgentID)
	if err == nil {
		err = j.complete()
	}
	if err == nil {
		j.Schedule, err = j.Schedule.settled(now, agent.Location())
	}
	if err != nil {
		return old, b.Invalid("%w", err)
	}
	if j.Schedule == old.Schedule && j.Enabled == old.Enabled {
		return j, nil
	}
	j.State.NextRunAtMs, j.State.Pending, j.State.DeleteAtMs = 0, nil, 0
	if j.Enabled {
		j.State.NextRunAtMs = j.Schedule.next(j.ID, now, agent.Location())
	}
	if j.Enabled && j.Schedule.Kind == "at" && j.State.NextRunAtMs == 0 {
		if now.UnixMilli()-j.Schedule.moment() > time.Minute.Milliseconds() {
			return old, b.Invalid("%s has passed (it is now %s); give a later time", j.Schedule.At, now.In(agent.Location()).Format(time.RFC3339))
		}
		j.State.NextRunAtMs = now.UnixMilli()
	}
	return j, nil
}

// narrowed returns the rights that a job's creator and its editor both have.
func narrowed(creator, editor *Creator) *Creator {
	if editor == nil {
		return creator
	} else if creator == nil {
		return &Creator{From: editor.From, Tools: editor.Tools, Public: editor.Public}
	}
	both := Creator{From: creator.From, Profile: creator.Profile, Chat: creator.Chat, Public: creator.Public || editor.Public, Tools: []string{}}
	for _, name := range creator.Tools {
		if slices.Contains(editor.Tools, name) {
			both.Tools = append(both.Tools, name)
		}
	}
	return &both
}

// merge lays patch over base. An object of another kind, or mode, takes the place of the old one.
func merge(base, patch Fields) Fields {
	for key, value := range patch {
		inner, isObject := value.(Fields)
		old, wasObject := base[key].(Fields)
		same := func(field string) bool {
			return inner[field] == nil || strings.EqualFold(fmt.Sprint(inner[field]), fmt.Sprint(old[field]))
		}
		if isObject && wasObject && same("kind") && same("mode") {
			if inner["text"] != nil { // which would lose to an older message
				delete(old, "message")
			}
			value = merge(old, inner)
		}
		base[key] = value
	}
	return base
}

func recode(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
