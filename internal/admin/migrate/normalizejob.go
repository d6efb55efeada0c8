package migrate

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/base/texts"
	"chela/internal/config"
	"chela/internal/core/llm"
	"chela/internal/core/work"
	"chela/internal/tools/cron"
)

// jobNormalizer converts a job's fields to the form that chela accepts. A bad value loses only its own field, not the
// whole job.
type jobNormalizer struct {
	cfg *config.Config
	job cron.Fields

	dropped        []string // a sentence for each field that was removed
	disabledReason string   // why the job must be disabled, if it must
}

// A coercion converts a value to the type of its field, and reports whether it could.
type coercion func(any) (any, bool)

func (j *jobNormalizer) normalize() {
	j.modernise()
	schedule, _ := j.job["schedule"].(cron.Fields)
	payload, _ := j.job["payload"].(cron.Fields)
	j.coerce(j.job, asObject, "delivery")
	delivery, _ := j.job["delivery"].(cron.Fields)

	j.coerce(j.job, asText, "id", "name", "description", "sessionKey")
	j.coerce(j.job, asInteger, "createdAtMs")
	j.coerce(j.job, asBool, "deleteAfterRun")
	j.coerce(j.job, textWhere(func(s string) bool { return s == "now" || s == "next-heartbeat" }), "wakeMode")
	j.coerce(j.job, textWhere(isSessionTarget), "sessionTarget")
	j.coerce(schedule, asText, "at")
	j.coerce(schedule, asInteger, "everyMs", "anchorMs", "staggerMs")
	j.coerce(schedule, textWhere(func(s string) bool { _, err := config.Zone(s, time.UTC); return err == nil }), "tz")
	j.coerce(payload, asText, "model")
	j.coerce(payload, textWhere(func(s string) bool { _, err := llm.ParseThinking(s); return err == nil }), "thinking")
	j.coerce(payload, asInteger, "timeoutSeconds")
	j.coerce(payload, asBool, "lightContext")
	j.coerce(delivery, asText, "channel", "to", "accountId")
	j.coerce(delivery, asBool, "bestEffort")

	// If one of the following fields is lost, the job could do more than it did before, so it is disabled.
	if !j.coerce(j.job, asBool, "enabled") {
		j.disabledReason = "it is not clear whether it was on; `chela cron enable` starts it"
	}
	if !j.coerce(payload, asList, "toolsAllow") {
		j.disabledReason = "its list of tools cannot be read; check it, and then `chela cron enable` starts it"
	}
	if !j.coerce(j.job, textWhere(func(s string) bool { _, err := j.cfg.Agent(s); return err == nil }), "agentId") {
		j.disabledReason = "the config lacks its agent; `chela cron enable` starts it as the default agent"
	}
	for _, lacked := range []struct {
		holder cron.Fields
		key    string
	}{{payload, "fallbacks"}, {j.job, "failureAlert"}, {delivery, "failureDestination"}} {
		if lacked.holder[lacked.key] != nil {
			j.dropped = append(j.dropped, "does without its own "+lacked.key+", which chela's jobs lack")
		}
	}
}

// modernise moves the fields of older releases to where they are now.
func (j *jobNormalizer) modernise() {
	if expr, ok := j.job["schedule"].(string); ok {
		j.job["schedule"] = cron.Fields{"kind": "cron", "expr": expr}
	}
	if schedule, ok := j.job["schedule"].(cron.Fields); ok {
		if ms, ok := asInteger(schedule["atMs"]); ok && schedule["at"] == nil {
			schedule["at"] = time.UnixMilli(int64(ms.(float64))).UTC().Format(time.RFC3339)
		}
		if schedule["expr"] == nil && schedule["cron"] != nil {
			schedule["expr"] = schedule["cron"]
		}
	}
	if id, ok := j.job["agentId"].(string); ok {
		j.job["agentId"] = agentID(id)
	}
	if payload, _ := j.job["payload"].(cron.Fields); j.job["delivery"] == nil && payload["deliver"] == false {
		j.job["delivery"] = cron.Fields{"mode": "none"}
	} else if j.job["delivery"] == nil && (payload["to"] != nil || payload["channel"] != nil) {
		j.job["delivery"] = cron.Fields{"mode": "announce", "channel": payload["channel"], "to": payload["to"]}
	}
	if delivery, _ := j.job["delivery"].(cron.Fields); delivery["mode"] == "deliver" {
		delivery["mode"] = "announce"
	}
}

// coerce converts those of keys that holder has, and removes any that cannot be converted. It reports whether all
// could be.
func (j *jobNormalizer) coerce(holder cron.Fields, as coercion, keys ...string) (all bool) {
	all = true
	for _, key := range keys {
		if holder[key] == nil {
			continue
		}
		if value, ok := as(holder[key]); ok {
			holder[key] = value
			continue
		}
		written, _ := json.Marshal(holder[key]) // it was read from JSON
		j.dropped, all = append(j.dropped, fmt.Sprintf("does without its %s, which cannot be %s", key, shortValue(string(written)))), false
		delete(holder, key)
	}
	return all
}

// shortValue returns a value for the report. A long value is left out rather than cut, since half a secret would not
// be masked.
func shortValue(text string) string {
	if len(text) > 60 {
		return "what it is"
	}
	return texts.Printable(text)
}

func asObject(value any) (any, bool) {
	_, ok := value.(cron.Fields)
	return value, ok
}

func asText(value any) (any, bool) {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64), true
	}
	_, ok := value.(string)
	return value, ok
}

func textWhere(valid func(string) bool) coercion {
	return func(value any) (any, bool) {
		s, ok := value.(string)
		return s, ok && (s == "" || valid(s))
	}
}

func asInteger(value any) (any, bool) {
	number, err := strconv.ParseFloat(strings.TrimSpace(fmt.Sprint(value)), 64)
	return math.Round(number), err == nil && number >= 0 && number < 1<<53
}

func asBool(value any) (any, bool) {
	on, err := strconv.ParseBool(fmt.Sprint(value))
	return on, err == nil
}

func asList(value any) (any, bool) {
	items, ok := value.([]any)
	if names, isText := value.(string); isText {
		for name := range strings.SplitSeq(names, ",") {
			items, ok = append(items, strings.TrimSpace(name)), true
		}
	}
	return items, ok && !slices.ContainsFunc(items, func(item any) bool { _, isText := item.(string); return !isText })
}

func isSessionTarget(target string) bool {
	key, named := strings.CutPrefix(strings.ToLower(target), "session:")
	return named && work.CheckName(key) == nil || slices.Contains([]string{"main", "isolated", "current"}, key)
}
