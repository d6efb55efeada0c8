package config

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A mistake in the settings of chats stops the load only if ignoring it could let somebody in.
// Otherwise one stray key would take a bot off the air.

// inChatSettings reports whether n lies in channels, commands or messages.
func inChatSettings(n *node) bool {
	for n.parent != nil && n.parent.parent != nil {
		n = n.parent
	}
	return slices.Contains([]string{"channels", "commands", "messages"}, n.key)
}

// isJudgedByName reports whether the unknown key n is an error only if its name looks like a restriction. That is not
// so in a tool policy or a binding's match, where every key restricts something.
func isJudgedByName(n *node) bool {
	above := tableKey(n.parent)
	return inChatSettings(n) && !strings.Contains(above+".", ".tools.") || above == "bindings.*"
}

// looksLikeRestriction reports whether a word in n's key suggests that it limits who may do what.
func looksLikeRestriction(n *node) bool {
	const stems = "allow deny denied block ban whitelist blacklist policy only restrict permi owner admin user member sender role require disable enable " +
		"ignore exclude mention auth access private public trust pair approv confirm secur safe sandbox tool profile read " +
		"group guild channel chat room topic peer account team match dm direct domain host"
	return slices.ContainsFunc(wordsOf(n.key), func(word string) bool {
		return slices.ContainsFunc(strings.Fields(stems), func(stem string) bool { return strings.HasPrefix(word, stem) })
	})
}

// wordsOf splits a key such as allowedUsers or allowed_users into words in lower case.
func wordsOf(key string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range key {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

// isOtherChannel reports whether n is the section of a chat platform that chela does not know, such as one from an
// OpenClaw plugin. chela receives no messages from it, so nothing in it can widen access.
func isOtherChannel(n *node, near string) bool {
	return tableKey(n.parent) == "channels" && n.kind == kindObject && near != "defaults" && !isAccessKey(n.key) && !strings.Contains(n.key, ".")
}

// decodeLeniently decodes a chat setting that does not affect access. A bad value gives a warning and is ignored.
func (d decoder) decodeLeniently(n *node, v reflect.Value, f field) {
	before, value := len(d.errors.list), reflect.New(v.Type()).Elem()
	value.Set(v)
	d.decodeStrictly(n, v, f)
	own := n.path().String()
	d.errors.list = append(d.errors.list[:before], slices.DeleteFunc(d.errors.list[before:], func(p Problem) bool {
		if p.Key != own || p.widensAccess {
			return false
		}
		p.Typo, p.badValue, n.ignored = true, true, true
		d.warnings.add(p)
		return true
	})...)
	if n.ignored {
		v.Set(value)
	}
}

// normalizeAllowBots reads allowBots: "mentions", which chela does not support, as false, which is the stricter
// value.
func (l *loader) normalizeAllowBots(n *node) {
	for _, child := range n.items() {
		if l.normalizeAllowBots(child); strings.EqualFold(child.key, "allowBots") && strings.EqualFold(child.text, "mentions") {
			child.text = "false"
			l.warn(child, `chela lacks "mentions", so other bots are not heard`)
		}
	}
}
