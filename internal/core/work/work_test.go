package work

import (
	"strings"
	"testing"
)

func TestSessionKeys(t *testing.T) {
	for name, want := range map[string][3]string{
		"Notes":                      {"agent:main:notes", "main", "direct"},
		"Agent:Ops:a:b":              {"agent:ops:a:b", "ops", "direct"},
		"agent:ops:":                 {"agent:main:agent:ops:", "main", "direct"},
		"telegram:group:7":           {"agent:main:telegram:group:7", "main", "group"},
		"telegram:group:7:topic:2":   {"agent:main:telegram:group:7:topic:2", "main", "thread"},
		"agent:group:workgroup:main": {"agent:group:workgroup:main", "group", "direct"},
	} {
		key := SessionKey("Main", name)
		if got := [3]string{key, AgentOf(key), ChatType(key)}; got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestCheckName(t *testing.T) {
	for name, ok := range map[string]bool{"会话 1": true, strings.Repeat("x", 512): true, strings.Repeat("x", 513): false, "": false, "a\nb": false, "\xff": false} {
		if err := CheckName(name); (err == nil) != ok {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestJoiningAndInterruptingNeedTheRunsAuthority(t *testing.T) {
	owner, phone := Sender{Channel: "cli", Owner: true}, Sender{Channel: "telegram", ID: "1", Owner: true}
	ann, bob := Sender{Channel: "telegram", ID: "2"}, Sender{Channel: "telegram", ID: "3"}
	for _, c := range []struct {
		in                Input
		first             Sender
		joins, interrupts bool
	}{
		{Input{From: phone}, owner, true, true},
		{Input{From: ann}, ann, true, true},
		{Input{From: ann}, owner, false, false},
		{Input{From: ann}, bob, false, false},
		{Input{From: owner}, ann, false, true},
		{Input{From: owner, Options: Options{Model: "other"}}, owner, false, true},
		{Input{From: owner, Lane: Background}, owner, false, true},
		{Input{From: owner, Compact: true}, owner, false, true},
	} {
		first := Input{From: c.first}
		c.in.Mode = Interrupt
		if joins, interrupts := c.in.Joins(first), c.in.Interrupts(first); joins != c.joins || interrupts != c.interrupts {
			t.Errorf("%+v: joins %v, interrupts %v", c, joins, interrupts)
		}
	}
}

func TestSilence(t *testing.T) {
	for text, want := range map[string][2]bool{
		" no_reply\n": {true, true}, "NO_": {false, true}, "": {false, true}, "NO_REPLY is a token": {false, false}, "Now": {false, false},
	} {
		if got := [2]bool{Silent(text), MayBeSilent(text)}; got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}
